/* What every verbs object has in common: its context, its users and its end. */
#pragma once

#include "base/list.h"
#include "live/adapter/explain.h"

#include <infiniband/verbs.h>

/* In an order in which they can be destroyed. */
enum vb_kind {
    VB_KIND_QP,
    VB_KIND_SRQ,
    VB_KIND_WINDOW,
    VB_KIND_REGION,
    VB_KIND_AH,
    VB_KIND_DEVICE_MEMORY,
    VB_KIND_CQ,
    VB_KIND_CHANNEL,
    VB_KIND_XRC_DOMAIN,
    VB_KIND_PARENT_DOMAIN,
    VB_KIND_THREAD_DOMAIN,
    VB_KIND_PD,
    VB_KIND_CONTEXT,
    VB_KIND_COUNT,
};

struct vb_context;
struct vb_object;

/* Undoes what an object holds, under the control lock. It accepts a half-built object. */
typedef void vb_object_release(struct vb_object *object);

/* The first member of every object. */
struct vb_object {
    struct vb_list link;
    struct vb_context *context;
    vb_object_release *release;
    enum vb_kind kind;
    struct vb_attachment *attachment; /* What live/rings keeps for it, or NULL. */
    uint32_t process;
    uint32_t handle;  /* 0 once it has ended. */
    uint32_t users;   /* Objects that depend on this one. */
    uint32_t holders; /* Its maker and its importers. The struct outlives the object for them. */
};

/* This process's objects of one kind. Needs the control lock. */
struct vb_list *vb_objects(enum vb_kind kind);

/* A forked child has copies of its parent's objects, but not the objects. */
static inline bool vb_object_is_ours(const struct vb_object *object)
{
    return object->process == vb_self.id;
}

/* Notes that, and gives EINVAL. */
VB_COLD int vb_reject_inherited(void);

/* Begins a creation: gives a zeroed object of `size` bytes, with the control lock taken; or NULL
 * and errno, without. `release` may be NULL. */
void *vb_object_begin(struct ibv_context *context, enum vb_kind kind, size_t size,
                      vb_object_release *release);
/* Ends it, and drops the lock. If `error` is not 0, the object goes and errno is set. */
bool vb_object_finish(struct vb_object *object, int error);

/* `handle` is the one in the program's struct, which must still name the object. Gives 0 or an
 * errno value. */
int vb_object_check(const struct vb_object *object, uint32_t handle);

/* Ends an object unless it is in use. Gives 0, after which the caller frees it, or sets errno and
 * gives that. */
int vb_object_retire(struct vb_object *object, uint32_t handle);
/* The same, and lets go of it. */
int vb_object_destroy(struct vb_object *object, uint32_t handle);

/* Finds an object by its handle, and counts one more holder. NULL and errno on failure. */
void *vb_object_import(struct ibv_context *context, enum vb_kind kind, uint32_t handle);
/* Counts one holder less, and frees an ended object after the last. */
void vb_object_let_go(struct vb_object *object);

/* Ends and frees all that a context still has. Needs the control lock. */
void vb_objects_release(const struct vb_context *context);

/* Lists an object as this process's. Needs the control lock. */
void vb_object_enlist(struct vb_object *object, enum vb_kind kind);

void vb_objects_forget(void);

/* Sets errno too, as most verbs do. */
int vb_verb_result(int error);
