/* The attributes of a device and of its port, and the port's GID and P_Key tables. */
#include "compat/verbs/device.h"

#include "base/clock.h"
#include "compat/verbs/later.h"
#include "live/adapter/context.h"
#include "live/adapter/path.h"
#include "live/adapter/provider_limits.h"
#include "live/adapter/srq.h"
#include "live/fabric/address.h"
#include "live/shared/tag_list.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

#undef ibv_query_port

enum {
    FOUR_DATA_LANES = 3, /* `max_vl_num` is a code. */
    ON_DEMAND_UNRELIABLE = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV,
    ON_DEMAND_RELIABLE = ON_DEMAND_UNRELIABLE | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
                         IBV_ODP_SUPPORT_ATOMIC,
};

/* The caller's struct may be from an older or a newer release than ours. */
static void copy_out(void *theirs, size_t their_size, const void *ours, size_t our_size)
{
    memset(theirs, 0, their_size);
    memcpy(theirs, ours, vb_min(their_size, our_size));
}

static int limit_of(struct ibv_context *context, enum vb_limit limit)
{
    return (int)vb_device_limit(vb_context_of(context), limit);
}

VB_EXPORT int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
    const struct vb_adapter *adapter = vb_context_adapter(vb_context_of(context));
    const struct vb_adapter_model *model = vb_adapter_model(adapter->model);
    *attr = (struct ibv_device_attr){
        .node_guid = htobe64(adapter->node_guid),
        .sys_image_guid =
            htobe64(vb_adapter_node(vb_context_of(context)->fabric, adapter)->system_guid),
        .max_mr_size = vb_device_limit(vb_context_of(context), VB_LIMIT_MR_SIZE),
        .page_size_cap = ~UINT64_C(0xfff),
        .vendor_id = VB_VERBS_VENDOR,
        .vendor_part_id = model->pci_device,
        .max_qp = limit_of(context, VB_LIMIT_QP),
        .max_qp_wr = limit_of(context, VB_LIMIT_QP_WR),
        .device_cap_flags = IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
                            IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_XRC |
                            IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
        .max_sge = limit_of(context, VB_LIMIT_SGE),
        .max_sge_rd = limit_of(context, VB_LIMIT_SGE),
        .max_cq = limit_of(context, VB_LIMIT_CQ),
        .max_cqe = limit_of(context, VB_LIMIT_CQE),
        .max_mr = limit_of(context, VB_LIMIT_MR),
        .max_pd = limit_of(context, VB_LIMIT_PD),
        .max_qp_rd_atom = limit_of(context, VB_LIMIT_RD_ATOM),
        .max_res_rd_atom = limit_of(context, VB_LIMIT_QP) * limit_of(context, VB_LIMIT_RD_ATOM),
        .max_qp_init_rd_atom = limit_of(context, VB_LIMIT_RD_ATOM),
        .atomic_cap = IBV_ATOMIC_HCA,
        .max_mw = VB_MAX_KEYS,
        .max_mcast_grp = VB_MAX_MCAST_GROUPS,
        .max_mcast_qp_attach = VB_MAX_MCAST_QP_ATTACH,
        .max_total_mcast_qp_attach = VB_MAX_MCAST_GROUPS * VB_MAX_MCAST_QP_ATTACH,
        .max_ah = limit_of(context, VB_LIMIT_AH),
        .max_srq = limit_of(context, VB_LIMIT_SRQ),
        .max_srq_wr = limit_of(context, VB_LIMIT_SRQ_WR),
        .max_srq_sge = (int)vb_srq_max_sge(vb_context_of(context)),
        .max_pkeys = VB_PKEY_TABLE_INFINIBAND,
        .local_ca_ack_delay = VB_ACK_DELAY,
        .phys_port_cnt = 1,
    };
    if (!vb_fabric_is_ethernet(vb_context_of(context)->fabric)) {
        attr->device_cap_flags |= IBV_DEVICE_AUTO_PATH_MIG;
    }
    vb_adapter_firmware(model, attr->fw_ver);
    return 0;
}

