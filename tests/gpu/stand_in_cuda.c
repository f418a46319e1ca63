/* A CUDA driver with no GPU. Its memory is memfds, at addresses on which the processor faults, so
 * code that forgets where a buffer lies fails here as it would on a GPU. */
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    INVALID = 1,
    NOT_INITIALISED = 3,
    NO_CONTEXT = 201,
    NOT_SUPPORTED = 801,
    MAX_MAPPINGS = 512,
};

/* An allocation's handle is its descriptor, with this bit if it may be exported. */
static const uint64_t exportable = UINT64_C(1) << 32;

struct mapping {
    uint64_t start;
    size_t length; /* 0: free. */
    char *bytes;
    uint64_t allocation;
    bool is_virtual; /* From cuMemMap. */
};

struct ipc_handle {
    char path[64];
};

static struct mapping mappings[MAX_MAPPINGS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_initialised;
static _Thread_local int contexts_pushed;

static struct mapping find(uint64_t address)
{
    struct mapping found = {0};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MAX_MAPPINGS; i++) {
        found = address - mappings[i].start < mappings[i].length ? mappings[i] : found;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static uint64_t duplicate(uint64_t allocation)
{
    return (allocation & exportable) | (uint32_t)dup((int)allocation);
}

static int add_mapping(uint64_t start, size_t length, uint64_t allocation, bool is_virtual)
{
    char *bytes = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, (int)allocation, 0);
    int i = 0;
    pthread_mutex_lock(&lock);
    while (i < MAX_MAPPINGS && mappings[i].length != 0) {
        i++;
    }
    const bool fits = i < MAX_MAPPINGS && bytes != MAP_FAILED;
    if (fits) {
        mappings[i] = (struct mapping){start, length, bytes, duplicate(allocation), is_virtual};
    }
    pthread_mutex_unlock(&lock);
    return fits ? 0 : INVALID;
}

int cuInit(unsigned flags)
{
    is_initialised = flags == 0;
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = 1;
    return is_initialised ? 0 : NOT_INITIALISED;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return ordinal == 0 ? 0 : INVALID;
}

int cuCtxPushCurrent_v2(void *context)
{
    contexts_pushed++;
    return context != NULL ? 0 : INVALID;
}

int cuCtxPopCurrent_v2(void **context)
{
    *context = mappings;
    return contexts_pushed-- > 0 ? 0 : NO_CONTEXT;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = mappings;
    return device == 0 ? 0 : INVALID;
}

int cuCtxCreate_v2(void **context, unsigned flags, int device)
{
    return flags == 0 && cuDevicePrimaryCtxRetain(context, device) == 0
               ? cuCtxPushCurrent_v2(*context)
               : INVALID;
}

int cuThreadExchangeStreamCaptureMode(const int *mode)
{
    return mode != NULL ? 0 : INVALID;
}

int cuStreamSynchronize(void *stream)
{
    (void)stream;
    return contexts_pushed > 0 ? 0 : NO_CONTEXT;
}

int cuStreamCreate(void **stream, unsigned flags)
{
    *stream = &mappings[flags];
    return cuStreamSynchronize(*stream);
}

int cuMemAddressReserve(uint64_t *start, size_t length, size_t alignment, uint64_t hint,
                        uint64_t flags)
{
    /* The page after it is nobody's. */
    *start = (uint64_t)mmap(NULL, length + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return (alignment | hint | flags) == 0 ? 0 : INVALID;
}

int cuMemAddressFree(uint64_t start, size_t length)
{
    return munmap((void *)start, length + 1);
}

int cuMemCreate(uint64_t *allocation, size_t length, const int *properties, uint64_t flags)
{
    const int file = memfd_create("gpu", MFD_CLOEXEC);
    *allocation = (uint32_t)file | (properties[1] != 0 ? exportable : 0);
    return flags == 0 && ftruncate(file, (off_t)length) == 0 ? 0 : INVALID;
}

int cuMemRelease(uint64_t allocation)
{
    return close((int)allocation);
}

int cuMemMap(uint64_t start, size_t length, size_t offset, uint64_t allocation, uint64_t flags)
{
    return (offset | flags) == 0 ? add_mapping(start, length, allocation, true) : INVALID;
}

int cuMemSetAccess(uint64_t start, size_t length, const void *access, size_t count)
{
    return find(start + length - 1).is_virtual && access != NULL && count == 1 ? 0 : INVALID;
}

int cuMemUnmap(uint64_t start, size_t length)
{
    pthread_mutex_lock(&lock);
    for (struct mapping *mapping = mappings; mapping < mappings + MAX_MAPPINGS; mapping++) {
        if (mapping->length != 0 && mapping->start - start < length) {
            munmap(mapping->bytes, mapping->length);
            cuMemRelease(mapping->allocation);
            mapping->length = 0;
        }
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

static int map_whole(uint64_t *start, uint64_t allocation)
{
    const size_t length = (size_t)lseek((int)allocation, 0, SEEK_END);
    cuMemAddressReserve(start, length, 0, 0, 0);
    return add_mapping(*start, length, allocation, false) | cuMemRelease(allocation);
}

int cuMemAlloc_v2(uint64_t *start, size_t length)
{
    uint64_t allocation = 0;
    return cuMemCreate(&allocation, length, (int[]){1, 0}, 0) | map_whole(start, allocation);
}

int cuMemFree_v2(uint64_t start)
{
    const size_t length = find(start).length;
    return cuMemUnmap(start, length) | cuMemAddressFree(start, length);
}

int cuIpcGetMemHandle(struct ipc_handle *handle, uint64_t start)
{
    const struct mapping mapping = find(start);
    snprintf(handle->path, sizeof handle->path, "/proc/%d/fd/%d", getpid(),
             (int)mapping.allocation);
    return mapping.start == start && !mapping.is_virtual ? 0 : INVALID;
}

int cuIpcOpenMemHandle_v2(uint64_t *start, struct ipc_handle handle, unsigned flags)
{
    const int file = open(handle.path, O_RDWR | O_CLOEXEC);
    return file >= 0 && flags == 1 ? map_whole(start, (uint32_t)file) : INVALID;
}

int cuIpcCloseMemHandle(uint64_t start)
{
    return cuMemFree_v2(start);
}

int cuMemRetainAllocationHandle(uint64_t *allocation, uint64_t address)
{
    const struct mapping mapping = find(address);
    *allocation = mapping.is_virtual ? duplicate(mapping.allocation) : 0;
    return mapping.is_virtual ? 0 : INVALID;
}

int cuMemExportToShareableHandle(int *file, uint64_t allocation, int type, uint64_t flags)
{
    const bool allowed = (allocation & exportable) != 0 && type == 1 && flags == 0;
    *file = allowed ? dup((int)allocation) : -1;
    return allowed ? 0 : INVALID;
}

int cuMemImportFromShareableHandle(uint64_t *allocation, intptr_t file, int type)
{
    *allocation = duplicate((uint32_t)file);
    return type == 1 ? 0 : INVALID;
}

int cuMemGetAddressRange_v2(uint64_t *start, size_t *length, uint64_t address)
{
    *start = find(address).start;
    *length = find(address).length;
    return contexts_pushed == 0 ? NO_CONTEXT : *length != 0 ? 0 : INVALID;
}

int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, uint64_t address)
{
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == 1) {
            *(void **)values[i] = NULL;
        } else if (attributes[i] == 2) {
            *(int *)values[i] = find(address).length != 0 ? 2 : 0;
        } else if (attributes[i] == 9) {
            *(int *)values[i] = 0;
        } else {
            return NOT_SUPPORTED;
        }
    }
    return 0;
}

/* Shortens `*length` to what lies in one piece. */
static char *bytes_at(uint64_t address, size_t *length)
{
    const struct mapping mapping = find(address);
    if (mapping.length == 0) {
        return (char *)address;
    }
    const size_t rest = mapping.start + mapping.length - address;
    *length = *length < rest ? *length : rest;
    return mapping.bytes + (address - mapping.start);
}

int cuMemcpyAsync(uint64_t to, uint64_t from, size_t length, void *stream)
{
    for (size_t done = 0, step = 0; done < length; done += step) {
        step = length - done;
        char *target = bytes_at(to + done, &step);
        const char *source = bytes_at(from + done, &step);
        memcpy(target, source, step);
    }
    return cuStreamSynchronize(stream);
}
