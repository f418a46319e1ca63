/* Commands and responses, as NVM Express 1.2.1 and NVMe over Fabrics 1.0 lay them out. */
#pragma once

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "NVMe's fields are little-endian");

enum nvme_opcode {
    /* On an I/O queue. */
    NVME_FLUSH = 0x00,
    NVME_WRITE = 0x01,
    NVME_READ = 0x02,
    /* On the admin queue. */
    NVME_IDENTIFY = 0x06,
    NVME_SET_FEATURES = 0x09,
    NVME_GET_FEATURES = 0x0a,
    NVME_KEEP_ALIVE = 0x18,
    /* On either. */
    NVME_FABRICS = 0x7f,
};

enum nvme_fabrics_type {
    NVME_PROPERTY_SET = 0x00,
    NVME_CONNECT = 0x01,
    NVME_PROPERTY_GET = 0x04,
};

/* The status code type, then the status code. */
enum nvme_status {
    NVME_SUCCESS = 0x000,
    NVME_INVALID_OPCODE = 0x001,
    NVME_INVALID_FIELD = 0x002,
    NVME_INVALID_NAMESPACE = 0x00b,
    NVME_SEQUENCE_ERROR = 0x00c,
    NVME_INVALID_SGL_LENGTH = 0x00f,
    NVME_INVALID_SGL_TYPE = 0x011,
    NVME_INVALID_SGL_OFFSET = 0x016,
    NVME_INVALID_KEEP_ALIVE = 0x01a,
    NVME_LBA_OUT_OF_RANGE = 0x080,
    NVME_FEATURE_NOT_SAVEABLE = 0x10d,
    NVME_CONNECT_INCOMPATIBLE_FORMAT = 0x180,
    NVME_CONNECT_INVALID_PARAMETER = 0x182,
    NVME_WRITE_FAULT = 0x280,
    NVME_READ_ERROR = 0x281,
};

/* The descriptor's type, then its subtype. */
enum nvme_sgl_type {
    NVME_SGL_IN_CAPSULE = 0x01,
    NVME_SGL_KEYED = 0x40,
    NVME_SGL_KEYED_INVALIDATE = 0x4f, /* The response is to invalidate the key. */
};

/* Where a command's data is: after the command in its capsule, or in the host's memory. */
union nvme_sgl {
    struct {
        uint64_t offset;
        uint32_t length;
    } in_capsule;
    struct {
        uint64_t address;
        uint64_t length : 24;
        uint64_t key : 32;
        uint64_t type : 8; /* Every kind of descriptor has its type here. */
    };
};

enum {
    NVME_FLAGS_SGL = 0x40, /* Not fused, and the data pointer is an SGL. */
    NVME_FORCE_UNIT_ACCESS = 1 << 14,
    NVME_FEATURE_QUEUE_COUNT = 0x07,
    NVME_FEATURE_KEEP_ALIVE = 0x0f,
    NVME_ANY_CONTROLLER = 0xffff,
    NVME_NAME_SIZE = 256,
    NVME_MAX_NAME_LENGTH = 223,
};

/* The specification counts many things from zero: `last_block` is the number of blocks less one. */
struct nvme_command {
    uint8_t opcode;
    uint8_t flags;
    uint16_t id;
    union {
        uint32_t namespace_id;
        uint8_t fabrics_type;
    };
    uint8_t unused[16];
    union nvme_sgl sgl;
    union {
        uint32_t dwords[6];
        struct {
            uint64_t lba;
            uint16_t last_block;
            uint16_t control;
        } io;
        struct {
            uint8_t subject;
        } identify;
        struct {
            uint32_t id : 8;
            uint32_t select : 3;
            uint32_t reserved : 20;
            uint32_t save : 1;
            uint32_t value;
        } feature;
        struct {
            uint16_t format;
            uint16_t queue_id;
            uint16_t last_entry;
            uint16_t attributes;
            uint32_t keep_alive_ms;
        } connect;
        struct {
            uint8_t size; /* 0 for four bytes, 1 for eight. */
            uint32_t offset;
            uint64_t value;
        } property;
    };
};

struct nvme_response {
    uint64_t result;
    uint16_t queue_head;
    uint16_t queue_id;
    uint16_t command_id;
    uint16_t phase : 1; /* Not used on fabrics. */
    uint16_t status : 11;
    uint16_t reserved : 3;
    uint16_t do_not_retry : 1;
};

struct nvme_connect_data {
    uint8_t host_id[16];
    uint16_t controller_id;
    uint8_t reserved[238];
    char subsystem_name[NVME_NAME_SIZE];
    char host_name[NVME_NAME_SIZE];
    uint8_t reserved_end[256];
};

/* The result of a Connect with an invalid parameter: its offset, and whether it is in the data. */
#define NVME_PLACE_IN_COMMAND(field) offsetof(struct nvme_command, connect.field)
#define NVME_PLACE_IN_DATA(field) (1 << 16 | offsetof(struct nvme_connect_data, field))

static_assert(sizeof(union nvme_sgl) == 16, "SGL descriptor");
static_assert(sizeof(struct nvme_command) == 64, "submission queue entry");
static_assert(sizeof(struct nvme_response) == 16, "completion queue entry");
static_assert(sizeof(struct nvme_connect_data) == 1024, "Connect data");

enum nvme_direction {
    NVME_NO_DATA,
    NVME_TO_CONTROLLER,
    NVME_TO_HOST,
};

/* The two low bits of an opcode, or of a fabrics command's type, say which way data goes. */
static inline enum nvme_direction nvme_direction(const struct nvme_command *command)
{
    return (command->opcode == NVME_FABRICS ? command->fabrics_type : command->opcode) & 3;
}
