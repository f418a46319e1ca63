#include "live/adapter/path.h"

#include "live/fabric/address.h"

#include <errno.h>

int vb_path_check(const struct vb_context *context, const struct ibv_ah_attr *path)
{
    if (path->port_num != VB_PORT_NUMBER) {
        return EINVAL;
    }
    if (!path->is_global) {
        return vb_fabric_is_ethernet(context->fabric) ? EINVAL : 0;
    }
    struct ibv_gid_entry source;
    return vb_adapter_gid(context->fabric, context->adapter, path->grh.sgid_index, &source)
               ? 0
               : EINVAL;
}

uint32_t vb_path_addressee(const struct vb_context *context, const struct ibv_ah_attr *path)
{
    const struct vb_fabric *fabric = context->fabric;
    if (vb_fabric_is_ethernet(fabric)) {
        struct ibv_gid_entry source;
        const bool same_family =
            vb_adapter_gid(fabric, context->adapter, path->grh.sgid_index, &source) &&
            vb_gid_is_ipv4(&source.gid) == vb_gid_is_ipv4(&path->grh.dgid);
        return same_family ? vb_adapter_with_gid(fabric, &path->grh.dgid) : VB_NO_ADAPTER;
    }
    /* Switches go by the LID, and the adapter there drops what has another's GID. */
    const uint32_t adapter = vb_adapter_with_lid(fabric, context->adapter, path->dlid);
    return !path->is_global || vb_adapter_with_gid(fabric, &path->grh.dgid) == adapter
               ? adapter
               : VB_NO_ADAPTER;
}

uint32_t vb_path_destination(const struct vb_context *context, const struct ibv_ah_attr *path)
{
    const uint32_t adapter = vb_path_addressee(context, path);
    const bool linked = adapter != VB_NO_ADAPTER &&
                        vb_adapter_is_active(vb_context_adapter(context)) &&
                        vb_adapter_is_active(vb_fabric_adapter(context->fabric, adapter));
    return linked ? adapter : VB_NO_ADAPTER;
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
    }
    return vb_object_finish(&ah->object, error) ? &ah->verbs : NULL;
}

int vb_ah_destroy(struct ibv_ah *ah)
{
    return vb_object_destroy(&vb_ah_of(ah)->object, ah->handle);
}

uint32_t vb_ah_destination(struct vb_ah *ah)
{
    const uint64_t epoch = atomic_load(&ah->object.context->fabric->epoch);
    uint64_t cached = atomic_load_explicit(&ah->cached, memory_order_relaxed);
    if (VB_UNLIKELY(cached >> 32 != epoch)) {
        cached = epoch << 32 | vb_path_destination(ah->object.context, &ah->path);
        atomic_store_explicit(&ah->cached, cached, memory_order_relaxed);
    }
    return (uint32_t)cached;
}
