#include "live/adapter/path.h"

#include "live/fabric/address.h"

#include <errno.h>

int vb_check_port(unsigned port)
{
    return port == VB_PORT_NUMBER
               ? 0
               : vb_reject(EINVAL, "port_num is %u, and the adapter has only port %u", port,
                           VB_PORT_NUMBER);
}

int vb_path_check(const struct vb_context *context, const struct ibv_ah_attr *path)
{
    if (vb_check_port(path->port_num) != 0) {
        return EINVAL;
    }
    if (!path->is_global) {
        return vb_fabric_is_ethernet(context->fabric)
                   ? vb_reject(EINVAL, "an address on Ethernet needs is_global and a GID")
                   : 0;
    }
    struct ibv_gid_entry source;
    return vb_adapter_gid(context->fabric, context->adapter, path->grh.sgid_index, &source)
               ? 0
               : vb_reject(EINVAL, "sgid_index %u names no GID of the port", path->grh.sgid_index);
}

struct vb_heading vb_path_heading(const struct vb_context *context, const struct ibv_ah_attr *path)
{
    struct vb_heading heading = {.port = vb_context_adapter(context)->port,
                                 .dlid = path->dlid,
                                 .sl = path->sl % VB_SERVICE_LEVELS,
                                 .is_global = path->is_global != 0};
    /* No packet has an IPv4 source and an IPv6 destination, so such a path leads nowhere. */
    struct ibv_gid_entry source;
    if (path->is_global &&
        vb_adapter_gid(context->fabric, context->adapter, path->grh.sgid_index, &source) &&
        vb_gid_is_ipv4(&source.gid) == vb_gid_is_ipv4(&path->grh.dgid)) {
        heading.dgid = path->grh.dgid;
    }
    return heading;
}

struct vb_route_header vb_path_route_header(const struct vb_context *context,
                                            const struct ibv_ah_attr *path)
{
    const struct ibv_global_route *route = &path->grh;
    struct ibv_gid_entry own = {.gid_type = IBV_GID_TYPE_IB};
    vb_adapter_gid(context->fabric, context->adapter, route->sgid_index, &own);
    const enum vb_route_kind over_ip = vb_gid_is_ipv4(&own.gid) ? VB_ROUTE_IPV4 : VB_ROUTE_IPV6;
    return (struct vb_route_header){.kind = own.gid_type == IBV_GID_TYPE_ROCE_V2 ? over_ip
                                                                                 : VB_ROUTE_GRH,
                                    .source = own.gid,
                                    .destination = route->dgid,
                                    .flow_label = route->flow_label,
                                    .traffic_class = route->traffic_class,
                                    .hop_limit = route->hop_limit};
}

bool vb_path_is_multicast(const struct vb_context *context, const struct ibv_ah_attr *path)
{
    return path->is_global && vb_gid_is_multicast(&path->grh.dgid) &&
           (vb_fabric_is_ethernet(context->fabric) || path->dlid >= VB_MULTICAST_LID_FIRST);
}

static void release_ah(struct vb_object *object)
{
    vb_pd_drop(((struct vb_ah *)object)->pd);
}

struct ibv_ah *vb_ah_create(struct ibv_pd *pd, const struct ibv_ah_attr *path)
{
    struct vb_ah *ah = vb_object_begin(pd->context, VB_KIND_AH, sizeof *ah, release_ah);
    if (ah == NULL) {
        return NULL;
    }
    ah->verbs = (struct ibv_ah){.context = pd->context, .pd = pd, .handle = ah->object.handle};
    ah->path = *path;
    int error = vb_pd_hold(pd, &ah->pd);
    if (error == 0) {
        error = vb_path_check(ah->object.context, path);
        ah->heading = vb_path_heading(ah->object.context, path);
    }
    return vb_object_finish(&ah->object, error) ? &ah->verbs : NULL;
}

int vb_ah_destroy(struct ibv_ah *ah)
{
    return vb_object_destroy(&vb_ah_of(ah)->object, ah->handle);
}

VB_COLD static struct vb_arrival find_arrival(const struct vb_fabric *fabric,
                                              const struct vb_heading *heading)
{
    struct vb_route route;
    if (!vb_heading_trace(fabric, heading, &route) || route.adapter == VB_NO_ADAPTER) {
        return (struct vb_arrival){0};
    }
    return (struct vb_arrival){.adapter = route.adapter,
                               .mtu = route.mtu,
                               .is_routed = route.router_lid != 0,
                               .is_impaired = vb_route_needs_packets(fabric, &route),
                               .path_bits = route.dlid &
                                            ((1U << vb_port_state(fabric, route.port)->lmc) - 1)};
}

struct vb_arrival vb_ah_arrival(struct vb_ah *ah)
{
    const struct vb_fabric *fabric = ah->object.context->fabric;
    union {
        uint64_t word;
        struct {
            uint32_t epoch;
            struct vb_arrival arrival;
        };
    } cached = {atomic_load_explicit(&ah->cached, memory_order_relaxed)};
    const uint32_t epoch = atomic_load(&fabric->epoch);
    if (VB_UNLIKELY(cached.epoch != epoch)) {
        cached.epoch = epoch;
        cached.arrival = find_arrival(fabric, &ah->heading);
        atomic_store_explicit(&ah->cached, cached.word, memory_order_relaxed);
    }
    return cached.arrival;
}
