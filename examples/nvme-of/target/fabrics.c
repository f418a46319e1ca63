#include "fabrics.h"

#include "controller.h"
#include "namespace.h"

#include <string.h>

static enum nvme_status invalid_parameter(struct request *request, uint32_t place)
{
    request->result = place;
    return NVME_CONNECT_INVALID_PARAMETER;
}

static enum nvme_status connect_admin_queue(struct request *request)
{
    const struct nvme_connect_data *host = request->data;
    const uint32_t keep_alive_ms = request->command->connect.keep_alive_ms;
    if (host->controller_id != NVME_ANY_CONTROLLER) {
        return invalid_parameter(request, NVME_PLACE_IN_DATA(controller_id));
    }
    if (keep_alive_ms == 0) { /* An idle RDMA connection has no other way to learn of a fault. */
        return invalid_parameter(request, NVME_PLACE_IN_COMMAND(keep_alive_ms));
    }
    controller_create(request->queue, host, keep_alive_ms);
    return NVME_SUCCESS;
}

static enum nvme_status connect_io_queue(struct request *request)
{
    const struct nvme_connect_data *host = request->data;
    struct queue *queue = request->queue;
    struct controller *controller = controller_find(queue->subsystem, host->controller_id);
    if (controller == NULL) {
        return invalid_parameter(request, NVME_PLACE_IN_DATA(controller_id));
    }
    if (strcmp(host->host_name, controller->host.host_name) != 0) {
        return invalid_parameter(request, NVME_PLACE_IN_DATA(host_name));
    }
    if (memcmp(host->host_id, controller->host.host_id, sizeof host->host_id) != 0) {
        return invalid_parameter(request, NVME_PLACE_IN_DATA(host_id));
    }
    if (queue->id > controller->io_queue_limit) {
        return invalid_parameter(request, NVME_PLACE_IN_COMMAND(queue_id));
    }
    if (!controller_is_ready(controller) || controller->queues[queue->id] != NULL) {
        return NVME_SEQUENCE_ERROR;
    }
    controller->queues[queue->id] = queue;
    queue->controller = controller;
    return NVME_SUCCESS;
}

static enum nvme_status check_connect(struct request *request)
{
    const struct nvme_command *command = request->command;
    const struct nvme_connect_data *host = request->data;
    const struct queue *queue = request->queue;
    if (queue->controller != NULL) {
        return NVME_SEQUENCE_ERROR;
    }
    if (command->connect.format != 0) {
        return NVME_CONNECT_INCOMPATIBLE_FORMAT;
    }
    if (request->length != sizeof *host) {
        return NVME_INVALID_SGL_LENGTH;
    }
    /* The connection's private data has already given the queue's id, and bounded its size. */
    if (command->connect.queue_id != queue->id) {
        return invalid_parameter(request, NVME_PLACE_IN_COMMAND(queue_id));
    }
    if (command->connect.last_entry == 0 || command->connect.last_entry >= queue->size) {
        return invalid_parameter(request, NVME_PLACE_IN_COMMAND(last_entry));
    }
    if (strncmp(host->subsystem_name, queue->subsystem->name, NVME_NAME_SIZE) != 0) {
        return invalid_parameter(request, NVME_PLACE_IN_DATA(subsystem_name));
    }
    const size_t name_length = strnlen(host->host_name, NVME_NAME_SIZE);
    if (name_length == 0 || name_length > NVME_MAX_NAME_LENGTH) {
        return invalid_parameter(request, NVME_PLACE_IN_DATA(host_name));
    }
    return NVME_SUCCESS;
}

static enum nvme_status connect_queue(struct request *request)
{
    struct queue *queue = request->queue;
    enum nvme_status status = check_connect(request);
    if (status == NVME_SUCCESS) {
        status = queue->id == 0 ? connect_admin_queue(request) : connect_io_queue(request);
    }
    if (status == NVME_SUCCESS) {
        queue->size = request->command->connect.last_entry + 1;
        queue->head = 0;
        request->result = queue->controller->id;
    }
    return status;
}

static enum nvme_status get_property(struct request *request)
{
    const union nvme_capabilities capabilities = {
        .last_queue_entry = MAX_QUEUE_SIZE - 1,
        .contiguous_queues = 1,
        .ready_half_seconds = 1,
        .nvm_commands = 1,
    };
    const uint32_t offset = request->command->property.offset;
    if (request->command->property.size != (offset == NVME_CAPABILITIES)) {
        return NVME_INVALID_FIELD;
    }
    switch (offset) {
    case NVME_CAPABILITIES:
        request->result = capabilities.bits;
        return NVME_SUCCESS;
    case NVME_VERSION:
        request->result = SPECIFICATION_VERSION;
        return NVME_SUCCESS;
    case NVME_CONFIGURATION:
        request->result = request->queue->controller->configuration;
        return NVME_SUCCESS;
    case NVME_STATE:
        request->result = request->queue->controller->state;
        return NVME_SUCCESS;
    default:
        return NVME_INVALID_FIELD;
    }
}

static enum nvme_status set_property(struct request *request)
{
    const struct nvme_command *command = request->command;
    struct controller *controller = request->queue->controller;
    if (command->property.offset != NVME_CONFIGURATION || command->property.size != 0) {
        return NVME_INVALID_FIELD;
    }
    controller->configuration = (uint32_t)command->property.value;
    if (controller->configuration & NVME_ENABLE) {
        controller->state |= NVME_READY;
    } else { /* A reset. */
        controller_end_io_queues(controller);
        controller->state = 0;
    }
    if (controller->configuration & (NVME_SHUT_DOWN | NVME_SHUT_DOWN_ABRUPTLY)) {
        const bool flushed = namespace_flush(&request->queue->subsystem->file) == NVME_SUCCESS;
        controller->state |= flushed ? NVME_SHUTDOWN_COMPLETE : NVME_FATAL;
    }
    return NVME_SUCCESS;
}

enum nvme_status fabrics_execute(struct request *request)
{
    const uint8_t type = request->command->fabrics_type;
    if (type == NVME_CONNECT) {
        return connect_queue(request);
    }
    if (request->queue->controller == NULL) {
        return NVME_SEQUENCE_ERROR;
    }
    if (request->queue->id != 0 || (type != NVME_PROPERTY_GET && type != NVME_PROPERTY_SET)) {
        return NVME_INVALID_OPCODE;
    }
    return type == NVME_PROPERTY_GET ? get_property(request) : set_property(request);
}
