/* What --explain says. Each test turns it on for itself, and reads its own stderr. */
#include "fixture/traffic.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static int real_stderr;

static void explain(void)
{
    assert_int_equal(setenv("VERBENA_EXPLAIN", "1", 1), 0);
}

static void listen_in(void)
{
    real_stderr = dup(STDERR_FILENO);
    assert_int_equal(dup2(memfd_create("stderr", 0), STDERR_FILENO), STDERR_FILENO);
}

/* All that was said since listen_in must be the one line, or with NULL nothing. */
static void expect_said(const char *glob)
{
    char said[1024] = "";
    char wanted[512];
    const ssize_t length = pread(STDERR_FILENO, said, sizeof said - 1, 0);
    dup2(real_stderr, STDERR_FILENO);
    snprintf(wanted, sizeof wanted, "verbena: %s\n", glob != NULL ? glob : "");
    if (glob == NULL ? length != 0
                     : fnmatch(wanted, said, 0) != 0 || strchr(said, '\n') != said + length - 1) {
        fail_msg("expected: %sbut heard: %s", wanted, said);
    }
}

static void write_past_the_end(struct end *end)
{
    end->wr.wr.rdma.remote_addr += end->peer->length - 56;
}
static void write_before_the_start(struct end *end)
{
    end->wr.wr.rdma.remote_addr -= 4;
}
static void invent_rkey(struct end *end)
{
    end->wr.wr.rdma.rkey = 0xfedcba98;
}
static void overrun_own_region(struct end *end)
{
    end->sges[0].addr += end->length - 61;
}
static void misalign(struct end *end)
{
    end->wr.wr.atomic.remote_addr += 4;
}
static void close_region(struct end *end)
{
    deregister(end);
}
static void forbid_writes(struct end *end)
{
    expose(end, end->buffer, end->length, IBV_ACCESS_REMOTE_READ);
}
static void change_domain(struct end *end)
{
    end->pd = ibv_alloc_pd(device());
    expose(end, end->buffer, end->length, FULL_ACCESS);
}
static void fail_queue_pair(struct end *end)
{
    step_to(end, IBV_QPS_ERR);
}
static void destroy_queue_pair(struct end *end)
{
    assert_int_equal(ibv_destroy_qp(end->qp), 0);
}
static void post_short_receive(struct end *end)
{
    post_receive(end, 9, 0, 10);
}
static void drop_rights(struct end *end)
{
    end->attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
    reconnect(end);
}
static void drop_reads(struct end *end)
{
    end->attr.max_dest_rd_atomic = 0;
    reconnect(end);
}
static void lower_mtu(struct end *end)
{
    end->attr.path_mtu = IBV_MTU_256;
    reconnect(end);
}
static void expect_earlier_psn(struct end *end)
{
    end->attr.rq_psn -= 100;
    reconnect(end);
}
static void connect_elsewhere(struct end *end)
{
    end->attr.dest_qp_num = 0x123;
    reconnect(end);
}
static void lose_patience(struct end *end)
{
    end->attr.rnr_retry = 1;
    reconnect(end);
}
static void mistake_address(struct end *end)
{
    end->attr.ah_attr.dlid = 999;
    end->attr.ah_attr.grh.dgid.raw[15] ^= 0x80;
    reconnect(end);
}
static void await_death(struct end *end)
{
    signal_rank(end->peer->rank, SIGKILL);
}

