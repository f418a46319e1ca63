#include "admin.h"

#include "controller.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static void pad(char *field, size_t size, const char *text)
{
    memset(field, ' ', size);
    memcpy(field, text, strnlen(text, size));
}

static void describe_controller(const struct queue *queue, struct nvme_controller_page *page)
{
    const struct subsystem *subsystem = queue->subsystem;
    *page = (struct nvme_controller_page){
        .sharing = 1 << 1, /* The subsystem may have several controllers. */
        .max_transfer_shift = MAX_TRANSFER_SHIFT,
        .controller_id = queue->controller->id,
        .version = SPECIFICATION_VERSION,
        .keep_alive_step = KEEP_ALIVE_STEP,
        .command_sizes = 0x66, /* The greatest and the least, as powers of two. */
        .response_sizes = 0x44,
        .max_commands = MAX_QUEUE_SIZE,
        .namespace_count = 1,
        .write_cache = 1,
        .sgl_support = NVME_SGLS_SUPPORTED | NVME_SGLS_KEYED | NVME_SGLS_IN_CAPSULE,
        .command_capsule_units =
            (sizeof(struct nvme_command) + subsystem->in_capsule_size) / NVME_CAPSULE_UNIT,
        .response_capsule_units = sizeof(struct nvme_response) / NVME_CAPSULE_UNIT,
        .max_descriptors = 1,
    };
    char serial[sizeof page->serial];
    snprintf(serial, sizeof serial, "%" PRIx64, subsystem->file.guid[1]);
    pad(page->serial, sizeof page->serial, serial);
    pad(page->model, sizeof page->model, "Example file target");
    pad(page->firmware, sizeof page->firmware, "1");
    snprintf(page->subsystem_name, sizeof page->subsystem_name, "%s", subsystem->name);
}

static void describe_namespace(const struct namespace_file *file, struct nvme_namespace_page *page)
{
    *page = (struct nvme_namespace_page){
        .blocks = file->blocks,
        .capacity = file->blocks,
        .used = file->blocks,
        .sharing = 1,
        .guid = {file->guid[0], file->guid[1]},
        .formats = {{.block_shift = BLOCK_SHIFT}},
    };
}

static enum nvme_status identify(struct request *request)
{
    const uint32_t namespace_id = request->command->namespace_id;
    if (request->length != NVME_PAGE_SIZE) {
        return NVME_INVALID_SGL_LENGTH;
    }
    switch (request->command->identify.subject) {
    case NVME_IDENTIFY_CONTROLLER:
        describe_controller(request->queue, request->data);
        return NVME_SUCCESS;
    case NVME_IDENTIFY_NAMESPACE:
        if (namespace_id != NAMESPACE_ID) {
            return NVME_INVALID_NAMESPACE;
        }
        describe_namespace(&request->queue->subsystem->file, request->data);
        return NVME_SUCCESS;
    case NVME_IDENTIFY_NAMESPACE_LIST: /* Those after the one that the command names. */
        memset(request->data, 0, NVME_PAGE_SIZE);
        *(uint32_t *)request->data = namespace_id < NAMESPACE_ID ? NAMESPACE_ID : 0;
        return NVME_SUCCESS;
    default:
        return NVME_INVALID_FIELD;
    }
}

static enum nvme_status get_feature(struct request *request)
{
    const struct controller *controller = request->queue->controller;
    const uint32_t last_queue = controller->io_queue_limit - 1U;
    switch (request->command->feature.id) {
    case NVME_FEATURE_QUEUE_COUNT:
        request->result = last_queue << 16 | last_queue;
        return NVME_SUCCESS;
    case NVME_FEATURE_KEEP_ALIVE:
        request->result = controller->keep_alive_ms;
        return NVME_SUCCESS;
    default:
        return NVME_INVALID_FIELD;
    }
}

/* The value counts completion and submission queues from zero. On fabrics they come in pairs. */
static enum nvme_status set_queue_count(struct request *request)
{
    struct controller *controller = request->queue->controller;
    const uint16_t last_completion = request->command->feature.value >> 16;
    const uint16_t last_submission = (uint16_t)request->command->feature.value;
    if (last_completion == UINT16_MAX || last_submission == UINT16_MAX) {
        return NVME_INVALID_FIELD;
    }
    if (controller_has_io_queues(controller)) {
        return NVME_SEQUENCE_ERROR;
    }
    controller->io_queue_limit = MIN(last_submission + 1, MAX_IO_QUEUES);
    return get_feature(request);
}

static enum nvme_status set_feature(struct request *request)
{
    const struct nvme_command *command = request->command;
    if (command->feature.save) {
        return NVME_FEATURE_NOT_SAVEABLE;
    }
    switch (command->feature.id) {
    case NVME_FEATURE_QUEUE_COUNT:
        return set_queue_count(request);
    case NVME_FEATURE_KEEP_ALIVE:
        if (command->feature.value == 0) {
            return NVME_INVALID_KEEP_ALIVE;
        }
        request->queue->controller->keep_alive_ms = command->feature.value;
        controller_restart_timer(request->queue->controller);
        return NVME_SUCCESS;
    default:
        return NVME_INVALID_FIELD;
    }
}

enum nvme_status admin_execute(struct request *request)
{
    switch (request->command->opcode) {
    case NVME_IDENTIFY:
        return identify(request);
    case NVME_GET_FEATURES: /* Only current values can be selected, and they return no data. */
        if (request->length != 0) {
            return NVME_INVALID_SGL_LENGTH;
        }
        return request->command->feature.select == 0 ? get_feature(request) : NVME_INVALID_FIELD;
    case NVME_SET_FEATURES:
        return set_feature(request);
    case NVME_KEEP_ALIVE:
        controller_restart_timer(request->queue->controller);
        return NVME_SUCCESS;
    default:
        return NVME_INVALID_OPCODE;
    }
}
