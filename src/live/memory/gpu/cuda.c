#include "live/memory/gpu/cuda.h"

#include "live/memory/gpu/driver.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    MAX_GPUS = 64,
};

/* An adapter copies whatever the program's kernels are doing, and one of them may be spinning on
 * the very bytes. In the program's context a copy could queue behind that kernel, so each GPU gets
 * a context of ours. */
struct engine {
    void *context;
    void *stream;
    atomic_bool is_ready;
};

static struct engine engines[MAX_GPUS];
static pthread_mutex_t preparing = PTHREAD_MUTEX_INITIALIZER;
static const struct vb_cuda_driver *cu; /* Set before any engine is ready. */

/* Gives what `leave` needs. Without the relaxed mode, a wait here would spoil a graph that another
 * thread is capturing. */
static int enter(void *context)
{
    int mode = VB_CU_CAPTURE_MODE_RELAXED;
    cu->push_context(context);
    cu->exchange_capture_mode(&mode);
    return mode;
}

static void leave(int mode)
{
    void *context = NULL;
    cu->exchange_capture_mode(&mode);
    cu->pop_context(&context);
}

int vb_cuda_locate(uint64_t address)
{
    static const int attributes[] = {VB_CU_POINTER_MEMORY_TYPE, VB_CU_POINTER_DEVICE_ORDINAL};
    const struct vb_cuda_driver *driver = vb_cuda_driver();
    unsigned type = 0;
    int gpu = VB_NO_GPU;
    void *values[] = {&type, &gpu};
    return driver != NULL && driver->pointer_attributes(2, attributes, values, address) == 0 &&
                   type == VB_CU_MEMORY_TYPE_DEVICE && gpu >= 0 && gpu < MAX_GPUS
               ? gpu
               : VB_NO_GPU;
}

static bool start_engine(struct engine *engine, int gpu)
{
    int device = 0;
    void *created = NULL;
    if (cu == NULL && (cu = vb_cuda_driver()) == NULL) {
        return false;
    }
    if (engine->context == NULL) {
        if (cu->device(&device, gpu) != 0 || cu->create_context(&created, 0, device) != 0) {
            return false;
        }
        cu->pop_context(&engine->context);
    }
    const int mode = enter(engine->context);
    const bool started = cu->create_stream(&engine->stream, VB_CU_STREAM_NON_BLOCKING) == 0;
    leave(mode);
    return started;
}

bool vb_cuda_prepare(int gpu)
{
    struct engine *engine = &engines[gpu];
    if (!atomic_load(&engine->is_ready)) {
        pthread_mutex_lock(&preparing);
        atomic_store(&engine->is_ready,
                     atomic_load(&engine->is_ready) || start_engine(engine, gpu));
        pthread_mutex_unlock(&preparing);
    }
    return atomic_load(&engine->is_ready);
}

int vb_cuda_any_gpu(void)
{
    for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
        if (atomic_load(&engines[gpu].is_ready)) {
            return gpu;
        }
    }
    return VB_NO_GPU;
}

/* Memory from cuMemCreate has a handle to retain, and only that can be shared. */
static enum vb_share_kind export_allocation(struct vb_share *share)
{
    uint64_t allocation = 0;
    if (cu->retain_allocation(&allocation, share->start) != 0) {
        return cu->ipc_export(&share->handle, share->start) == 0 ? VB_SHARE_CUDA_IPC
                                                                 : VB_SHARE_NONE;
    }
    int descriptor = -1;
    const bool exported =
        cu->export_allocation(&descriptor, allocation, VB_CU_HANDLE_POSIX_FILE, 0) == 0;
    cu->release_allocation(allocation);
    share->descriptor = exported ? descriptor : -1;
    return exported ? VB_SHARE_CUDA_FILE : VB_SHARE_NONE;
}

bool vb_cuda_share(struct vb_pointer within, struct vb_share *share)
{
    static const int attribute = VB_CU_POINTER_CONTEXT;
    void *owner = NULL;
    void *values[] = {&owner};
    cu->pointer_attributes(1, &attribute, values, within.address);

    const int mode = enter(owner != NULL ? owner : engines[within.gpu].context);
    size_t length = 0;
    *share = (struct vb_share){.descriptor = -1};
    const bool found = cu->allocation_of(&share->start, &length, within.address) == 0 &&
                       within.address - share->start < length;
    if (found) {
        share->length = length;
        share->kind = export_allocation(share);
    }
    leave(mode);
    return found;
}

static uint64_t map_allocation(int gpu, uint64_t allocation, size_t length)
{
    const struct vb_cu_access access = {VB_CU_LOCATION_DEVICE, gpu, VB_CU_ACCESS_READ_WRITE};
    uint64_t start = 0;
    if (cu->reserve(&start, length, 0, 0, 0) != 0) {
        return 0;
    }
    if (cu->map(start, length, 0, allocation, 0) == 0) {
        if (cu->set_access(start, length, &access, 1) == 0) {
            return start;
        }
        cu->unmap(start, length);
    }
    cu->unreserve(start, length);
    return 0;
}

uint64_t vb_cuda_map(int gpu, const struct vb_share *share)
{
    const int mode = enter(engines[gpu].context);
    uint64_t start = 0;
    uint64_t allocation = 0;
    if (share->kind == VB_SHARE_CUDA_IPC) {
        start = cu->ipc_open(&start, share->handle, VB_CU_IPC_LAZY_PEER_ACCESS) == 0 ? start : 0;
    } else if (cu->import_allocation(&allocation, share->descriptor, VB_CU_HANDLE_POSIX_FILE) ==
               0) {
        start = map_allocation(gpu, allocation, share->length);
        cu->release_allocation(allocation); /* The mapping keeps it. */
    }
    leave(mode);
    return start;
}

void vb_cuda_unmap(struct vb_pointer start, const struct vb_share *share)
{
    const int mode = enter(engines[start.gpu].context);
    if (share->kind == VB_SHARE_CUDA_IPC) {
        cu->ipc_close(start.address);
    } else {
        cu->unmap(start.address, share->length);
        cu->unreserve(start.address, share->length);
    }
    leave(mode);
}

bool vb_cuda_copy(struct vb_pointer to, struct vb_pointer from, size_t length, size_t last)
{
    const struct engine *engine = &engines[from.gpu != VB_NO_GPU ? from.gpu : to.gpu];
    const size_t body = length - last;
    const int mode = enter(engine->context);
    const bool queued =
        (body == 0 || cu->copy(to.address, from.address, body, engine->stream) == 0) &&
        (last == 0 || cu->copy(to.address + body, from.address + body, last, engine->stream) == 0);
    const bool finished = cu->synchronize(engine->stream) == 0;
    leave(mode);
    return queued && finished;
}

void vb_cuda_forget(void)
{
    for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
        engines[gpu] = (struct engine){0};
    }
    pthread_mutex_init(&preparing, NULL);
}
