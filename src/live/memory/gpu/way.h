/* The way for a move that has a GPU address at either end. */
#pragma once

#include "live/memory/gpu/address.h"
#include "live/memory/move.h"

/* An on-demand region may span all addresses, and none of them is a GPU's. */
static inline bool vb_place_is_on_gpu(struct vb_place place)
{
    return vb_is_gpu_address(place.address) && !place.on_demand;
}

static inline bool vb_move_touches_gpu(const struct vb_move *move)
{
    return vb_place_is_on_gpu(move->remote) || vb_is_gpu_address((uint64_t)move->local);
}

enum vb_moved vb_reach_gpu(const struct vb_visit *visit, const struct vb_move *move);
