/* NCCL's CollNet, as SHARP groups. */
#include "reduction/reduce.h"
#include "sharp/nccl/devices.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* The ranks have just exchanged handles, so they are all on their way. */
#define JOIN_TIMEOUT_US 120000000

struct request {
    struct group *group; /* NULL while it is free. */
    uint64_t ticket;
    int bytes;
};

struct group {
    struct vb_sharp_group *sharp;
    uint64_t reductions;
    uint64_t bytes;
    struct request requests[VB_SHARP_MAX_STARTED];
};

static const enum vb_sharp_type types[] = {
    [NCCL_INT8] = VB_SHARP_INT8,     [NCCL_UINT8] = VB_SHARP_UINT8, [NCCL_INT32] = VB_SHARP_INT32,
    [NCCL_UINT32] = VB_SHARP_UINT32, [NCCL_INT64] = VB_SHARP_INT64, [NCCL_UINT64] = VB_SHARP_UINT64,
    [NCCL_FP16] = VB_SHARP_FP16,     [NCCL_FP32] = VB_SHARP_FP32,   [NCCL_FP64] = VB_SHARP_FP64,
    [NCCL_BF16] = VB_SHARP_BF16,
};

static enum nccl_result report(int code)
{
    VB_NCCL_SAY(NCCL_LOG_WARN, "SHARP: %s", vb_sharp_error());
    return code == ECONNRESET || code == ENETDOWN ? NCCL_REMOTE_ERROR : NCCL_SYSTEM_ERROR;
}

static enum nccl_result init(void **context, VB_UNUSED uint64_t id, nccl_logger *log)
{
    *context = NULL;
    return vb_nccl_init(log);
}

/* The first rank's handle names the group. A listener holds nothing, because NCCL does not close
 * one whose group has failed. */
static enum nccl_result listen_for_group(VB_UNUSED void *context, int device, void *handle,
                                         void **listener)
{
    *listener = vb_nccl_device(device);
    if (*listener == NULL) {
        return NCCL_INVALID_ARGUMENT;
    }
    return getentropy(handle, sizeof(uint64_t)) == 0 ? NCCL_SUCCESS : NCCL_SYSTEM_ERROR;
}

static enum nccl_result close_listener(VB_UNUSED void *listener)
{
    return NCCL_SUCCESS;
}

static enum nccl_result join(void *handles[], int size, int rank, void *listener, void **joined)
{
    const struct vb_nccl_device *device = listener;
    if (device == NULL) {
        return NCCL_INVALID_ARGUMENT;
    }
    uint64_t number = 0;
    char name[VB_SHARP_MAX_NAME];
    memcpy(&number, handles[0], sizeof number);
    snprintf(name, sizeof name, "nccl-%" PRIx64, number);
    struct group *group = calloc(1, sizeof *group);
    if (group == NULL) {
        return NCCL_SYSTEM_ERROR;
    }
    const int code = vb_sharp_join(name, rank, size, device->name, JOIN_TIMEOUT_US, &group->sharp);
    if (code != 0) {
        free(group);
        return report(code);
    }
    vb_sharp_set_timeout(group->sharp, VB_SHARP_FOREVER);
    VB_NCCL_SAY(NCCL_LOG_INFO, "SHARP tree joined on %s, as member %d of %d", device->name, rank,
                size);
    *joined = group;
    return NCCL_SUCCESS;
}

static enum nccl_result leave(void *joined)
{
    struct group *group = joined;
    if (group != NULL) {
        VB_NCCL_SAY(NCCL_LOG_INFO, "SHARP reduced %" PRIu64 " bytes in %" PRIu64 " operations",
                    group->bytes, group->reductions);
        vb_sharp_leave(group->sharp);
        free(group);
    }
    return NCCL_SUCCESS;
}

static bool can_reduce(enum nccl_type type, enum nccl_op op)
{
    return (size_t)type < VB_COUNT(types) && (op == NCCL_SUM || op == NCCL_MIN || op == NCCL_MAX);
}

static enum nccl_result supports(enum nccl_type type, enum nccl_op op, int *is_supported)
{
    *is_supported = can_reduce(type, op);
    return NCCL_SUCCESS;
}

/* Groups take any host memory as it is. */
static enum nccl_result register_memory(VB_UNUSED void *group, void *data, VB_UNUSED size_t bytes,
                                        int kind, void **region)
{
    *region = kind == NCCL_HOST_MEMORY ? data : NULL;
    return kind == NCCL_HOST_MEMORY ? NCCL_SUCCESS : NCCL_INVALID_ARGUMENT;
}

static enum nccl_result deregister_memory(VB_UNUSED void *group, VB_UNUSED void *region)
{
    return NCCL_SUCCESS;
}

static enum nccl_result all_reduce(void *joined, void *input, void *output, size_t count,
                                   enum nccl_type type, enum nccl_op op,
                                   VB_UNUSED void *input_region, VB_UNUSED void *output_region,
                                   void **started)
{
    struct group *group = joined;
    struct request *request = &group->requests[group->reductions % VB_COUNT(group->requests)];
    *started = NULL;
    if (!can_reduce(type, op)) {
        VB_NCCL_SAY(NCCL_LOG_WARN, "SHARP has no reduction of type %d and operation %d", type, op);
        return NCCL_INVALID_ARGUMENT;
    }
    if (request->group != NULL) {
        return NCCL_SUCCESS;
    }
    const enum vb_sharp_op own_op = op == NCCL_SUM   ? VB_SHARP_SUM
                                    : op == NCCL_MIN ? VB_SHARP_MIN
                                                     : VB_SHARP_MAX;
    const int code = vb_sharp_start_allreduce(group->sharp, input, output, count, types[type],
                                              own_op, &request->ticket);
    if (code != 0) {
        return report(code);
    }
    request->group = group;
    request->bytes = (int)(count * vb_element_bytes(types[type]));
    group->reductions++;
    group->bytes += request->bytes;
    *started = request;
    return NCCL_SUCCESS;
}

static enum nccl_result test(void *started, int *is_done, int *bytes)
{
    struct request *request = started;
    const int code = vb_sharp_wait(request->group->sharp, request->ticket, 0);
    *is_done = code == 0;
    if (code != 0) {
        return code == EINPROGRESS ? NCCL_SUCCESS : report(code);
    }
    if (bytes != NULL) {
        *bytes = request->bytes;
    }
    request->group = NULL;
    return NCCL_SUCCESS;
}

VB_EXPORT const struct nccl_collnet ncclCollNetPlugin_v11 = {
    .name = "SHARP",
    .init = init,
    .devices = vb_nccl_count_devices,
    .properties = vb_nccl_describe,
    .listen = listen_for_group,
    .connect = join,
    .supports = supports,
    .register_memory = register_memory,
    .deregister_memory = deregister_memory,
    .all_reduce = all_reduce,
    .test = test,
    .close_group = leave,
    .close_listener = close_listener,
    .finalize = vb_nccl_finalize,
};
