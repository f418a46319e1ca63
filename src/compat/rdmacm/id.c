#include "compat/rdmacm/id.h"

#include "base/clock.h"
#include "compat/rdmacm/channel.h"
#include "compat/rdmacm/multicast.h"
#include "compat/rdmacm/resolve.h"
#include "compat/watch/unplugging.h"

#include <stdlib.h>
#include <unistd.h>

/* 0 when the port space does not exist. Only InfiniBand's own lets the caller choose. */
static enum ibv_qp_type queue_pair_type(enum rdma_port_space space, enum ibv_qp_type wanted)
{
    switch (space) {
    case RDMA_PS_TCP:
        return IBV_QPT_RC;
    case RDMA_PS_UDP:
    case RDMA_PS_IPOIB:
        return IBV_QPT_UD;
    case RDMA_PS_IB:
        return wanted == 0 ? IBV_QPT_RC : wanted;
    default:
        return 0;
    }
}

struct vb_cm_id *vb_cm_id_new(struct rdma_event_channel *channel, void *context,
                              enum rdma_port_space space, enum ibv_qp_type type)
{
    type = queue_pair_type(space, type);
    if (type == 0) {
        errno = EINVAL;
        return NULL;
    }
    struct vb_cm_id *id = malloc(sizeof *id);
    if (id == NULL) {
        return NULL;
    }
    *id = (struct vb_cm_id){
        .public = {.context = context, .ps = space, .qp_type = type},
        .binding = {.lock = -1},
        .peer_host = VB_CM_NO_HOST,
        .socket = -1,
        .deadline_ns = VB_NEVER,
    };
    vb_list_init(&id->in_channel);
    vb_list_init(&id->in_deadlines);
    vb_list_init(&id->in_arrivals);
    vb_list_init(&id->arrivals);
    vb_list_init(&id->groups);
    if (vb_cm_result(vb_cm_id_migrate(id, channel)) != 0) {
        free(id);
        return NULL;
    }
    return id;
}

void vb_cm_id_close_socket(struct vb_cm_id *id)
{
    if (id->socket >= 0) {
        vb_cm_channel_watch(id, 0);
        /* The peer must notice even when a forked child holds a copy of the descriptor. */
        shutdown(id->socket, SHUT_RDWR);
        close(id->socket);
        id->socket = -1;
    }
}

void vb_cm_id_retire(struct vb_cm_id *id)
{
    vb_cm_port_release(&id->binding);
    vb_cm_id_close_socket(id);
    vb_cm_channel_set_deadline(id, VB_NEVER);
    vb_cm_channel_drop_events(id, NULL);
    id->stage = VB_CM_CONNECTING;
    id->state = VB_CM_CLOSED;
}

static void free_id(struct vb_cm_id *id)
{
    vb_cm_id_retire(id);
    while (id->unacknowledged > 0) {
        vb_cm_await_acknowledgement();
    }
    vb_list_remove(&id->in_arrivals);
    vb_cm_forget_groups(id);
    vb_cm_channel_leave(id);
    rdma_freeaddrinfo(id->address_info);
    free(id);
}

void vb_cm_id_delete(struct vb_cm_id *id)
{
    VB_LIST_EACH (link, &id->arrivals) {
        free_id(VB_CONTAINER(link, struct vb_cm_id, in_arrivals));
    }
    free_id(id);
}

int vb_cm_id_migrate(struct vb_cm_id *id, struct rdma_event_channel *channel)
{
    const bool synchronous = channel == NULL;
    if (synchronous && (channel = vb_cm_channel_new()) == NULL) {
        return errno;
    }
    VB_LIST_EACH (link, &id->arrivals) {
        vb_cm_channel_move(VB_CONTAINER(link, struct vb_cm_id, in_arrivals), channel);
    }
    vb_cm_channel_move(id, channel);
    id->synchronous = synchronous;
    return 0;
}

int vb_cm_id_attach_device(struct vb_cm_id *id, enum vb_cm_family family)
{
    if (id->public.verbs == NULL) {
        struct ibv_pd *pd = vb_cm_default_pd();
        if (pd == NULL) {
            return errno;
        }
        if (verbena_is_unplugged(pd->context->device)) {
            return ENODEV;
        }
        id->public.verbs = pd->context;
        id->public.pd = pd;
        id->public.port_num = VB_PORT_NUMBER;
    }
    id->public.route.addr.addr.ibaddr.sgid = vb_cm_gid(vb_cm_placement()->host, family);
    id->public.route.addr.addr.ibaddr.pkey = htobe16(vb_cm_pkey());
    return 0;
}

bool vb_cm_id_has_lost_device(const struct vb_cm_id *id)
{
    return id->public.verbs != NULL && !id->is_removed &&
           verbena_is_unplugged(id->public.verbs->device);
}

