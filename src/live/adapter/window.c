#include "live/adapter/window.h"

#include "live/adapter/diagnosis.h"
#include "live/memory/extents.h"

#include <errno.h>

struct window {
    struct vb_object object;
    struct ibv_mw verbs;
    struct vb_pd *pd;
    struct vb_key_record *key;
};

enum {
    REMOTE_CHANGES = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
    WINDOW_ACCESS = REMOTE_CHANGES | IBV_ACCESS_REMOTE_READ,
};

static struct window *window_of(struct ibv_mw *mw)
{
    return VB_CONTAINER(mw, struct window, verbs);
}

static void unbind(struct vb_key_record *key)
{
    if (atomic_exchange(&key->key, 0) != 0) {
        vb_quiesce();
    }
}

static void release_window(struct vb_object *object)
{
    struct window *window = (struct window *)object;
    if (window->key != NULL) {
        unbind(window->key);
        vb_key_return(window->key);
    }
    vb_pd_drop(window->pd);
}

struct ibv_mw *vb_window_alloc(struct ibv_pd *pd, enum ibv_mw_type type)
{
    struct window *window =
        vb_object_begin(pd->context, VB_KIND_WINDOW, sizeof *window, release_window);
    if (window == NULL) {
        return NULL;
    }
    int error =
        type == IBV_MW_TYPE_1 || type == IBV_MW_TYPE_2 ? vb_pd_hold(pd, &window->pd) : EINVAL;
    if (error == 0) {
        window->key =
            vb_key_take(type == IBV_MW_TYPE_1 ? VB_KEY_WINDOW_1 : VB_KEY_WINDOW_2, window->pd->id);
        error = window->key == NULL ? ENOMEM : 0;
    }
    if (error == 0) {
        if (type == IBV_MW_TYPE_2) {
            window->key->last_tag = 0; /* Its tags are the program's to choose. */
        }
        window->verbs = (struct ibv_mw){.context = pd->context,
                                        .pd = pd,
                                        .rkey = vb_key_of(window->key),
                                        .handle = window->object.handle,
                                        .type = type};
    }
    return vb_object_finish(&window->object, error) ? &window->verbs : NULL;
}

int vb_window_dealloc(struct ibv_mw *mw)
{
    return vb_object_destroy(&window_of(mw)->object, mw->handle);
}

static enum ibv_wc_status refuse(const char *cause)
{
    vb_blame("%s", cause);
    return IBV_WC_MW_BIND_ERR;
}

enum ibv_wc_status vb_window_bind(const struct ibv_send_wr *request, struct vb_key_user user)
{
    const struct ibv_mw_bind_info *info = &request->bind_mw.bind_info;
    struct vb_key_record *key = window_of(request->bind_mw.mw)->key;
    const bool type_2 = key->kind == VB_KEY_WINDOW_2;
    const bool zero_based = (info->mw_access_flags & IBV_ACCESS_ZERO_BASED) != 0;
    if (key->pd != user.pd) {
        return refuse("the window is of another protection domain than the queue pair");
    }
    if (type_2 ? atomic_load(&key->key) != 0 || info->length == 0 : zero_based) {
        return refuse(type_2 ? "a type 2 window must be unbound, and be given a length"
                             : "a type 1 window cannot be zero-based");
    }
    if (info->length == 0) {
        unbind(key);
        return IBV_WC_SUCCESS;
    }

    const unsigned needed = IBV_ACCESS_MW_BIND |
                            ((info->mw_access_flags & REMOTE_CHANGES) ? IBV_ACCESS_LOCAL_WRITE : 0);
    const struct vb_key_user owner = {.process = user.process, .pd = user.pd};
    struct vb_place place;
    if (vb_key_follow(info->mr->lkey, owner, info->addr, info->length, needed, &place) == NULL) {
        const struct ibv_sge range = {info->addr, (uint32_t)vb_min(info->length, UINT32_MAX),
                                      info->mr->lkey};
        vb_diagnose_key("lkey", "window", range, owner, needed);
        return IBV_WC_MW_BIND_ERR;
    }

    unbind(key);
    key->access =
        (info->mw_access_flags & WINDOW_ACCESS) | (place.on_demand ? IBV_ACCESS_ON_DEMAND : 0);
    key->iova = zero_based ? 0 : info->addr;
    key->length = info->length;
    key->address = place.address;
    key->extent = place.extent;
    key->bound_qpn = user.qpn;
    key->region_key = place.key;
    key->last_tag = (uint8_t)request->bind_mw.rkey;
    atomic_store(&key->intact_at, 0);
    atomic_store(&key->key, vb_key_of(key));
    return IBV_WC_SUCCESS;
}

enum ibv_wc_status vb_window_invalidate(uint32_t key, struct vb_key_user user)
{
    if (!vb_key_invalidate(key, user)) {
        vb_blame("rkey %#x is no type 2 window that is bound to this queue pair", key);
        return IBV_WC_MW_BIND_ERR;
    }
    vb_quiesce();
    return IBV_WC_SUCCESS;
}

bool vb_region_has_windows(uint32_t region_key)
{
    VB_LIST_EACH (link, vb_objects(VB_KIND_WINDOW)) {
        const struct vb_key_record *key = VB_CONTAINER(link, struct window, object.link)->key;
        if (atomic_load(&key->key) != 0 && key->region_key == region_key) {
            return true;
        }
    }
    return false;
}
