#include "live/adapter/object.h"

#include "live/adapter/context.h"
#include "live/adapter/provider_limits.h"
#include "live/process/heap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct vb_list lists[VB_KIND_COUNT];
static uint32_t last_handle;

static const struct {
    const char *name;
    const char *make;
    const char *end;
} kinds[VB_KIND_COUNT] = {
    [VB_KIND_QP] = {"queue pair", "ibv_create_qp", "ibv_destroy_qp"},
    [VB_KIND_SRQ] = {"shared receive queue", "ibv_create_srq", "ibv_destroy_srq"},
    [VB_KIND_WINDOW] = {"memory window", "ibv_alloc_mw", "ibv_dealloc_mw"},
    [VB_KIND_REGION] = {"memory region", "ibv_reg_mr", "ibv_dereg_mr"},
    [VB_KIND_AH] = {"address handle", "ibv_create_ah", "ibv_destroy_ah"},
    [VB_KIND_DEVICE_MEMORY] = {"device memory", "ibv_alloc_dm", "ibv_free_dm"},
    [VB_KIND_CQ] = {"completion queue", "ibv_create_cq", "ibv_destroy_cq"},
    [VB_KIND_CHANNEL] = {"channel", "ibv_create_comp_channel", "ibv_destroy_comp_channel"},
    [VB_KIND_XRC_DOMAIN] = {"XRC domain", "ibv_open_xrcd", "ibv_close_xrcd"},
    [VB_KIND_PARENT_DOMAIN] = {"parent domain", "ibv_alloc_parent_domain", "ibv_dealloc_pd"},
    [VB_KIND_THREAD_DOMAIN] = {"thread domain", "ibv_alloc_td", "ibv_dealloc_td"},
    [VB_KIND_PD] = {"protection domain", "ibv_alloc_pd", "ibv_dealloc_pd"},
};

struct vb_list *vb_objects(enum vb_kind kind)
{
    if (lists[kind].next == NULL) {
        vb_list_init(&lists[kind]);
    }
    return &lists[kind];
}

int vb_verb_result(int error)
{
    if (error != 0) {
        errno = error;
    }
    return error;
}

void vb_object_enlist(struct vb_object *object, enum vb_kind kind)
{
    object->kind = kind;
    object->process = vb_self.id;
    last_handle = last_handle == UINT32_MAX ? 1 : last_handle + 1;
    object->handle = last_handle;
    object->holders = 1;
    vb_list_append(vb_objects(kind), &object->link);
}

void *vb_object_begin(struct ibv_context *context, enum vb_kind kind, size_t size,
                      vb_object_release *release)
{
    struct vb_context *owner = vb_context_of(context);
    vb_control_lock();
    const int error = vb_context_adopt(owner) ? vb_check_room(owner, kind) : errno;
    struct vb_object *object = error == 0 ? calloc(1, size) : NULL;
    if (object == NULL) {
        vb_control_unlock();
        vb_verb_end(kinds[kind].make, error != 0 ? error : ENOMEM);
        return NULL;
    }
    object->context = owner;
    object->release = release;
    vb_object_enlist(object, kind);
    return object;
}

static void release_object(struct vb_object *object)
{
    vb_list_remove(&object->link);
    if (object->release != NULL) {
        object->release(object);
    }
    object->handle = 0;
    vb_heap_collect();
}

bool vb_object_finish(struct vb_object *object, int error)
{
    const char *verb = kinds[object->kind].make;
    if (error != 0) {
        release_object(object);
        free(object);
    }
    vb_control_unlock();
    return vb_verb_end(verb, error) == 0;
}

int vb_reject_inherited(void)
{
    return vb_reject(EINVAL, "the object was made before fork, and only the parent may use it");
}

static int reject_handle(int error, const struct vb_object *object, uint32_t handle)
{
    return vb_reject(error, "handle %u names no %s here", handle, kinds[object->kind].name);
}

int vb_object_check(const struct vb_object *object, uint32_t handle)
{
    if (!vb_object_is_ours(object)) {
        return vb_reject_inherited();
    }
    return handle == object->handle ? 0 : reject_handle(EINVAL, object, handle);
}

int vb_object_retire(struct vb_object *object, uint32_t handle)
{
    /* Exit handlers run in forked children too, and must leave the parent's objects alone. */
    if (!vb_object_is_ours(object)) {
        return 0;
    }
    vb_control_lock();
    int error = 0;
    if (handle != object->handle) {
        error = reject_handle(ENOENT, object, handle);
    } else if (object->users != 0) {
        error = vb_reject(EBUSY, "the %s is still used by %u %s%s", kinds[object->kind].name,
                          object->users,
                          object->kind == VB_KIND_QP ? "multicast group" : "other object",
                          object->users == 1 ? "" : "s");
    } else {
        release_object(object);
    }
    vb_control_unlock();
    return vb_verb_end(kinds[object->kind].end, error);
}

int vb_object_destroy(struct vb_object *object, uint32_t handle)
{
    const int error = vb_object_retire(object, handle);
    if (error == 0) {
        vb_object_let_go(object);
    }
    return error;
}

void *vb_object_import(struct ibv_context *context, enum vb_kind kind, uint32_t handle)
{
    struct vb_object *found = NULL;
    vb_control_lock();
    VB_LIST_EACH (link, vb_objects(kind)) {
        struct vb_object *object = VB_CONTAINER(link, struct vb_object, link);
        if (object->handle == handle && object->context == vb_context_of(context)) {
            found = object;
            found->holders++;
            break;
        }
    }
    vb_control_unlock();
    vb_verb_result(found != NULL ? 0 : ENOENT);
    return found;
}

void vb_object_let_go(struct vb_object *object)
{
    /* An inherited protection domain may have users in the child, so it is never freed. */
    if (!vb_object_is_ours(object)) {
        return;
    }
    vb_control_lock();
    const bool is_over = --object->holders == 0 && object->handle == 0;
    vb_control_unlock();
    if (is_over) {
        free(object);
    }
}

void vb_objects_release(const struct vb_context *context)
{
    for (enum vb_kind kind = 0; kind < VB_KIND_CONTEXT; kind++) {
        VB_LIST_EACH (link, vb_objects(kind)) {
            struct vb_object *object = VB_CONTAINER(link, struct vb_object, link);
            if (object->context == context) {
                release_object(object);
                free(object);
            }
        }
    }
}

void vb_objects_forget(void)
{
    memset(lists, 0, sizeof lists);
}
