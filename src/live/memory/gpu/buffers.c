#include "live/memory/gpu/buffers.h"

#include "base/compiler.h"
#include "live/memory/gpu/cuda.h"
#include "live/memory/gpu/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Each may hold a descriptor open. The rest of a longer buffer is left to its owner to copy. */
    MAX_SHARES = 128,
    ALLOCATION_ALIGNMENT = 256,
};

/* It is shared as it is registered: later, a call to the driver might wait for the program. */
struct buffer {
    struct vb_pointer start;
    uint64_t length;
    uint32_t share_count;
    struct vb_share shares[];
};

static struct buffer *buffers[VB_GPU_SLOTS];
static int8_t gpus[VB_GPU_SLOTS]; /* Apart, as the data path takes no lock. */
static uint32_t last_slot;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void vb_gpu_lock_buffers(void)
{
    pthread_mutex_lock(&lock);
}

void vb_gpu_unlock_buffers(void)
{
    pthread_mutex_unlock(&lock);
}

static void release_shares(const struct vb_share *shares, uint32_t count)
{
    for (const struct vb_share *share = shares; share < shares + count; share++) {
        if (share->kind == VB_SHARE_FILE) {
            syscall(SYS_munmap, share->start, share->length);
        }
        if (share->descriptor >= 0) {
            close(share->descriptor);
        }
    }
}

/* It takes over the shares, even on failure. */
static int add(struct vb_pointer start, uint64_t length, const struct vb_share *shares,
               uint32_t count, uint64_t *address)
{
    struct buffer *buffer = vb_gpu_real(start.address + length) == start.address + length
                                ? malloc(sizeof *buffer + count * sizeof *shares)
                                : NULL;
    vb_gpu_lock_buffers();
    for (uint32_t tried = 0; buffer != NULL && tried < VB_GPU_SLOTS; tried++) {
        last_slot = (last_slot + 1) % VB_GPU_SLOTS;
        if (buffers[last_slot] == NULL) {
            *buffer = (struct buffer){start, length, count};
            memcpy(buffer->shares, shares, count * sizeof *shares);
            buffers[last_slot] = buffer;
            gpus[last_slot] = (int8_t)start.gpu;
            *address = vb_gpu_address(last_slot, start.address);
            vb_gpu_unlock_buffers();
            return 0;
        }
    }
    vb_gpu_unlock_buffers();
    release_shares(shares, count);
    free(buffer);
    return ENOMEM;
}

/* Programs round a range out to pages, and so take in the gaps between small allocations. This
 * passes over one, and gives the GPU of what follows. */
static int skip_gap(uint64_t *address, uint64_t end)
{
    const uint64_t limit = vb_min(end, vb_round_up(*address + 1, (uint64_t)getpagesize()));
    int gpu = VB_NO_GPU;
    while (*address < limit && (gpu = vb_cuda_locate(*address)) == VB_NO_GPU) {
        *address = vb_round_up(*address + 1, ALLOCATION_ALIGNMENT);
    }
    return gpu;
}

int vb_gpu_holding(uint64_t start, uint64_t length)
{
    return vb_cuda_driver() != NULL ? skip_gap(&start, start + length) : VB_NO_GPU;
}

int vb_gpu_adopt(struct vb_pointer start, uint64_t length, uint64_t *address)
{
    if (!vb_cuda_prepare(start.gpu)) {
        return ENOMEM;
    }
    const uint64_t end = start.address + length;
    struct vb_share shares[MAX_SHARES + 1];
    uint32_t count = 0;
    for (uint64_t next = start.address; next < end;) {
        const bool page_is_empty = next % (uint64_t)getpagesize() == 0;
        const int gpu = skip_gap(&next, end);
        if (gpu == VB_NO_GPU && !page_is_empty) {
            continue;
        }
        struct vb_share *share = &shares[count];
        if (gpu != start.gpu || !vb_cuda_share((struct vb_pointer){next, gpu}, share)) {
            release_shares(shares, count);
            return EFAULT;
        }
        next = share->start + share->length;
        if (count < MAX_SHARES) {
            count++;
        } else {
            release_shares(share, 1);
        }
    }
    return add(start, length, shares, count, address);
}

int vb_gpu_adopt_file(int descriptor, uint64_t offset, uint64_t length, uint64_t *address)
{
    const off_t position = lseek(descriptor, 0, SEEK_CUR);
    const off_t size = lseek(descriptor, 0, SEEK_END);
    lseek(descriptor, position, SEEK_SET);
    if (size <= 0 || offset > (uint64_t)size || length > (uint64_t)size - offset) {
        return EINVAL;
    }
    const long start =
        syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (start == -1) {
        return errno == ENOMEM ? ENOMEM : EOPNOTSUPP;
    }
    const struct vb_share share = {.kind = VB_SHARE_FILE,
                                   .descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0),
                                   .start = (uint64_t)start,
                                   .length = (uint64_t)size};
    if (share.descriptor < 0) {
        release_shares(&share, 1);
        return EMFILE;
    }
    return add((struct vb_pointer){share.start + offset, VB_NO_GPU}, length, &share, 1, address);
}

void vb_gpu_disown(uint64_t address)
{
    vb_gpu_lock_buffers();
    struct buffer *buffer = buffers[vb_gpu_slot(address)];
    buffers[vb_gpu_slot(address)] = NULL;
    vb_gpu_unlock_buffers();
    release_shares(buffer->shares, buffer->share_count);
    free(buffer);
}

struct vb_pointer vb_gpu_own_pointer(uint64_t address)
{
    return (struct vb_pointer){vb_gpu_real(address), gpus[vb_gpu_slot(address)]};
}

bool vb_gpu_owns(uint64_t address, uint64_t length)
{
    const struct buffer *buffer = buffers[vb_gpu_slot(address)];
    return buffer != NULL && length <= buffer->length &&
           vb_gpu_real(address) - buffer->start.address <= buffer->length - length;
}

struct vb_share vb_gpu_share_of(uint64_t address)
{
    const struct buffer *buffer = buffers[vb_gpu_slot(address)];
    const uint64_t real = vb_gpu_real(address);
    uint64_t start = buffer->start.address;
    uint64_t end = start + buffer->length;
    for (const struct vb_share *share = buffer->shares;
         share < buffer->shares + buffer->share_count; share++) {
        if (real < share->start) {
            end = share->start;
            break;
        }
        start = share->start + share->length;
        if (real < start) {
            return *share;
        }
    }
    return (struct vb_share){
        .kind = VB_SHARE_NONE, .descriptor = -1, .start = start, .length = end - start};
}

void vb_gpu_buffers_forget(void)
{
    for (uint32_t slot = 0; slot < VB_GPU_SLOTS; slot++) {
        if (buffers[slot] != NULL) {
            release_shares(buffers[slot]->shares, buffers[slot]->share_count);
            buffers[slot] = NULL;
        }
    }
    pthread_mutex_init(&lock, NULL);
}
