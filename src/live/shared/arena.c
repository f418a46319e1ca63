#include "live/shared/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

int vb_arena_create(struct vb_error *error)
{
    const uint64_t size = (VB_PROCESS_SLOTS + 1) * VB_AREA_BYTES;

    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        vb_fail(error, "the fabric's memory is a large sparse file, which the file size limit "
                       "forbids; run `ulimit -f unlimited`");
        return -1;
    }
    /* Sealed, since a member that cut it short would give all the others SIGBUS. */
    const int file = memfd_create(VB_ARENA_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0 || ftruncate(file, (off_t)size) != 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        vb_fail_errno(error, "cannot make the fabric's shared memory");
        if (file >= 0) {
            close(file);
        }
        return -1;
    }
    return file;
}

void *vb_arena_map_range(int file, uint64_t offset, size_t length)
{
    void *mapping =
        mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, (off_t)offset);
    if (mapping == MAP_FAILED) {
        return NULL;
    }
    /* A core dump would fill in every hole. */
    syscall(SYS_madvise, mapping, length, MADV_DONTDUMP);
    return mapping;
}

struct vb_arena *vb_arena_map(int file)
{
    return vb_arena_map_range(file, 0, sizeof(struct vb_arena));
}

void vb_arena_populate(const void *start, size_t length)
{
    const size_t largest = 4 << 20;
    const uint64_t first = vb_round_down((uint64_t)start, (uint64_t)getpagesize());
    if (length <= largest) {
        syscall(SYS_madvise, first, (uint64_t)start + length - first, MADV_POPULATE_WRITE);
    }
}

void vb_arena_discard(int file, uint64_t offset, uint64_t length)
{
    TEMP_FAILURE_RETRY(
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)length));
}

void vb_raise_mark(_Atomic uint32_t *mark, uint32_t used)
{
    uint32_t seen = atomic_load(mark);
    while (seen < used && !atomic_compare_exchange_weak(mark, &seen, used)) {
    }
}

void vb_process_alert(struct vb_process_record *record, uint32_t reasons)
{
    atomic_fetch_or(&record->attention, reasons);
    /* Only the sleeper clears `asleep`: a waker that did, and was then killed, would silence the
     * others. */
    if (atomic_load(&record->asleep)) {
        syscall(SYS_futex, &record->attention, FUTEX_WAKE, 1, NULL, NULL, 0);
    }
}
