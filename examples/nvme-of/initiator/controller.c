#include "controller.h"

#include "../common/program.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    ADMIN_QUEUE_SIZE = 32,
    STATE_TIMEOUT_MS = 30 * 1000,
};

static bool submit_and_wait(struct association *association, uint16_t queue_id,
                            struct request *request)
{
    const int64_t deadline_ms = now_ms() + association->settings->keep_alive_ms;
    return queue_submit(&association->queues[queue_id], request) &&
           association_await(association, deadline_ms) != NULL;
}

static bool administer(struct association *association, const char *name, struct request *request)
{
    if (!submit_and_wait(association, 0, request)) {
        return false;
    }
    if (request->response.status != NVME_SUCCESS) {
        die(EXIT_FAILURE, "%s failed with status %#05x", name, request->response.status);
    }
    return true;
}

/* `controller_id` is given for an I/O queue, and learned for the admin queue. */
static bool connect_queue(struct association *association, struct queue shape,
                          uint16_t *controller_id)
{
    const uint16_t id = association->queue_count;
    struct nvme_connect_data names = association->settings->names;
    names.controller_id = *controller_id;
    struct request request = {
        .command = {.opcode = NVME_FABRICS,
                    .fabrics_type = NVME_CONNECT,
                    .connect = {.queue_id = id,
                                .last_entry = shape.size - 1,
                                .keep_alive_ms =
                                    id == 0 ? association->settings->keep_alive_ms : 0}},
        .data = &names,
        .length = sizeof names,
    };
    if (!association_add_queue(association, shape) || !submit_and_wait(association, id, &request)) {
        return false;
    }
    const uint16_t status = request.response.status;
    if (status == NVME_CONNECT_INVALID_PARAMETER &&
        (uint32_t)request.response.result == NVME_PLACE_IN_DATA(subsystem_name)) {
        die(EXIT_FAILURE, "the target has no subsystem named %s", names.subsystem_name);
    }
    *controller_id = (uint16_t)request.response.result;
    /* An I/O queue is refused when its controller has just ended, so another try may succeed. */
    return status == NVME_SUCCESS || fail("Connect failed with status %#05x", status);
}

static bool get_property(struct association *association, enum nvme_property offset,
                         uint64_t *value)
{
    struct request request = {
        .command = {.opcode = NVME_FABRICS,
                    .fabrics_type = NVME_PROPERTY_GET,
                    .property = {.size = offset == NVME_CAPABILITIES, .offset = offset}}};
    const bool answered = administer(association, "Property Get", &request);
    *value = request.response.result;
    return answered;
}

/* Sets the configuration, and waits until the controller's state shows its effect. */
static bool configure(struct association *association, uint32_t configuration, uint32_t effect)
{
    struct request request = {
        .command = {.opcode = NVME_FABRICS,
                    .fabrics_type = NVME_PROPERTY_SET,
                    .property = {.offset = NVME_CONFIGURATION, .value = configuration}}};
    const int64_t deadline_ms = now_ms() + STATE_TIMEOUT_MS;
    uint64_t state = 0;
    if (!administer(association, "Property Set", &request)) {
        return false;
    }
    while (get_property(association, NVME_STATE, &state)) {
        if (state & effect) {
            return true;
        }
        if (state & NVME_FATAL || now_ms() > deadline_ms) {
            return fail("the controller stays in state %#x", (unsigned)state);
        }
        usleep(1000);
    }
    return false;
}

static bool identify(struct association *association, enum nvme_identify_subject subject,
                     void *page)
{
    struct request request = {
        .command = {.opcode = NVME_IDENTIFY,
                    .namespace_id = subject == NVME_IDENTIFY_NAMESPACE ? NAMESPACE_ID : 0,
                    .identify.subject = subject},
        .data = page,
        .length = NVME_PAGE_SIZE,
    };
    return administer(association, "Identify", &request);
}

static bool ask_for_queues(struct association *association, uint16_t *granted)
{
    const uint32_t last = association->settings->io_queues - 1U;
    struct request request = {
        .command = {.opcode = NVME_SET_FEATURES,
                    .feature = {.id = NVME_FEATURE_QUEUE_COUNT, .value = last << 16 | last}}};
    const bool answered = administer(association, "Set Features", &request);
    *granted = MIN(last, (uint16_t)request.response.result) + 1;
    return answered;
}

static void work_out_limits(struct controller_facts *facts, union nvme_capabilities capabilities)
{
    const struct nvme_controller_page *page = &facts->page;
    const struct nvme_block_format format =
        facts->namespace_page.formats[facts->namespace_page.format % 16];
    const uint64_t limit = (uint64_t)NVME_PAGE_SIZE << capabilities.page_shift
                                                    << MIN(page->max_transfer_shift, 16);
    facts->max_transfer = page->max_transfer_shift == 0 ? MAX_TRANSFER : MIN(limit, MAX_TRANSFER);
    if (format.metadata_size != 0 || format.block_shift < 9 || format.block_shift > 12) {
        die(EXIT_FAILURE, "the namespace needs blocks of 512 to 4096 bytes, with no metadata");
    }
    if (page->keep_alive_step == 0) {
        die(EXIT_FAILURE, "the controller has no keep-alive timer, so no retry would be safe");
    }
    facts->block_size = 1U << format.block_shift;

    const uint32_t capsule_size = page->command_capsule_units * NVME_CAPSULE_UNIT;
    const bool takes_data = page->sgl_support & NVME_SGLS_IN_CAPSULE &&
                            page->in_capsule_offset == 0 &&
                            capsule_size > sizeof(struct nvme_command);
    facts->in_capsule_size = takes_data ? capsule_size - sizeof(struct nvme_command) : 0;
}

bool controller_start(struct association *association, struct controller_facts *facts)
{
    const struct queue admin = {.size = ADMIN_QUEUE_SIZE, .max_transfer = NVME_PAGE_SIZE};
    uint16_t id = NVME_ANY_CONTROLLER;
    union nvme_capabilities capabilities;
    if (!connect_queue(association, admin, &id) ||
        !get_property(association, NVME_CAPABILITIES, &capabilities.bits) ||
        !configure(association, NVME_ENTRY_SIZES | NVME_ENABLE, NVME_READY)) {
        return false;
    }
    association->keeping_alive = true;
    if (!identify(association, NVME_IDENTIFY_CONTROLLER, &facts->page) ||
        !identify(association, NVME_IDENTIFY_NAMESPACE, &facts->namespace_page) ||
        !ask_for_queues(association, &facts->io_queues)) {
        return false;
    }
    work_out_limits(facts, capabilities);
    facts->queue_size = MIN(association->settings->queue_size, capabilities.last_queue_entry + 1);

    const struct queue io = {.size = facts->queue_size,
                             .max_transfer = facts->max_transfer,
                             .in_capsule_size = facts->in_capsule_size};
    bool connected = true;
    for (int i = 0; connected && i < facts->io_queues; i++) {
        connected = connect_queue(association, io, &id);
    }
    return connected;
}

bool controller_shut_down(struct association *association)
{
    /* Only fabrics commands may follow a shutdown. One that is out is ahead of it in the queue. */
    association->keeping_alive = false;
    return configure(association, NVME_ENTRY_SIZES | NVME_ENABLE | NVME_SHUT_DOWN,
                     NVME_SHUTDOWN_COMPLETE);
}
