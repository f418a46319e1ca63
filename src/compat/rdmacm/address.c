#include "compat/rdmacm/address.h"

#include "live/fabric/address.h"

enum {
    ROCE_V2_LINK_LOCAL_INDEX = 1,
    ROCE_V2_IPV4_INDEX = 3,
    ROCE_HOP_LIMIT = 64,
    ROCE_PACKET_LIFE = 16,
    SELECT_EXACTLY = 2,
    MAPPED_IPV4_AT = 12,
};

socklen_t vb_cm_address_length(const struct sockaddr *address)
{
    switch (address == NULL ? AF_UNSPEC : address->sa_family) {
    case AF_INET:
        return sizeof(struct sockaddr_in);
    case AF_INET6:
        return sizeof(struct sockaddr_in6);
    case AF_IB:
        return sizeof(struct sockaddr_ib);
    default:
        return 0;
    }
}

union vb_cm_address vb_cm_address_copy(const struct sockaddr *address)
{
    union vb_cm_address copy = {.ib = {0}};
    memcpy(&copy, address, vb_cm_address_length(address));
    return copy;
}

union vb_cm_address vb_cm_address_plain(const struct sockaddr *address)
{
    const union vb_cm_address given = vb_cm_address_copy(address);
    if (given.any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&given.ipv6.sin6_addr)) {
        return given;
    }
    union vb_cm_address plain = {.ib = {.sib_family = AF_INET}};
    plain.ipv4.sin_port = given.ipv6.sin6_port;
    memcpy(&plain.ipv4.sin_addr, &given.ipv6.sin6_addr.s6_addr[MAPPED_IPV4_AT], sizeof(in_addr_t));
    return plain;
}

union vb_cm_address vb_cm_address_in_domain(const struct sockaddr *address, int domain)
{
    const union vb_cm_address given = vb_cm_address_copy(address);
    if (given.any.sa_family != AF_INET || domain != AF_INET6) {
        return given;
    }
    union vb_cm_address mapped = {.ib = {.sib_family = AF_INET6}};
    mapped.ipv6.sin6_port = given.ipv4.sin_port;
    mapped.ipv6.sin6_addr.s6_addr32[2] = htobe32(0xffff);
    mapped.ipv6.sin6_addr.s6_addr32[3] = given.ipv4.sin_addr.s_addr;
    return mapped;
}

enum vb_cm_family vb_cm_address_family(const struct sockaddr *address)
{
    const int family = vb_cm_address_plain(address).any.sa_family;
    return family == AF_INET ? VB_CM_IPV4 : family == AF_INET6 ? VB_CM_IPV6 : VB_CM_GID;
}

uint16_t vb_cm_address_port(const struct sockaddr *address)
{
    const union vb_cm_address given = vb_cm_address_copy(address);
    return given.any.sa_family == AF_IB ? (uint16_t)be64toh(given.ib.sib_sid)
                                        : be16toh(given.ipv4.sin_port);
}

void vb_cm_address_set_port(struct sockaddr *address, enum rdma_port_space space, uint16_t port)
{
    union vb_cm_address changed = vb_cm_address_copy(address);
    if (changed.any.sa_family == AF_IB) {
        changed.ib.sib_sid = htobe64((uint64_t)space << 16 | port);
        changed.ib.sib_sid_mask = port == 0 ? htobe64(RDMA_IB_IP_PS_MASK) : UINT64_MAX;
    } else {
        changed.ipv4.sin_port = htobe16(port);
    }
    memcpy(address, &changed, vb_cm_address_length(address));
}

union ibv_gid vb_cm_address_as_gid(const struct sockaddr *address)
{
    const union vb_cm_address wide = vb_cm_address_in_domain(address, AF_INET6);
    union ibv_gid gid;
    memcpy(&gid,
           wide.any.sa_family == AF_IB ? wide.ib.sib_addr.sib_raw : wide.ipv6.sin6_addr.s6_addr,
           sizeof gid);
    return gid;
}

static uint32_t ipv4_of(const union ibv_gid *gid)
{
    return (uint32_t)be64toh(gid->global.interface_id);
}

bool vb_cm_address_is_wildcard(const struct sockaddr *address)
{
    const union ibv_gid gid = vb_cm_address_as_gid(address);
    return vb_gid_is_ipv4(&gid) ? ipv4_of(&gid) == INADDR_ANY
                                : (gid.global.subnet_prefix | gid.global.interface_id) == 0;
}

bool vb_cm_address_is_local(const struct sockaddr *address)
{
    /* The hosts' own addresses lie in 127.0.0.0/8 too, but never in its first /16. */
    const union ibv_gid gid = vb_cm_address_as_gid(address);
    const bool localhost = vb_gid_is_ipv4(&gid) ? ipv4_of(&gid) >> 16 == INADDR_LOOPBACK >> 16
                                                : gid.global.subnet_prefix == 0 &&
                                                      gid.global.interface_id == htobe64(1);
    return localhost || vb_cm_address_is_wildcard(address);
}

bool vb_cm_address_is_multicast(const struct sockaddr *address)
{
    const union ibv_gid gid = vb_cm_address_as_gid(address);
    return vb_gid_is_multicast(&gid);
}

bool vb_cm_address_is_on_link(const struct sockaddr *address)
{
    const union ibv_gid gid = vb_cm_address_as_gid(address);
    return vb_gid_is_ipv4(&gid) ? ipv4_of(&gid) >> 24 == IN_LOOPBACKNET
                                : gid.raw[0] == 0xfe && gid.raw[1] == 0x80;
}

