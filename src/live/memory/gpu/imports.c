#include "live/memory/gpu/imports.h"

#include "live/memory/gpu/cuda.h"
#include "live/memory/gpu/errand.h"
#include "live/process/self.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BUCKETS = 256,
};

static struct vb_list buckets[BUCKETS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct vb_list *bucket_at(uint32_t slot)
{
    struct vb_list *bucket = &buckets[slot % BUCKETS];
    if (bucket->next == NULL) {
        vb_list_init(bucket);
    }
    return bucket;
}

static struct vb_import *find(uint32_t owner, uint32_t key, uint64_t address, int gpu)
{
    VB_LIST_EACH (link, bucket_at(vb_gpu_slot(address))) {
        struct vb_import *import = VB_CONTAINER(link, struct vb_import, link);
        if (import->key == key && import->owner == owner && import->slot == vb_gpu_slot(address) &&
            import->wanted_on == gpu &&
            vb_gpu_real(address) - import->share.start < import->share.length) {
            import->users++;
            return import;
        }
    }
    return NULL;
}

static struct vb_pointer map(const struct vb_share *share, int gpu)
{
    if (vb_self.copy_only) {
        return vb_host_pointer(NULL);
    }
    if (share->kind == VB_SHARE_FILE) {
        const long start = syscall(SYS_mmap, NULL, share->length, PROT_READ | PROT_WRITE,
                                   MAP_SHARED, share->descriptor, 0);
        return (struct vb_pointer){start == -1 ? 0 : (uint64_t)start, VB_NO_GPU};
    }
    const bool can_map = share->kind != VB_SHARE_NONE && gpu != VB_NO_GPU;
    return (struct vb_pointer){can_map ? vb_cuda_map(gpu, share) : 0, gpu};
}

static void unmap(const struct vb_import *import)
{
    if (import->start.address == 0) {
        return;
    }
    if (import->start.gpu == VB_NO_GPU) {
        syscall(SYS_munmap, import->start.address, import->share.length);
    } else {
        vb_cuda_unmap(import->start, &import->share);
    }
}

static int ask_for_share(uint32_t owner, uint64_t address, struct vb_share *share)
{
    const int connection = vb_errands_connect(owner);
    if (connection < 0) {
        return ESRCH;
    }
    const int error =
        vb_errand_run(connection, (struct vb_errand){VB_ERRAND_SHARE, owner, address, 1}, share);
    close(connection);
    return error;
}

struct vb_import *vb_import_take(uint32_t owner, uint32_t key, uint64_t address, int gpu)
{
    pthread_mutex_lock(&lock);
    struct vb_import *import = find(owner, key, address, gpu);
    pthread_mutex_unlock(&lock);
    if (import != NULL) {
        return import;
    }

    import = malloc(sizeof *import);
    struct vb_share share;
    const int error = import == NULL ? ESRCH : ask_for_share(owner, address, &share);
    if (error != 0) {
        free(import);
        errno = error;
        return NULL;
    }
    *import = (struct vb_import){.owner = owner,
                                 .key = key,
                                 .slot = vb_gpu_slot(address),
                                 .users = 1,
                                 .wanted_on = gpu,
                                 .share = share,
                                 .start = map(&share, gpu)};
    if (share.descriptor >= 0) {
        close(share.descriptor);
    }
    pthread_mutex_lock(&lock);
    vb_list_append(bucket_at(import->slot), &import->link);
    pthread_mutex_unlock(&lock);
    return import;
}

void vb_import_return(struct vb_import *import)
{
    pthread_mutex_lock(&lock);
    import->users--;
    pthread_mutex_unlock(&lock);
}

static bool is_current(const struct vb_import *import)
{
    const struct vb_key_record *record = vb_key_record(vb_self.arena, import->key);
    return atomic_load(&record->key) == import->key && record->owner == import->owner &&
           vb_gpu_slot(record->address) == import->slot;
}

void vb_imports_sweep(void)
{
    struct vb_list stale;
    vb_list_init(&stale);
    pthread_mutex_lock(&lock);
    for (uint32_t index = 0; index < BUCKETS; index++) {
        VB_LIST_EACH (link, bucket_at(index)) {
            const struct vb_import *import = VB_CONTAINER(link, struct vb_import, link);
            if (import->users == 0 && !is_current(import)) {
                vb_list_remove(link);
                vb_list_append(&stale, link);
            }
        }
    }
    pthread_mutex_unlock(&lock);

    VB_LIST_EACH (link, &stale) {
        struct vb_import *import = VB_CONTAINER(link, struct vb_import, link);
        unmap(import);
        free(import);
    }
}

void vb_imports_forget(void)
{
    for (uint32_t index = 0; index < BUCKETS; index++) {
        vb_list_init(&buckets[index]);
    }
    pthread_mutex_init(&lock, NULL);
}