int vb_query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
                       struct ibv_device_attr_ex *attr, size_t size)
{
    if ((input != NULL && input->comp_mask != 0) || size < sizeof attr->orig_attr) {
        return EINVAL;
    }
    struct ibv_device_attr_ex own = {
        .odp_caps = {.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
                     .per_transport_caps = {.rc_odp_caps = ON_DEMAND_RELIABLE,
                                            .uc_odp_caps =
                                                ON_DEMAND_UNRELIABLE | IBV_ODP_SUPPORT_WRITE,
                                            .ud_odp_caps = ON_DEMAND_UNRELIABLE}},
        .xrc_odp_caps = ON_DEMAND_RELIABLE & ~IBV_ODP_SUPPORT_RECV,
        .completion_timestamp_mask = INT64_MAX,
        .hca_core_clock = VB_NS_PER_MS, /* In kHz: a tick is a nanosecond. */
        .packet_pacing_caps = {.qp_rate_limit_min = 1,
                               .qp_rate_limit_max = UINT32_MAX,
                               .supported_qpts = 1U << IBV_QPT_RC | 1U << IBV_QPT_UC |
                                                 1U << IBV_QPT_UD | 1U << IBV_QPT_XRC_SEND},
        .max_dm_size = VB_MAX_DEVICE_MEMORY,
        .phys_port_cnt_ex = 1,
    };
    if (vb_context_offers_tags(vb_context_of(context))) {
        own.tm_caps = (struct ibv_tm_caps){.max_rndv_hdr_size = VB_MAX_RENDEZVOUS_BYTES,
                                           .max_num_tags = VB_MAX_TAGS,
                                           .flags = IBV_TM_CAP_RC,
                                           .max_ops = VB_MAX_TAG_OPERATIONS,
                                           .max_sge = 1};
    }
    ibv_query_device(context, &own.orig_attr);
    own.device_cap_flags_ex = own.orig_attr.device_cap_flags;
    copy_out(attr, size, &own, sizeof own);
    return 0;
}

int vb_query_clock(VB_UNUSED struct ibv_context *context, struct ibv_values_ex *values)
{
    if ((values->comp_mask & ~(uint32_t)IBV_VALUES_MASK_RAW_CLOCK) != 0) {
        return EINVAL;
    }
    /* Like a ConnectX, it gives all its ticks in the one field. */
    values->raw_clock = (struct timespec){.tv_nsec = (long)vb_now_ns()};
    return 0;
}

static uint8_t width_code(uint8_t lanes)
{
    static const uint8_t codes[] = {[1] = 1, [2] = 16, [4] = 2, [8] = 4, [12] = 8};
    return codes[lanes];
}

int vb_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
                  size_t size)
{
    const struct vb_fabric *fabric = vb_context_of(context)->fabric;
    const struct vb_adapter *adapter = vb_context_adapter(vb_context_of(context));
    if (port != VB_PORT_NUMBER) {
        return vb_verb_end("ibv_query_port", vb_check_port(port));
    }
    const bool ethernet = vb_adapter_is_ethernet(adapter);
    const struct vb_port_state *state = vb_adapter_port(adapter);
    const uint32_t speed = vb_speed_info(state->rate.speed)->verbs_code;
    const struct ibv_port_attr known = {
        .state = (enum ibv_port_state)state->logical,
        .max_mtu = vb_fabric_port(fabric, adapter->cable_port)->mtu,
        .active_mtu = state->mtu,
        .gid_tbl_len = (int)vb_gid_table_length(fabric),
        .port_cap_flags = state->capabilities,
        .max_msg_sz = VB_MAX_MESSAGE,
        .pkey_tbl_len = (uint16_t)vb_pkey_table_length(fabric),
        .lid = state->lid,
        .sm_lid = state->sm_lid,
        .lmc = state->lmc,
        .sm_sl = state->sm_sl,
        .max_vl_num = ethernet ? 0 : FOUR_DATA_LANES,
        .subnet_timeout = ethernet ? 0 : VB_SUBNET_TIMEOUT,
        .active_width = width_code(state->rate.lanes),
        .active_speed = (uint8_t)vb_min(speed, vb_speed_info(VB_NDR)->verbs_code),
        .phys_state = vb_adapter_physical(fabric, adapter),
        .link_layer = ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
        .flags = ethernet ? IBV_QPF_GRH_REQUIRED : 0,
        .port_cap_flags2 = ethernet ? 0 : VB_PORT_CAPABILITIES2_INFINIBAND,
    };
    char own[VB_ACTIVE_SPEED_EX_AT + sizeof speed];
    memcpy(own, &known, VB_ACTIVE_SPEED_EX_AT);
    memcpy(own + VB_ACTIVE_SPEED_EX_AT, &speed, sizeof speed);
    copy_out(attr, size, own, sizeof own);
    return 0;
}