static const struct fault {
    const char *name;
    enum ibv_wr_opcode opcode;
    uint32_t length;
    void (*at_responder)(struct end *end);
    void (*at_requester)(struct end *end); /* Its request is built already. */
    enum ibv_wc_status status;
    const char *cause;
} faults[] = {
    {"past the end", IBV_WR_RDMA_WRITE, 64, NULL, write_past_the_end, IBV_WC_REM_ACCESS_ERR,
     "rkey 0x* on node2 covers 262144 bytes, and this write ends 8 past it"},
    {"before the start", IBV_WR_RDMA_READ, 64, NULL, write_before_the_start, IBV_WC_REM_ACCESS_ERR,
     "rkey 0x* on node2 covers 262144 bytes from 0x*, and this read starts 4 before them"},
    {"no such rkey", IBV_WR_RDMA_WRITE, 64, NULL, invent_rkey, IBV_WC_REM_ACCESS_ERR,
     "rkey 0xfedcba98 on node2 is not a registered key"},
    {"stale rkey", IBV_WR_RDMA_WRITE, 64, close_region, NULL, IBV_WC_REM_ACCESS_ERR,
     "rkey 0x* on node2 has been deregistered"},
    {"region's rights", IBV_WR_RDMA_WRITE, 64, forbid_writes, NULL, IBV_WC_REM_ACCESS_ERR,
     "rkey 0x* on node2 lacks IBV_ACCESS_REMOTE_WRITE"},
    {"other domain", IBV_WR_ATOMIC_FETCH_AND_ADD, 8, change_domain, NULL, IBV_WC_REM_ACCESS_ERR,
     "rkey 0x* on node2 belongs to another protection domain than the queue"},
    {"own buffer", IBV_WR_SEND, 64, NULL, overrun_own_region, IBV_WC_LOC_PROT_ERR,
     "lkey 0x* on node1 covers 262144 bytes, and this send ends 3 past it"},
    {"atomic's length", IBV_WR_ATOMIC_CMP_AND_SWP, 4, NULL, NULL, IBV_WC_LOC_LEN_ERR,
     "it has 4 bytes, and an atomic needs exactly 8"},
    {"misaligned", IBV_WR_ATOMIC_FETCH_AND_ADD, 8, NULL, misalign, IBV_WC_REM_INV_REQ_ERR,
     "an atomic's address must be a multiple of 8, and is 0x*004"},
    {"queue pair's rights", IBV_WR_RDMA_WRITE, 64, drop_rights, NULL, IBV_WC_REM_INV_REQ_ERR,
     "QP 0x* on node2/mlx5_0 lacks IBV_ACCESS_REMOTE_WRITE in its qp_access_flags"},
    {"no reads", IBV_WR_RDMA_READ, 64, drop_reads, NULL, IBV_WC_REM_INV_REQ_ERR,
     "QP 0x* on node2/mlx5_0 has max_dest_rd_atomic 0"},
    {"MTUs", IBV_WR_RDMA_WRITE, 2000, lower_mtu, NULL, IBV_WC_REM_INV_REQ_ERR,
     "path_mtu is 1024 here, and 256 at QP 0x* on node2/mlx5_0"},
    {"short receive", IBV_WR_SEND, 64, post_short_receive, NULL, IBV_WC_REM_INV_REQ_ERR,
     "its 64 bytes do not fit the receive that QP 0x* on node2/mlx5_0 had posted"},
    {"no receive", IBV_WR_SEND, 64, NULL, lose_patience, IBV_WC_RNR_RETRY_EXC_ERR,
     "QP 0x* on node2/mlx5_0 had no receive posted"},
    {"no route", IBV_WR_SEND, 64, NULL, mistake_address, IBV_WC_RETRY_EXC_ERR,
     "no route from node1/mlx5_0 to ?ID *: * knows no way there"},
    {"wrong state", IBV_WR_SEND, 64, fail_queue_pair, NULL, IBV_WC_RETRY_EXC_ERR,
     "QP 0x* on node2/mlx5_0 is in state ERR, and receives nothing"},
    {"destroyed", IBV_WR_SEND, 64, destroy_queue_pair, NULL, IBV_WC_RETRY_EXC_ERR,
     "there is no QP 0x* on node2/mlx5_0: *destroyed"},
    {"dead", IBV_WR_SEND, 64, NULL, await_death, IBV_WC_RETRY_EXC_ERR,
     "the process of QP 0x* on node2/mlx5_0 has ended"},
    {"PSN", IBV_WR_RDMA_WRITE, 64, expect_earlier_psn, NULL, IBV_WC_RETRY_EXC_ERR,
     "it has PSN 16777200, and QP 0x* on node2/mlx5_0 expects 16777100"},
    {"connected elsewhere", IBV_WR_SEND, 64, connect_elsewhere, NULL, IBV_WC_RETRY_EXC_ERR,
     "QP 0x* on node2/mlx5_0 has dest_qp_num 0x123"},
};

static void failed_request_says_why(void)
{
    const struct fault *row = current_row();
    explain();
    struct end *end = start_pair(
        (struct shape){.timeout = row->status == IBV_WC_RETRY_EXC_ERR ? SHORT_TIMEOUT : 0});
    if (turn_of(end->peer)) {
        listen_in(); /* A busy responder polls, and would have its own say. */
        if (row->at_responder != NULL) {
            row->at_responder(end->peer);
        }
    }
    if (turn_of(end)) {
        char line[256];
        snprintf(line, sizeof line, "QP %#x on node1/mlx5_0, * with wr_id 1: %s: %s", end->qp_num,
                 ibv_wc_status_str(row->status), row->cause);
        struct ibv_send_wr *wr = request(end, row->opcode, 0, row->length);
        if (row->at_requester != NULL) {
            row->at_requester(end);
        }
        listen_in();
        complete(end, wr, row->status);
        expect_said(line);
    }
    meet();
}

