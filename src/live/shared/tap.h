/* Copies of frames for `verbena capture`. All members write to one socket, which keeps the frames
 * in order and whole, whoever is killed. A slow reader slows them; a stopped one misses frames. */
#pragma once

#include "live/shared/heading.h"

#define VB_TAP_PATIENCE_MS 100

/* The frame follows it. */
struct vb_tap_record {
    uint64_t time_ns; /* Since 1970. */
    struct vb_heading heading;
    uint32_t source_qp;
    uint32_t missed; /* Frames of this process that were not copied, just before this one. */
};

static inline bool vb_is_tapped(const struct vb_fabric *fabric)
{
    return atomic_load_explicit(&fabric->capture, memory_order_relaxed) != 0;
}

void vb_tap(const struct vb_placement *placement, const struct vb_heading *heading,
            uint32_t source_qp, const uint8_t *frame, uint32_t length);

/* The same in two steps, for the daemon, which cannot ask itself. The first takes over the socket.
 */
void vb_tap_use(int socket, uint32_t capture);
void vb_tap_copy(const struct vb_heading *heading, uint32_t source_qp, const uint8_t *frame,
                 uint32_t length);
