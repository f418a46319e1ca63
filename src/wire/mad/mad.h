/* What all management datagrams (MADs) share, and their decoder. Classes, methods and attributes
 * have rdma-core's names. InfiniBand vol. 1, 13.4. */
#pragma once

#include "wire/mad/field.h"

#include <infiniband/umad_types.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    VB_MAD_BYTES = 256,
    VB_MAD_COMMON_BYTES = 24,
    VB_MAD_RMPP_BYTES = 36, /* The common header and RMPP's. */
    VB_MAD_MAX_HOPS = 63,
    VB_MAD_RESPONSE_TIME = 16, /* That agents promise: 4.096 us * 2^16, a quarter of a second. */
    VB_PERMISSIVE_LID = 0xffff,
};

enum vb_mad_field {
    VB_MAD_BASE_VERSION = VB_FIELD(0, 8),
    VB_MAD_CLASS = VB_FIELD(8, 8),
    VB_MAD_CLASS_VERSION = VB_FIELD(16, 8),
    VB_MAD_METHOD = VB_FIELD(24, 8),
    VB_MAD_RETURNING = VB_FIELD(32, 1), /* Of directed routes. */
    VB_MAD_STATUS = VB_FIELD(33, 15),
    VB_MAD_HOP_POINTER = VB_FIELD(48, 8),
    VB_MAD_HOP_COUNT = VB_FIELD(56, 8),
    VB_MAD_TRANSACTION = VB_FIELD(64, 64),
    /* The transaction's upper half, by which a response finds the agent that asked. */
    VB_MAD_ASKER = VB_FIELD(64, 32),
    VB_MAD_ATTRIBUTE = VB_FIELD(128, 16),
    VB_MAD_MODIFIER = VB_FIELD(160, 32),
    VB_MAD_VENDOR = VB_FIELD(296, 24),
};

struct vb_mad {
    uint8_t class;
    uint8_t version;
    uint8_t method;
    uint16_t attribute;
    uint32_t modifier;
    uint32_t vendor; /* 0 outside the classes that carry one. */
    uint64_t transaction;
    bool is_response;
    bool is_rmpp;         /* Part of a transfer of the reliable multi-packet protocol. */
    uint8_t header_bytes; /* Where the attribute starts. */
};

/* False for what a port discards: too short, an unknown base version, an impossible route. */
bool vb_mad_decode(const uint8_t *bytes, size_t length, struct vb_mad *mad);

/* Clears `bytes` and writes the header of a request. */
void vb_mad_begin(uint8_t bytes[VB_MAD_BYTES], uint8_t class, uint8_t method, uint16_t attribute);

/* Turns a request's header into that of its response. */
void vb_mad_turn_round(uint8_t *bytes, uint16_t status);

/* Makes the datagram's attribute the ClassPortInfo of its class and version. */
void vb_class_info_write(uint8_t bytes[VB_MAD_BYTES], uint16_t capabilities,
                         uint32_t capabilities2);

uint8_t vb_class_header_bytes(uint8_t class);
bool vb_class_has_rmpp(uint8_t class);

static inline bool vb_class_has_vendor(uint8_t class)
{
    return class >= UMAD_CLASS_VENDOR_RANGE2_START && class <= UMAD_CLASS_VENDOR_RANGE2_END;
}

/* These travel between queue pairs 0, on a lane of their own; all others between queue pairs 1. */
static inline bool vb_class_is_subnet(uint8_t class)
{
    return class == UMAD_CLASS_SUBN_LID_ROUTED || class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}
