#include "transport/qp_state.h"

/* Sources: ibv_modify_qp(3), and the table that Linux enforces in ib_modify_qp_is_ok. */
enum {
    PORT = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
    PEER = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
    RESPONDER = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    REQUESTER = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
    MIGRATION = IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE,
    RUNNING = IBV_QP_CUR_STATE | IBV_QP_QKEY | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER |
              MIGRATION | IBV_QP_RATE_LIMIT,
    CONNECTED = PORT | PEER | MIGRATION | IBV_QP_ACCESS_FLAGS | IBV_QP_SQ_PSN,
    ANY_TYPE = IBV_QP_STATE | IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY | IBV_QP_RATE_LIMIT,
};

struct transition {
    enum ibv_qp_state from;
    enum ibv_qp_state to;
    unsigned required;
    unsigned optional;
};

/* Stated for all standard types at once; each type keeps the attributes that it has. Each table
 * ends with zeros. */
static const struct transition standard[] = {
    {IBV_QPS_RESET, IBV_QPS_INIT, PORT | IBV_QP_QKEY | IBV_QP_ACCESS_FLAGS, 0},
    {IBV_QPS_INIT, IBV_QPS_INIT, 0, PORT | IBV_QP_QKEY | IBV_QP_ACCESS_FLAGS},
    {IBV_QPS_INIT, IBV_QPS_RTR, PEER | RESPONDER,
     IBV_QP_PKEY_INDEX | IBV_QP_QKEY | IBV_QP_ACCESS_FLAGS | IBV_QP_ALT_PATH},
    {IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN | REQUESTER, RUNNING},
    {IBV_QPS_RTS, IBV_QPS_RTS, 0, RUNNING},
    {IBV_QPS_RTS, IBV_QPS_SQD, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY},
    {IBV_QPS_SQD, IBV_QPS_RTS, 0, RUNNING},
    {IBV_QPS_SQD, IBV_QPS_SQD, 0,
     PORT | IBV_QP_AV | IBV_QP_QKEY | IBV_QP_ACCESS_FLAGS | REQUESTER | RESPONDER | MIGRATION},
    {IBV_QPS_SQE, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_QKEY | IBV_QP_ACCESS_FLAGS},
    {0},
};

/* These two are the rules of Linux's mlx5 driver. */
static const struct transition dc_initiator[] = {
    {IBV_QPS_RESET, IBV_QPS_INIT, PORT, 0},
    {IBV_QPS_INIT, IBV_QPS_INIT, 0, PORT},
    {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QP_PATH_MTU, IBV_QP_PKEY_INDEX | IBV_QP_AV},
    {IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN | REQUESTER, IBV_QP_MIN_RNR_TIMER},
    {IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_MIN_RNR_TIMER},
    {0},
};

static const struct transition dc_target[] = {
    {IBV_QPS_RESET, IBV_QPS_INIT, PORT | IBV_QP_ACCESS_FLAGS, 0},
    {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER, 0},
    {0},
};

static unsigned attributes_of(enum ibv_qp_type type)
{
    switch (type) {
    case IBV_QPT_UD:
        return ANY_TYPE | PORT | IBV_QP_QKEY | IBV_QP_SQ_PSN;
    case IBV_QPT_UC:
        return ANY_TYPE | CONNECTED;
    default:
        return ANY_TYPE | CONNECTED | REQUESTER | RESPONDER;
    }
}

/* Each half of XRC lacks one role. Programs share code with RC and pass that role's attributes
 * anyway, which the kernel tolerates where the adapter can ignore them. */
static unsigned never_required(enum ibv_qp_type type)
{
    switch (type) {
    case IBV_QPT_XRC_SEND:
        return RESPONDER;
    case IBV_QPT_XRC_RECV:
        return REQUESTER & ~IBV_QP_TIMEOUT;
    default:
        return 0;
    }
}

struct vb_transition_faults vb_qp_transition_faults(enum ibv_qp_type type, enum ibv_qp_state from,
                                                    enum ibv_qp_state to, unsigned mask)
{
    mask &= ~(unsigned)IBV_QP_STATE;
    if (type != VB_QPT_DCT &&
        (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))) {
        return (struct vb_transition_faults){.forbidden = mask};
    }
    for (const struct transition *transition = type == VB_QPT_DCI   ? dc_initiator
                                               : type == VB_QPT_DCT ? dc_target
                                                                    : standard;
         transition->to != IBV_QPS_RESET; transition++) {
        if (transition->from == from && transition->to == to) {
            const unsigned own = attributes_of(type);
            const unsigned required = transition->required & own & ~never_required(type);
            const unsigned allowed = (transition->required | transition->optional) & own;
            return (struct vb_transition_faults){.missing = required & ~mask,
                                                 .forbidden = mask & ~allowed};
        }
    }
    return (struct vb_transition_faults){.is_impossible = true};
}

unsigned vb_qp_type_opcodes(enum ibv_qp_type type)
{
    const unsigned datagram = 1U << IBV_WR_SEND | 1U << IBV_WR_SEND_WITH_IMM;
    const unsigned unreliable = datagram | 1U << IBV_WR_RDMA_WRITE |
                                1U << IBV_WR_RDMA_WRITE_WITH_IMM | 1U << IBV_WR_BIND_MW |
                                1U << IBV_WR_LOCAL_INV | 1U << IBV_WR_SEND_WITH_INV;
    switch ((unsigned)type) {
    case IBV_QPT_UD:
        return datagram;
    case IBV_QPT_UC:
        return unreliable;
    case IBV_QPT_RC:
    case IBV_QPT_XRC_SEND:
    case VB_QPT_DCI:
        return unreliable | 1U << IBV_WR_RDMA_READ | 1U << IBV_WR_ATOMIC_CMP_AND_SWP |
               1U << IBV_WR_ATOMIC_FETCH_AND_ADD;
    default:
        return 0;
    }
}
