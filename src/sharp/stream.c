#include "sharp/stream.h"

#include "live/fabric/mailbox.h"
#include "sharp/health.h"
#include "sharp/tree.h"

#include <errno.h>
#include <string.h>

static struct vb_operation *operation_at(struct vb_sharp_group *group, uint64_t number)
{
    return &group->operations[number % VB_SHARP_MAX_STARTED];
}

static uint32_t length_at(const struct vb_operation *operation, const struct vb_stream_mark *mark)
{
    return (uint32_t)vb_min(operation->call.bytes - mark->offset, VB_PIECE_BYTES);
}

static void step(const struct vb_operation *operation, struct vb_stream_mark *mark)
{
    mark->piece++;
    mark->offset += VB_PIECE_BYTES;
    if (mark->offset >= operation->call.bytes) {
        mark->operation++;
        mark->offset = 0;
    }
}

static uint64_t arrivals_when_full(const struct vb_sharp_group *group, uint64_t piece)
{
    return (piece / VB_STAGES + 1) * group->size;
}

static bool give(struct vb_sharp_group *group)
{
    struct vb_stream_mark *mark = &group->given;
    if (mark->operation == group->started || mark->piece == group->taken.piece + VB_STAGES) {
        return false;
    }
    const struct vb_operation *operation = operation_at(group, mark->operation);
    struct vb_stage *stage = vb_stage_of(group, mark->piece);
    struct vb_part *part = &stage->parts[group->rank];
    part->call = operation->call;
    part->length = length_at(operation, mark);
    part->abstains = operation->abstains;
    if (operation->input != NULL) {
        memcpy(part->data, operation->input + mark->offset, part->length);
    }
    if (atomic_fetch_add(&stage->arrivals, 1) + 1 == arrivals_when_full(group, mark->piece)) {
        vb_bell_ring(group->board);
    }
    step(operation, mark);
    atomic_store_explicit(&group->board->seats[group->rank].given, mark->piece,
                          memory_order_relaxed);
    return true;
}

/* The work of all the tree's switches, for one piece. */
static bool aggregate(struct vb_sharp_group *group, struct vb_stage *stage)
{
    const struct vb_part *first = &stage->parts[0];
    bool is_void = false;
    for (uint32_t rank = 0; rank < group->size; rank++) {
        if (memcmp(&stage->parts[rank].call, &first->call, sizeof first->call) != 0) {
            vb_group_break(group, VB_BROKEN_BY_MISMATCH, rank);
            return false;
        }
        is_void |= stage->parts[rank].abstains;
    }
    struct vb_part *result = &stage->result;
    result->call = first->call;
    result->abstains = is_void;
    result->length = is_void ? 0 : first->length;
    if (result->call.kind == VB_BROADCAST) {
        memcpy(result->data, stage->parts[result->call.root].data, result->length);
    } else {
        const struct vb_contributions data = {stage->parts[0].data, sizeof(struct vb_part),
                                              group->size, group->merges};
        vb_reduce_along((struct vb_reduction){result->call.type, result->call.op}, &data,
                        result->data, result->length);
    }
    vb_tree_count(group, result);
    return true;
}

static bool work(struct vb_sharp_group *group)
{
    for (uint64_t piece = group->taken.piece; piece < group->given.piece; piece++) {
        struct vb_stage *stage = vb_stage_of(group, piece);
        if (atomic_load(&stage->arrivals) < arrivals_when_full(group, piece)) {
            return false;
        }
        if (atomic_load(&stage->claimed) <= piece &&
            atomic_exchange(&stage->claimed, piece + 1) <= piece && aggregate(group, stage)) {
            atomic_store(&stage->done, piece + 1);
            vb_bell_ring(group->board);
            return true;
        }
    }
    return false;
}

static bool has_result(const struct vb_sharp_group *group)
{
    return atomic_load(&vb_stage_of(group, group->taken.piece)->done) > group->taken.piece;
}

