/* A session's life: offered on the board, connected, ended, and closed once all has completed. */
#include "chaos.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PORT = 1,
    ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
             IBV_ACCESS_REMOTE_ATOMIC,
};

static void modify(const struct link *link, struct ibv_qp_attr attr, int mask)
{
    const int error = ibv_modify_qp(link->qp, &attr, IBV_QP_STATE | mask);
    if (error != 0) {
        broken(link, "cannot go to state %d: %s", attr.qp_state, strerror(error));
    }
}

static uint32_t first_psn(uint32_t serial)
{
    return vb_random_next(&(struct vb_random){serial}) % (1 << 24);
}

/* False when the fabric's tables are full. */
static bool make_objects(struct link *link)
{
    const struct peer *peer = link->peer;
    struct ibv_qp_init_attr attr = {.send_cq = peer->cq,
                                    .recv_cq = peer->cq,
                                    .cap = {DEPTH * STEPS, DEPTH, 1, 1, 0},
                                    .qp_type = IBV_QPT_RC,
                                    .sq_sig_all = 1};
    if (link->qp == NULL && (link->qp = ibv_create_qp(peer->pd, &attr)) == NULL) {
        return false;
    }
    if (link->memory == NULL) {
        link->memory = mmap(NULL, sizeof *link->memory, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    link->mr = ibv_reg_mr(peer->pd, link->memory, sizeof *link->memory, ACCESS);
    return link->mr != NULL;
}

static void offer(struct link *link)
{
    const struct peer *peer = link->peer;
    struct ibv_port_attr port;
    if (ibv_query_port(peer->context, PORT, &port) != 0 || port.state != IBV_PORT_ACTIVE) {
        return;
    }
    if (!make_objects(link)) {
        if (errno != ENOMEM) {
            broken(link, "cannot open a session: %s", strerror(errno));
        }
        return;
    }
    link->serial = ++peer->board->serials;
    make_pattern(link->memory->pattern, link->serial);
    memset(link->memory->slots, BLANK, sizeof link->memory->slots);
    const struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT, .port_num = PORT, .qp_access_flags = ACCESS};
    modify(link, attr, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    post_receives(link);

    struct notice *own = notice_of(link, link->serial);
    ibv_query_gid(peer->context, PORT, 0, &own->gid);
    own->memory = (uint64_t)link->memory;
    own->rkey = link->mr->rkey;
    own->qpn = link->qp->qp_num;
    own->lid = port.lid;
    peer->board->current[peer->rank][link->other] = link->serial;
}

static void connect_to(struct link *link, uint32_t partner)
{
    const struct notice *theirs = notice_of(link, partner);
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = theirs->qpn,
        .rq_psn = first_psn(partner),
        .sq_psn = first_psn(link->serial),
        .max_dest_rd_atomic = DEPTH,
        .max_rd_atomic = DEPTH,
        .min_rnr_timer = 12, /* 0.64 ms */
        .timeout = 10,       /* 4 ms, so that some faults are outlasted and some are not. */
        .retry_cnt = 7,
        .rnr_retry = 7,
        .ah_attr = {.grh = {.dgid = theirs->gid, .hop_limit = 64},
                    .dlid = theirs->lid,
                    .is_global = theirs->lid == 0,
                    .port_num = PORT}};
    modify(link, attr,
           IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    attr.qp_state = IBV_QPS_RTS;
    modify(link, attr,
           IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
               IBV_QP_MAX_QP_RD_ATOMIC);
    make_pattern(link->partner_pattern, partner);
    link->partner = partner;
    notice_of(link, link->serial)->partner = partner;
}

void link_end(struct link *link)
{
    if (link->serial != 0 && !link->is_ending) {
        link->is_ending = true;
        modify(link, (struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, 0);
    }
}

void link_check_retired(const struct link *link)
{
    if (link->retired != NULL) {
        expect_blank(link, (const uint8_t *)link->retired, sizeof *link->retired,
                     "deregistered memory");
    }
}

/* Both ends close and then look, so the later one sees both final counts. */
static void compare_counts(const struct link *link)
{
    struct notice *own = notice_of(link, link->serial);
    const struct notice *theirs = notice_of(link, link->partner);
    own->is_closed = true;
    if (theirs->partner == link->serial &&
        (theirs->acknowledged > own->received ||
         (theirs->is_closed && own->acknowledged > theirs->received))) {
        broken(link, "a completion was lost: a message succeeded that was never received");
    }
}

static void close_session(struct link *link)
{
    compare_counts(link);
    if (ibv_destroy_qp(link->qp) != 0 || ibv_dereg_mr(link->mr) != 0) {
        broken(link, "cannot destroy its objects");
    }
    link_check_retired(link);
    if (link->retired != NULL) {
        munmap(link->retired, sizeof *link->retired);
    }
    *link = (struct link){.peer = link->peer,
                          .other = link->other,
                          .retired = memset(link->memory, BLANK, sizeof *link->memory),
                          .rounds_owed = link->rounds_owed};
}

static bool is_drained(struct queue_counts queue)
{
    return queue.completed == queue.posted;
}

void link_advance(struct link *link)
{
    const uint32_t current = link->peer->board->current[link->other][link->peer->rank];
    const struct notice *theirs = notice_of(link, current);
    if (link->serial == 0) {
        offer(link);
    } else if (link->is_ending) {
        if (is_drained(link->sends) && is_drained(link->receives)) {
            close_session(link);
        }
    } else if (link->partner == 0) {
        if (current != 0 && !theirs->is_closed &&
            (theirs->partner == 0 || theirs->partner == link->serial)) {
            connect_to(link, current);
        }
    } else if (current != link->partner || theirs->is_closed) {
        /* Requests to a partner that has gone must end by themselves. */
        if (is_drained(link->sends)) {
            link_end(link);
        }
    } else if (theirs->partner == link->serial) {
        post_receives(link);
        post_rounds(link);
    }
}
