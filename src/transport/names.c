#include "transport/names.h"

#include "base/compiler.h"
#include "transport/qp_state.h"

#define NAMED_BIT(flag) [__builtin_ctz(flag)] = #flag

const char *vb_status_name(enum ibv_wc_status status)
{
    static const char *const names[] = {
        [IBV_WC_SUCCESS] = "success",
        [IBV_WC_LOC_LEN_ERR] = "local length error",
        [IBV_WC_LOC_QP_OP_ERR] = "local QP operation error",
        [IBV_WC_LOC_EEC_OP_ERR] = "local EE context operation error",
        [IBV_WC_LOC_PROT_ERR] = "local protection error",
        [IBV_WC_WR_FLUSH_ERR] = "Work Request Flushed Error",
        [IBV_WC_MW_BIND_ERR] = "memory management operation error",
        [IBV_WC_BAD_RESP_ERR] = "bad response error",
        [IBV_WC_LOC_ACCESS_ERR] = "local access error",
        [IBV_WC_REM_INV_REQ_ERR] = "remote invalid request error",
        [IBV_WC_REM_ACCESS_ERR] = "remote access error",
        [IBV_WC_REM_OP_ERR] = "remote operation error",
        [IBV_WC_RETRY_EXC_ERR] = "transport retry counter exceeded",
        [IBV_WC_RNR_RETRY_EXC_ERR] = "RNR retry counter exceeded",
        [IBV_WC_LOC_RDD_VIOL_ERR] = "local RDD violation error",
        [IBV_WC_REM_INV_RD_REQ_ERR] = "remote invalid RD request",
        [IBV_WC_REM_ABORT_ERR] = "aborted error",
        [IBV_WC_INV_EECN_ERR] = "invalid EE context number",
        [IBV_WC_INV_EEC_STATE_ERR] = "invalid EE context state",
        [IBV_WC_FATAL_ERR] = "fatal error",
        [IBV_WC_RESP_TIMEOUT_ERR] = "response timeout error",
        [IBV_WC_GENERAL_ERR] = "general error",
        [IBV_WC_TM_ERR] = "TM error",
        [IBV_WC_TM_RNDV_INCOMPLETE] = "TM software rendezvous",
    };
    return vb_name_in(names, VB_COUNT(names), (size_t)status);
}

const char *vb_opcode_name(enum ibv_wr_opcode opcode)
{
    static const char *const names[] = {
        [IBV_WR_RDMA_WRITE] = "rdma-write",
        [IBV_WR_RDMA_WRITE_WITH_IMM] = "rdma-write-with-imm",
        [IBV_WR_SEND] = "send",
        [IBV_WR_SEND_WITH_IMM] = "send-with-imm",
        [IBV_WR_RDMA_READ] = "rdma-read",
        [IBV_WR_ATOMIC_CMP_AND_SWP] = "atomic-cmp-and-swp",
        [IBV_WR_ATOMIC_FETCH_AND_ADD] = "atomic-fetch-and-add",
        [IBV_WR_LOCAL_INV] = "local-inv",
        [IBV_WR_BIND_MW] = "bind-mw",
        [IBV_WR_SEND_WITH_INV] = "send-with-inv",
    };
    return vb_name_in(names, VB_COUNT(names), (size_t)opcode);
}

const char *vb_qp_state_name(enum ibv_qp_state state)
{
    static const char *const names[] = {
        [IBV_QPS_RESET] = "RESET", [IBV_QPS_INIT] = "INIT", [IBV_QPS_RTR] = "RTR",
        [IBV_QPS_RTS] = "RTS",     [IBV_QPS_SQD] = "SQD",   [IBV_QPS_SQE] = "SQE",
        [IBV_QPS_ERR] = "ERR",
    };
    return vb_name_in(names, VB_COUNT(names), (size_t)state);
}

const char *vb_qp_type_name(enum ibv_qp_type type)
{
    static const char *const names[] = {
        [IBV_QPT_RC] = "RC",
        [IBV_QPT_UC] = "UC",
        [IBV_QPT_UD] = "UD",
        [IBV_QPT_RAW_PACKET] = "RAW_PACKET",
        [IBV_QPT_XRC_SEND] = "XRC_SEND",
        [IBV_QPT_XRC_RECV] = "XRC_RECV",
        [VB_QPT_DCI] = "DCI",
        [VB_QPT_DCT] = "DCT",
    };
    return vb_name_in(names, VB_COUNT(names), (size_t)type);
}

const char *vb_qp_attribute_name(unsigned bit)
{
    static const char *const names[] = {
        NAMED_BIT(IBV_QP_STATE),
        NAMED_BIT(IBV_QP_CUR_STATE),
        NAMED_BIT(IBV_QP_EN_SQD_ASYNC_NOTIFY),
        NAMED_BIT(IBV_QP_ACCESS_FLAGS),
        NAMED_BIT(IBV_QP_PKEY_INDEX),
        NAMED_BIT(IBV_QP_PORT),
        NAMED_BIT(IBV_QP_QKEY),
        NAMED_BIT(IBV_QP_AV),
        NAMED_BIT(IBV_QP_PATH_MTU),
        NAMED_BIT(IBV_QP_TIMEOUT),
        NAMED_BIT(IBV_QP_RETRY_CNT),
        NAMED_BIT(IBV_QP_RNR_RETRY),
        NAMED_BIT(IBV_QP_RQ_PSN),
        NAMED_BIT(IBV_QP_MAX_QP_RD_ATOMIC),
        NAMED_BIT(IBV_QP_ALT_PATH),
        NAMED_BIT(IBV_QP_MIN_RNR_TIMER),
        NAMED_BIT(IBV_QP_SQ_PSN),
        NAMED_BIT(IBV_QP_MAX_DEST_RD_ATOMIC),
        NAMED_BIT(IBV_QP_PATH_MIG_STATE),
        NAMED_BIT(IBV_QP_CAP),
        NAMED_BIT(IBV_QP_DEST_QPN),
        NAMED_BIT(IBV_QP_RATE_LIMIT),
    };
    return vb_name_in(names, VB_COUNT(names), bit);
}

const char *vb_access_name(unsigned bit)
{
    static const char *const names[] = {
        NAMED_BIT(IBV_ACCESS_LOCAL_WRITE), NAMED_BIT(IBV_ACCESS_REMOTE_WRITE),
        NAMED_BIT(IBV_ACCESS_REMOTE_READ), NAMED_BIT(IBV_ACCESS_REMOTE_ATOMIC),
        NAMED_BIT(IBV_ACCESS_MW_BIND),
    };
    return vb_name_in(names, VB_COUNT(names), bit);
}
