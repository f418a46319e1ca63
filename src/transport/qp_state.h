/* A queue pair's state machine: which transitions exist, and which attributes each takes. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

/* The two ends of a dynamic connection, both of which programs know as IBV_QPT_DRIVER. */
#define VB_QPT_DCI ((enum ibv_qp_type)0x40)
#define VB_QPT_DCT ((enum ibv_qp_type)0x41)

/* Masks are of enum ibv_qp_attr_mask. */
struct vb_transition_faults {
    bool is_impossible;
    unsigned missing;
    unsigned forbidden;
};

struct vb_transition_faults vb_qp_transition_faults(enum ibv_qp_type type, enum ibv_qp_state from,
                                                    enum ibv_qp_state to, unsigned mask);

static inline bool vb_qp_transition_is_valid(enum ibv_qp_type type, enum ibv_qp_state from,
                                             enum ibv_qp_state to, unsigned mask)
{
    const struct vb_transition_faults faults = vb_qp_transition_faults(type, from, to, mask);
    return !faults.is_impossible && faults.missing == 0 && faults.forbidden == 0;
}

static inline bool vb_qp_state_receives(enum ibv_qp_state state)
{
    return state >= IBV_QPS_RTR && state <= IBV_QPS_SQE;
}

static inline bool vb_qp_type_is_reliable(enum ibv_qp_type type)
{
    return type != IBV_QPT_UC && type != IBV_QPT_UD;
}

/* The set, as bits numbered by enum ibv_wr_opcode, that a queue pair of this type can post. */
unsigned vb_qp_type_opcodes(enum ibv_qp_type type);
