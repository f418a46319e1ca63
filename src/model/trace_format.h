/* The file of `verbena run --record`, which docs/replay.md describes. It is little-endian.
 *
 * Each thread maps a chunk at a time and fills it in order, so whatever it recorded outlives it. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define VB_TRACE_MAGIC "verbena-trace\n"
#define VB_TRACE_VERSION 1
#define VB_ENV_RECORD "VERBENA_RECORD" /* The file's absolute path. */

enum {
    VB_TRACE_CHUNK_BYTES = 1 << 16, /* The header takes the place of chunk 0. */
};

struct vb_trace_header {
    char magic[16];
    uint32_t version;
    _Atomic uint32_t chunks_taken;
    _Atomic uint32_t threads_cut_short; /* They could get no further chunk. */
};

enum vb_trace_kind {
    VB_TRACE_END,
    /* Requests. */
    VB_TRACE_SEND, /* Or a write with immediate: it ends in a receive. */
    VB_TRACE_WRITE,
    VB_TRACE_READ,
    VB_TRACE_ATOMIC,
    /* Completions that the thread polled. */
    VB_TRACE_COMPLETED,
    VB_TRACE_RECEIVED,
    VB_TRACE_KINDS,
};

struct vb_trace_event {
    uint64_t time_ns;
    uint64_t work_ns; /* How long the program computed, and did not wait, since its last event. */
    uint32_t qp;
    uint32_t peer_qp;
    uint32_t position; /* Of the request in its send queue. */
    uint32_t bytes;
    uint32_t peer_host;
    uint8_t device; /* Counted within its host. */
    uint8_t peer_device;
    uint8_t is_acknowledged;
    uint8_t kind; /* Stored last. */
};

struct vb_trace_chunk {
    uint32_t thread; /* The number of the thread's first chunk. */
    uint32_t pid;
    uint32_t host;
    uint32_t reserved;
    struct vb_trace_event events[(VB_TRACE_CHUNK_BYTES - 16) / sizeof(struct vb_trace_event)];
};

_Static_assert(sizeof(struct vb_trace_chunk) == VB_TRACE_CHUNK_BYTES, "the format is fixed");
