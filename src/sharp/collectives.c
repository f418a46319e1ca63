/* The collectives of the public interface. */
#include "sharp/stream.h"

#include <errno.h>

VB_EXPORT int vb_sharp_start_allreduce(struct vb_sharp_group *group, const void *input,
                                       void *output, size_t count, enum vb_sharp_type type,
                                       enum vb_sharp_op op, uint64_t *ticket)
{
    if ((unsigned)type >= VB_SHARP_TYPES || (unsigned)op >= VB_SHARP_OPS) {
        return vb_refuse(EINVAL, "there is no reduction of type %d and operation %d", type, op);
    }
    if (count > PTRDIFF_MAX / vb_element_bytes(type)) {
        return vb_refuse(EINVAL, "no buffer holds %zu elements", count);
    }
    const size_t bytes = count * vb_element_bytes(type);
    const uintptr_t distance =
        vb_min((uintptr_t)input - (uintptr_t)output, (uintptr_t)output - (uintptr_t)input);
    if (bytes != 0 && (input == NULL || output == NULL || (distance != 0 && distance < bytes))) {
        return vb_refuse(EINVAL, "the buffers of an all-reduce are NULL, or overlap in part");
    }
    const struct vb_collective_call call = {bytes, .kind = VB_ALL_REDUCE, .type = type, .op = op};
    return vb_stream_start(group, (struct vb_operation){call, input, output, false}, ticket);
}

static int run(struct vb_sharp_group *group, struct vb_operation operation)
{
    uint64_t ticket = 0;
    const int result = vb_stream_start(group, operation, &ticket);
    return result != 0 ? result : vb_sharp_wait(group, ticket, VB_SHARP_FOREVER);
}

VB_EXPORT int vb_sharp_allreduce(struct vb_sharp_group *group, const void *input, void *output,
                                 size_t count, enum vb_sharp_type type, enum vb_sharp_op op)
{
    uint64_t ticket = 0;
    const int result = vb_sharp_start_allreduce(group, input, output, count, type, op, &ticket);
    return result != 0 ? result : vb_sharp_wait(group, ticket, VB_SHARP_FOREVER);
}

VB_EXPORT int vb_sharp_broadcast(struct vb_sharp_group *group, void *buffer, size_t bytes,
                                 uint32_t root)
{
    if (root >= group->size) {
        return vb_refuse(EINVAL, "a group of %u has no rank %u", group->size, root);
    }
    if (bytes > PTRDIFF_MAX || (bytes != 0 && buffer == NULL)) {
        return vb_refuse(EINVAL, "a broadcast's buffer does not hold %zu bytes", bytes);
    }
    const bool is_root = group->rank == root;
    return run(group, (struct vb_operation){.call = {bytes, root, .kind = VB_BROADCAST},
                                            .input = is_root ? buffer : NULL,
                                            .output = is_root ? NULL : buffer});
}

VB_EXPORT int vb_sharp_barrier(struct vb_sharp_group *group)
{
    return run(group, (struct vb_operation){.call.kind = VB_BARRIER});
}
