#include "gpu.h"

#include <dlfcn.h>
#include <err.h>

static void *driver;

static void *find(const char *name)
{
    void *function = dlsym(driver, name);
    if (function == NULL) {
        errx(1, "CUDA's driver lacks %s", name);
    }
    return function;
}

const char *gpu_open(void)
{
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver == NULL) {
        return "libcuda.so.1 cannot be loaded";
    }
    int (*initialize)(unsigned) = find("cuInit");
    int (*get_device)(int *, int) = find("cuDeviceGet");
    int (*retain_context)(void **, int) = find("cuDevicePrimaryCtxRetain");
    int (*push_context)(void *) = find("cuCtxPushCurrent_v2");
    int device = 0;
    void *context = NULL;
    if (initialize(0) != 0 || get_device(&device, 0) != 0 ||
        retain_context(&context, device) != 0 || push_context(context) != 0) {
        return "CUDA finds no usable GPU";
    }
    return NULL;
}

void gpu_copy(void *to, const void *from, size_t size)
{
    int (*copy)(void *, const void *, size_t) = find("cuMemcpy");
    int (*synchronize)(void *) = find("cuStreamSynchronize");
    int error = copy(to, from, size);
    if (error != 0 || (error = synchronize(NULL)) != 0) {
        errx(1, "a copy failed with CUDA error %d", error);
    }
}
