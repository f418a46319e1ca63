#include "compat/rdmacm/multicast.h"

#include "compat/rdmacm/queue_pair.h"
#include "live/fabric/address.h"
#include "live/fabric/mailbox.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MULTICAST_QP_NUM = 0xffffff,
    /* RFC 4391, section 4; InfiniBand vol. 1, 15.2.5.17.2. */
    LINK_LOCAL_GROUP = 0xff12,
    IPV4_SIGNATURE = 0x401b,
    IPV6_SIGNATURE = 0x601b,
    ASSIGNED_SIGNATURE = 0xa01b,
};

struct vb_cm_group {
    struct vb_list link;
    union vb_cm_address address;
    union ibv_gid gid;
    uint16_t lid;
    bool send_only;
    int membership; /* The port stays in the group until this is closed. -1 on Ethernet. */
};

static union ibv_gid infiniband_gid(uint16_t signature, uint16_t high, uint64_t low)
{
    const uint64_t prefix = (uint64_t)LINK_LOCAL_GROUP << 48 | (uint64_t)signature << 32 |
                            (uint64_t)vb_cm_pkey() << 16 | high;
    return (union ibv_gid){.global = {htobe64(prefix), htobe64(low)}};
}

static union ibv_gid group_gid(const struct vb_cm_id *id, const struct sockaddr *address)
{
    const union ibv_gid given = vb_cm_address_as_gid(address);
    if (vb_fabric_is_ethernet(vb_cm_placement()->fabric)) {
        return given;
    }
    if (vb_cm_address_is_wildcard(address)) {
        return (union ibv_gid){.raw = {0}}; /* The subnet administrator makes up a new group. */
    }
    const uint64_t prefix = be64toh(given.global.subnet_prefix);
    if (address->sa_family == AF_IB || (uint16_t)(prefix >> 32) == ASSIGNED_SIGNATURE) {
        return given;
    }
    const bool ipv4 = vb_gid_is_ipv4(&given);
    const uint64_t low = be64toh(given.global.interface_id);
    union ibv_gid gid = ipv4 ? infiniband_gid(IPV4_SIGNATURE, 0, low & 0x0fffffff)
                             : infiniband_gid(IPV6_SIGNATURE, (uint16_t)prefix, low);
    if (id->public.ps == RDMA_PS_UDP) {
        gid.raw[3] = 0x01; /* Linux keeps these groups apart from IPoIB's. */
    }
    return gid;
}

/* On InfiniBand it asks subnet administration, which gives the group's LID. Gives an errno value.
 */
static int enrol(const struct vb_cm_id *id, struct vb_cm_group *group)
{
    const struct vb_placement *here = vb_cm_placement();
    const bool assigned =
        !vb_fabric_is_ethernet(here->fabric) && vb_cm_address_is_wildcard(&group->address.any);
    if (!assigned && !vb_gid_is_multicast(&group->gid)) {
        return EINVAL;
    }
    if (!vb_cm_can_reach(here->host)) {
        return ETIMEDOUT;
    }
    if (vb_fabric_is_ethernet(here->fabric)) {
        return 0;
    }
    struct vb_join join = {
        .qkey = vb_cm_qkey(id), .pkey = vb_cm_pkey(), .send_only = group->send_only};
    memcpy(join.gid, &group->gid, sizeof join.gid);
    group->membership =
        vb_cm_make_room(vb_call_join(here->folder, vb_cm_adapter_of(here->host), &join));
    memcpy(&group->gid, join.gid, sizeof join.gid);
    group->lid = join.lid;
    return group->membership < 0 ? errno : 0;
}

static void discard(struct vb_cm_group *group)
{
    if (group->membership >= 0) {
        close(group->membership);
    }
    free(group);
}

