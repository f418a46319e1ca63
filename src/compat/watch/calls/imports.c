/* The verbs that share objects. An import gives the maker's own struct, so nothing new is tracked.
 */
#include "compat/watch/calls/calls.h"

VB_EXPORT struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t pd_handle)
{
    struct ibv_pd *pd = vb_admit(__func__, context) ? NULL : vb_plain_import_pd(context, pd_handle);
    VB_TRACE(vb_show_object(pd), "context=%p, pd_handle=%u", (void *)context, pd_handle);
    return pd;
}

VB_EXPORT void ibv_unimport_pd(struct ibv_pd *pd)
{
    VB_TRACE(vb_show("%s", ""), "pd=%p", (void *)pd);
    vb_plain_unimport_pd(pd);
}

VB_EXPORT struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t mr_handle)
{
    struct ibv_mr *mr = vb_admit(__func__, pd->context) ? NULL : vb_plain_import_mr(pd, mr_handle);
    VB_TRACE(vb_show_object(mr), "pd=%p, mr_handle=%u", (void *)pd, mr_handle);
    return mr;
}

VB_EXPORT void ibv_unimport_mr(struct ibv_mr *mr)
{
    VB_TRACE(vb_show("%s", ""), "mr=%p", (void *)mr);
    vb_plain_unimport_mr(mr);
}

VB_EXPORT struct ibv_dm *ibv_import_dm(struct ibv_context *context, uint32_t dm_handle)
{
    struct ibv_dm *dm = vb_admit(__func__, context) ? NULL : vb_plain_import_dm(context, dm_handle);
    VB_TRACE(vb_show_object(dm), "context=%p, dm_handle=%u", (void *)context, dm_handle);
    return dm;
}

VB_EXPORT void ibv_unimport_dm(struct ibv_dm *dm)
{
    VB_TRACE(vb_show("%s", ""), "dm=%p", (void *)dm);
    vb_plain_unimport_dm(dm);
}
