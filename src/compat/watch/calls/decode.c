#include "compat/watch/calls/decode.h"

#include "debug/injection.h"
#include "transport/names.h"
#include "transport/responder.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    ITEMS_SHOWN = 4
};

static void add(struct vb_line *line, const char *format, va_list values) VB_PRINTF(2, 0);
static void add(struct vb_line *line, const char *format, va_list values)
{
    const size_t used = strlen(line->text);
    vsnprintf(line->text + used, sizeof line->text - used, format, values);
}

void vb_line_add(struct vb_line *line, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add(line, format, values);
    va_end(values);
}

struct vb_line vb_show(const char *format, ...)
{
    struct vb_line line = {""};
    va_list values;
    va_start(values, format);
    add(&line, format, values);
    va_end(values);
    return line;
}

struct vb_line vb_show_code(int error)
{
    const char *name = error > 0 ? strerrorname_np(error) : NULL;
    return name != NULL ? vb_show("%s (%s)", name, strerrordesc_np(error)) : vb_show("%d", error);
}

struct vb_line vb_show_number(int number)
{
    return number < 0 ? vb_show("%d %s", number, vb_show_code(errno).text) : vb_show("%d", number);
}

struct vb_line vb_show_object(const void *object)
{
    return object == NULL ? vb_show("NULL %s", vb_show_code(errno).text) : vb_show("%p", object);
}

/* `names` has one for each bit from the lowest, and ends with NULL. */
static struct vb_line show_flags(unsigned flags, const char *const *names)
{
    struct vb_line line = {""};
    for (unsigned bit = 1; *names != NULL; names++, bit <<= 1) {
        if ((flags & bit) != 0) {
            flags &= ~bit;
            vb_line_add(&line, "%s%s", *names, flags != 0 ? "|" : "");
        }
    }
    if (flags != 0 || line.text[0] == '\0') {
        vb_line_add(&line, "%#x", flags);
    }
    return line;
}

struct vb_line vb_show_access(unsigned access)
{
    static const char *const names[] = {"LOCAL_WRITE",   "REMOTE_WRITE", "REMOTE_READ",
                                        "REMOTE_ATOMIC", "MW_BIND",      "ZERO_BASED",
                                        "ON_DEMAND",     "HUGETLB",      NULL};
    return show_flags(access, names);
}

struct vb_line vb_show_gid(const union ibv_gid *gid)
{
    struct vb_line line = {""};
    inet_ntop(AF_INET6, gid->raw, line.text, sizeof line.text);
    return line;
}

struct vb_line vb_show_path(const struct ibv_ah_attr *path)
{
    struct vb_line line =
        vb_show("{dlid=%u, sl=%u, port_num=%u", path->dlid, path->sl, path->port_num);
    if (path->is_global) {
        vb_line_add(&line, ", dgid=%s, sgid_index=%u, hop_limit=%u, traffic_class=%u",
                    vb_show_gid(&path->grh.dgid).text, path->grh.sgid_index, path->grh.hop_limit,
                    path->grh.traffic_class);
    }
    vb_line_add(&line, "}");
    return line;
}

struct vb_line vb_show_capacity(const struct ibv_qp_cap *cap)
{
    return vb_show("{max_send_wr=%u, max_recv_wr=%u, max_send_sge=%u, max_recv_sge=%u, "
                   "max_inline_data=%u}",
                   cap->max_send_wr, cap->max_recv_wr, cap->max_send_sge, cap->max_recv_sge,
                   cap->max_inline_data);
}

