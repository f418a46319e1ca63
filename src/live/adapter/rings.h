/* What the adapter asks of the mlx5 rings. live/rings implements it, on top of the adapter. Each
 * does nothing in a process that has asked for no rings. */
#pragma once

#include "live/adapter/qp.h"

/* For the service thread, without the control lock. Gives when to call it again. */
uint64_t vb_rings_serve(void);

/* Does what an adapter would long have done with the queue pair's rings, before the program changes
 * it. Needs the control lock. */
void vb_rings_catch_up(struct vb_qp *qp);

/* These two need the send queue's lock. */
/* Writes the completions that wait to the rings, ahead of an event that says there are no more. */
void vb_rings_publish(struct vb_qp *qp);
/* The same, and starts the queue pair's rings afresh. */
void vb_rings_reset(struct vb_qp *qp);

/* A program that has a queue's ring goes on reading it, so that cannot be replaced. */
bool vb_rings_include(const struct vb_cq *cq);

/* For a sender that has found no receive. A program posts one to a ring by a plain store, so its
 * process may not have seen it yet. False when there is no point in looking again. */
bool vb_rings_await_receives(const struct vb_visit *visit, struct vb_receive_ring *ring);
