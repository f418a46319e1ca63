#include "live/rings/cqe.h"

#include "base/compiler.h"
#include "live/rings/wqe.h"

#include <endian.h>
#include <string.h>

enum {
    OPCODE_SHIFT = 4,
    SOLICITED = 1 << 1,
    GRH_IS_IN_BUFFER = 1 << 28,
};

/* What a CQE of a queue that matches tags says in `app` and `app_op`. */
enum {
    APP_TAGS = 1,
    TAG_CONSUMED = 1,
    TAG_DATA_HAS_COME = 2,
    TAG_UNEXPECTED = 3,
    TAG_ABSENT = 4,
    TAG_APPENDED = 5,
    TAG_REMOVED = 6,
    TAG_SYNCHRONIZED = 7,
    TAG_CONSUMED_WITH_DATA = 10,
    TAG_CONSUMED_UNFETCHED = 11,
};

static uint8_t syndrome_of(enum ibv_wc_status status)
{
    static const uint8_t syndromes[] = {
        [IBV_WC_LOC_LEN_ERR] = MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR,
        [IBV_WC_LOC_PROT_ERR] = MLX5_CQE_SYNDROME_LOCAL_PROT_ERR,
        [IBV_WC_WR_FLUSH_ERR] = MLX5_CQE_SYNDROME_WR_FLUSH_ERR,
        [IBV_WC_MW_BIND_ERR] = MLX5_CQE_SYNDROME_MW_BIND_ERR,
        [IBV_WC_BAD_RESP_ERR] = MLX5_CQE_SYNDROME_BAD_RESP_ERR,
        [IBV_WC_LOC_ACCESS_ERR] = MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR,
        [IBV_WC_REM_INV_REQ_ERR] = MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR,
        [IBV_WC_REM_ACCESS_ERR] = MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR,
        [IBV_WC_REM_OP_ERR] = MLX5_CQE_SYNDROME_REMOTE_OP_ERR,
        [IBV_WC_RETRY_EXC_ERR] = MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR,
        [IBV_WC_RNR_RETRY_EXC_ERR] = MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR,
        [IBV_WC_REM_ABORT_ERR] = MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR,
    };
    return status < VB_COUNT(syndromes) && syndromes[status] != 0
               ? syndromes[status]
               : MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
}

static void encode_error(const struct vb_cqe_facts *facts, struct mlx5_cqe64 *cqe)
{
    uint8_t *bytes = (uint8_t *)cqe;
    bytes[offsetof(struct mlx5_err_cqe, syndrome)] = syndrome_of(facts->wc.status);
    bytes[offsetof(struct mlx5_err_cqe, vendor_err_synd)] = (uint8_t)facts->wc.vendor_err;
    cqe->op_own = (facts->is_receive ? MLX5_CQE_RESP_ERR : MLX5_CQE_REQ_ERR) << OPCODE_SHIFT;
}

static void encode_receive(const struct vb_cqe_facts *facts, struct mlx5_cqe64 *cqe)
{
    const struct ibv_wc *wc = &facts->wc;
    unsigned opcode = MLX5_CQE_RESP_SEND;
    if ((wc->wc_flags & IBV_WC_WITH_INV) != 0) {
        opcode = MLX5_CQE_RESP_SEND_INV;
        cqe->imm_inval_pkey = htobe32(wc->invalidated_rkey);
    } else if ((wc->wc_flags & IBV_WC_WITH_IMM) != 0) {
        opcode =
            wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM ? MLX5_CQE_RESP_WR_IMM : MLX5_CQE_RESP_SEND_IMM;
        cqe->imm_inval_pkey = wc->imm_data;
    }
    cqe->slid = htobe16(wc->slid);
    cqe->ml_path = wc->dlid_path_bits;
    cqe->flags_rqpn = htobe32(((wc->wc_flags & IBV_WC_GRH) != 0 ? GRH_IS_IN_BUFFER : 0) |
                              (wc->sl & 0xfU) << 24 | wc->src_qp);
    cqe->op_own = (uint8_t)(opcode << OPCODE_SHIFT | (facts->is_solicited ? SOLICITED : 0));
}

