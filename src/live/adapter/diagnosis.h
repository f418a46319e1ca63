/* Why a request failed, for --explain. It is worked out afterwards, by asking the same rules again,
 * so that the data path pays nothing and one diagnosis serves both paths. */
#pragma once

#include "live/adapter/qp.h"
#include "live/memory/keys.h"

/* Notes why the key refuses the range, and gives false; true if it does not refuse it. `key` is
 * "lkey" or "rkey", and `use` names what wanted the range. */
VB_COLD bool vb_diagnose_key(const char *key, const char *use, struct ibv_sge range,
                             struct vb_key_user user, unsigned needed);

/* Notes why the heading leads nowhere, which `route` has shown, and gives false. */
VB_COLD bool vb_blame_route(const struct vb_heading *heading, const struct vb_route *route);

/* For a receive that has failed, whose buffers are in protection domain `pd`. */
VB_COLD void vb_explain_receive(const struct vb_completion_header *header, uint64_t wr_id,
                                const struct ibv_sge *sges, uint32_t count, uint32_t pd);

/* These two need the send queue's lock. */
VB_COLD void vb_explain_request(struct vb_qp *qp, const struct ibv_send_wr *request,
                                enum ibv_wc_status status);
/* For an unreliable request that its responder dropped. `status` is what RC would have given. */
VB_COLD void vb_explain_loss(struct vb_qp *qp, const struct ibv_send_wr *request,
                             enum ibv_wc_status status);