struct vb_line vb_show_qp_attributes(const struct ibv_qp_attr *attr, unsigned mask)
{
    struct vb_line line = {""};
#define SHOW(bit, member, format, value) \
    ((mask & (bit)) != 0 ? vb_line_add(&line, ", " #member "=" format, value) : (void)0)
#define SHOW_NUMBER(bit, member, format) SHOW(bit, member, format, attr->member)
    SHOW(IBV_QP_STATE, qp_state, "%s", vb_qp_state_name(attr->qp_state));
    SHOW(IBV_QP_CUR_STATE, cur_qp_state, "%s", vb_qp_state_name(attr->cur_qp_state));
    SHOW_NUMBER(IBV_QP_EN_SQD_ASYNC_NOTIFY, en_sqd_async_notify, "%u");
    SHOW(IBV_QP_ACCESS_FLAGS, qp_access_flags, "%s", vb_show_access(attr->qp_access_flags).text);
    SHOW_NUMBER(IBV_QP_PKEY_INDEX, pkey_index, "%u");
    SHOW_NUMBER(IBV_QP_PORT, port_num, "%u");
    SHOW_NUMBER(IBV_QP_QKEY, qkey, "%#x");
    SHOW(IBV_QP_AV, ah_attr, "%s", vb_show_path(&attr->ah_attr).text);
    SHOW(IBV_QP_PATH_MTU, path_mtu, "%u", 128U << (attr->path_mtu & 7));
    SHOW_NUMBER(IBV_QP_DEST_QPN, dest_qp_num, "%#x");
    SHOW_NUMBER(IBV_QP_TIMEOUT, timeout, "%u");
    SHOW_NUMBER(IBV_QP_RETRY_CNT, retry_cnt, "%u");
    SHOW_NUMBER(IBV_QP_RNR_RETRY, rnr_retry, "%u");
    SHOW_NUMBER(IBV_QP_RQ_PSN, rq_psn, "%#x");
    SHOW_NUMBER(IBV_QP_SQ_PSN, sq_psn, "%#x");
    SHOW_NUMBER(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic, "%u");
    SHOW_NUMBER(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, "%u");
    SHOW_NUMBER(IBV_QP_MIN_RNR_TIMER, min_rnr_timer, "%u");
    SHOW(IBV_QP_ALT_PATH, alt_ah_attr, "%s", vb_show_path(&attr->alt_ah_attr).text);
    SHOW_NUMBER(IBV_QP_PATH_MIG_STATE, path_mig_state, "%u");
    SHOW(IBV_QP_CAP, cap, "%s", vb_show_capacity(&attr->cap).text);
    SHOW_NUMBER(IBV_QP_RATE_LIMIT, rate_limit, "%u");
    return vb_show("{%s}", line.text + (line.text[0] != '\0' ? strlen(", ") : 0));
}

/* Begins item `index` of a list. False once enough have been shown. */
static bool begin_item(struct vb_line *line, int index)
{
    vb_line_add(line, "%s%s", index != 0 ? ", " : "", index == ITEMS_SHOWN ? "..." : "");
    return index < ITEMS_SHOWN;
}

struct vb_line vb_show_buffers(const struct ibv_sge *sges, int count)
{
    struct vb_line line = {""};
    for (int i = 0; sges != NULL && i < count && begin_item(&line, i); i++) {
        vb_line_add(&line, "{addr=%#" PRIx64 ", length=%u, lkey=%#x}", sges[i].addr, sges[i].length,
                    sges[i].lkey);
    }
    return vb_show("[%s]", line.text);
}

static void add_destination(struct vb_line *line, const struct ibv_send_wr *request,
                            enum ibv_qp_type type)
{
    const unsigned access = vb_remote_access_for(request->opcode);
    if (type == IBV_QPT_UD) {
        vb_line_add(line, ", ah=%p, remote_qpn=%#x, remote_qkey=%#x", (void *)request->wr.ud.ah,
                    request->wr.ud.remote_qpn, request->wr.ud.remote_qkey);
    } else if (access == IBV_ACCESS_REMOTE_ATOMIC) {
        vb_line_add(
            line, ", remote_addr=%#" PRIx64 ", rkey=%#x, compare_add=%#" PRIx64 ", swap=%#" PRIx64,
            request->wr.atomic.remote_addr, request->wr.atomic.rkey, request->wr.atomic.compare_add,
            request->wr.atomic.swap);
    } else if (access != 0) {
        vb_line_add(line, ", remote_addr=%#" PRIx64 ", rkey=%#x", request->wr.rdma.remote_addr,
                    request->wr.rdma.rkey);
    }
    if (type == IBV_QPT_XRC_SEND) {
        vb_line_add(line, ", remote_srqn=%#x", request->qp_type.xrc.remote_srqn);
    }
}

struct vb_line vb_show_sends(const struct ibv_send_wr *request, enum ibv_qp_type type)
{
    static const char *const flags[] = {"FENCE",  "SIGNALED", "SOLICITED",
                                        "INLINE", "IP_CSUM",  NULL};
    struct vb_line line = {""};
    for (int i = 0; request != NULL && begin_item(&line, i); i++, request = request->next) {
        const enum ibv_wr_opcode opcode = request->opcode;
        vb_line_add(&line, "{wr_id=%#" PRIx64 ", opcode=%s, send_flags=%s", request->wr_id,
                    vb_opcode_name(opcode), show_flags(request->send_flags, flags).text);
        if (opcode == IBV_WR_BIND_MW) {
            vb_line_add(&line, ", mw=%p, rkey=%#x", (void *)request->bind_mw.mw,
                        request->bind_mw.rkey);
        } else if (opcode != IBV_WR_LOCAL_INV) {
            vb_line_add(&line, ", sg_list=%s",
                        vb_show_buffers(request->sg_list, request->num_sge).text);
            add_destination(&line, request, type);
        }
        if (opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
            vb_line_add(&line, ", imm_data=%#x", ntohl(request->imm_data));
        } else if (opcode == IBV_WR_SEND_WITH_INV || opcode == IBV_WR_LOCAL_INV) {
            vb_line_add(&line, ", invalidate_rkey=%#x", request->invalidate_rkey);
        }
        vb_line_add(&line, "}");
    }
    return vb_show("[%s]", line.text);
}

struct vb_line vb_show_receives(const struct ibv_recv_wr *request)
{
    struct vb_line line = {""};
    for (int i = 0; request != NULL && begin_item(&line, i); i++, request = request->next) {
        vb_line_add(&line, "{wr_id=%#" PRIx64 ", sg_list=%s}", request->wr_id,
                    vb_show_buffers(request->sg_list, request->num_sge).text);
    }
    return vb_show("[%s]", line.text);
}

static void add_outcome(struct vb_line *line, const struct ibv_wc *wc)
{
#define OPCODE(name) [IBV_WC_##name] = #name
    static const char *const opcodes[] = {
        OPCODE(SEND),      OPCODE(RDMA_WRITE),
        OPCODE(RDMA_READ), OPCODE(COMP_SWAP),
        OPCODE(FETCH_ADD), OPCODE(BIND_MW),
        OPCODE(LOCAL_INV), OPCODE(RECV),
        OPCODE(TM_ADD),    OPCODE(TM_DEL),
        OPCODE(TM_SYNC),   OPCODE(TM_RECV),
        OPCODE(TM_NO_TAG), OPCODE(RECV_RDMA_WITH_IMM),
    };
    vb_line_add(line, ", opcode=%s, byte_len=%u",
                vb_name_in(opcodes, VB_COUNT(opcodes), wc->opcode), wc->byte_len);
    if ((wc->opcode & IBV_WC_RECV) != 0 && (wc->wc_flags & IBV_WC_WITH_IMM) != 0) {
        vb_line_add(line, ", imm_data=%#x", ntohl(wc->imm_data));
    }
    if (wc->src_qp != 0) {
        vb_line_add(line, ", src_qp=%#x, slid=%u", wc->src_qp, wc->slid);
    }
}

struct vb_line vb_show_completions(const struct ibv_wc *completions, int count)
{
    struct vb_line line = {""};
    for (int i = 0; i < count && begin_item(&line, i); i++) {
        const struct ibv_wc *wc = &completions[i];
        vb_line_add(&line, "{wr_id=%#" PRIx64 ", status=%s, qp_num=%#x", wc->wr_id,
                    vb_status_symbol(wc->status), wc->qp_num);
        if (wc->status == IBV_WC_SUCCESS) {
            add_outcome(&line, wc);
        } else {
            vb_line_add(&line, ", vendor_err=%#x", wc->vendor_err);
        }
        vb_line_add(&line, "}");
    }
    return vb_show("[%s]", line.text);
}
