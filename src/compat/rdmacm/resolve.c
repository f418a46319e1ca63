#include "compat/rdmacm/resolve.h"

#include "base/clock.h"
#include "compat/rdmacm/channel.h"

static void store(struct sockaddr_storage *place, union vb_cm_address address)
{
    *place = (struct sockaddr_storage){0};
    memcpy(place, &address, sizeof address);
}

static enum vb_cm_family families_served(const struct vb_cm_id *id, const struct sockaddr *address)
{
    const enum vb_cm_family family = vb_cm_address_family(address);
    const bool only = id->options.has_family_only ? id->options.family_only : family == VB_CM_IPV4;
    return only || !vb_cm_address_is_local(address) ? family : VB_CM_ALL_FAMILIES;
}

int vb_cm_bind(struct vb_cm_id *id, const struct sockaddr *address)
{
    if (vb_cm_address_length(address) == 0 || id->stage != VB_CM_UNBOUND) {
        return EINVAL;
    }
    struct vb_cm_service service = vb_cm_service_at(address, id->public.ps);
    service.family = families_served(id, address);
    if (service.host != vb_cm_placement()->host) {
        return EADDRNOTAVAIL;
    }
    int cause = vb_cm_port_bind(&id->binding, service, id->options.reuse_address);
    if (cause == 0 && !vb_cm_address_is_local(address)) {
        cause = vb_cm_id_attach_device(id, service.family);
    }
    if (cause != 0) {
        vb_cm_port_release(&id->binding);
        return cause;
    }
    store(&id->public.route.addr.src_storage, vb_cm_address_copy(address));
    vb_cm_address_set_port(rdma_get_local_addr(&id->public), service.space,
                           id->binding.service.port);
    id->stage = VB_CM_BOUND;
    return 0;
}

VB_EXPORT int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
    vb_cm_lock();
    const int cause = vb_cm_bind(vb_cm_id(id), addr);
    vb_cm_unlock();
    return vb_cm_result(cause);
}

/* Nobody will answer, and hardware learns that only by waiting. */
static int seek_in_vain(struct vb_cm_id *id, enum vb_cm_stage stage, int timeout_ms)
{
    id->stage = stage;
    vb_cm_channel_set_deadline(id, vb_now_ns() + (timeout_ms > 0 ? timeout_ms : 0) * VB_NS_PER_MS);
    return 0;
}

int vb_cm_give_up_seeking(struct vb_cm_id *id)
{
    const bool address = id->stage == VB_CM_SEEKING_ADDRESS;
    id->stage = address ? VB_CM_BOUND : VB_CM_HAS_ADDRESS;
    vb_cm_channel_set_deadline(id, VB_NEVER);
    return vb_cm_channel_report(id, address ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ROUTE_ERROR,
                                -ETIMEDOUT);
}

static int bind_for(struct vb_cm_id *id, const struct sockaddr *source, const struct sockaddr *peer)
{
    if (id->stage == VB_CM_UNBOUND) {
        const union vb_cm_address wildcard = {.ib = {.sib_family = peer->sa_family}};
        const bool given = source != NULL && source->sa_family != AF_UNSPEC;
        const int cause = vb_cm_bind(id, given ? source : &wildcard.any);
        if (cause != 0) {
            return cause;
        }
    }
    const bool same_family = rdma_get_local_addr(&id->public)->sa_family == peer->sa_family;
    return id->stage == VB_CM_BOUND && same_family ? 0 : EINVAL;
}

