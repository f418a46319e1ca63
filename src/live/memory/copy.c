#include "live/memory/copy.h"

#include "live/memory/gpu/copy.h"
#include "live/memory/mappings.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Points the visitor's shared vector at the bytes. False when it has been revoked already; a later
 * revocation empties the vector. */
static bool arm(struct vb_visitor *visitor, uint64_t address, size_t length)
{
    visitor->piece.iov_base = (void *)address;
    __atomic_store_n(&visitor->piece.iov_len, length, __ATOMIC_SEQ_CST);
    return !atomic_load(&visitor->revoked);
}

static size_t body_length(const struct vb_move *move)
{
    return move->write && move->length > VB_LAST_BYTES ? move->length - VB_LAST_BYTES
                                                       : move->length;
}

static long by_process_id(const struct vb_visit *visit, const struct vb_move *move)
{
    /* The kernel copies the local pieces in order, but only x86 shows its stores in that order.
     * Elsewhere the last bytes take a call of their own. */
    const size_t body = body_length(move);
#ifdef __x86_64__
    const size_t length = move->length;
#else
    const size_t length = body;
#endif
    const struct iovec local[] = {{move->local, body}, {move->local + body, length - body}};
    if (!arm(visit->visitor, move->remote.address, length)) {
        return 0;
    }
    return syscall(move->write ? SYS_process_vm_writev : SYS_process_vm_readv,
                   visit->peer->record->pid, local, body < length ? 2 : 1, &visit->visitor->piece,
                   1, 0);
}

static long by_memory_file(const struct vb_visit *visit, const struct vb_move *move)
{
    const int file = vb_peer_memory_file(visit->peer, visit->process);
    if (file < 0) {
        errno = ESRCH;
        return -1;
    }
    if (!arm(visit->visitor, (uint64_t)move->local, body_length(move))) {
        return 0;
    }
    return syscall(move->write ? SYS_pwritev : SYS_preadv, file, &visit->visitor->piece, 1,
                   move->remote.address, 0);
}

/* Gives how many bytes moved, or -1 and errno. */
static long copy_some(const struct vb_visit *visit, const struct vb_move *move)
{
    const bool refused_before = atomic_load(&visit->peer->memory_file) >> 32 == visit->process;
    if (VB_LIKELY(!refused_before && vb_peer_shares_pids(visit->peer->record))) {
        const long count = by_process_id(visit, move);
        /* Yama and seccomp profiles refuse with these. */
        if (VB_LIKELY(count >= 0) || (errno != EPERM && errno != ENOSYS && errno != EACCES)) {
            return count;
        }
    }
    return by_memory_file(visit, move);
}

/* Finds out why nothing moved. VB_MOVED: a page is to be passed over, and `*skipped` is set. */
VB_COLD static enum vb_moved explain(const struct vb_visit *visit, const struct vb_move *rest,
                                     long result, size_t *skipped)
{
    if (atomic_load(&visit->visitor->revoked)) {
        return VB_MOVE_REVOKED;
    }
    /* The memory file of a process that has gone reads as empty. */
    if (result == 0 || errno == ESRCH || !vb_process_is_alive(vb_self.arena, visit->process)) {
        return VB_MOVE_PEER_GONE;
    }
    const uint64_t address = rest->remote.address;
    *skipped = vb_min(rest->length, vb_round_up(address + 1, vb_self.page_size) - address);
    if (!vb_range_is_accessible((uint64_t)rest->local, *skipped, !rest->write)) {
        return VB_MOVE_LOCAL_FAULT;
    }
    if (rest->remote.on_demand) {
        return VB_MOVE_REMOTE_FAULT;
    }
    /* A real adapter would use the page that it pinned, which the program no longer sees. */
    if (!rest->write) {
        memset(rest->local, 0, *skipped);
    }
    return VB_MOVED;
}

enum vb_moved vb_copy(const struct vb_visit *visit, const struct vb_move *move)
{
    for (size_t done = 0; done < move->length;) {
        const struct vb_move rest = vb_move_part(move, done, move->length - done);
        atomic_thread_fence(memory_order_release);
        const long count = copy_some(visit, &rest);
        size_t step = (size_t)count;
        if (VB_UNLIKELY(count <= 0)) {
            const enum vb_moved cause = explain(visit, &rest, count, &step);
            if (cause != VB_MOVED) {
                return cause;
            }
        }
        done += step;
    }
    return VB_MOVED;
}

static void copy_own(uint64_t address, void *bytes, size_t length, bool write)
{
    if (vb_is_gpu_address(address)) {
        vb_gpu_copy_own(address, bytes, length, write);
        return;
    }
    struct vb_visitor unlisted = {0};
    const struct vb_visit visit = {
        .visitor = &unlisted, .peer = vb_peer_of(vb_self.id), .process = vb_self.id};
    const struct vb_move move = {
        .remote = {.address = address}, .local = bytes, .length = length, .write = write};
    if (visit.peer != NULL) {
        vb_copy(&visit, &move);
    }
}

void vb_copy_to_self(uint64_t address, const void *bytes, size_t length)
{
    copy_own(address, (void *)bytes, length, true);
}

void vb_copy_from_self(uint64_t address, void *bytes, size_t length)
{
    copy_own(address, bytes, length, false);
}
