/* The RDMA binding's part of a connection's handshake, which travels as its private data.
 * Each NVMe queue is one reliable connection. */
#pragma once

#include <stdint.h>

#define NVME_RDMA_PORT 4420

struct nvme_rdma_request {
    uint16_t format;
    uint16_t queue_id;
    uint16_t host_receives;  /* HRQSIZE */
    uint16_t host_last_send; /* HSQSIZE, which counts from zero */
    uint8_t reserved[24];
};

struct nvme_rdma_accept {
    uint16_t format;
    uint16_t controller_receives; /* CRQSIZE */
    uint8_t reserved[28];
};

struct nvme_rdma_reject {
    uint16_t format;
    uint16_t status;
};

enum nvme_rdma_status {
    NVME_RDMA_ACCEPTABLE,
    NVME_RDMA_INVALID_LENGTH,
    NVME_RDMA_INVALID_FORMAT,
    NVME_RDMA_INVALID_QUEUE_ID,
    NVME_RDMA_INVALID_HSQSIZE,
    NVME_RDMA_INVALID_HRQSIZE,
    NVME_RDMA_NO_RESOURCES,
    NVME_RDMA_INVALID_IRD,
};
