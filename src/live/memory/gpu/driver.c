#include "live/memory/gpu/driver.h"

#include "base/compiler.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#define CALL(member, name)                            \
    {                                                 \
        offsetof(struct vb_cuda_driver, member), name \
    }

static const struct {
    size_t offset;
    const char *name;
} calls[] = {
    CALL(device_count, "cuDeviceGetCount"),
    CALL(device, "cuDeviceGet"),
    CALL(create_context, "cuCtxCreate_v2"),
    CALL(push_context, "cuCtxPushCurrent_v2"),
    CALL(pop_context, "cuCtxPopCurrent_v2"),
    CALL(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode"),
    CALL(create_stream, "cuStreamCreate"),
    CALL(synchronize, "cuStreamSynchronize"),
    CALL(copy, "cuMemcpyAsync"),
    CALL(pointer_attributes, "cuPointerGetAttributes"),
    CALL(allocation_of, "cuMemGetAddressRange_v2"),
    CALL(ipc_export, "cuIpcGetMemHandle"),
    CALL(ipc_open, "cuIpcOpenMemHandle_v2"),
    CALL(ipc_close, "cuIpcCloseMemHandle"),
    CALL(retain_allocation, "cuMemRetainAllocationHandle"),
    CALL(release_allocation, "cuMemRelease"),
    CALL(export_allocation, "cuMemExportToShareableHandle"),
    CALL(import_allocation, "cuMemImportFromShareableHandle"),
    CALL(reserve, "cuMemAddressReserve"),
    CALL(unreserve, "cuMemAddressFree"),
    CALL(map, "cuMemMap"),
    CALL(unmap, "cuMemUnmap"),
    CALL(set_access, "cuMemSetAccess"),
};

static struct vb_cuda_driver driver;
static atomic_bool is_bound;

static void bind_calls(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    for (size_t i = 0; i < VB_COUNT(calls); i++) {
        void *function = library != NULL ? dlsym(library, calls[i].name) : NULL;
        if (function == NULL) {
            return;
        }
        memcpy((char *)&driver + calls[i].offset, &function, sizeof function);
    }
    atomic_store(&is_bound, true);
}

enum search {
    GO_ON,
    FOUND,
    NOTHING_NEW,
};

static _Atomic unsigned long long loads_searched;

static int look_at(struct dl_phdr_info *object, VB_UNUSED size_t size, void *loads)
{
    *(unsigned long long *)loads = object->dlpi_adds;
    if (object->dlpi_adds == atomic_load(&loads_searched)) {
        return NOTHING_NEW;
    }
    return strstr(object->dlpi_name, "libcuda.so") != NULL ? FOUND : GO_ON;
}

/* Every registration asks, and dlopen would search the disk each time. */
static bool is_loaded(void)
{
    unsigned long long loads = 0;
    if (dl_iterate_phdr(look_at, &loads) == FOUND) {
        return true;
    }
    atomic_store(&loads_searched, loads);
    return false;
}

const struct vb_cuda_driver *vb_cuda_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!atomic_load(&is_bound) && is_loaded()) {
        pthread_once(&once, bind_calls);
    }
    int count = 0;
    return atomic_load(&is_bound) && driver.device_count(&count) == 0 && count > 0 ? &driver : NULL;
}
