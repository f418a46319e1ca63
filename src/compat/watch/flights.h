/* A queue pair's send requests, from their posting until a poll shows that they are over. The layer
 * holds each back, and then releases it to the adapter. All of this needs the lock. */
#pragma once

#include "compat/watch/sanitizer/ledger.h"
#include "compat/watch/tracked.h"
#include "live/adapter/send_queue.h"

/* Where a queue pair lists its writes to the responder's memory, and its reads into its own. */
enum vb_write_direction {
    VB_WRITES_THERE,
    VB_WRITES_HERE,
    VB_WRITE_DIRECTIONS,
};

struct vb_flight {
    uint64_t released_ns; /* 0 while it is held. */
    uint32_t position;    /* In the adapter's queue, once it is released. */
    uint32_t responder;   /* The process, or 0 when none on this machine is known. */
    vb_site site;
    struct vb_digest digest; /* Of what it sends; all zero once that is not watched. */
    uint32_t listed_as;      /* Its number with the writer, if `is_listed`. */
    bool is_listed;
    uint8_t direction;
    bool is_signalled;
    bool is_streamed; /* See `stream`. */
    uint8_t forced_status;
};

/* The counts only rise: retired <= released <= posted. */
struct vb_flights {
    struct vb_qp *qp;
    struct vb_tracked *cq; /* May be NULL. */
    uint32_t retired;
    uint32_t released;
    uint32_t posted;
    uint32_t mask;
    uint32_t signalled;
    uint32_t held_messages; /* Held requests that will each take a receive. */
    struct vb_flight *all;
    struct vb_request_store requests;
    struct vb_writer *writers[VB_WRITE_DIRECTIONS];

    /* The latest RDMA write. It is streamed once it has been posted again, from and to the same
     * place, while it was in flight: then each overwrites the last, and only the final one counts.
     */
    struct vb_stream {
        uint64_t from;
        uint64_t to;
        uint32_t count;
        bool is_streamed;
    } stream;

    /* The schedule's. */
    struct vb_list link;
    bool is_releasing; /* A thread is at it, without the lock. */
    uint32_t polls_to_wait;
    uint64_t held_since_beat;
};

static inline struct vb_flight *vb_flight_at(const struct vb_flights *flights, uint32_t count)
{
    return &flights->all[count & flights->mask];
}

static inline struct ibv_send_wr *vb_flight_request(const struct vb_flights *flights,
                                                    uint32_t count)
{
    return vb_stored_request(flights->qp, &flights->requests, count & flights->mask);
}

static inline uint32_t vb_flights_held(const struct vb_flights *flights)
{
    return flights->posted - flights->released;
}

static inline bool vb_request_takes_receive(const struct ibv_send_wr *request)
{
    const unsigned takers = 1U << IBV_WR_SEND | 1U << IBV_WR_SEND_WITH_IMM |
                            1U << IBV_WR_SEND_WITH_INV | 1U << IBV_WR_RDMA_WRITE_WITH_IMM;
    return (takers >> request->opcode & 1) != 0;
}

/* Makes them at first use. NULL for an unwatched queue pair, and without memory. */
struct vb_flights *vb_flights_of(struct vb_qp *qp);
/* Accepts NULL. */
void vb_flights_free(struct vb_flights *flights);

/* These two also need the send queue's lock. */
/* Holds a request that has passed the adapter's check. It will fail with `forced_status`, unless
 * that is IBV_WC_SUCCESS. */
void vb_flights_add(struct vb_flights *flights, const struct ibv_send_wr *request, vb_site site,
                    enum ibv_wc_status forced_status);
/* Releases up to `count` of the oldest. It drops the layer's lock meanwhile. */
void vb_flights_release(struct vb_flights *flights, uint32_t count);

/* Forgets those that the adapter has retired. `poll` is the call that is about to show that to the
 * program; with NULL it may know already, and may have changed their buffers. */
void vb_flights_retire(struct vb_flights *flights, const struct vb_caller *poll);
