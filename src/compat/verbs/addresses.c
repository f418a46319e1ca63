/* Addresses worked out from a datagram that arrived, or from a GID. */
#include "live/adapter/path.h"
#include "live/fabric/address.h"
#include "wire/route_header.h"

#include <errno.h>
#include <string.h>

enum {
    NO_VLAN = 0xffff
};

/* The entry that the datagram was sent to; for a group, the first of the right kind. */
static bool find_own_gid(const struct vb_context *context, const struct vb_route_header *header,
                         uint8_t *index)
{
    const bool to_group = vb_gid_is_multicast(&header->destination);
    struct ibv_gid_entry entry;
    for (*index = 0; vb_adapter_gid(context->fabric, context->adapter, *index, &entry); ++*index) {
        const bool matches = to_group
                                 ? vb_gid_is_ipv4(&entry.gid) == vb_gid_is_ipv4(&header->source)
                                 : memcmp(&entry.gid, &header->destination, sizeof entry.gid) == 0;
        if (matches && (entry.gid_type == IBV_GID_TYPE_ROCE_V2) == (header->kind != VB_ROUTE_GRH)) {
            return true;
        }
    }
    return false;
}

VB_EXPORT int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc,
                                  struct ibv_grh *grh, struct ibv_ah_attr *ah_attr)
{
    *ah_attr = (struct ibv_ah_attr){
        .dlid = wc->slid, .sl = wc->sl, .src_path_bits = wc->dlid_path_bits, .port_num = port_num};
    if ((wc->wc_flags & IBV_WC_GRH) == 0) {
        return 0;
    }
    struct vb_route_header header;
    if (!vb_route_header_decode((const uint8_t *)grh, &header) ||
        !find_own_gid(vb_context_of(context), &header, &ah_attr->grh.sgid_index)) {
        errno = EINVAL;
        return -1;
    }
    ah_attr->is_global = 1;
    ah_attr->grh.dgid = header.source;
    ah_attr->grh.flow_label = header.flow_label;
    ah_attr->grh.traffic_class = header.traffic_class;
    ah_attr->grh.hop_limit = header.hop_limit;
    return 0;
}

VB_EXPORT struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc,
                                               struct ibv_grh *grh, uint8_t port_num)
{
    struct ibv_ah_attr path;
    return ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &path) == 0 ? vb_ah_create(pd, &path)
                                                                           : NULL;
}

VB_EXPORT int ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
                                          uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t *vid)
{
    const struct vb_fabric *fabric = vb_context_of(context)->fabric;
    const uint32_t adapter = vb_adapter_with_gid(fabric, &attr->grh.dgid);
    if (!vb_fabric_is_ethernet(fabric) || adapter == VB_NO_ADAPTER) {
        return -vb_verb_result(EHOSTUNREACH);
    }
    vb_adapter_mac(vb_fabric_adapter(fabric, adapter), eth_mac);
    if (vid != NULL) {
        *vid = NO_VLAN;
    }
    return 0;
}
