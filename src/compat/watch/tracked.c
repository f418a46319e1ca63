#include "compat/watch/tracked.h"

#include "live/adapter/numbers.h"
#include "live/adapter/qp.h"

#include <stdlib.h>
#include <string.h>

enum {
    BUCKET_BITS = 15,
    ZONE_BITS = 14,
    ZONES = 1 << 14,
};

static struct vb_tracked *buckets[1 << BUCKET_BITS];
static struct vb_list lists[VB_KIND_COUNT];
/* How many regions touch each 16 KiB of the address space, folded onto itself. */
static uint32_t zones[ZONES];
static bool is_used;

struct vb_list *vb_tracked_list(enum vb_kind kind)
{
    if (lists[kind].next == NULL) {
        vb_list_init(&lists[kind]);
    }
    return &lists[kind];
}

static struct vb_tracked **slot_of(const void *verbs)
{
    struct vb_tracked **slot = &buckets[vb_scatter((uint64_t)verbs, BUCKET_BITS)];
    while (*slot != NULL && (*slot)->verbs != verbs) {
        slot = &(*slot)->next_in_bucket;
    }
    return slot;
}

struct vb_tracked *vb_tracked_recall(const void *verbs)
{
    return *slot_of(verbs);
}

struct vb_tracked *vb_tracked_find(const void *verbs)
{
    struct vb_tracked *tracked = *slot_of(verbs);
    return tracked != NULL && !tracked->has_ended ? tracked : NULL;
}

struct vb_tracked *vb_tracked_qp(uint32_t number)
{
    struct vb_qp *qp = vb_numbered(number)->qp;
    return qp != NULL ? vb_tracked_find(&qp->verbs.qp_base) : NULL;
}

static uint64_t zone_count(uint64_t start, uint64_t end)
{
    return start < end ? vb_min(((end - 1) >> ZONE_BITS) - (start >> ZONE_BITS) + 1, ZONES) : 0;
}

static uint32_t *zone_at(uint64_t start, uint64_t index)
{
    return &zones[((start >> ZONE_BITS) + index) % ZONES];
}

static void count_in_zones(const struct vb_tracked *tracked, int step)
{
    for (uint64_t i = zone_count(tracked->start, tracked->end); i-- > 0;) {
        uint32_t *zone = zone_at(tracked->start, i);
        __atomic_store_n(zone, *zone + step, __ATOMIC_RELAXED);
    }
}

bool vb_tracked_may_overlap(uint64_t start, uint64_t end)
{
    for (uint64_t i = zone_count(start, end); i-- > 0;) {
        if (__atomic_load_n(zone_at(start, i), __ATOMIC_RELAXED) != 0) {
            return true;
        }
    }
    return false;
}

void vb_tracked_remove(struct vb_tracked *tracked)
{
    *slot_of(tracked->verbs) = tracked->next_in_bucket;
    if (!tracked->has_ended) {
        vb_list_remove(&tracked->link);
        count_in_zones(tracked, -1);
    }
}

void vb_tracked_insert(struct vb_tracked *tracked)
{
    struct vb_tracked *earlier = *slot_of(tracked->verbs);
    if (earlier != NULL && tracked->has_ended) {
        free(tracked);
        return;
    }
    if (earlier != NULL) {
        vb_tracked_remove(earlier);
        free(earlier);
    }
    is_used = true;
    tracked->next_in_bucket = NULL;
    *slot_of(tracked->verbs) = tracked;
    if (!tracked->has_ended) {
        vb_list_append(vb_tracked_list(tracked->kind), &tracked->link);
        count_in_zones(tracked, 1);
    }
}

void vb_tracked_forget(void)
{
    if (is_used) {
        memset(buckets, 0, sizeof buckets);
        memset(lists, 0, sizeof lists);
        memset(zones, 0, sizeof zones);
        is_used = false;
    }
}