static void failed_receive_says_why(void)
{
    explain();
    struct end *receiver = start_pair((struct shape){0});
    listen_in();
    if (turn_of(receiver)) {
        post_short_receive(receiver);
    }
    if (turn_of(receiver->peer)) {
        complete(receiver->peer, request(receiver->peer, IBV_WR_SEND, 0, 64),
                 IBV_WC_REM_INV_REQ_ERR);
    }
    if (turn_of(receiver)) {
        expect_wc(receiver, 9, IBV_WC_LOC_LEN_ERR);
        expect_said("QP 0x* on node1/mlx5_0, receive with wr_id 9: local length error: it holds 10 "
                    "bytes, and the message has at least 64");
    }
}

static void flush_is_explained_once(void)
{
    explain();
    struct end *end = start_loopback((struct shape){0});
    post_receive(end, 1, 0, 8);
    post_receive(end, 2, 0, 8);
    listen_in();
    step_to(end, IBV_QPS_ERR);
    expect_wc(end, 1, IBV_WC_WR_FLUSH_ERR);
    expect_wc(end, 2, IBV_WC_WR_FLUSH_ERR);
    expect_said("QP 0x* on node1/mlx5_0: its work is flushed: ibv_modify_qp moved it to ERR");
}

static void dropped_datagram_says_why(void)
{
    if (getenv("CONFORMANCE_PACKETS") != NULL) {
        skip_because("a sender of packets never learns of a drop");
    }
    explain();
    struct end *end = start_loopback((struct shape){.type = IBV_QPT_UD});
    listen_in();
    transfer(end, IBV_WR_SEND, 0, 8);
    expect_said("QP 0x*, send with wr_id 1: dropped: QP 0x* had no receive posted");
    listen_in();
    request(end, IBV_WR_SEND, 0, 8)->wr.ud.remote_qkey = 7;
    complete(end, &end->wr, IBV_WC_SUCCESS);
    expect_said("QP 0x*: dropped: it has Q_Key 0x7, and QP 0x* has 0x1234abcd");
}

static void expect_step_refused(struct end *end, enum ibv_qp_state state, int toggled,
                                const char *line)
{
    listen_in();
    const int error = modify_to(end, state, required_mask(IBV_QPT_RC, state) ^ toggled);
    expect_said(line);
    assert_int_equal(error, EINVAL);
}

static void refused_verb_says_why(void)
{
    explain();
    struct end *end = new_loopback((struct shape){.depth = 1});
    expect_step_refused(end, IBV_QPS_RTS, 0, "ibv_modify_qp: RC has no step from RESET to RTS");
    step_to(end, IBV_QPS_INIT);
    expect_step_refused(end, IBV_QPS_RTR, IBV_QP_PATH_MTU | IBV_QP_RQ_PSN,
                        "ibv_modify_qp: INIT to RTR needs IBV_QP_PATH_MTU and IBV_QP_RQ_PSN on RC");
    expect_step_refused(end, IBV_QPS_RTR, IBV_QP_SQ_PSN,
                        "ibv_modify_qp: INIT to RTR does not take IBV_QP_SQ_PSN on RC");
    listen_in();
    expect_refused(end, request(end, IBV_WR_SEND, 0, 8), EINVAL);
    expect_said("ibv_post_send: QP 0x* is in state INIT, and sends only from RTS on");
    listen_in();
    expect_errno(ibv_create_cq(device(), 1 << 23, NULL, NULL, 0), EINVAL);
    expect_said("ibv_create_cq: cqe is 8388608, and max_cqe is 4194303");
    listen_in();
    assert_int_equal(ibv_dealloc_pd(end->pd), EBUSY);
    expect_said("ibv_dealloc_pd: the protection domain is still used by 2 other objects");
    listen_in();
    assert_int_equal(ibv_query_ece(end->qp, &(struct ibv_ece){0}), EOPNOTSUPP);
    expect_said("ibv_query_ece: Verbena does not implement it");
}

static void nothing_is_said_unless_asked(void)
{
    struct end *end = start_loopback((struct shape){0});
    listen_in();
    assert_int_equal(ibv_dealloc_pd(end->pd), EBUSY);
    complete(end, request(end, IBV_WR_RDMA_WRITE, end->length, 8), IBV_WC_LOC_PROT_ERR);
    expect_said(NULL);
}

static void request_that_succeeds_after_waiting_says_nothing(void)
{
    explain();
    struct end *end = start_loopback((struct shape){0});
    listen_in();
    const uint64_t id = post(end, request(end, IBV_WR_SEND, 0, 8));
    post_receive(end->peer, 1, 0, 8);
    expect_wc(end, id, IBV_WC_SUCCESS);
    expect_said(NULL);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(failed_request_says_why), ROWS(faults)},
        {TEST(failed_receive_says_why)},
        {TEST(flush_is_explained_once)},
        {TEST(dropped_datagram_says_why)},
        {TEST(refused_verb_says_why)},
        {TEST(nothing_is_said_unless_asked)},
        {TEST(request_that_succeeds_after_waiting_says_nothing)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
