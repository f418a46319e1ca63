/* Work queue entries in the mlx5 layout. These are functions of their arguments alone, and any
 * bytes are safe to pass, even while the program is changing them. */
#pragma once

#include "model/catalog.h"

#include <infiniband/mlx5dv.h>

enum {
    VB_WQE_SEGMENT_BYTES = 16,
    VB_WQE_MOST_SEGMENTS = 64,
};

/* It decides what lies between a WQE's control segment and the rest. */
enum vb_wqe_transport {
    VB_WQE_CONNECTED,
    VB_WQE_XRC,
    VB_WQE_DATAGRAM,
    VB_WQE_DYNAMIC,
};

struct vb_wqe_ring {
    const uint8_t *bytes;
    uint32_t blocks; /* Of MLX5_SEND_WQE_BB bytes. A power of two. */
    uint32_t qpn;
    uint32_t lkey; /* Of `bytes`. Inline data is read where it lies, through this key. */
    enum vb_wqe_transport transport;
    bool is_ethernet;
};

enum vb_wqe_kind {
    VB_WQE_REQUEST,
    VB_WQE_NOP,
    VB_WQE_TAG_OPERATION,
    VB_WQE_MALFORMED,
};

/* Where a datagram or a dynamically connected request goes. */
struct vb_wqe_address {
    struct ibv_ah_attr path; /* It has no port. */
    uint32_t qpn;
    uint64_t key; /* The Q_Key or the DC key. */
};

struct vb_wqe {
    enum vb_wqe_kind kind;
    uint32_t blocks; /* At least 1, and no more than were posted. */
    /* Its `wr_id` holds the WQE's counter and opcode; see vb_wqe_id. Only that and `send_flags`
     * mean anything unless the kind is VB_WQE_REQUEST. */
    struct ibv_send_wr request;
    struct vb_wqe_address address;
    struct ibv_sge sges[VB_MAX_SGE];

    /* For VB_WQE_TAG_OPERATION, without ids or a handle. */
    struct ibv_ops_wr tag_operation;
    uint16_t tag_index;
};

static inline uint64_t vb_wqe_id(uint16_t counter, uint8_t opcode)
{
    return (uint32_t)opcode << 16 | counter;
}

/* The id of an operation on a tag list has these too. */
enum {
    VB_WQE_ID_REMOVES_NOTHING = 1 << 24,
    VB_WQE_ID_QPN_SHIFT = 32,
};

/* Decodes the send WQE at `counter`, from which `posted` blocks, at least 1, are the adapter's. */
void vb_wqe_decode(const struct vb_wqe_ring *ring, uint16_t counter, uint32_t posted,
                   struct vb_wqe *wqe);

/* Decodes up to `most` data segments of a receive WQE into `sges`. Gives how many there are. */
int vb_wqe_decode_receive(const uint8_t *segments, uint32_t most, struct ibv_sge *sges);

/* The address vector for a path, without a queue pair, a key or a MAC address. */
struct mlx5_wqe_av vb_wqe_encode_address(const struct ibv_ah_attr *path, bool is_ethernet);