static bool take(struct vb_sharp_group *group)
{
    if (!has_result(group)) {
        return false;
    }
    struct vb_stream_mark *mark = &group->taken;
    const struct vb_operation *operation = operation_at(group, mark->operation);
    const struct vb_part *result = &vb_stage_of(group, mark->piece)->result;
    if (operation->output != NULL && result->length != 0) {
        memcpy(operation->output + mark->offset, result->data, length_at(operation, mark));
    }
    group->was_void = result->abstains;
    step(operation, mark);
    atomic_store_explicit(&group->board->seats[group->rank].taken, mark->piece,
                          memory_order_release);
    return true;
}

/* Results that came before a break are good, and are still taken. */
static bool advance(struct vb_sharp_group *group)
{
    vb_tree_inspect(group);
    const bool is_whole = !vb_group_is_broken(group);
    return (is_whole && give(group)) || take(group) || (is_whole && work(group));
}

static uint32_t slowest_member(const struct vb_sharp_group *group)
{
    const struct vb_seat *seats = group->board->seats;
    uint32_t slowest = (group->rank + 1) % group->size;
    for (uint32_t rank = 0; rank < group->size; rank++) {
        slowest = rank != group->rank && seats[rank].given < seats[slowest].given ? rank : slowest;
    }
    return slowest;
}

static void watch(struct vb_sharp_group *group, uint64_t now_ns)
{
    const uint32_t lost = vb_find_lost_member(group, now_ns);
    if (lost != VB_NONE && !has_result(group)) {
        vb_group_break(group, VB_BROKEN_BY_LOSS, lost);
    } else if (now_ns - group->moved_ns >= group->timeout_ns && !has_result(group)) {
        vb_group_break(group, VB_BROKEN_BY_DELAY, slowest_member(group));
    }
}

static bool rest(struct vb_sharp_group *group, uint64_t longest_ns)
{
    if (vb_linger(group->moved_ns)) {
        return false;
    }
    const uint32_t heard = vb_bell_listen(group->board);
    const bool has_moved = advance(group);
    if (!has_moved && !vb_group_is_broken(group)) {
        vb_bell_sleep(group->board, heard, longest_ns);
    }
    return has_moved;
}

VB_EXPORT int vb_sharp_wait(struct vb_sharp_group *group, uint64_t ticket, int64_t patience_us)
{
    if (ticket >= group->started) {
        return vb_refuse(EINVAL, "the group has given out no such ticket");
    }
    const uint64_t patience_ns = vb_span_ns(patience_us);
    const uint64_t start_ns = vb_now_ns();
    for (bool has_moved = false; group->taken.operation <= ticket;) {
        if (advance(group)) {
            has_moved = true;
            continue;
        }
        const uint64_t now_ns = vb_now_ns();
        group->moved_ns = has_moved ? now_ns : group->moved_ns;
        watch(group, now_ns);
        if (vb_group_is_broken(group) && !has_result(group)) {
            return vb_group_verdict(group);
        }
        if (now_ns - start_ns >= patience_ns) {
            return EINPROGRESS;
        }
        has_moved = rest(group, patience_ns - (now_ns - start_ns));
    }
    if (group->taken.operation < group->started) {
        group->moved_ns = vb_now_ns();
    }
    return 0;
}

int vb_stream_start(struct vb_sharp_group *group, struct vb_operation operation, uint64_t *ticket)
{
    vb_tree_inspect(group);
    if (vb_group_is_broken(group)) {
        return vb_group_verdict(group);
    }
    if (group->started - group->taken.operation == VB_SHARP_MAX_STARTED) {
        return vb_refuse(EAGAIN, "%d operations are unfinished", VB_SHARP_MAX_STARTED);
    }
    if (group->started == group->taken.operation) {
        group->moved_ns = vb_now_ns();
    }
    *operation_at(group, group->started) = operation;
    *ticket = group->started++;
    give(group);
    return 0;
}
