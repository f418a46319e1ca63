/* Which requests leave the direct path for the packet path. These need the send queue's lock. */
#pragma once

#include "live/adapter/qp.h"

bool vb_request_crosses_fault(struct vb_qp *qp, const struct ibv_send_wr *request);

/* Only a datagram's route depends on its request, so for others that may be NULL. */
static inline bool vb_packets_are_due(struct vb_qp *qp, const struct ibv_send_wr *request)
{
    const struct vb_fabric *fabric = vb_self.fabric;
    return VB_UNLIKELY(vb_fabric_is_all_packets(fabric) ||
                       ((fabric->impaired_links != 0 || fabric->relay != 0) &&
                        vb_request_crosses_fault(qp, request)));
}
