/* Shared receive queues, plain, XRC and tag-matching. */
#pragma once

#include "live/adapter/domains.h"
#include "live/adapter/receive_queue.h"

struct vb_srq {
    struct vb_object object;
    struct ibv_srq verbs;
    struct vb_receive_queue receives;
    struct vb_qp_record *record;
    struct vb_pd *pd;
    struct vb_xrc_domain *xrc_domain;
    struct vb_tags *tags;
    struct vb_cq *cq; /* NULL unless it has one of those. */
    uint32_t events_fetched;
};

static inline struct vb_srq *vb_srq_of(struct ibv_srq *srq)
{
    return VB_CONTAINER(srq, struct vb_srq, verbs);
}

uint32_t vb_srq_max_sge(const struct vb_context *context);

struct ibv_srq *vb_srq_create(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr);
int vb_srq_modify(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
int vb_srq_query(struct ibv_srq *srq, struct ibv_srq_attr *attr);
int vb_srq_number(struct ibv_srq *srq, uint32_t *number);
int vb_srq_post(struct ibv_srq *srq, struct ibv_recv_wr *request, struct ibv_recv_wr **refused);
int vb_srq_destroy(struct ibv_srq *srq);

/* For the service thread. It also starts the rendezvous that are due. */
void vb_srqs_report_events(void);
