/* The verbs objects behind one NVMe queue, at either end: a queue pair, a completion queue that
 * can be slept on, and one registered buffer. Calls that return false have called `fail`. */
#pragma once

#include <rdma/rdma_cma.h>
#include <stdbool.h>

struct endpoint {
    struct rdma_cm_id *id;
    struct ibv_pd *domain;
    struct ibv_comp_channel
        *channel; /* Sleep on its descriptor once endpoint_poll finds nothing. */
    struct ibv_cq *completions;
    struct ibv_mr *region;
    void *memory;
};

struct endpoint_shape {
    uint32_t sends;
    uint32_t receives;
    size_t memory_size;
    int remote_access;
};

/* For an endpoint whose `id` has a device. */
bool endpoint_open(struct endpoint *endpoint, struct endpoint_shape shape);
/* Disconnects, and destroys whatever exists, `id` too. Nothing reaches the memory afterwards. */
void endpoint_close(struct endpoint *endpoint);

/* Buffers lie in the endpoint's memory, and `context` comes back as the completion's wr_id. */
bool endpoint_receive(struct endpoint *endpoint, void *context, void *buffer, uint32_t length);
bool endpoint_post(struct endpoint *endpoint, void *context, void *buffer, uint32_t length,
                   struct ibv_send_wr request);

enum poll_result {
    POLL_NOTHING,
    POLL_FOUND,
    POLL_FAILED,
};

enum poll_result endpoint_poll(struct endpoint *endpoint, struct ibv_wc *completion);