static int found_address(struct vb_cm_id *id, const struct sockaddr *peer)
{
    const enum vb_cm_family family = vb_cm_address_family(peer);
    const int cause = vb_cm_id_attach_device(id, family);
    if (cause != 0) {
        return vb_cm_channel_report(id, RDMA_CM_EVENT_ADDR_ERROR, -cause);
    }
    struct rdma_addr *ends = &id->public.route.addr;
    if (vb_cm_address_is_local(&ends->src_addr)) {
        store(&ends->src_storage, vb_cm_address_towards(peer));
        vb_cm_address_set_port(&ends->src_addr, id->public.ps, id->binding.service.port);
    }
    if (id->peer_host != VB_CM_NO_HOST) {
        ends->addr.ibaddr.dgid = vb_cm_gid(id->peer_host, family);
    }
    id->stage = VB_CM_HAS_ADDRESS;
    return vb_cm_channel_report(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
}

static int resolve_address(struct vb_cm_id *id, const struct sockaddr *source,
                           const struct sockaddr *destination, int timeout_ms)
{
    if (vb_cm_address_length(destination) == 0) {
        return EINVAL;
    }
    const union vb_cm_address peer = vb_cm_address_copy(destination);
    const int cause = bind_for(id, source, &peer.any);
    if (cause != 0) {
        return cause;
    }
    store(&id->public.route.addr.dst_storage, peer);
    id->peer_host = vb_cm_address_host(&peer.any);
    const bool group = vb_cm_address_is_multicast(&peer.any);
    if (!group && id->peer_host == VB_CM_NO_HOST && !vb_cm_address_is_on_link(&peer.any)) {
        return vb_cm_channel_report(id, RDMA_CM_EVENT_ADDR_ERROR, -ENODEV);
    }
    const uint32_t answering = group ? vb_cm_placement()->host : id->peer_host;
    if (answering == VB_CM_NO_HOST || !vb_cm_can_reach(answering)) {
        return seek_in_vain(id, VB_CM_SEEKING_ADDRESS, timeout_ms);
    }
    return found_address(id, &peer.any);
}

VB_EXPORT int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr,
                                struct sockaddr *dst_addr, int timeout_ms)
{
    vb_cm_lock();
    const int cause = resolve_address(vb_cm_id(id), src_addr, dst_addr, timeout_ms);
    vb_cm_unlock();
    return vb_cm_complete(id, cause);
}

static struct ibv_sa_path_rec usual_path(struct vb_cm_id *id)
{
    const enum vb_cm_family family = vb_cm_address_family(rdma_get_peer_addr(&id->public));
    return vb_cm_path_to(id->peer_host, family, id->options.tos);
}

static int found_route(struct vb_cm_id *id, struct ibv_sa_path_rec path)
{
    vb_cm_id_set_path(id, path);
    id->stage = VB_CM_HAS_ROUTE;
    return vb_cm_channel_report(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

static int resolve_route(struct vb_cm_id *id, int timeout_ms)
{
    if (id->stage != VB_CM_HAS_ADDRESS || timeout_ms == 0) {
        return EINVAL;
    }
    if (id->peer_host == VB_CM_NO_HOST || !vb_cm_can_reach(id->peer_host)) {
        return seek_in_vain(id, VB_CM_SEEKING_ROUTE, timeout_ms);
    }
    return found_route(id, usual_path(id));
}

VB_EXPORT int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
    vb_cm_lock();
    const int cause = resolve_route(vb_cm_id(id), timeout_ms);
    vb_cm_unlock();
    return vb_cm_complete(id, cause);
}

static struct ibv_sa_path_rec unpack_path(struct vb_cm_id *id, const struct ibv_path_record *packed)
{
    const uint8_t without_selector = 0x3f;
    struct ibv_sa_path_rec path = usual_path(id);
    path.dgid = packed->dgid;
    path.dlid = packed->dlid;
    path.flow_label = htobe32(be32toh(packed->flowlabel_hoplimit) >> 8 & 0xfffff);
    path.hop_limit = (uint8_t)be32toh(packed->flowlabel_hoplimit);
    path.traffic_class = packed->tclass;
    path.sl = be16toh(packed->qosclass_sl) & 0xf;
    path.mtu = packed->mtu & without_selector;
    path.rate = packed->rate & without_selector;
    path.packet_life_time = packed->packetlifetime & without_selector;
    return path;
}

int vb_cm_adopt_route(struct vb_cm_id *id, const void *paths, size_t length)
{
    const struct ibv_path_data *offered = paths;
    if (length % sizeof *offered != 0 || id->stage != VB_CM_HAS_ADDRESS ||
        id->peer_host == VB_CM_NO_HOST) {
        return EINVAL;
    }
    for (size_t i = 0; i < length / sizeof *offered; i++) {
        if (offered[i].flags == VB_CM_PRIMARY_PATH) {
            return found_route(id, unpack_path(id, &offered[i].path));
        }
    }
    return EINVAL;
}
