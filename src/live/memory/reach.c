#include "live/memory/reach.h"

#include "base/races.h"
#include "live/memory/address_space.h"
#include "live/memory/copy.h"
#include "live/memory/gpu/way.h"
#include "live/memory/help.h"

enum {
    /* Below these, the extra system calls cost more than they save. */
    WORTH_SPLITTING = 32 * 1024,
    WORTH_MAPPING_IN_PART = 16 * 1024,
};

static void count(const struct vb_visit *visit, enum vb_way way, size_t length)
{
    vb_count(&visit->visitor->moved_bytes[way], length);
}

/* It ends in the widest store that fits, so that no flag is seen half written. */
void vb_store_short(char *to, const char *from, size_t length)
{
    const size_t last = length >= sizeof(uint32_t)   ? sizeof(uint32_t)
                        : length >= sizeof(uint16_t) ? sizeof(uint16_t)
                                                     : 1;
    const size_t body = length - last;
    for (size_t i = 0; i < body; i++) {
        to[i] = from[i];
    }
    atomic_thread_fence(memory_order_release);
    if (last == sizeof(uint32_t)) {
        memcpy(to + body, from + body, sizeof(uint32_t));
    } else if (last == sizeof(uint16_t)) {
        memcpy(to + body, from + body, sizeof(uint16_t));
    } else {
        to[0] = from[0];
    }
}

static enum vb_moved by_view(const struct vb_visit *visit, const struct vb_move *move, char *mapped)
{
    vb_view_copy(visit, mapped, move->local, move->length, move->write);
    return vb_view_was_withdrawn(visit, move->remote) ? VB_MOVE_REVOKED : VB_MOVED;
}

__attribute__((noinline)) static enum vb_moved by_copy(const struct vb_visit *visit,
                                                       const struct vb_move *move)
{
    const enum vb_moved moved = vb_copy(visit, move);
    count(visit, VB_WAY_COPY, moved == VB_MOVED ? move->length : 0);
    return moved;
}

static enum vb_moved by_small_job(const struct vb_visit *visit, const struct vb_move *move)
{
    if (!vb_help_with_small(visit, move)) {
        return by_copy(visit, move);
    }
    count(visit, VB_WAY_HELPED, move->length);
    return VB_MOVED;
}

/* The peer takes the first half. A write's last bytes wait until both halves are in. */
static enum vb_moved by_halves(const struct vb_visit *visit, const struct vb_move *move)
{
    const size_t half = vb_round_down(move->length / 2, VB_CACHE_LINE);
    const size_t last = move->write ? VB_LAST_BYTES : 0;
    const struct vb_move theirs = vb_move_part(move, 0, half);
    if (!vb_help_offer(visit, &theirs)) {
        return by_copy(visit, move);
    }
    const struct vb_move ours = vb_move_part(move, half, move->length - half - last);
    enum vb_moved moved = by_copy(visit, &ours);
    if (vb_help_collect(visit)) {
        count(visit, VB_WAY_HELPED, half);
    } else if (moved == VB_MOVED) {
        moved = by_copy(visit, &theirs);
    }
    if (moved != VB_MOVED || last == 0) {
        return moved;
    }
    const struct vb_move ending = vb_move_part(move, move->length - last, last);
    return by_small_job(visit, &ending);
}

static enum vb_moved unmapped(const struct vb_visit *visit, const struct vb_move *move)
{
    if (move->length == 0) {
        return VB_MOVED;
    }
    if (VB_UNLIKELY(vb_move_touches_gpu(move))) {
        return vb_reach_gpu(visit, move);
    }
    if (visit->is_home && vb_region_is_intact(vb_key_record(vb_self.arena, move->remote.key))) {
        /* This is the adapter's DMA, which programs order by messages between processes. */
        vb_races_excuse_begin();
        vb_copy_in_order((char *)move->remote.address, move->local, move->length, move->write);
        vb_races_excuse_end();
        return VB_MOVED;
    }
    if (move->remote.on_demand || visit->is_home) {
        return by_copy(visit, move);
    }
    if (move->length <= VB_MAILBOX_BYTES) {
        return by_small_job(visit, move);
    }
    return move->length >= WORTH_SPLITTING ? by_halves(visit, move) : by_copy(visit, move);
}

/* A region's partial first and last pages are never switched. */
__attribute__((noinline)) static enum vb_moved partly_mapped(const struct vb_visit *visit,
                                                             const struct vb_move *move)
{
    const struct vb_view *view =
        move->local_intact ? vb_peer_view(visit->peer, move->remote.extent) : NULL;
    if (view == NULL) {
        return unmapped(visit, move);
    }
    const uint64_t address = move->remote.address;
    const uint64_t start = vb_max(address, view->address);
    const uint64_t end = vb_min(address + move->length, view->address + view->length);
    if (start + WORTH_MAPPING_IN_PART > end) {
        return unmapped(visit, move);
    }

    const struct vb_move front = vb_move_part(move, 0, start - address);
    const struct vb_move middle = vb_move_part(move, start - address, end - start);
    const struct vb_move back = vb_move_part(move, end - address, address + move->length - end);
    enum vb_moved moved = unmapped(visit, &front);
    if (moved == VB_MOVED) {
        moved = by_view(visit, &middle, view->base + (start - view->address));
    }
    return moved == VB_MOVED ? unmapped(visit, &back) : moved;
}

enum vb_moved vb_reach(const struct vb_visit *visit, const struct vb_move *move)
{
    char *mapped = move->local_intact ? vb_mapped(visit, move->remote, move->length) : NULL;
    return mapped != NULL ? by_view(visit, move, mapped) : partly_mapped(visit, move);
}
