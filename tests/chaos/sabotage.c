#include "chaos.h"

#include <string.h>

static struct ibv_context_ops honest;
static bool is_done;

static bool is_first_time(void)
{
    const bool first = !is_done;
    is_done = true;
    return first;
}

static int flip_a_bit(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
    if (request->opcode == IBV_WR_RDMA_WRITE && is_first_time()) {
        *(uint8_t *)request->sg_list->addr ^= 1;
    }
    return honest.post_send(qp, request, refused);
}

static int add_twice(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
    if (request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD && is_first_time()) {
        request->wr.atomic.compare_add *= 2;
    }
    return honest.post_send(qp, request, refused);
}

static int lose_a_completion(struct ibv_cq *cq, VB_UNUSED int most, struct ibv_wc *wc)
{
    const int count = honest.poll_cq(cq, 1, wc);
    return count == 1 && wc->opcode == IBV_WC_RDMA_WRITE && is_first_time() ? 0 : count;
}

static int repeat_a_completion(struct ibv_cq *cq, VB_UNUSED int most, struct ibv_wc *wc)
{
    const int count = honest.poll_cq(cq, 1, wc);
    wc[1] = wc[0];
    return count == 1 && is_first_time() ? 2 : count;
}

static int complete_nothing(VB_UNUSED struct ibv_cq *cq, VB_UNUSED int most,
                            VB_UNUSED struct ibv_wc *wc)
{
    return 0;
}

void sabotage(struct ibv_context *context, const char *fault)
{
    static const struct {
        const char *name;
        struct ibv_context_ops instead;
    } faults[] = {
        {"flip", {.post_send = flip_a_bit}},      {"add", {.post_send = add_twice}},
        {"lose", {.poll_cq = lose_a_completion}}, {"repeat", {.poll_cq = repeat_a_completion}},
        {"hang", {.poll_cq = complete_nothing}},
    };
    honest = context->ops;
    for (size_t i = 0; i < VB_COUNT(faults); i++) {
        const struct ibv_context_ops *instead = &faults[i].instead;
        if (strcmp(fault, faults[i].name) == 0) {
            context->ops.post_send = instead->post_send ? instead->post_send : honest.post_send;
            context->ops.poll_cq = instead->poll_cq ? instead->poll_cq : honest.poll_cq;
        }
    }
}
