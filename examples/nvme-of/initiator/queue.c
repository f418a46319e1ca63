/* Data is copied through the queue's own registered memory. So a target is given no key to the
 * caller's memory, and a closed queue leaves nothing that a late RDMA write could reach. */
#include "queue.h"

#include "../common/program.h"
#include "connection.h"

#include <string.h>

/* One for each entry of the queue. A response may arrive in any of them. */
struct buffers {
    struct nvme_response response;
    struct nvme_command command;
    uint8_t data[]; /* It follows the command, as in-capsule data does on the wire. */
};

static size_t buffers_size(const struct queue *queue)
{
    return sizeof(struct buffers) + queue->max_transfer;
}

static struct buffers *buffers_at(const struct queue *queue, uint16_t index)
{
    return (void *)((char *)queue->endpoint.memory + index * buffers_size(queue));
}

static bool await_response(struct queue *queue, struct nvme_response *response)
{
    return endpoint_receive(&queue->endpoint, response, response, sizeof *response);
}

bool queue_open(struct queue *queue, const struct sockaddr_storage *target)
{
    const struct endpoint_shape shape = {
        .sends = queue->size,
        .receives = queue->size,
        .memory_size = queue->size * buffers_size(queue),
        .remote_access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
    };
    const struct nvme_rdma_request request = {
        .queue_id = queue->id, .host_receives = queue->size, .host_last_send = queue->size - 1};
    queue->events = rdma_create_event_channel();
    if (queue->events == NULL) {
        return fail_with_errno("rdma_create_event_channel");
    }
    bool open = connection_resolve(&queue->endpoint, queue->events, target) &&
                endpoint_open(&queue->endpoint, shape);
    for (uint16_t i = 0; open && i < queue->size; i++) {
        open = await_response(queue, &buffers_at(queue, i)->response);
    }
    return open && connection_establish(&queue->endpoint, &request);
}

void queue_close(struct queue *queue)
{
    endpoint_close(&queue->endpoint);
    if (queue->events != NULL) {
        rdma_destroy_event_channel(queue->events);
    }
    *queue = (struct queue){0};
}

/* Returns the queue's size if there is none. */
static uint16_t find_free_slot(const struct queue *queue)
{
    uint16_t id = 0;
    while (id < queue->size && queue->slots[id].request != NULL) {
        id++;
    }
    return id;
}

/* A submission queue is full when its tail is just behind the head that the controller reported. */
bool queue_has_room(const struct queue *queue)
{
    return (queue->tail + 1) % queue->size != queue->head && find_free_slot(queue) < queue->size;
}

bool queue_submit(struct queue *queue, struct request *request)
{
    if (!queue_has_room(queue)) {
        return fail("queue %u is full", queue->id);
    }
    const uint16_t id = find_free_slot(queue);
    struct buffers *buffers = buffers_at(queue, id);
    struct nvme_command *command = &buffers->command;
    uint32_t capsule_size = sizeof *command;
    *command = request->command;
    command->flags = NVME_FLAGS_SGL;
    command->id = id;
    command->sgl = (union nvme_sgl){.type = NVME_SGL_KEYED};

    const bool sends_data = request->length > 0 && nvme_direction(command) == NVME_TO_CONTROLLER;
    if (sends_data) {
        memcpy(buffers->data, request->data, request->length);
    }
    if (sends_data && request->length <= queue->in_capsule_size) {
        command->sgl.type = NVME_SGL_IN_CAPSULE;
        command->sgl.in_capsule.length = request->length;
        capsule_size += request->length;
    } else if (request->length > 0) {
        command->sgl.address = (uintptr_t)buffers->data;
        command->sgl.length = request->length;
        command->sgl.key = queue->endpoint.region->rkey;
    }
    queue->slots[id] = (struct slot){.request = request};
    queue->tail = (queue->tail + 1) % queue->size;
    const struct ibv_send_wr work = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
    return endpoint_post(&queue->endpoint, &queue->slots[id], command, capsule_size, work);
}

/* Returns the slot that the response answers, or NULL. */
static struct slot *take_response(struct queue *queue, const struct ibv_wc *completion)
{
    struct nvme_response *response = (struct nvme_response *)(uintptr_t)completion->wr_id;
    const uint16_t id = response->command_id;
    if (completion->byte_len != sizeof *response || response->queue_head >= queue->size ||
        id >= queue->size || queue->slots[id].request == NULL || queue->slots[id].answered) {
        fail("queue %u got a response that fits no command", queue->id);
        return NULL;
    }
    struct request *request = queue->slots[id].request;
    request->response = *response;
    if (response->status == NVME_SUCCESS && nvme_direction(&request->command) == NVME_TO_HOST) {
        memcpy(request->data, buffers_at(queue, id)->data, request->length);
    }
    queue->head = response->queue_head;
    queue->slots[id].answered = true;
    return await_response(queue, response) ? &queue->slots[id] : NULL;
}

enum poll_result queue_reap(struct queue *queue, struct request **finished)
{
    struct ibv_wc completion;
    enum poll_result found;
    while ((found = endpoint_poll(&queue->endpoint, &completion)) == POLL_FOUND) {
        struct slot *slot = (struct slot *)(uintptr_t)completion.wr_id;
        if (completion.opcode == IBV_WC_SEND) {
            slot->sent = true;
        } else if ((slot = take_response(queue, &completion)) == NULL) {
            return POLL_FAILED;
        }
        /* The response may overtake the send's completion, and until that the adapter may still
         * read the capsule again. */
        if (slot->sent && slot->answered) {
            *finished = slot->request;
            slot->request = NULL;
            break;
        }
    }
    return found;
}
