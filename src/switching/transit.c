#include "switching/transit.h"

struct vb_fate vb_transit(const struct vb_hop *hops, uint32_t count, uint32_t payload_bytes,
                          struct vb_random *random)
{
    struct vb_fate fate = {.end = VB_TRANSIT_ARRIVES};
    for (const struct vb_hop *hop = hops; hop < hops + count; hop++) {
        if (payload_bytes > hop->mtu_bytes) {
            fate.end = VB_TRANSIT_TOO_LONG;
            break;
        }
        fate.hops++;
        if (vb_chance(random, hop->link.loss)) {
            fate.end = VB_TRANSIT_LOST;
            break;
        }
        fate.is_corrupt |= vb_chance(random, hop->link.corruption);
        fate.is_duplicated |= vb_chance(random, hop->link.duplication);
        if (vb_chance(random, hop->link.reordering)) {
            fate.passed_by += 1 + (uint32_t)vb_random_below(random, VB_REORDER_DEPTH);
        }
    }
    return fate;
}

void vb_corrupt(uint8_t *bytes, uint32_t length, struct vb_random *random)
{
    const uint64_t bit = vb_random_below(random, 8 * (uint64_t)length);
    bytes[bit / 8] ^= 1U << bit % 8;
}