int vb_cm_id_remove(struct vb_cm_id *id)
{
    id->is_removed = true;
    vb_cm_id_retire(id);
    return vb_cm_channel_report(id, RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
}

void vb_cm_id_set_path(struct vb_cm_id *id, struct ibv_sa_path_rec path)
{
    id->path = path;
    id->public.route.path_rec = &id->path;
    id->public.route.num_paths = 1;
    id->public.route.addr.addr.ibaddr.dgid = path.dgid;
}

VB_EXPORT int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id,
                             void *context, enum rdma_port_space ps)
{
    if (vb_cm_result(vb_cm_start()) != 0) {
        return -1;
    }
    vb_cm_lock();
    struct vb_cm_id *made = vb_cm_id_new(channel, context, ps, 0);
    vb_cm_unlock();
    if (made == NULL) {
        return -1;
    }
    *id = &made->public;
    return 0;
}

VB_EXPORT int rdma_destroy_id(struct rdma_cm_id *id)
{
    vb_cm_acknowledge_held(id);
    vb_cm_lock();
    vb_cm_id_delete(vb_cm_id(id));
    vb_cm_unlock();
    return 0;
}

VB_EXPORT int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
    struct vb_cm_id *self = vb_cm_id(id);
    if (self->synchronous && channel == NULL) {
        return vb_cm_result(EINVAL);
    }
    vb_cm_acknowledge_held(id);
    vb_cm_lock();
    const int cause = channel == id->channel ? 0 : vb_cm_id_migrate(self, channel);
    while (cause == 0 && self->unacknowledged > 0) {
        vb_cm_await_acknowledgement();
    }
    vb_cm_unlock();
    return vb_cm_result(cause);
}

static int set_flag_option(struct vb_cm_id *id, int name, bool value)
{
    if (name == RDMA_OPTION_ID_REUSEADDR) {
        if (id->stage != VB_CM_UNBOUND && (!value || id->stage == VB_CM_LISTENING)) {
            return EINVAL;
        }
        id->options.reuse_address = value;
        return 0;
    }
    if (id->stage != VB_CM_UNBOUND && id->stage != VB_CM_BOUND) {
        return EINVAL;
    }
    id->options.has_family_only = true;
    id->options.family_only = value;
    return 0;
}

static int set_id_option(struct vb_cm_id *id, int name, const void *value, size_t length)
{
    const enum ibv_qp_type type = id->public.qp_type;
    switch (name) {
    case RDMA_OPTION_ID_TOS:
        if (length != sizeof(uint8_t)) {
            return EINVAL;
        }
        id->options.tos = *(const uint8_t *)value;
        return 0;
    case RDMA_OPTION_ID_ACK_TIMEOUT:
        if (length != sizeof(uint8_t) || (type != IBV_QPT_RC && type != IBV_QPT_XRC_SEND)) {
            return EINVAL;
        }
        id->options.has_ack_timeout = true;
        id->options.ack_timeout = *(const uint8_t *)value;
        return 0;
    case RDMA_OPTION_ID_REUSEADDR:
    case RDMA_OPTION_ID_AFONLY:
        return length == sizeof(int) ? set_flag_option(id, name, *(const int *)value != 0) : EINVAL;
    default:
        return ENOSYS;
    }
}

VB_EXPORT int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval,
                              size_t optlen)
{
    if (optval == NULL) {
        return vb_cm_result(EFAULT);
    }
    int cause = ENOSYS;
    vb_cm_lock();
    if (level == RDMA_OPTION_ID) {
        cause = set_id_option(vb_cm_id(id), optname, optval, optlen);
    } else if (level == RDMA_OPTION_IB && optname == RDMA_OPTION_IB_PATH) {
        cause = vb_cm_adopt_route(vb_cm_id(id), optval, optlen);
    }
    vb_cm_unlock();
    return vb_cm_result(cause);
}

VB_EXPORT __be16 rdma_get_src_port(struct rdma_cm_id *id)
{
    return htobe16(vb_cm_address_port(rdma_get_local_addr(id)));
}

VB_EXPORT __be16 rdma_get_dst_port(struct rdma_cm_id *id)
{
    return htobe16(vb_cm_address_port(rdma_get_peer_addr(id)));
}

/* Enhanced connection establishment, for queue pairs that the program made itself. */
VB_EXPORT int rdma_set_local_ece(struct rdma_cm_id *id, struct ibv_ece *ece)
{
    if (id == NULL || id->qp != NULL || ece == NULL || ece->vendor_id == 0 || ece->comp_mask != 0) {
        return vb_cm_result(EINVAL);
    }
    vb_cm_id(id)->own.ece = *ece;
    return 0;
}

VB_EXPORT int rdma_get_remote_ece(struct rdma_cm_id *id, struct ibv_ece *ece)
{
    if (id == NULL || id->qp != NULL || ece == NULL) {
        return vb_cm_result(EINVAL);
    }
    *ece = vb_cm_id(id)->peer.ece;
    return 0;
}
