#include "live/adapter/device_memory.h"

#include "live/adapter/context.h"
#include "live/adapter/explain.h"
#include "live/adapter/region.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    /* A ConnectX hands its memory out in blocks, and copies it in words. */
    BLOCK_BYTES = 64,
    WORD_BYTES = 4,
};

static bool holds(const struct vb_device_memory *memory, uint64_t offset, size_t length)
{
    return offset <= memory->length && length <= memory->length - offset;
}

static int check_copy(const struct vb_device_memory *memory, uint64_t offset, size_t length)
{
    if (!holds(memory, offset, length)) {
        return vb_verb_result(EFAULT);
    }
    return vb_verb_result((offset | length) % WORD_BYTES == 0 ? 0 : EINVAL);
}

static int copy_in(struct ibv_dm *dm, uint64_t offset, const void *from, size_t length)
{
    const int error = check_copy(vb_device_memory_of(dm), offset, length);
    if (error == 0) {
        memcpy(vb_device_memory_of(dm)->bytes + offset, from, length);
    }
    return error;
}

static int copy_out(void *to, struct ibv_dm *dm, uint64_t offset, size_t length)
{
    const int error = check_copy(vb_device_memory_of(dm), offset, length);
    if (error == 0) {
        memcpy(to, vb_device_memory_of(dm)->bytes + offset, length);
    }
    return error;
}

static void release_memory(struct vb_object *object)
{
    struct vb_device_memory *memory = (struct vb_device_memory *)object;
    if (memory->bytes != NULL) {
        munmap(memory->bytes, memory->length);
        object->context->device_memory_used -= vb_round_up(memory->length, BLOCK_BYTES);
        memory->length = 0; /* An importer may still hold it. */
    }
}

static int reserve(struct vb_device_memory *memory, const struct ibv_alloc_dm_attr *attr)
{
    struct vb_context *context = memory->object.context;
    if (attr->comp_mask != 0 || attr->length == 0 || attr->length > VB_MAX_DEVICE_MEMORY ||
        attr->log_align_req > vb_log2_up(VB_MAX_DEVICE_MEMORY)) {
        return vb_reject(EINVAL,
                         "the length and alignment must be from 1 to %d bytes, and comp_mask 0",
                         VB_MAX_DEVICE_MEMORY);
    }
    const size_t taken = vb_round_up(attr->length, BLOCK_BYTES);
    if (taken > VB_MAX_DEVICE_MEMORY - context->device_memory_used ||
        (memory->bytes = vb_sparse_array(attr->length)) == NULL) {
        return vb_reject(ENOMEM, "the adapter has too little of its own memory left");
    }
    memory->length = attr->length;
    context->device_memory_used += taken;
    return 0;
}

struct ibv_dm *vb_device_memory_alloc(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
    struct vb_device_memory *memory =
        vb_object_begin(context, VB_KIND_DEVICE_MEMORY, sizeof *memory, release_memory);
    if (memory == NULL) {
        return NULL;
    }
    memory->verbs = (struct ibv_dm){.context = context,
                                    .memcpy_to_dm = copy_in,
                                    .memcpy_from_dm = copy_out,
                                    .comp_mask = IBV_DM_MASK_HANDLE,
                                    .handle = memory->object.handle};
    return vb_object_finish(&memory->object, reserve(memory, attr)) ? &memory->verbs : NULL;
}

int vb_device_memory_free(struct ibv_dm *dm)
{
    return vb_object_destroy(&vb_device_memory_of(dm)->object, dm->handle);
}

struct ibv_mr *vb_device_memory_register(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
                                         size_t length, unsigned access)
{
    struct vb_device_memory *memory = vb_device_memory_of(dm);
    const unsigned refused = IBV_ACCESS_ON_DEMAND | IBV_ACCESS_MW_BIND;
    if (vb_object_check(&memory->object, dm->handle) != 0 || !holds(memory, offset, length) ||
        (access & IBV_ACCESS_ZERO_BASED) == 0 || (access & refused) != 0) {
        errno = EINVAL;
        return NULL;
    }
    const struct vb_region_range range = {
        .address = memory->bytes + offset, .length = length, .access = access};
    return vb_region_register(pd, range, &memory->object);
}
