/* Each command lives in a slot, and each completion moves its slot one step:
 *
 *   receive ── the data is in the host's memory ──> RDMA READ
 *      │                                               │
 *      └───────────────> execute <─────────────────────┘
 *                           │
 *          RDMA WRITE of any data, and SEND of the response ──> receive again */
#include "queue.h"

#include "../common/program.h"
#include "admin.h"
#include "controller.h"
#include "fabrics.h"
#include "namespace.h"

struct slot {
    struct request request;
    struct nvme_response response;
    struct nvme_command command;
    uint8_t in_capsule[MAX_IN_CAPSULE]; /* It follows the command, as on the wire. */
    uint8_t buffer[];
};

static uint32_t buffer_size(const struct queue *queue)
{
    return queue->id == 0 ? NVME_PAGE_SIZE : MAX_TRANSFER;
}

static bool await_command(struct queue *queue, struct slot *slot)
{
    const uint32_t length = sizeof slot->command + queue->subsystem->in_capsule_size;
    return endpoint_receive(&queue->endpoint, slot, &slot->command, length);
}

bool queue_open(struct queue *queue)
{
    /* The host may answer a response with a new command before that response's completion has
     * freed its slot. Twice the slots spare it a receiver-not-ready wait. */
    const uint32_t slots = 2U * queue->size;
    const size_t slot_size = sizeof(struct slot) + buffer_size(queue);
    const struct endpoint_shape shape = {
        .sends = 2 * slots, .receives = slots, .memory_size = slots * slot_size};
    bool open = endpoint_open(&queue->endpoint, shape);
    for (uint32_t i = 0; open && i < slots; i++) {
        open = await_command(queue, (void *)((char *)queue->endpoint.memory + i * slot_size));
    }
    return open;
}

static bool move_data(struct queue *queue, struct slot *slot, enum ibv_wr_opcode opcode)
{
    /* The response's completion stands for a write's too, since they complete in order. */
    const struct ibv_send_wr work = {
        .opcode = opcode,
        .send_flags = opcode == IBV_WR_RDMA_READ ? IBV_SEND_SIGNALED : 0,
        .wr.rdma = {slot->command.sgl.address, slot->command.sgl.key},
    };
    return endpoint_post(&queue->endpoint, slot, slot->buffer, slot->request.length, work);
}

static bool respond(struct queue *queue, struct slot *slot, enum nvme_status status)
{
    /* The head tells the host how many entries of its submission queue it may use again. */
    queue->head = (queue->head + 1) % queue->size;
    slot->response = (struct nvme_response){
        .result = slot->request.result,
        .queue_head = queue->head,
        .queue_id = queue->id,
        .command_id = slot->command.id,
        .status = status,
        .do_not_retry = status != NVME_SUCCESS,
    };
    struct ibv_send_wr work = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
    if (slot->request.length > 0 && slot->command.sgl.type == NVME_SGL_KEYED_INVALIDATE) {
        work.opcode = IBV_WR_SEND_WITH_INV;
        work.invalidate_rkey = slot->command.sgl.key;
    }
    return endpoint_post(&queue->endpoint, slot, &slot->response, sizeof slot->response, work);
}

static enum nvme_status dispatch(struct request *request)
{
    const struct controller *controller = request->queue->controller;
    if (request->command->opcode == NVME_FABRICS) {
        return fabrics_execute(request);
    }
    if (controller == NULL || !controller_is_ready(controller)) {
        return NVME_SEQUENCE_ERROR;
    }
    if (request->command->flags != NVME_FLAGS_SGL) {
        return NVME_INVALID_FIELD;
    }
    return request->queue->id == 0 ? admin_execute(request) : namespace_execute(request);
}

static bool execute(struct queue *queue, struct slot *slot)
{
    const enum nvme_status status = dispatch(&slot->request);
    const bool returns_data = status == NVME_SUCCESS && slot->request.length > 0 &&
                              nvme_direction(&slot->command) == NVME_TO_HOST;
    if (returns_data && !move_data(queue, slot, IBV_WR_RDMA_WRITE)) {
        return false;
    }
    return respond(queue, slot, status);
}

static enum nvme_status locate_in_capsule(struct slot *slot, uint32_t received)
{
    const union nvme_sgl *sgl = &slot->command.sgl;
    if (nvme_direction(&slot->command) != NVME_TO_CONTROLLER) {
        return NVME_INVALID_SGL_TYPE;
    }
    if (sgl->in_capsule.offset > received || sgl->in_capsule.offset % sizeof(uint32_t) != 0) {
        return NVME_INVALID_SGL_OFFSET;
    }
    if (sgl->in_capsule.length > received - sgl->in_capsule.offset) {
        return NVME_INVALID_SGL_LENGTH;
    }
    slot->request.data = slot->in_capsule + sgl->in_capsule.offset;
    slot->request.length = sgl->in_capsule.length;
    return NVME_SUCCESS;
}

/* `received` counts the capsule's bytes after the command. */
static enum nvme_status locate_data(struct queue *queue, struct slot *slot, uint32_t received)
{
    if (nvme_direction(&slot->command) == NVME_NO_DATA) {
        return NVME_SUCCESS;
    }
    switch (slot->command.sgl.type) {
    case NVME_SGL_IN_CAPSULE:
        return locate_in_capsule(slot, received);
    case NVME_SGL_KEYED:
    case NVME_SGL_KEYED_INVALIDATE:
        slot->request.data = slot->buffer;
        slot->request.length = slot->command.sgl.length;
        return slot->request.length <= buffer_size(queue) ? NVME_SUCCESS : NVME_INVALID_FIELD;
    default:
        return NVME_INVALID_SGL_TYPE;
    }
}

static bool take_command(struct queue *queue, struct slot *slot, uint32_t capsule_size)
{
    if (capsule_size < sizeof slot->command) {
        return fail("a capsule of %u bytes holds no command", capsule_size);
    }
    slot->request = (struct request){.queue = queue, .command = &slot->command};
    const enum nvme_status status = locate_data(queue, slot, capsule_size - sizeof slot->command);
    if (status != NVME_SUCCESS) {
        return respond(queue, slot, status);
    }
    const bool must_fetch = slot->request.data == slot->buffer && slot->request.length > 0 &&
                            nvme_direction(&slot->command) == NVME_TO_CONTROLLER;
    return must_fetch ? move_data(queue, slot, IBV_WR_RDMA_READ) : execute(queue, slot);
}

static bool advance(struct queue *queue, const struct ibv_wc *completion)
{
    struct slot *slot = (struct slot *)(uintptr_t)completion->wr_id;
    switch (completion->opcode) {
    case IBV_WC_RECV:
        return take_command(queue, slot, completion->byte_len);
    case IBV_WC_RDMA_READ:
        return execute(queue, slot);
    default:
        return await_command(queue, slot);
    }
}

bool queue_serve(struct queue *queue)
{
    /* The timer is checked before every step. However long this process was held up, it executes
     * no command that the host has given up for lost and may have sent again. */
    for (int steps = 0; association_check(queue); steps++) {
        if (steps == queue->size) {
            return true; /* Give the other queues their turn. */
        }
        struct ibv_wc completion;
        const enum poll_result found = endpoint_poll(&queue->endpoint, &completion);
        if (found == POLL_NOTHING) {
            break;
        }
        if (found == POLL_FAILED || !advance(queue, &completion)) {
            association_end(queue, last_failure());
        }
    }
    return false;
}
