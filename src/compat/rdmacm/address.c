#include "compat/rdmacm/address.h"

#include "live/fabric/address.h"

enum {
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
    return vb_cm_family_of(vb_cm_address_plain(address).any.sa_family);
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
    if (!vb_gid_is_ipv4(&gid)) {
        return gid.raw[0] == 0xfe && gid.raw[1] == 0x80;
    }
    const struct vb_fabric *fabric = vb_cm_placement()->fabric;
    const uint32_t difference = htobe32(ipv4_of(&gid)) ^ vb_fabric_host(fabric, 0)->ipv4;
    return ipv4_of(&gid) >> 24 == IN_LOOPBACKNET || (difference & vb_fabric_netmask(fabric)) == 0;
}

union ibv_gid vb_cm_gid(uint32_t host, enum vb_cm_family family)
{
    const struct vb_fabric *fabric = vb_cm_placement()->fabric;
    const uint32_t roce = family == VB_CM_IPV4 ? VB_GID_V2_IPV4 : VB_GID_V2_LINK_LOCAL;
    struct ibv_gid_entry entry = {0};
    vb_adapter_gid(fabric, vb_cm_adapter_of(host), vb_fabric_is_ethernet(fabric) ? roce : 0,
                   &entry);
    return entry.gid;
}

uint32_t vb_cm_host_with_gid(const union ibv_gid *gid)
{
    const struct vb_fabric *fabric = vb_cm_placement()->fabric;
    const uint32_t adapter = vb_adapter_with_gid(fabric, gid);
    if (adapter == VB_NO_ADAPTER) {
        return VB_CM_NO_HOST;
    }
    const uint32_t host = vb_fabric_adapter(fabric, adapter)->host;
    return adapter == vb_cm_adapter_of(host) ? host : VB_CM_NO_HOST;
}

uint32_t vb_cm_address_host(const struct sockaddr *address)
{
    if (vb_cm_address_is_local(address)) {
        return vb_cm_placement()->host;
    }
    const union ibv_gid gid = vb_cm_address_as_gid(address);
    return vb_gid_is_ipv4(&gid)
               ? vb_host_with_ipv4(vb_cm_placement()->fabric, htobe32(ipv4_of(&gid)))
               : vb_cm_host_with_gid(&gid);
}

uint16_t vb_cm_pkey(void)
{
    const struct vb_placement *here = vb_cm_placement();
    return vb_adapter_net_pkey(here->fabric, vb_cm_adapter_of(here->host)) | VB_PKEY_FULL;
}

union vb_cm_address vb_cm_address_towards(const struct sockaddr *peer)
{
    const struct vb_placement *here = vb_cm_placement();
    const bool local = vb_cm_address_is_local(peer);
    const union ibv_gid gid =
        peer->sa_family == AF_IB
            ? vb_cm_gid(here->host, VB_CM_GID)
            : vb_adapter_link_local(here->fabric, vb_cm_adapter_of(here->host));
    union vb_cm_address own = {.ib = {.sib_family = vb_cm_address_plain(peer).any.sa_family}};
    if (own.any.sa_family == AF_INET) {
        own.ipv4.sin_addr.s_addr =
            local ? htobe32(INADDR_LOOPBACK) : vb_fabric_host(here->fabric, here->host)->ipv4;
    } else if (own.any.sa_family == AF_INET6) {
        memcpy(&own.ipv6.sin6_addr, local ? in6addr_loopback.s6_addr : gid.raw, sizeof gid);
        own.ipv6.sin6_scope_id = local ? 0 : VB_NET_DEVICE_INDEX;
    } else {
        memcpy(&own.ib.sib_addr, &gid, sizeof gid);
        own.ib.sib_pkey = htobe16(vb_cm_pkey());
    }
    return vb_cm_address_in_domain(&own.any, peer->sa_family);
}