static void encode_tag_operation(const struct ibv_wc *wc, struct mlx5_cqe64 *cqe)
{
    const bool removes_nothing = (wc->wr_id & VB_WQE_ID_REMOVES_NOTHING) != 0;
    cqe->app_op = wc->opcode == IBV_WC_TM_ADD                      ? TAG_APPENDED
                  : wc->opcode == IBV_WC_TM_DEL || removes_nothing ? TAG_REMOVED
                                                                   : TAG_SYNCHRONIZED;
    if (wc->status == IBV_WC_SUCCESS && !removes_nothing) {
        cqe->tm_cqe.success = htobe32(MLX5_TMC_SUCCESS);
    }
    cqe->sop_drop_qpn = htobe32((uint32_t)(wc->wr_id >> VB_WQE_ID_QPN_SHIFT));
    cqe->op_own = MLX5_CQE_NO_PACKET << OPCODE_SHIFT;
}

static uint8_t tagged_outcome(const struct ibv_wc *wc)
{
    const bool has_data = (wc->wc_flags & IBV_WC_TM_DATA_VALID) != 0;
    if (wc->status == IBV_WC_TM_RNDV_INCOMPLETE) {
        return TAG_CONSUMED_UNFETCHED;
    }
    if ((wc->wc_flags & IBV_WC_TM_MATCH) != 0) {
        return has_data ? TAG_CONSUMED_WITH_DATA : TAG_CONSUMED;
    }
    return has_data                         ? TAG_DATA_HAS_COME
           : wc->opcode == IBV_WC_TM_NO_TAG ? TAG_ABSENT
                                            : TAG_UNEXPECTED;
}

static void encode_tagged(const struct vb_cqe_facts *facts, struct mlx5_cqe64 *cqe)
{
    const struct ibv_wc *wc = &facts->wc;
    cqe->app = APP_TAGS;
    if (wc->opcode != IBV_WC_TM_RECV && wc->opcode != IBV_WC_TM_NO_TAG) {
        encode_tag_operation(wc, cqe);
        return;
    }
    encode_receive(facts, cqe);
    cqe->app_op = tagged_outcome(wc);
    cqe->app_info = htobe16((uint16_t)wc->wr_id);
    cqe->tmh.tag = htobe64(facts->tag.tag);
    cqe->tmh.app_ctx = htobe32(facts->tag.priv);
}

/* The two statuses of tag matching are told by other fields of an ordinary CQE. */
static bool is_error(enum ibv_wc_status status)
{
    return status != IBV_WC_SUCCESS && status != IBV_WC_TM_ERR &&
           status != IBV_WC_TM_RNDV_INCOMPLETE;
}

struct mlx5_cqe64 vb_cqe_encode(const struct vb_cqe_facts *facts)
{
    const struct ibv_wc *wc = &facts->wc;
    const uint32_t request_opcode = facts->is_receive ? 0 : (uint8_t)(wc->wr_id >> 16);
    struct mlx5_cqe64 cqe;
    memset(&cqe, 0, sizeof cqe);
    cqe.sop_drop_qpn = htobe32(request_opcode << 24 | wc->qp_num);
    cqe.wqe_counter = htobe16((uint16_t)wc->wr_id);
    if (is_error(wc->status)) {
        encode_error(facts, &cqe);
        return cqe;
    }
    cqe.byte_cnt = htobe32(wc->byte_len);
    cqe.timestamp = htobe64(facts->time_ns);
    if (facts->is_tagged) {
        encode_tagged(facts, &cqe);
    } else if (facts->is_receive) {
        encode_receive(facts, &cqe);
    } else {
        cqe.op_own = MLX5_CQE_REQ << OPCODE_SHIFT;
    }
    return cqe;
}
