#include "sim/core/timers.h"

static bool is_before(const struct vb_timer *one, const struct vb_timer *other)
{
    if (one->due_ps != other->due_ps) {
        return one->due_ps < other->due_ps;
    }
    if (one->task != other->task) {
        return one->task < other->task;
    }
    return one->kind != other->kind ? one->kind < other->kind : one->value < other->value;
}

void vb_timers_add(struct vb_timers *timers, struct vb_timer timer)
{
    timers->heap = vb_enlarge(timers->heap, &timers->room, timers->count + 1, sizeof timer);
    size_t at = timers->count++;
    for (; at > 0 && is_before(&timer, &timers->heap[(at - 1) / 2]); at = (at - 1) / 2) {
        timers->heap[at] = timers->heap[(at - 1) / 2];
    }
    timers->heap[at] = timer;
}

struct vb_timer vb_timers_take(struct vb_timers *timers)
{
    struct vb_timer *heap = timers->heap;
    const struct vb_timer first = heap[0];
    const struct vb_timer last = heap[--timers->count];
    size_t at = 0;
    for (size_t child = 1; child < timers->count; child = 2 * at + 1) {
        child += child + 1 < timers->count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &last)) {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = last;
    return first;
}
