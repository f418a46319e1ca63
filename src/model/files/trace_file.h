/* Reads the file of `verbena run --record`. One that was cut short gives the events that it has. */
#pragma once

#include "base/error.h"
#include "model/trace_format.h"

#define VB_TRACE_EVENTS_MAX 100000000

struct vb_traced {
    struct vb_trace_event event;
    uint32_t thread; /* Below the trace's `thread_limit`. */
    uint32_t host;
    uint32_t order; /* In the file. */
};

struct vb_trace {
    struct vb_traced *events; /* By time. */
    uint32_t count;
    uint32_t thread_limit;
    uint32_t host_limit; /* One above the highest host that it names. */
    bool is_cut_short;
};

/* The caller frees `events`, after a failure too. */
bool vb_trace_load(struct vb_trace *trace, const char *path, struct vb_error *error);
