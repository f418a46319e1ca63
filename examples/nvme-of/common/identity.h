/* What a controller says of itself: its properties, and the pages that Identify returns. */
#pragma once

#include "capsule.h"

#define NVME_DEFAULT_SUBSYSTEM "nqn.2024-01.org.example:disk"

enum nvme_property {
    NVME_CAPABILITIES = 0x00,
    NVME_VERSION = 0x08,
    NVME_CONFIGURATION = 0x14,
    NVME_STATE = 0x1c,
};

enum {
    /* Of NVME_CONFIGURATION (CC). */
    NVME_ENABLE = 1 << 0,
    NVME_SHUT_DOWN = 1 << 14,
    NVME_SHUT_DOWN_ABRUPTLY = 2 << 14,
    NVME_ENTRY_SIZES = 6 << 16 | 4 << 20, /* 2^6 bytes in a command, 2^4 in a response. */
    /* Of NVME_STATE (CSTS). */
    NVME_READY = 1 << 0,
    NVME_FATAL = 1 << 1,
    NVME_SHUTDOWN_COMPLETE = 2 << 2,
};

union nvme_capabilities {
    uint64_t bits;
    struct {
        uint64_t last_queue_entry : 16; /* MQES */
        uint64_t contiguous_queues : 1; /* CQR */
        uint64_t : 7;
        uint64_t ready_half_seconds : 8; /* TO */
        uint64_t : 5;
        uint64_t nvm_commands : 1; /* CSS */
        uint64_t : 10;
        uint64_t page_shift : 4; /* MPSMIN, in addition to 12 */
    };
};

enum nvme_identify_subject {
    NVME_IDENTIFY_NAMESPACE,
    NVME_IDENTIFY_CONTROLLER,
    NVME_IDENTIFY_NAMESPACE_LIST,
};

enum {
    NVME_PAGE_SIZE = 4096,
    NVME_KEEP_ALIVE_UNIT_MS = 100,
    NVME_CAPSULE_UNIT = 16,
    NVME_SGLS_SUPPORTED = 1 << 0,
    NVME_SGLS_KEYED = 1 << 2,
    NVME_SGLS_IN_CAPSULE = 1 << 20,
};

/* Each gap is named for the offset at which it starts. Text is padded with spaces. */
struct nvme_controller_page {
    uint8_t gap_0[4];
    char serial[20];
    char model[40];
    char firmware[8];
    uint8_t gap_72[4];
    uint8_t sharing;            /* CMIC */
    uint8_t max_transfer_shift; /* MDTS: 2^n pages, and 0 for no limit */
    uint16_t controller_id;
    uint32_t version;
    uint8_t gap_84[236];
    uint16_t keep_alive_step; /* KAS */
    uint8_t gap_322[190];
    uint8_t command_sizes;  /* SQES */
    uint8_t response_sizes; /* CQES */
    uint16_t max_commands;
    uint32_t namespace_count;
    uint8_t gap_520[5];
    uint8_t write_cache;
    uint8_t gap_526[10];
    uint32_t sgl_support;
    uint8_t gap_540[228];
    char subsystem_name[NVME_NAME_SIZE];
    uint8_t gap_1024[768];
    uint32_t command_capsule_units;  /* IOCCSZ */
    uint32_t response_capsule_units; /* IORCSZ */
    uint16_t in_capsule_offset;      /* ICDOFF */
    uint8_t gap_1802;
    uint8_t max_descriptors; /* MSDBD */
    uint8_t gap_1804[2292];
};

struct nvme_namespace_page {
    uint64_t blocks;
    uint64_t capacity;
    uint64_t used;
    uint8_t gap_24[2];
    uint8_t format; /* FLBAS: its four low bits choose among `formats` */
    uint8_t gap_27[3];
    uint8_t sharing; /* NMIC */
    uint8_t gap_31[73];
    uint64_t guid[2];
    uint8_t gap_120[8];
    struct nvme_block_format {
        uint16_t metadata_size;
        uint8_t block_shift;
        uint8_t performance;
    } formats[16];
    uint8_t gap_192[3904];
};

static_assert(sizeof(struct nvme_controller_page) == NVME_PAGE_SIZE, "Identify Controller");
static_assert(sizeof(struct nvme_namespace_page) == NVME_PAGE_SIZE, "Identify Namespace");

/* A controller rounds the keep-alive timeout up to its step. */
static inline int64_t nvme_round_keep_alive(uint32_t timeout_ms, uint16_t step)
{
    const int64_t step_ms = (int64_t)step * NVME_KEEP_ALIVE_UNIT_MS;
    return (timeout_ms + step_ms - 1) / step_ms * step_ms;
}
