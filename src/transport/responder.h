/* What a responder allows. These rules hold however a request arrives. */
#pragma once

#include "wire/sizes.h"

#include <infiniband/verbs.h>

#define VB_ATOMIC_BYTES 8

/* The memory that a key opens. */
struct vb_grant {
    uint64_t iova;
    uint64_t length;
    unsigned access;
};

static inline bool vb_grant_allows(struct vb_grant grant, uint64_t iova, uint64_t length,
                                   unsigned needed)
{
    /* Differences, because sums could wrap. */
    return (grant.access & needed) == needed && iova >= grant.iova && length <= grant.length &&
           iova - grant.iova <= grant.length - length;
}

/* The right that an operation needs of both the responder's queue pair and the key. */
static inline unsigned vb_remote_access_for(enum ibv_wr_opcode opcode)
{
    switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        return IBV_ACCESS_REMOTE_WRITE;
    case IBV_WR_RDMA_READ:
        return IBV_ACCESS_REMOTE_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return IBV_ACCESS_REMOTE_ATOMIC;
    default:
        return 0;
    }
}

/* A read or an atomic, whose answer is written to the request's buffers. */
static inline bool vb_access_is_answered(unsigned needed)
{
    return (needed & ~(unsigned)IBV_ACCESS_REMOTE_WRITE) != 0;
}

struct vb_responder_limits {
    unsigned access;
    unsigned path_mtu;
    unsigned max_dest_rd_atomic;
};

/* Why a request is an "invalid request", whatever its key. */
enum vb_request_fault {
    VB_REQUEST_IS_VALID,
    VB_REQUEST_MTUS_DIFFER,
    VB_REQUEST_READS_ARE_OFF,
    VB_REQUEST_IS_MISALIGNED,
    VB_REQUEST_LACKS_RIGHT,
};

static inline enum vb_request_fault vb_request_fault(struct vb_responder_limits responder,
                                                     unsigned needed, uint64_t remote_address,
                                                     uint32_t length, unsigned requester_mtu)
{
    /* Every packet but the last must fill the responder's MTU exactly, and none may exceed it. */
    const unsigned smaller =
        requester_mtu < responder.path_mtu ? requester_mtu : responder.path_mtu;
    if (requester_mtu != responder.path_mtu && length > vb_mtu_bytes(smaller)) {
        return VB_REQUEST_MTUS_DIFFER;
    }
    if (vb_access_is_answered(needed) && responder.max_dest_rd_atomic == 0) {
        return VB_REQUEST_READS_ARE_OFF;
    }
    if (needed == IBV_ACCESS_REMOTE_ATOMIC && remote_address % VB_ATOMIC_BYTES != 0) {
        return VB_REQUEST_IS_MISALIGNED;
    }
    return (responder.access & needed) == needed ? VB_REQUEST_IS_VALID : VB_REQUEST_LACKS_RIGHT;
}

static inline bool vb_request_is_valid(struct vb_responder_limits responder, unsigned needed,
                                       uint64_t remote_address, uint32_t length,
                                       unsigned requester_mtu)
{
    return vb_request_fault(responder, needed, remote_address, length, requester_mtu) ==
           VB_REQUEST_IS_VALID;
}

/* Two limited members of a partition cannot talk to each other. */
static inline bool vb_pkeys_match(uint16_t a, uint16_t b)
{
    const uint16_t full_member = 0x8000;
    return (a & ~full_member) != 0 && ((a ^ b) & ~full_member) == 0 && ((a | b) & full_member) != 0;
}

/* A request's Q_Key with its top bit set stands for the sending queue pair's own. */
static inline uint32_t vb_qkey_to_send(uint32_t requested, uint32_t own)
{
    return (requested & 0x80000000U) != 0 ? own : requested;
}
