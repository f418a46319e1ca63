/* The ibv_wc_read_* calls, which show the completion that an extended poll has come to. */
#include "live/adapter/cq.h"

#include "base/clock.h"

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current.opcode;
}

static uint32_t read_vendor_err(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current.vendor_err;
}

static uint32_t read_byte_len(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current.byte_len;
}

static __be32 read_imm_data(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current.imm_data;
}

static uint32_t read_qp_num(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current.qp_num;
}

static uint32_t read_src_qp(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current.src_qp;
}

static unsigned read_wc_flags(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current.wc_flags;
}

static uint32_t read_slid(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current.slid;
}

static uint8_t read_sl(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current.sl;
}

static uint8_t read_dlid_path_bits(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current.dlid_path_bits;
}

static uint64_t read_completion_ts(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current_stamp.time_ns;
}

static uint64_t read_completion_wallclock_ns(struct ibv_cq_ex *cq)
{
    return vb_cq_of_extended(cq)->current_stamp.time_ns +
           (vb_clock_ns(CLOCK_REALTIME) - vb_now_ns());
}

static void read_tm_info(struct ibv_cq_ex *cq, struct ibv_wc_tm_info *info)
{
    *info = vb_cq_of_extended(cq)->current_tag;
}

void vb_cq_offer_fields(struct ibv_cq_ex *cq)
{
    cq->read_opcode = read_opcode;
    cq->read_vendor_err = read_vendor_err;
    cq->read_byte_len = read_byte_len;
    cq->read_imm_data = read_imm_data;
    cq->read_qp_num = read_qp_num;
    cq->read_src_qp = read_src_qp;
    cq->read_wc_flags = read_wc_flags;
    cq->read_slid = read_slid;
    cq->read_tm_info = read_tm_info;
    cq->read_sl = read_sl;
    cq->read_dlid_path_bits = read_dlid_path_bits;
    cq->read_completion_ts = read_completion_ts;
    cq->read_completion_wallclock_ns = read_completion_wallclock_ns;
}
