/* Sharing a context and its objects by descriptor and handle, within one process. An import gives
 * the very struct that the object's maker has, and counts one more holder of it. */
#include "live/adapter/context.h"
#include "live/adapter/device_memory.h"
#include "live/adapter/region.h"

VB_EXPORT struct ibv_context *ibv_import_device(int cmd_fd)
{
    return vb_context_import(cmd_fd);
}

VB_EXPORT struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t pd_handle)
{
    struct vb_pd *pd = vb_object_import(context, VB_KIND_PD, pd_handle);
    return pd != NULL ? &pd->verbs : NULL;
}

VB_EXPORT void ibv_unimport_pd(struct ibv_pd *pd)
{
    vb_object_let_go(&vb_pd_of(pd)->object);
}

VB_EXPORT struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t mr_handle)
{
    struct vb_region *region = vb_object_import(pd->context, VB_KIND_REGION, mr_handle);
    return region != NULL ? &region->verbs : NULL;
}

VB_EXPORT void ibv_unimport_mr(struct ibv_mr *mr)
{
    vb_object_let_go(&vb_region_of(mr)->object);
}

VB_EXPORT struct ibv_dm *ibv_import_dm(struct ibv_context *context, uint32_t dm_handle)
{
    struct vb_device_memory *memory = vb_object_import(context, VB_KIND_DEVICE_MEMORY, dm_handle);
    return memory != NULL ? &memory->verbs : NULL;
}

VB_EXPORT void ibv_unimport_dm(struct ibv_dm *dm)
{
    vb_object_let_go(&vb_device_memory_of(dm)->object);
}
