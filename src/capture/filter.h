/* Which frames a capture keeps: those that meet all of its conditions. */
#pragma once

#include "live/shared/tap.h"

struct vb_capture_filter {
    const struct vb_fabric *fabric;
    bool *hosts;   /* By host: whether what it sends or receives is kept. NULL keeps all. */
    uint32_t port; /* Of the graph or of a virtual function; or VB_NONE. */
    uint32_t qp;   /* Or VB_NONE. */
};

bool vb_capture_keeps(const struct vb_capture_filter *filter, const struct vb_tap_record *record,
                      const uint8_t *frame, uint32_t length);
