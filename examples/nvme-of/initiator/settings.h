#pragma once

#include "../common/capsule.h"

#include <sys/socket.h>

enum {
    MAX_IO_QUEUES = 8,
    MAX_QUEUE_SIZE = 128,
    MAX_TRANSFER = 128 * 1024,
    NAMESPACE_ID = 1,
};

/* What the command line asks for. A controller may grant fewer queues, or shorter ones. */
struct settings {
    struct sockaddr_storage target;
    struct nvme_connect_data names;
    uint16_t io_queues;
    uint16_t queue_size;
    uint32_t keep_alive_ms;
    uint32_t give_up_s;
};
