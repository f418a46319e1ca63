/* A packet's transport headers, decoded. The engines exchange these; wire/frame.h turns them into
 * bytes and back. */
#pragma once

#include "wire/sizes.h"

/* An opcode is a service in its top three bits, and an operation in the rest. */
enum vb_service {
    VB_SERVICE_RC = 0x00,
    VB_SERVICE_UC = 0x20,
    VB_SERVICE_UD = 0x60,
    VB_SERVICE_XRC = 0xa0,
};

enum vb_operation {
    VB_OP_SEND_FIRST,
    VB_OP_SEND_MIDDLE,
    VB_OP_SEND_LAST,
    VB_OP_SEND_LAST_IMMEDIATE,
    VB_OP_SEND_ONLY,
    VB_OP_SEND_ONLY_IMMEDIATE,
    VB_OP_WRITE_FIRST,
    VB_OP_WRITE_MIDDLE,
    VB_OP_WRITE_LAST,
    VB_OP_WRITE_LAST_IMMEDIATE,
    VB_OP_WRITE_ONLY,
    VB_OP_WRITE_ONLY_IMMEDIATE,
    VB_OP_READ_REQUEST,
    VB_OP_READ_FIRST,
    VB_OP_READ_MIDDLE,
    VB_OP_READ_LAST,
    VB_OP_READ_ONLY,
    VB_OP_ACK,
    VB_OP_ATOMIC_ACK,
    VB_OP_COMPARE_SWAP,
    VB_OP_FETCH_ADD,
    VB_OP_SEND_LAST_INVALIDATE = 0x16,
    VB_OP_SEND_ONLY_INVALIDATE,
};

enum {
    VB_SERVICE_MASK = 0xe0,
    VB_OPERATION_MASK = 0x1f,
    VB_OPCODE_CNP_INFINIBAND = 0x80,
    VB_OPCODE_CNP = 0x81,
};

/* The AETH's first byte. */
enum vb_syndrome {
    VB_SYNDROME_KIND = 0xe0,
    VB_SYNDROME_ACK = 0x1f, /* With "no credit count". */
    VB_SYNDROME_RNR = 0x20, /* Plus the timer's code. */
    VB_SYNDROME_SEQUENCE = 0x60,
    VB_SYNDROME_INVALID_REQUEST,
    VB_SYNDROME_ACCESS,
    VB_SYNDROME_OPERATION,
};

enum vb_packet_flags {
    VB_PACKET_ACK_REQUEST = 1 << 0,
    VB_PACKET_SOLICITED = 1 << 1,
    VB_PACKET_MARKED = 1 << 2, /* FECN, or ECN's "congestion experienced". */
    VB_PACKET_ECHO = 1 << 3,   /* BECN. */
    /* Selective repeat. A write or send says where it belongs; an ACK says what came early. */
    VB_PACKET_SELECTIVE = 1 << 4,
    VB_PACKET_RESENT = 1 << 5,  /* On an answer: its cause was. */
    VB_PACKET_TRIMMED = 1 << 6, /* A switch cut its payload off. On an ACK: its cause's. */
};

#define VB_LOAD_ONE 1024 /* The `load` of a port that is just full. */

/* What is not in a packet's headers is zero. */
struct vb_packet {
    uint32_t psn;
    uint32_t dest_qp;
    uint16_t payload_bytes;
    uint16_t load; /* Telemetry, which an ACK echoes. Frames do not carry it. */
    uint8_t opcode;
    uint8_t flags;
    uint8_t syndrome;
    union {
        struct {              /* Requests. */
            uint64_t address; /* Of the whole message. */
            uint32_t key;     /* The R_Key, or a datagram's Q_Key. */
            uint32_t number;  /* XRC's shared receive queue, or a datagram's source. */
            union {
                struct {
                    uint32_t length;    /* Of the whole message. */
                    uint32_t offset;    /* Of the payload within it; selective repeat only. */
                    uint32_t immediate; /* In host order; or the key to invalidate. */
                };
                struct {
                    uint64_t swap_add;
                    uint64_t compare;
                };
            };
        };
        struct {               /* Answers. */
            uint64_t original; /* What an atomic found. */
            uint64_t arrived;  /* Bit n: packet `arrived_from` + n is at the responder. */
            uint32_t arrived_from;
            uint32_t cause_psn; /* The request that drew this ACK. */
            uint32_t msn;
        };
    };
};

enum vb_traits {
    VB_IS_FIRST = 1 << 0,
    VB_IS_LAST = 1 << 1,
    VB_IS_SEND = 1 << 2,
    VB_IS_WRITE = 1 << 3,
    VB_IS_ANSWER = 1 << 4, /* It is for the requester. */
    VB_IS_CNP = 1 << 5,
    VB_HAS_PAYLOAD = 1 << 6,
    VB_HAS_DETH = 1 << 7,
    VB_HAS_XRCETH = 1 << 8,
    VB_HAS_RETH = 1 << 9,
    VB_HAS_ATOMIC_ETH = 1 << 10,
    VB_HAS_AETH = 1 << 11,
    VB_HAS_ATOMIC_ACK_ETH = 1 << 12,
    VB_HAS_IMMEDIATE = 1 << 13,
    VB_HAS_IETH = 1 << 14,
};

/* 0 for an opcode that does not exist. */
unsigned vb_opcode_traits(uint8_t opcode);

/* The extended headers, which lie between the BTH and the payload. */
uint32_t vb_packet_extension_bytes(const struct vb_packet *packet);

/* All between the BTH and the ICRC: extended headers, payload and padding. Adding
 * vb_packet_overhead() gives the size on the link. */
uint32_t vb_packet_body_bytes(const struct vb_packet *packet);
