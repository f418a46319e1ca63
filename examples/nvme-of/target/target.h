/* The target's objects. One thread owns them all, and executes one command at a time. */
#pragma once

#include "../common/endpoint.h"
#include "../common/identity.h"

enum {
    MAX_CONNECTIONS = 64,
    MAX_IO_QUEUES = 8, /* For each controller. */
    MAX_QUEUE_SIZE = 128,
    MAX_IN_CAPSULE = 8192,
    MAX_TRANSFER_SHIFT = 5,
    MAX_TRANSFER = NVME_PAGE_SIZE << MAX_TRANSFER_SHIFT,
    BLOCK_SHIFT = 9,
    NAMESPACE_ID = 1,
    KEEP_ALIVE_STEP = 1,
    SPECIFICATION_VERSION = 0x010201,
};

struct namespace_file {
    int descriptor;
    uint64_t blocks;
    uint64_t guid[2];
};

struct subsystem {
    const char *name;
    struct namespace_file file;
    uint32_t in_capsule_size;
    uint16_t last_controller_id;
    struct queue *queues[MAX_CONNECTIONS]; /* With gaps. */
};

/* What one host sees of the subsystem. It lasts as long as their association does. */
struct controller {
    uint16_t id;
    struct nvme_connect_data host;
    uint32_t configuration;
    uint32_t state;
    uint16_t io_queue_limit;
    uint32_t keep_alive_ms;
    int64_t deadline_ms;
    struct queue *queues[1 + MAX_IO_QUEUES]; /* By their ids: the admin queue is first. */
};

struct queue {
    struct subsystem *subsystem;
    struct controller *controller; /* From its Connect command on. */
    struct endpoint endpoint;
    uint16_t id;
    uint16_t size;
    uint16_t head;
    int64_t connect_deadline_ms;
    bool ended; /* It executes nothing more, and the main loop will destroy it. */
};

/* A command, with its data at hand or with room for the data that it returns. */
struct request {
    struct queue *queue;
    const struct nvme_command *command;
    void *data;
    uint32_t length;
    uint64_t result;
};
