/* One submission queue and its completion queue. Calls that fail have called `fail`. */
#pragma once

#include "../common/endpoint.h"
#include "settings.h"

/* The caller's, and so it outlives any queue that it is submitted to. */
struct request {
    struct nvme_command command; /* The queue fills in its flags, its id and its SGL. */
    void *data;
    uint32_t length;
    struct nvme_response response;
};

struct queue {
    uint16_t id;
    uint16_t size;
    uint32_t max_transfer;
    uint32_t in_capsule_size;

    struct rdma_event_channel *events; /* Any event after the handshake is the connection's end. */
    struct endpoint endpoint;
    uint16_t head;
    uint16_t tail;
    struct slot {
        struct request *request;
        bool sent;
        bool answered;
    } slots[MAX_QUEUE_SIZE]; /* By command id. */
};

/* For a queue whose first four fields are set. */
bool queue_open(struct queue *queue, const struct sockaddr_storage *target);
/* Accepts a queue that is half open, or all zero. It forgets its requests. */
void queue_close(struct queue *queue);

bool queue_has_room(const struct queue *queue);
bool queue_submit(struct queue *queue, struct request *request);
enum poll_result queue_reap(struct queue *queue, struct request **finished);
