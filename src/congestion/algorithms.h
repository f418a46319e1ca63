/* Finding a congestion-control algorithm, and starting a flow under it. */
#pragma once

#include "base/error.h"

#include <verbena/cc.h>

extern const struct vb_cc_algorithm vb_cc_none, vb_cc_dcqcn, vb_cc_swift, vb_cc_hpcc, vb_cc_nscc,
    vb_cc_ib;

/* `name` is a built-in one's, or the path of a plugin, which stays loaded. NULL on failure. */
const struct vb_cc_algorithm *vb_cc_find(const char *name, struct vb_error *error);

/* A multiple of 8. */
static inline size_t vb_cc_flow_bytes(const struct vb_cc_algorithm *algorithm)
{
    return sizeof(struct vb_cc_flow) + vb_round_up(algorithm->state_bytes, 8);
}

/* `flow` has room for vb_cc_flow_bytes(). */
void vb_cc_start(const struct vb_cc_algorithm *algorithm, struct vb_cc_flow *flow,
                 struct vb_cc_path path, uint64_t now_ps);
