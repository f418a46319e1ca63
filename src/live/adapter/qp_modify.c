/* A queue pair's attributes, and the transitions that the program asks for. */
#include "live/adapter/qp.h"

#include "live/adapter/backlog.h"
#include "live/adapter/pacer.h"
#include "live/adapter/packets.h"
#include "live/adapter/path.h"
#include "live/adapter/provider_limits.h"
#include "live/adapter/rings.h"
#include "live/adapter/route.h"
#include "live/adapter/warm_up.h"
#include "live/fabric/address.h"
#include "transport/names.h"
#include "wire/sizes.h"

#include <errno.h>
#include <string.h>

#define FIELD(bit, member, valid_bits)                                                       \
    {                                                                                        \
        (bit), offsetof(struct ibv_qp_attr, member), sizeof((struct ibv_qp_attr){0}.member), \
            (valid_bits)                                                                     \
    }

/* The adapter keeps only the low bits of a number that is too wide. */
static const struct {
    unsigned bit;
    size_t offset;
    size_t size;
    uint32_t valid_bits;
} numbers[] = {
    FIELD(IBV_QP_ACCESS_FLAGS, qp_access_flags, 0xff),
    FIELD(IBV_QP_PKEY_INDEX, pkey_index, 0xffff),
    FIELD(IBV_QP_PORT, port_num, 0xff),
    FIELD(IBV_QP_QKEY, qkey, UINT32_MAX),
    FIELD(IBV_QP_PATH_MTU, path_mtu, 0x7),
    FIELD(IBV_QP_TIMEOUT, timeout, 0x1f),
    FIELD(IBV_QP_RETRY_CNT, retry_cnt, 0x7),
    FIELD(IBV_QP_RNR_RETRY, rnr_retry, 0x7),
    FIELD(IBV_QP_RQ_PSN, rq_psn, VB_PSN_MASK),
    FIELD(IBV_QP_SQ_PSN, sq_psn, VB_PSN_MASK),
    FIELD(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic, 0xff),
    FIELD(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, 0xff),
    FIELD(IBV_QP_MIN_RNR_TIMER, min_rnr_timer, 0x1f),
    FIELD(IBV_QP_DEST_QPN, dest_qp_num, VB_QPN_MASK),
    FIELD(IBV_QP_ALT_PATH, alt_pkey_index, 0xffff),
    FIELD(IBV_QP_ALT_PATH, alt_port_num, 0xff),
    FIELD(IBV_QP_ALT_PATH, alt_timeout, 0x1f),
    FIELD(IBV_QP_PATH_MIG_STATE, path_mig_state, 0x3),
    FIELD(IBV_QP_RATE_LIMIT, rate_limit, UINT32_MAX),
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied by their low bytes");

static int check_pkey_index(const struct vb_context *context, unsigned index)
{
    return vb_check_size("pkey_index", index, "the table's last",
                         vb_pkey_table_length(context->fabric) - 1);
}

static int check_migration(const struct vb_qp *qp, const struct ibv_qp_attr *attr, unsigned mask)
{
    const struct vb_context *context = qp->object.context;
    const bool loads = (mask & IBV_QP_ALT_PATH) != 0;
    const bool arms =
        (mask & IBV_QP_PATH_MIG_STATE) != 0 && attr->path_mig_state != IBV_MIG_MIGRATED;
    if ((loads || arms) && vb_fabric_is_ethernet(context->fabric)) {
        return vb_reject(EOPNOTSUPP, "RoCE has no alternate paths");
    }
    if (arms && (attr->path_mig_state > IBV_MIG_ARMED || (!loads && qp->attr.alt_port_num == 0))) {
        return vb_reject(EINVAL,
                         "path_mig_state is out of range, or there is no alternate path to arm");
    }
    if (loads && (vb_check_port(attr->alt_port_num) != 0 ||
                  check_pkey_index(context, attr->alt_pkey_index) != 0)) {
        return EINVAL;
    }
    return loads ? vb_path_check(context, &attr->alt_ah_attr) : 0;
}

static int check_values(const struct vb_qp *qp, const struct ibv_qp_attr *attr, unsigned mask)
{
    const struct vb_context *context = qp->object.context;
    const int error = check_migration(qp, attr, mask);
    if (error != 0) {
        return error;
    }
    if ((mask & IBV_QP_PATH_MTU) != 0 &&
        (attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096)) {
        return vb_reject(EINVAL, "path_mtu is %u, which is no value of enum ibv_mtu",
                         attr->path_mtu);
    }
    if (((mask & IBV_QP_PORT) != 0 && vb_check_port(attr->port_num) != 0) ||
        ((mask & IBV_QP_PKEY_INDEX) != 0 && check_pkey_index(context, attr->pkey_index) != 0) ||
        ((mask & IBV_QP_MAX_QP_RD_ATOMIC) != 0 &&
         vb_check_limit(context, VB_LIMIT_RD_ATOM, "max_rd_atomic", attr->max_rd_atomic) != 0) ||
        ((mask & IBV_QP_MAX_DEST_RD_ATOMIC) != 0 &&
         vb_check_limit(context, VB_LIMIT_RD_ATOM, "max_dest_rd_atomic",
                        attr->max_dest_rd_atomic) != 0)) {
        return EINVAL;
    }
    return (mask & IBV_QP_AV) != 0 ? vb_path_check(context, &attr->ah_attr) : 0;
}

static void store_attributes(struct vb_qp *qp, const struct ibv_qp_attr *attr, unsigned mask)
{
    for (size_t i = 0; i < VB_COUNT(numbers); i++) {
        if ((mask & numbers[i].bit) != 0) {
            uint32_t value = 0;
            memcpy(&value, (const char *)attr + numbers[i].offset, numbers[i].size);
            value &= numbers[i].valid_bits;
            memcpy((char *)&qp->attr + numbers[i].offset, &value, numbers[i].size);
        }
    }
    if ((mask & IBV_QP_AV) != 0) {
        qp->attr.ah_attr = attr->ah_attr;
    }
    if ((mask & IBV_QP_ALT_PATH) != 0) {
        qp->attr.alt_ah_attr = attr->alt_ah_attr;
    }
    if ((mask & IBV_QP_SQ_PSN) != 0) {
        qp->sends.next_psn = qp->attr.sq_psn;
    }
    qp->route.epoch = 0;
}

/* Only what `mask` names is written, because other processes may modify an XRC target too. */
static void publish_attributes(struct vb_qp *qp, unsigned mask)
{
    const struct ibv_qp_attr *attr = &qp->attr;
    struct vb_qp_record *record = qp->record;
    if ((mask & IBV_QP_ACCESS_FLAGS) != 0) {
        record->access = (uint8_t)attr->qp_access_flags;
    }
    if ((mask & IBV_QP_QKEY) != 0) {
        record->qkey = attr->qkey;
    }
    if ((mask & IBV_QP_MIN_RNR_TIMER) != 0) {
        record->min_rnr_timer = attr->min_rnr_timer;
    }
    if ((mask & IBV_QP_MAX_DEST_RD_ATOMIC) != 0) {
        record->max_dest_rd_atomic = attr->max_dest_rd_atomic;
    }
    vb_qp_publish_paths(qp, mask);
    if ((mask & IBV_QP_PATH_MTU) != 0) {
        record->path_mtu = (uint8_t)attr->path_mtu;
    }
    if ((mask & IBV_QP_DEST_QPN) != 0) {
        const struct vb_qp_record *peer = vb_qp_record(vb_self.arena, attr->dest_qp_num);
        const bool is_owned =
            atomic_load(&peer->number) == attr->dest_qp_num && peer->type != IBV_QPT_XRC_RECV;
        qp->route.first_peer_process = is_owned ? peer->owner : 0;
        record->peer_qpn = attr->dest_qp_num;
        atomic_store(&record->expected_psn, attr->rq_psn);
        atomic_store(&record->established, false);
    }
}

static int reject_transition(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to,
                             unsigned mask)
{
    const struct vb_transition_faults faults = vb_qp_transition_faults(type, from, to, mask);
    if (faults.is_impossible) {
        return vb_reject(EINVAL, "%s has no step from %s to %s", vb_qp_type_name(type),
                         vb_qp_state_name(from), vb_qp_state_name(to));
    }
    const bool lacks = faults.missing != 0;
    return vb_reject(
        EINVAL, "%s to %s %s %s on %s", vb_qp_state_name(from), vb_qp_state_name(to),
        lacks ? "needs" : "does not take",
        vb_bits_phrase(lacks ? faults.missing : faults.forbidden, vb_qp_attribute_name).text,
        vb_qp_type_name(type));
}

static int modify(struct vb_qp *qp, const struct ibv_qp_attr *attr, unsigned mask)
{
    const enum ibv_qp_state from = vb_qp_state(qp);
    const enum ibv_qp_state to = (mask & IBV_QP_STATE) != 0 ? attr->qp_state : from;
    if (!vb_qp_transition_is_valid(qp->type, from, to, mask)) {
        return reject_transition(qp->type, from, to, mask);
    }
    if ((mask & IBV_QP_CUR_STATE) != 0 && attr->cur_qp_state != from) {
        return vb_reject(EINVAL, "cur_qp_state is %s, and the queue pair is in %s",
                         vb_qp_state_name(attr->cur_qp_state), vb_qp_state_name(from));
    }
    vb_qp_follow_migration(qp);
    const int error = check_values(qp, attr, mask);
    if (error != 0) {
        return error;
    }
    if ((mask & IBV_QP_RATE_LIMIT) != 0 && attr->rate_limit != qp->attr.rate_limit) {
        if (!vb_pacer_start(qp)) {
            return ENOMEM;
        }
        vb_pacer_rebook(qp->sends.pacer, qp->sends.pacer->carried);
    }

    if (to == IBV_QPS_RESET) {
        vb_qp_enter_reset(qp);
    } else if (to == IBV_QPS_ERR) {
        vb_qp_note_failure(qp, "ibv_modify_qp moved it to ERR");
        vb_qp_enter_error(qp);
    } else {
        store_attributes(qp, attr, mask);
        publish_attributes(qp, mask);
        /* A requester may have failed the queue pair meanwhile, and that stands. */
        uint8_t expected = (uint8_t)from;
        atomic_compare_exchange_strong(&qp->record->state, &expected, (uint8_t)to);
        atomic_fetch_add(&qp->record->version, 1);
    }
    qp->verbs.qp_base.state = to;

    if ((mask & IBV_QP_DEST_QPN) != 0) {
        vb_qp_warm_up(qp);
    }
    if (to == IBV_QPS_RTS) {
        vb_backlog_resume(qp);
    } else if (to == IBV_QPS_SQD) {
        vb_backlog_drain(qp);
    }
    if ((mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) != 0 && attr->en_sqd_async_notify != 0) {
        vb_backlog_report_drained(qp);
    }
    return 0;
}

int vb_qp_modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
    struct vb_qp *own = vb_qp_of(qp);
    int error = vb_object_check(&own->object, qp->handle);
    if (error == 0) {
        vb_control_lock();
        vb_rings_catch_up(own);
        vb_packets_catch_up();
        vb_spin_lock(&own->sends.lock);
        error = modify(own, attr, (unsigned)mask);
        vb_spin_unlock(&own->sends.lock);
        vb_control_unlock();
    }
    return vb_verb_end("ibv_modify_qp", error);
}

