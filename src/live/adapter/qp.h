/* Queue pairs. */
#pragma once

#include "live/adapter/context.h"
#include "live/adapter/srq.h"
#include "live/adapter/target.h"
#include "transport/qp_state.h"
#include "transport/retry.h"

/* Requests kept for later, each with room for its own scatter list or inline data. */
struct vb_request_store {
    char *requests;
    uint32_t capacity;
};

/* Positions count requests from the start: retired <= executed <= posted. */
struct vb_send_queue {
    struct vb_spinlock lock; /* Also guards the queue pair's state, attributes and route. */
    uint32_t posted;
    uint32_t executed;
    _Atomic uint32_t retired;
    uint32_t next_psn;
    uint32_t opcodes;
    uint32_t slots; /* How many requests the program may have outstanding. */
    bool signals_all;
    bool is_adapters;       /* It serves a tag-matching queue's rendezvous, and has no slots. */
    bool by_packets;        /* The packet path has the backlog, and takes all that is posted. */
    bool reports_drained;   /* An event is due once the packet path has none in flight. */
    size_t request_bytes;   /* Of a stored request. */
    struct vb_pacer *pacer; /* NULL unless it is paced or has had a rate limit. */

    struct vb_request_store backlog; /* By position, for those not yet executed. */
    struct vb_sender *sender;        /* NULL until it has been on the packet path. */
    struct vb_retry retry;
    bool retries_early;
    bool is_stalled; /* It is on the list of such queues. */
    struct vb_list stalled_link;

    /* What the ibv_wr_* calls have built since ibv_wr_start. */
    struct vb_request_store batch;
    struct ibv_send_wr *building;
    uint32_t batch_count;
    int batch_error;
};

/* Where a connected queue pair's requests go. It holds for one epoch and version of the target. */
struct vb_qp_route {
    uint32_t epoch;
    uint32_t packet_overhead;
    unsigned shortcut_access; /* What the responder allows at any length. */
    uint32_t longest;         /* A longer message has packets that some link cannot carry. */
    struct vb_target target;
    uint8_t path_in_use; /* Which of the record's headings the attributes show as primary. */
    bool crosses_fault;  /* As of `fault_stamp`; see diversion.c. */
    uint32_t fault_stamp;
    uint32_t first_peer_process; /* For --explain, since a dead one's records are cleared away. */
    struct vb_datagram_source source; /* How a DC initiator's receivers see it. */
};

struct vb_qp {
    struct vb_object object;
    struct ibv_qp_ex verbs;
    void *later_operations[4]; /* Newer headers have more members there, which must read as NULL. */
    struct vb_send_queue sends;
    struct vb_qp_route route;
    struct vb_qp_record *record;
    uint32_t number;
    uint32_t pd_id;
    enum ibv_qp_type type;
    struct vb_cq *send_cq;

    struct vb_receive_queue receives; /* Unused with `srq`. */
    struct vb_cq *receive_cq;
    struct vb_srq *srq;
    struct vb_pd *pd;
    struct vb_xrc_domain *xrc_domain;
    struct vb_claim *claim; /* On an XRC target. */
    struct ibv_qp_attr attr;
    uint32_t events_fetched;
    bool has_batch_interface;
    bool blocks_own_multicast;
    /* For --explain: why its work is being flushed, and whether that has been said. */
    const char *_Atomic failure;
    atomic_bool is_failure_explained;
    bool is_flushed; /* What entering the error state calls for has been done. */
};

static inline struct vb_qp *vb_qp_of(struct ibv_qp *qp)
{
    return VB_CONTAINER(qp, struct vb_qp, verbs.qp_base);
}

static inline enum ibv_qp_state vb_qp_state(const struct vb_qp *qp)
{
    return atomic_load(&qp->record->state);
}

/* A ConnectX gives such a queue twice the room that it asks for. */
#define VB_MAX_OUT_OF_ORDER_RECEIVES (VB_MAX_QP_WR / 2)

enum vb_dc_role {
    VB_DC_NONE,
    VB_DC_INITIATOR,
    VB_DC_TARGET,
};

/* What only mlx5dv_create_qp can ask for. */
struct vb_qp_extras {
    enum vb_dc_role dc;
    uint64_t dc_key; /* A target's. */
    bool out_of_order;
};

/* qp.c */
struct ibv_qp *vb_qp_create_with(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
                                 const struct vb_qp_extras *extras);
struct ibv_qp *vb_qp_create(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
struct ibv_qp *vb_qp_open(struct ibv_context *context, struct ibv_qp_open_attr *attr);
int vb_qp_destroy(struct ibv_qp *qp);
int vb_qp_post_receive(struct ibv_qp *qp, struct ibv_recv_wr *request,
                       struct ibv_recv_wr **refused);

/* qp_modify.c */
int vb_qp_modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
int vb_qp_limit_rate(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr);
int vb_qp_query(struct ibv_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init_attr);

/* qp_errors.c. The first three need the send queue's lock. */
void vb_qp_set_state(struct vb_qp *qp, enum ibv_qp_state state);
void vb_qp_enter_error(struct vb_qp *qp);
/* Drops all of its work and completions. */
void vb_qp_enter_reset(struct vb_qp *qp);
/* The first cause stands until a reset. */
void vb_qp_note_failure(struct vb_qp *qp, const char *cause);
/* For a flushed completion that is being polled. Only the first is explained. Accepts NULL. */
void vb_qp_explain_flush(struct vb_qp *qp);
void vb_qp_report(struct vb_qp *qp, enum ibv_event_type event);
/* For the service thread. */
void vb_qps_report_events(void);
void vb_qps_fail_with_cq(const struct vb_cq *cq);

/* multicast.c */
int vb_qp_attach(struct ibv_qp *qp, const union ibv_gid *group, uint16_t lid);
int vb_qp_detach(struct ibv_qp *qp, const union ibv_gid *group, uint16_t lid);
void vb_qp_detach_all(struct vb_qp *qp);

/* batch.c */
void vb_qp_offer_batches(struct vb_qp *qp);
