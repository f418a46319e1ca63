#include "compat/rdmacm/path.h"

#include "live/fabric/address.h"
#include "live/fabric/trace.h"
#include "transport/responder.h"
#include "wire/mad/sa.h"

enum {
    ROUTED_HOP_LIMIT = 64,
    ROCE_PACKET_LIFE = 16,
    SELECT_EXACTLY = 2,
};

static uint32_t port_of(uint32_t host)
{
    return vb_fabric_adapter(vb_cm_placement()->fabric, vb_cm_adapter_of(host))->port;
}

bool vb_cm_can_reach(uint32_t host)
{
    const struct vb_fabric *fabric = vb_cm_placement()->fabric;
    const uint32_t own = vb_cm_placement()->host;
    struct vb_route route;
    return vb_route_between(fabric, port_of(own), port_of(host), &route) &&
           (host == own || (vb_route_between(fabric, port_of(host), port_of(own), &route) &&
                            vb_pkeys_match(vb_adapter_net_pkey(fabric, vb_cm_adapter_of(own)),
                                           vb_adapter_net_pkey(fabric, vb_cm_adapter_of(host)))));
}

bool vb_cm_needs_packets(uint32_t host)
{
    const struct vb_fabric *fabric = vb_cm_placement()->fabric;
    const uint32_t ends[] = {port_of(vb_cm_placement()->host), port_of(host)};
    bool needs = vb_fabric_is_all_packets(fabric) || vb_fabric_host(fabric, host)->is_remote;
    for (size_t from = 0; !needs && fabric->impaired_links != 0 && from < VB_COUNT(ends); from++) {
        struct vb_route route;
        vb_route_between(fabric, ends[from], ends[1 - from], &route);
        needs = vb_route_is_impaired(fabric, &route);
    }
    return needs;
}

struct ibv_sa_path_rec vb_cm_path_to(uint32_t host, enum vb_cm_family family, uint8_t tos)
{
    const struct vb_placement *here = vb_cm_placement();
    const uint32_t near = port_of(here->host);
    const bool ethernet = vb_fabric_is_ethernet(here->fabric);
    struct vb_route route;
    vb_route_between(here->fabric, near, port_of(host), &route);
    return (struct ibv_sa_path_rec){
        .dgid = vb_cm_gid(host, family),
        .sgid = vb_cm_gid(here->host, family),
        .dlid = htobe16(vb_route_first_lid(here->fabric, near, port_of(host))),
        .slid = htobe16(vb_port_state(here->fabric, near)->lid),
        .hop_limit = ethernet || route.router_lid != 0 ? ROUTED_HOP_LIMIT : 0,
        .traffic_class = ethernet ? tos : 0,
        .reversible = 1,
        .numb_path = 1,
        .pkey = htobe16(vb_cm_pkey()),
        .sl = vb_port_state(here->fabric, near)->net_sl,
        .mtu_selector = SELECT_EXACTLY,
        .mtu = route.mtu,
        .rate_selector = SELECT_EXACTLY,
        .rate = vb_sa_rate_code(vb_link_rate_mbps(route.rate)),
        .packet_life_time_selector = SELECT_EXACTLY,
        .packet_life_time = ethernet ? ROCE_PACKET_LIFE : VB_SUBNET_TIMEOUT,
    };
}

struct ibv_sa_path_rec vb_cm_path_back(const struct ibv_sa_path_rec *path)
{
    const struct vb_placement *here = vb_cm_placement();
    const uint32_t near = port_of(here->host);
    const uint32_t far = vb_port_with_gid(here->fabric, &path->sgid);
    struct ibv_sa_path_rec back = *path;
    back.sgid = path->dgid;
    back.dgid = path->sgid;
    back.slid = path->dlid;
    back.dlid = path->slid;
    /* LIDs mean nothing beyond their subnet. */
    if (far != VB_NONE &&
        vb_port_state(here->fabric, far)->subnet != vb_port_state(here->fabric, near)->subnet) {
        back.slid = htobe16(vb_port_state(here->fabric, near)->lid);
        back.dlid = htobe16(vb_route_first_lid(here->fabric, near, far));
    }
    return back;
}

struct ibv_ah_attr vb_cm_path_vector(const struct ibv_sa_path_rec *path)
{
    const bool ethernet = vb_fabric_is_ethernet(vb_cm_placement()->fabric);
    struct ibv_ah_attr vector = {
        .dlid = be16toh(path->dlid),
        .sl = path->sl,
        .is_global = ethernet || path->hop_limit > 0 || vb_gid_is_multicast(&path->dgid),
        .port_num = VB_PORT_NUMBER,
    };
    if (vector.is_global) {
        const uint8_t roce = vb_gid_is_ipv4(&path->sgid) ? VB_GID_V2_IPV4 : VB_GID_V2_LINK_LOCAL;
        vector.grh = (struct ibv_global_route){
            .dgid = path->dgid,
            .flow_label = be32toh(path->flow_label),
            .sgid_index = ethernet ? roce : 0,
            .hop_limit = path->hop_limit,
            .traffic_class = path->traffic_class,
        };
    }
    return vector;
}

struct ibv_path_data vb_cm_path_pack(const struct ibv_sa_path_rec *path)
{
    const uint8_t exactly = SELECT_EXACTLY << 6;
    const struct ibv_path_record record = {
        .dgid = path->dgid,
        .sgid = path->sgid,
        .dlid = path->dlid,
        .slid = path->slid,
        .flowlabel_hoplimit = htobe32(be32toh(path->flow_label) << 8 | path->hop_limit),
        .tclass = path->traffic_class,
        .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
        .pkey = path->pkey,
        .qosclass_sl = htobe16(path->sl),
        .mtu = exactly | path->mtu,
        .rate = exactly | path->rate,
        .packetlifetime = exactly | path->packet_life_time,
    };
    return (struct ibv_path_data){.flags = VB_CM_PRIMARY_PATH, .path = record};
}