union ibv_gid vb_cm_gid(uint32_t host, enum vb_cm_family family)
{
    const struct vb_fabric *fabric = vb_cm_placement()->fabric;
    const uint32_t roce = family == VB_CM_IPV4 ? ROCE_V2_IPV4_INDEX : ROCE_V2_LINK_LOCAL_INDEX;
    struct ibv_gid_entry entry = {0};
    vb_adapter_gid(fabric, vb_cm_adapter_of(host), vb_fabric_is_ethernet(fabric) ? roce : 0,
                   &entry);
    return entry.gid;
}

static bool host_has(uint32_t host, const union ibv_gid *gid)
{
    const struct vb_host *entry = vb_fabric_host(vb_cm_placement()->fabric, host);
    if (entry->adapter_count == 0) {
        return false;
    }
    if (vb_gid_is_ipv4(gid)) {
        return be32toh(entry->ipv4) == ipv4_of(gid);
    }
    const union ibv_gid link_local = vb_cm_gid(host, VB_CM_IPV6);
    return memcmp(link_local.raw, gid->raw, sizeof gid->raw) == 0;
}

uint32_t vb_cm_address_host(const struct sockaddr *address)
{
    if (vb_cm_address_is_local(address)) {
        return vb_cm_placement()->host;
    }
    const union ibv_gid gid = vb_cm_address_as_gid(address);
    for (uint32_t host = 0; host < vb_cm_placement()->fabric->host_count; host++) {
        if (host_has(host, &gid)) {
            return host;
        }
    }
    return VB_CM_NO_HOST;
}

union vb_cm_address vb_cm_address_towards(const struct sockaddr *peer)
{
    const struct vb_placement *here = vb_cm_placement();
    const bool local = vb_cm_address_is_local(peer);
    const union ibv_gid gid = vb_cm_gid(here->host, VB_CM_IPV6);
    union vb_cm_address own = {.ib = {.sib_family = vb_cm_address_plain(peer).any.sa_family}};
    if (own.any.sa_family == AF_INET) {
        own.ipv4.sin_addr.s_addr =
            local ? htobe32(INADDR_LOOPBACK) : vb_fabric_host(here->fabric, here->host)->ipv4;
    } else if (own.any.sa_family == AF_INET6) {
        memcpy(&own.ipv6.sin6_addr, local ? in6addr_loopback.s6_addr : gid.raw, sizeof gid);
        own.ipv6.sin6_scope_id = local ? 0 : VB_NET_DEVICE_INDEX;
    } else {
        memcpy(&own.ib.sib_addr, &gid, sizeof gid);
        own.ib.sib_pkey = htobe16(VB_DEFAULT_PKEY);
    }
    return vb_cm_address_in_domain(&own.any, peer->sa_family);
}

/* The fastest that does not exceed the link. The codes past 600 Gb/s are newer than our headers. */
static uint8_t rate_code(struct vb_link_rate rate)
{
    static const struct {
        uint32_t gbps;
        uint8_t code;
    } rates[] = {
        {800, 23},
        {400, IBV_RATE_400_GBPS},
        {200, IBV_RATE_200_GBPS},
        {100, IBV_RATE_100_GBPS},
        {56, IBV_RATE_56_GBPS},
        {50, IBV_RATE_50_GBPS},
        {40, IBV_RATE_40_GBPS},
        {25, IBV_RATE_25_GBPS},
        {10, IBV_RATE_10_GBPS},
    };
    for (size_t i = 0; i < VB_COUNT(rates); i++) {
        if (vb_link_rate_mbps(rate) >= rates[i].gbps * 1000) {
            return rates[i].code;
        }
    }
    return IBV_RATE_2_5_GBPS;
}

static uint8_t active_mtu(void)
{
    struct ibv_port_attr port = {.active_mtu = IBV_MTU_1024};
    const struct ibv_pd *pd = vb_cm_default_pd();
    if (pd != NULL) {
        ibv_query_port(pd->context, VB_PORT_NUMBER, &port);
    }
    return (uint8_t)port.active_mtu;
}

struct ibv_sa_path_rec vb_cm_path_to(uint32_t host, enum vb_cm_family family, uint8_t tos)
{
    const struct vb_placement *here = vb_cm_placement();
    const struct vb_adapter *near = vb_fabric_adapter(here->fabric, vb_cm_adapter_of(here->host));
    const struct vb_adapter *far = vb_fabric_adapter(here->fabric, vb_cm_adapter_of(host));
    const bool ethernet = vb_fabric_is_ethernet(here->fabric);
    const bool slower_far = vb_link_rate_mbps(vb_adapter_port(far)->rate) <
                            vb_link_rate_mbps(vb_adapter_port(near)->rate);
    return (struct ibv_sa_path_rec){
        .dgid = vb_cm_gid(host, family),
        .sgid = vb_cm_gid(here->host, family),
        .dlid = htobe16(vb_adapter_port(far)->lid),
        .slid = htobe16(vb_adapter_port(near)->lid),
        .hop_limit = ethernet ? ROCE_HOP_LIMIT : 0,
        .traffic_class = ethernet ? tos : 0,
        .reversible = 1,
        .numb_path = 1,
        .pkey = htobe16(VB_DEFAULT_PKEY),
        .mtu_selector = SELECT_EXACTLY,
        .mtu = active_mtu(),
        .rate_selector = SELECT_EXACTLY,
        .rate = rate_code(slower_far ? vb_adapter_port(far)->rate : vb_adapter_port(near)->rate),
        .packet_life_time_selector = SELECT_EXACTLY,
        .packet_life_time = ethernet ? ROCE_PACKET_LIFE : VB_SUBNET_TIMEOUT,
    };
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
        const uint8_t roce =
            vb_gid_is_ipv4(&path->sgid) ? ROCE_V2_IPV4_INDEX : ROCE_V2_LINK_LOCAL_INDEX;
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
