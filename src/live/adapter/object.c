#include "live/adapter/object.h"

#include "live/adapter/context.h"
#include "live/adapter/provider_limits.h"
#include "live/process/heap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct vb_list lists[VB_KIND_COUNT];
static uint32_t last_handle;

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
    if (!vb_queue_pages_exist(kind)) {
        errno = ENOMEM;
        return NULL;
    }
    vb_control_lock();
    struct vb_object *object = vb_context_adopt(owner) ? calloc(1, size) : NULL;
    if (object == NULL) {
        vb_control_unlock();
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
    if (error != 0) {
        release_object(object);
        free(object);
    }
    vb_control_unlock();
    return vb_verb_result(error) == 0;
}

int vb_object_check(const struct vb_object *object, uint32_t handle)
{
    return vb_object_is_ours(object) && handle == object->handle ? 0 : EINVAL;
}

int vb_object_retire(struct vb_object *object, uint32_t handle)
{
    /* Exit handlers run in forked children too, and must leave the parent's objects alone. */
    if (!vb_object_is_ours(object)) {
        return 0;
    }
    vb_control_lock();
    const int error = handle != object->handle ? ENOENT : object->users != 0 ? EBUSY : 0;
    if (error == 0) {
        release_object(object);
    }
    vb_control_unlock();
    return vb_verb_result(error);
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
