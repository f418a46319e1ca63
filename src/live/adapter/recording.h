/* Requests and completions as the events of a trace. Call these only while vb_is_recording. */
#pragma once

#include "live/adapter/qp.h"
#include "live/process/journal.h"

/* Before the request is submitted, with the send queue's lock. Gives its length. */
uint32_t vb_record_request(struct vb_qp *qp, const struct ibv_send_wr *request);
void vb_record_completion(const struct vb_completion *completion);