/* Programs that reach this by dlsym have a struct that ends with `flags`. */
VB_EXPORT int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                             struct _compat_ibv_port_attr *port_attr)
{
    return vb_query_port(context, port_num, (struct ibv_port_attr *)port_attr,
                         offsetof(struct ibv_port_attr, port_cap_flags2));
}

VB_EXPORT int ibv_query_port_speed(struct ibv_context *context, uint32_t port, uint64_t *speed)
{
    const uint32_t unit_mbps = 100;
    if (port != VB_PORT_NUMBER) {
        return vb_verb_result(EINVAL);
    }
    *speed = vb_link_rate_mbps(vb_adapter_port(vb_context_adapter(vb_context_of(context)))->rate) /
             unit_mbps;
    return 0;
}

/* Gives 0, ENODATA for an empty entry, or EINVAL. */
static int find_gid(struct ibv_context *context, uint32_t port, uint32_t index,
                    struct ibv_gid_entry *entry)
{
    const struct vb_context *own = vb_context_of(context);
    *entry = (struct ibv_gid_entry){.gid_type = IBV_GID_TYPE_IB};
    if (port != VB_PORT_NUMBER || index >= vb_gid_table_length(own->fabric)) {
        return vb_verb_result(EINVAL);
    }
    return vb_adapter_gid(own->fabric, own->adapter, index, entry) ? 0 : ENODATA;
}

VB_EXPORT int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index,
                            union ibv_gid *gid)
{
    struct ibv_gid_entry entry;
    if (find_gid(context, port_num, (uint32_t)index, &entry) == EINVAL) {
        return -1;
    }
    *gid = entry.gid;
    return 0;
}

VB_EXPORT int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned index,
                                 unsigned *is_roce_v2)
{
    struct ibv_gid_entry entry;
    if (find_gid(context, port, index, &entry) == EINVAL) {
        return -1;
    }
    *is_roce_v2 = entry.gid_type == IBV_GID_TYPE_ROCE_V2;
    return 0;
}

VB_EXPORT int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
                                struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
    return vb_verb_result(flags != 0 || entry_size < sizeof *entry
                              ? EINVAL
                              : find_gid(context, port_num, gid_index, entry));
}

VB_EXPORT ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
                                       size_t max_entries, uint32_t flags, size_t entry_size)
{
    struct ibv_gid_entry entry;
    size_t count = 0;
    if (flags != 0 || entry_size < sizeof entry) {
        return -EINVAL;
    }
    for (; find_gid(context, VB_PORT_NUMBER, (uint32_t)count, &entry) == 0; count++) {
        if (count == max_entries) {
            return -EINVAL;
        }
        copy_out((char *)entries + count * entry_size, entry_size, &entry, sizeof entry);
    }
    return (ssize_t)count;
}

VB_EXPORT int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    const struct vb_context *own = vb_context_of(context);
    if (port_num != VB_PORT_NUMBER || (uint32_t)index >= vb_pkey_table_length(own->fabric)) {
        errno = EINVAL;
        return -1;
    }
    *pkey = htobe16(vb_port_pkeys(own->fabric, vb_context_adapter(own)->port)[index]);
    return 0;
}

VB_EXPORT int ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
    __be16 entry = 0;
    for (int index = 0; ibv_query_pkey(context, port_num, index, &entry) == 0; index++) {
        if (entry == pkey) {
            return index;
        }
    }
    errno = ENOENT;
    return -1;
}
