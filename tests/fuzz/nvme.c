/* Commands for the NVMe example's target, through an endpoint that has no adapter. Each must get
 * one response, move only the endpoint's own memory, and leave the namespace its size. */
#include "fuzz.h"

#include "../../examples/nvme-of/target/controller.h"
#include "../../examples/nvme-of/target/namespace.h"
#include "../../examples/nvme-of/target/queue.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    QUEUES = 2,
    QUEUE_SIZE = 2,
    SLOTS = 2 * QUEUE_SIZE,
    NAMESPACE_BYTES = 16 << BLOCK_SHIFT,
};

/* Whatever follows the command in its capsule is taken from `host`. */
struct step {
    struct nvme_command command;
    uint16_t capsule_bytes;
    uint16_t controller_id;
    uint32_t queue;
};

struct wire {
    struct queue queue;
    size_t memory_size;
    struct ibv_sge receives[SLOTS];
    void *contexts[SLOTS];
    unsigned receive_count;
    struct ibv_wc completion; /* At most one waits, as commands come one at a time. */
    bool has_completion;
    unsigned response_count;
    struct nvme_response response;
};

static const struct nvme_connect_data host = {.subsystem_name = "nqn.a", .host_name = "nqn.b"};
static struct namespace_file file;

/* Stands for the example's `note`. */
void unsaid_note(const char *format, ...);
void unsaid_note(VB_UNUSED const char *format, ...)
{
}

static struct wire *wire_of(struct endpoint *endpoint)
{
    return VB_CONTAINER(endpoint, struct wire, queue.endpoint);
}

static void expect_inside(const struct wire *wire, const void *buffer, uint32_t length)
{
    assert_in_range((uintptr_t)buffer - (uintptr_t)wire->queue.endpoint.memory, 0,
                    wire->memory_size - length);
}

static void complete(struct wire *wire, void *context, enum ibv_wc_opcode opcode, uint32_t length)
{
    assert_false(wire->has_completion);
    wire->completion = (struct ibv_wc){(uintptr_t)context, .opcode = opcode, .byte_len = length};
    wire->has_completion = true;
}

bool endpoint_open(struct endpoint *endpoint, struct endpoint_shape shape)
{
    wire_of(endpoint)->memory_size = shape.memory_size;
    endpoint->memory = calloc(1, shape.memory_size);
    return true;
}

bool endpoint_receive(struct endpoint *endpoint, void *context, void *buffer, uint32_t length)
{
    struct wire *wire = wire_of(endpoint);
    expect_inside(wire, buffer, length);
    assert_true(wire->receive_count < SLOTS);
    wire->contexts[wire->receive_count] = context;
    wire->receives[wire->receive_count++] = (struct ibv_sge){(uintptr_t)buffer, length, 0};
    return true;
}

bool endpoint_post(struct endpoint *endpoint, void *context, void *buffer, uint32_t length,
                   struct ibv_send_wr request)
{
    struct wire *wire = wire_of(endpoint);
    expect_inside(wire, buffer, length);
    if (request.opcode == IBV_WR_RDMA_READ) {
        memcpy(buffer, &host, vb_min(length, sizeof host));
        complete(wire, context, IBV_WC_RDMA_READ, length);
    } else if (request.opcode != IBV_WR_RDMA_WRITE) {
        assert_int_equal(length, sizeof wire->response);
        memcpy(&wire->response, buffer, length);
        wire->response_count++;
        complete(wire, context, IBV_WC_SEND, length);
    }
    return true;
}

enum poll_result endpoint_poll(struct endpoint *endpoint, struct ibv_wc *completion)
{
    struct wire *wire = wire_of(endpoint);
    const bool found = wire->has_completion;
    *completion = wire->completion;
    wire->has_completion = false;
    return found ? POLL_FOUND : POLL_NOTHING;
}