static int announce(struct vb_cm_id *id, struct vb_cm_group *group, void *context)
{
    const uint32_t host = vb_cm_placement()->host;
    const int status = -enrol(id, group);
    struct vb_cm_event *event = vb_cm_channel_post(
        id, status == 0 ? RDMA_CM_EVENT_MULTICAST_JOIN : RDMA_CM_EVENT_MULTICAST_ERROR, status);
    if (event == NULL) {
        return ENOMEM;
    }
    struct ibv_sa_path_rec path =
        vb_cm_path_to(host, vb_cm_address_family(&group->address.any), id->options.tos);
    path.dgid = group->gid;
    path.dlid = htobe16(group->lid);
    event->group = group;
    event->public.param.ud = (struct rdma_ud_param){
        .private_data = context,
        .ah_attr = vb_cm_path_vector(&path),
        .qp_num = MULTICAST_QP_NUM,
        .qkey = vb_cm_qkey(id),
    };
    return 0;
}

static int join(struct vb_cm_id *id, const struct sockaddr *address, bool send_only, void *context)
{
    if (vb_cm_address_length(address) == 0 || id->public.verbs == NULL ||
        !vb_cm_id_is_datagram(id) || (id->stage != VB_CM_BOUND && id->stage != VB_CM_HAS_ADDRESS)) {
        return EINVAL;
    }
    struct vb_cm_group *group = calloc(1, sizeof *group);
    if (group == NULL) {
        return ENOMEM;
    }
    group->address = vb_cm_address_copy(address);
    group->gid = group_gid(id, address);
    group->membership = -1;
    group->send_only = send_only;
    vb_list_append(&id->groups, &group->link);
    return announce(id, group, context);
}

VB_EXPORT int rdma_join_multicast_ex(struct rdma_cm_id *id,
                                     struct rdma_cm_join_mc_attr_ex *mc_join_attr, void *context)
{
    const uint32_t both = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS;
    if ((mc_join_attr->comp_mask & ~both) != 0) {
        return vb_cm_result(EOPNOTSUPP);
    }
    if (mc_join_attr->comp_mask != both || mc_join_attr->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED) {
        return vb_cm_result(EINVAL);
    }
    const bool send_only = mc_join_attr->join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER;
    vb_cm_lock();
    const int cause = join(vb_cm_id(id), mc_join_attr->addr, send_only, context);
    vb_cm_unlock();
    return vb_cm_complete(id, cause);
}

VB_EXPORT int rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *addr, void *context)
{
    struct rdma_cm_join_mc_attr_ex full_member = {
        .comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
        .join_flags = RDMA_MC_JOIN_FLAG_FULLMEMBER,
        .addr = addr,
    };
    return rdma_join_multicast_ex(id, &full_member, context);
}

int vb_cm_attach_group(struct vb_cm_id *id, const struct vb_cm_group *group)
{
    return group->send_only ? 0 : ibv_attach_mcast(id->public.qp, &group->gid, group->lid);
}

static int leave(struct vb_cm_id *id, const struct sockaddr *address)
{
    VB_LIST_EACH (link, &id->groups) {
        struct vb_cm_group *group = VB_CONTAINER(link, struct vb_cm_group, link);
        if (memcmp(&group->address, address, vb_cm_address_length(address)) == 0) {
            if (id->public.qp != NULL && !group->send_only) {
                ibv_detach_mcast(id->public.qp, &group->gid, group->lid);
            }
            vb_cm_channel_drop_events(id, group);
            vb_list_remove(link);
            discard(group);
            return 0;
        }
    }
    return EADDRNOTAVAIL;
}

VB_EXPORT int rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *addr)
{
    vb_cm_lock();
    const int cause = vb_cm_address_length(addr) == 0 ? EINVAL : leave(vb_cm_id(id), addr);
    vb_cm_unlock();
    return vb_cm_result(cause);
}

void vb_cm_forget_groups(struct vb_cm_id *id)
{
    VB_LIST_EACH (link, &id->groups) {
        discard(VB_CONTAINER(link, struct vb_cm_group, link));
    }
    vb_list_init(&id->groups);
}