int vb_qp_limit_rate(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr)
{
    struct ibv_qp_attr limit = {.rate_limit = attr->rate_limit};
    return attr->comp_mask != 0 ? vb_verb_result(EINVAL)
                                : vb_qp_modify(qp, &limit, IBV_QP_RATE_LIMIT);
}

int vb_qp_query(struct ibv_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init_attr)
{
    struct vb_qp *own = vb_qp_of(qp);
    if (vb_object_check(&own->object, qp->handle) != 0) {
        return vb_verb_end("ibv_query_qp", EINVAL);
    }
    vb_spin_lock(&own->sends.lock);
    vb_qp_follow_migration(own);
    *attr = own->attr;
    attr->cap.max_send_wr = own->sends.slots;
    attr->qp_state = vb_qp_state(own);
    attr->cur_qp_state = attr->qp_state;
    attr->sq_psn = own->sends.next_psn;
    if (attr->path_mtu != 0) {
        attr->rq_psn = atomic_load(&own->record->expected_psn);
    }
    qp->state = attr->qp_state;
    vb_spin_unlock(&own->sends.lock);

    *init_attr = (struct ibv_qp_init_attr){
        .qp_context = qp->qp_context,
        .send_cq = qp->send_cq,
        .recv_cq = qp->recv_cq,
        .srq = qp->srq,
        .cap = attr->cap,
        .qp_type = qp->qp_type,
        .sq_sig_all = own->sends.signals_all,
    };
    return 0;
}