static bool succeeds(struct wire *wire, const struct step *step)
{
    const struct ibv_sge room = wire->receives[--wire->receive_count];
    struct nvme_connect_data data = host;
    data.controller_id = step->controller_id;
    memcpy((void *)room.addr, &step->command, sizeof step->command);
    memcpy((char *)room.addr + sizeof step->command, &data, sizeof data);
    complete(wire, wire->contexts[wire->receive_count], IBV_WC_RECV,
             (uint32_t)vb_min(step->capsule_bytes, room.length));
    wire->response_count = 0;
    while (queue_serve(&wire->queue)) {
    }
    if (wire->queue.ended) {
        return false;
    }
    assert_int_equal(wire->response_count, 1);
    assert_int_equal(wire->response.command_id, step->command.id);
    return wire->response.status == NVME_SUCCESS;
}

static bool take_steps(const uint8_t *bytes, size_t length)
{
    struct subsystem subsystem = {host.subsystem_name, file, .in_capsule_size = MAX_IN_CAPSULE};
    struct wire wires[QUEUES];
    for (unsigned id = 0; id < QUEUES; id++) {
        wires[id] = (struct wire){.queue = {&subsystem, .id = (uint16_t)id, .size = QUEUE_SIZE,
                                            .connect_deadline_ms = INT64_MAX}};
        subsystem.queues[id] = &wires[id].queue;
        assert_true(queue_open(&wires[id].queue));
    }
    bool is_accepted = true;
    for (struct step step; take_record(&bytes, &length, &step, sizeof step);) {
        struct wire *wire = &wires[step.queue % QUEUES];
        is_accepted &= !wire->queue.ended && succeeds(wire, &step);
    }
    for (unsigned id = 0; id < QUEUES; id++) {
        association_end(&wires[id].queue, "the input has ended");
        free(wires[id].queue.endpoint.memory);
    }
    assert_int_equal(lseek(file.descriptor, 0, SEEK_END), NAMESPACE_BYTES);
    return is_accepted;
}

static struct step step_of(uint32_t queue, uint8_t opcode, uint32_t subject, uint32_t data_bytes)
{
    return (struct step){{opcode, NVME_FLAGS_SGL, .namespace_id = subject,
                          .sgl = {.length = data_bytes, .type = NVME_SGL_KEYED}},
                         .capsule_bytes = sizeof(struct nvme_command),
                         .queue = queue};
}

static struct step connect_step(uint16_t queue, uint16_t controller_id)
{
    struct step step = step_of(queue, NVME_FABRICS, NVME_CONNECT, sizeof host);
    step.command.sgl.type = NVME_SGL_IN_CAPSULE;
    step.command.connect.queue_id = queue;
    step.command.connect.last_entry = QUEUE_SIZE - 1;
    step.command.connect.keep_alive_ms = 3600 * 1000;
    step.capsule_bytes += sizeof host;
    step.controller_id = controller_id;
    return step;
}

static void start_steps(void)
{
    static const char zeros[NAMESPACE_BYTES];
    file = namespace_open(file_of(zeros, sizeof zeros));
    struct step steps[] = {
        connect_step(0, NVME_ANY_CONTROLLER),
        step_of(0, NVME_FABRICS, NVME_PROPERTY_SET, 0),
        step_of(0, NVME_IDENTIFY, NAMESPACE_ID, NVME_PAGE_SIZE),
        step_of(0, NVME_KEEP_ALIVE, 0, 0),
        connect_step(1, 1),
        step_of(1, NVME_WRITE, NAMESPACE_ID, 1 << BLOCK_SHIFT),
        step_of(1, NVME_READ, NAMESPACE_ID, 1 << BLOCK_SHIFT),
        step_of(1, NVME_FLUSH, NAMESPACE_ID, 0),
    };
    steps[1].command.property.offset = NVME_CONFIGURATION;
    steps[1].command.property.value = NVME_ENABLE | NVME_ENTRY_SIZES;
    add_sample(steps, sizeof steps);
}

const struct target nvme_targets[] = {
    {"nvme-commands", start_steps, take_steps, .cost = 3},
    {0},
};
