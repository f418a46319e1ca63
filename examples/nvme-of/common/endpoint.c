#include "endpoint.h"

#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

static bool create_completion_queue(struct endpoint *endpoint, int size)
{
    endpoint->channel = ibv_create_comp_channel(endpoint->id->verbs);
    if (endpoint->channel == NULL || fcntl(endpoint->channel->fd, F_SETFL, O_NONBLOCK) != 0) {
        return fail_with_errno("ibv_create_comp_channel");
    }
    endpoint->completions = ibv_create_cq(endpoint->id->verbs, size, NULL, endpoint->channel, 0);
    return endpoint->completions != NULL || fail_with_errno("ibv_create_cq");
}

bool endpoint_open(struct endpoint *endpoint, struct endpoint_shape shape)
{
    /* With a domain of its own, a key is good on this connection alone. */
    endpoint->domain = ibv_alloc_pd(endpoint->id->verbs);
    if (endpoint->domain == NULL) {
        return fail_with_errno("ibv_alloc_pd");
    }
    endpoint->memory = allocate(1, shape.memory_size);
    endpoint->region = ibv_reg_mr(endpoint->domain, endpoint->memory, shape.memory_size,
                                  IBV_ACCESS_LOCAL_WRITE | shape.remote_access);
    if (endpoint->region == NULL) {
        return fail_with_errno("ibv_reg_mr");
    }
    if (!create_completion_queue(endpoint, (int)(shape.sends + shape.receives))) {
        return false;
    }
    struct ibv_qp_init_attr attributes = {
        .qp_type = IBV_QPT_RC,
        .send_cq = endpoint->completions,
        .recv_cq = endpoint->completions,
        .cap = {.max_send_wr = shape.sends,
                .max_recv_wr = shape.receives,
                .max_send_sge = 1,
                .max_recv_sge = 1},
    };
    return rdma_create_qp(endpoint->id, endpoint->domain, &attributes) == 0 ||
           fail_with_errno("rdma_create_qp");
}

void endpoint_close(struct endpoint *endpoint)
{
    /* The queue pair goes first, so that no work is left to use the rest. */
    if (endpoint->id != NULL && endpoint->id->qp != NULL) {
        rdma_disconnect(endpoint->id);
        rdma_destroy_qp(endpoint->id);
    }
    if (endpoint->completions != NULL) {
        ibv_destroy_cq(endpoint->completions);
    }
    if (endpoint->channel != NULL) {
        ibv_destroy_comp_channel(endpoint->channel);
    }
    if (endpoint->region != NULL) {
        ibv_dereg_mr(endpoint->region);
    }
    if (endpoint->domain != NULL) {
        ibv_dealloc_pd(endpoint->domain);
    }
    if (endpoint->id != NULL) {
        rdma_destroy_id(endpoint->id);
    }
    free(endpoint->memory);
    *endpoint = (struct endpoint){0};
}

bool endpoint_receive(struct endpoint *endpoint, void *context, void *buffer, uint32_t length)
{
    struct ibv_sge piece = {(uintptr_t)buffer, length, endpoint->region->lkey};
    struct ibv_recv_wr request = {.wr_id = (uintptr_t)context, .sg_list = &piece, .num_sge = 1};
    struct ibv_recv_wr *refused = NULL;
    errno = ibv_post_recv(endpoint->id->qp, &request, &refused);
    return errno == 0 || fail_with_errno("ibv_post_recv");
}

bool endpoint_post(struct endpoint *endpoint, void *context, void *buffer, uint32_t length,
                   struct ibv_send_wr request)
{
    struct ibv_sge piece = {(uintptr_t)buffer, length, endpoint->region->lkey};
    struct ibv_send_wr *refused = NULL;
    request.wr_id = (uintptr_t)context;
    request.sg_list = &piece;
    request.num_sge = 1;
    errno = ibv_post_send(endpoint->id->qp, &request, &refused);
    return errno == 0 || fail_with_errno("ibv_post_send");
}

static bool ask_for_event(struct endpoint *endpoint)
{
    struct ibv_cq *completions = NULL;
    void *context = NULL;
    while (ibv_get_cq_event(endpoint->channel, &completions, &context) == 0) {
        ibv_ack_cq_events(completions, 1);
    }
    errno = ibv_req_notify_cq(endpoint->completions, 0);
    return errno == 0 || fail_with_errno("ibv_req_notify_cq");
}

enum poll_result endpoint_poll(struct endpoint *endpoint, struct ibv_wc *completion)
{
    int count = ibv_poll_cq(endpoint->completions, 1, completion);
    if (count == 0) {
        if (!ask_for_event(endpoint)) {
            return POLL_FAILED;
        }
        /* A completion that came just before the request raises no event, so look again. */
        count = ibv_poll_cq(endpoint->completions, 1, completion);
    }
    if (count == 0) {
        return POLL_NOTHING;
    }
    if (count > 0 && completion->status == IBV_WC_SUCCESS) {
        return POLL_FOUND;
    }
    fail("%s", count < 0 ? "ibv_poll_cq failed" : ibv_wc_status_str(completion->status));
    return POLL_FAILED;
}
