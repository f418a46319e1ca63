#include "live/memory/gpu/way.h"

#include "live/memory/gpu/buffers.h"
#include "live/memory/gpu/copy.h"
#include "live/memory/gpu/cuda.h"
#include "live/memory/gpu/errand.h"
#include "live/memory/gpu/imports.h"
#include "live/memory/gpu/porter.h"
#include "live/memory/reach.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <unistd.h>

static struct vb_pointer local_end(const struct vb_move *move)
{
    const uint64_t address = (uint64_t)move->local;
    return vb_is_gpu_address(address) ? vb_gpu_own_pointer(address) : vb_host_pointer(move->local);
}

static enum vb_direction direction_of(const struct vb_move *move)
{
    const unsigned access = vb_key_record(vb_self.arena, move->remote.key)->access;
    return !move->write                                  ? VB_READ
           : (access & IBV_ACCESS_RELAXED_ORDERING) != 0 ? VB_WRITE_RELAXED
                                                         : VB_WRITE;
}

static enum vb_moved by_pointer(const struct vb_visit *visit, const struct vb_move *move,
                                struct vb_pointer remote)
{
    if (atomic_load(&visit->visitor->revoked)) {
        return VB_MOVE_REVOKED;
    }
    const struct vb_pointer local = local_end(move);
    if (!vb_gpu_copy(remote, local, move->length, direction_of(move))) {
        /* An import keeps its memory, so only our own can have been freed. */
        return local.gpu != VB_NO_GPU ? VB_MOVE_LOCAL_FAULT : VB_MOVE_REMOTE_FAULT;
    }
    vb_count(&visit->visitor->moved_bytes[VB_WAY_GPU], move->length);
    return VB_MOVED;
}

static enum vb_moved failure_of_errand(int error)
{
    return error == EFAULT ? VB_MOVE_REMOTE_FAULT : VB_MOVE_PEER_GONE;
}

/* Moves a part whose local end is plain memory: by errand, or with no connection as any other. */
static enum vb_moved from_host(const struct vb_visit *visit, const struct vb_move *part,
                               int connection)
{
    if (connection < 0) {
        return vb_reach(visit, part);
    }
    if (atomic_load(&visit->visitor->revoked)) {
        return VB_MOVE_REVOKED;
    }
    const struct vb_errand errand = {part->write ? VB_ERRAND_WRITE : VB_ERRAND_READ, visit->process,
                                     part->remote.address, part->length};
    const int error = vb_errand_run(connection, errand, part->local);
    vb_count(&visit->visitor->moved_bytes[VB_WAY_HELPED], error == 0 ? part->length : 0);
    return error == 0 ? VB_MOVED : failure_of_errand(error);
}

static enum vb_moved through_stage(const struct vb_visit *visit, const struct vb_move *part,
                                   int connection, char *stage)
{
    const uint64_t own = (uint64_t)part->local;
    struct vb_move staged = *part;
    staged.local = stage;
    staged.local_intact = true;
    if (part->write && !vb_gpu_copy_own(own, stage, part->length, false)) {
        return VB_MOVE_LOCAL_FAULT;
    }
    const enum vb_moved moved = from_host(visit, &staged, connection);
    return moved == VB_MOVED && !part->write && !vb_gpu_copy_own(own, stage, part->length, true)
               ? VB_MOVE_LOCAL_FAULT
               : moved;
}

/* The short part goes first, so that the last word is not split. */
static enum vb_moved in_parts(const struct vb_visit *visit, const struct vb_move *move,
                              int connection, size_t most)
{
    const bool needs_stage = vb_is_gpu_address((uint64_t)move->local);
    char *stage = needs_stage ? malloc(vb_min(move->length, most)) : NULL;
    enum vb_moved moved = needs_stage && stage == NULL ? VB_MOVE_LOCAL_FAULT : VB_MOVED;
    for (size_t done = 0; moved == VB_MOVED && done < move->length;) {
        const struct vb_move part = vb_move_part(move, done, (move->length - done - 1) % most + 1);
        moved = needs_stage ? through_stage(visit, &part, connection, stage)
                            : from_host(visit, &part, connection);
        done += part.length;
    }
    free(stage);
    return moved;
}

static enum vb_moved by_errands(const struct vb_visit *visit, const struct vb_move *move)
{
    const int connection = vb_errands_connect(visit->process);
    if (connection < 0) {
        return VB_MOVE_PEER_GONE;
    }
    const enum vb_moved moved = in_parts(visit, move, connection, VB_ERRAND_BYTES);
    close(connection);
    return moved;
}

static enum vb_moved to_peers_buffer(const struct vb_visit *visit, const struct vb_move *move)
{
    const int local_gpu = local_end(move).gpu;
    const int gpu = local_gpu != VB_NO_GPU ? local_gpu : vb_cuda_any_gpu();
    enum vb_moved moved = vb_porter_start() ? VB_MOVED : VB_MOVE_PEER_GONE;
    for (size_t done = 0; moved == VB_MOVED && done < move->length;) {
        const uint64_t address = move->remote.address + done;
        struct vb_import *import = vb_import_take(visit->process, move->remote.key, address, gpu);
        if (import == NULL) {
            return failure_of_errand(errno);
        }
        const uint64_t offset = vb_gpu_real(address) - import->share.start;
        const struct vb_move part =
            vb_move_part(move, done, vb_min(move->length - done, import->share.length - offset));
        moved = import->start.address != 0
                    ? by_pointer(visit, &part, vb_pointer_plus(import->start, offset))
                    : by_errands(visit, &part);
        vb_import_return(import);
        done += part.length;
    }
    return moved;
}

enum vb_moved vb_reach_gpu(const struct vb_visit *visit, const struct vb_move *move)
{
    static const size_t stage_bytes = 1 << 20;
    if (!vb_place_is_on_gpu(move->remote)) {
        return in_parts(visit, move, -1, stage_bytes);
    }
    return visit->process == vb_self.id
               ? by_pointer(visit, move, vb_gpu_own_pointer(move->remote.address))
               : to_peers_buffer(visit, move);
}
