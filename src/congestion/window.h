/* Helpers for the algorithms that keep a window. */
#pragma once

#include "congestion/algorithms.h"

static inline double vb_clamp(double value, double least, double most)
{
    return value > most ? (most > least ? most : least) : (value > least ? value : least);
}

/* The rate that sends `bytes` in each `period_ps`. */
static inline uint64_t vb_cc_rate_bps(double bytes, uint64_t period_ps)
{
    return (uint64_t)(bytes * 8e12 / (double)vb_max(period_ps, 1));
}
