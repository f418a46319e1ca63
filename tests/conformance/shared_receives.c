/* Shared receive queues, plain and XRC. */
#include "fixture/traffic.h"

#include <fcntl.h>
#include <stdio.h>

static const struct transport {
    const char *name;
    enum ibv_qp_type type;
    uint32_t header;
} transports[] = {{"RC", IBV_QPT_RC, 0}, {"UD", IBV_QPT_UD, GRH_BYTES}};

static void queue_pairs_take_shared_receives_in_order(void)
{
    const struct transport *row = current_row();
    struct end *ends[2] = {start_pair((struct shape){.type = row->type, .with_srq = true})};
    ends[1] = new_end(0, (struct shape){.type = row->type, .beside = ends[0]});
    connect_ends(ends[1], new_end(1, (struct shape){.type = row->type}));
    for (uint32_t id = 0; is_mine(ends[0]) && id < 10; id++) {
        post_receive(ends[0], id, id * KIB, KIB);
    }
    for (uint32_t id = 0; id < 10; id++) {
        struct end *receiver = ends[random_below(2)];
        if (turn_of(receiver->peer)) {
            fill_pattern(receiver->peer->buffer, 500, id);
            transfer(receiver->peer, IBV_WR_SEND, 0, 500);
        }
        if (turn_of(receiver)) {
            expect_wc(receiver, id, IBV_WC_SUCCESS);
            expect_pattern(receiver->buffer + id * KIB + row->header, 500, id);
        }
    }
}

static uint32_t limit_of(struct ibv_srq *srq)
{
    struct ibv_srq_attr attr;
    assert_int_equal(ibv_query_srq(srq, &attr), 0);
    return attr.srq_limit;
}

static void limit_fires_once_when_fewer_receives_remain(void)
{
    struct end *receiver = start_pair((struct shape){.with_srq = true});
    if (turn_of(receiver)) {
        for (uint64_t id = 0; id < 8; id++) {
            post_receive(receiver, id, 0, 8);
        }
        struct ibv_srq_attr attr = {.srq_limit = 100 * DEFAULT_DEPTH};
        assert_int_equal(ibv_modify_srq(receiver->srq, &attr, IBV_SRQ_LIMIT), EINVAL);
        attr.srq_limit = 4;
        assert_int_equal(ibv_modify_srq(receiver->srq, &attr, IBV_SRQ_LIMIT), 0);
    }
    for (int left = 7; left >= 0; left--) {
        if (turn_of(receiver->peer)) {
            transfer(receiver->peer, IBV_WR_SEND, 0, 8);
        }
        if (turn_of(receiver)) {
            if (left == 3) {
                expect_event(IBV_EVENT_SRQ_LIMIT_REACHED, receiver->srq);
            }
            expect_no_event();
            assert_int_equal(limit_of(receiver->srq), left < 4 ? 0 : 4);
        }
    }
}

static void failed_queue_pair_leaves_shared_receives_to_the_others(void)
{
    struct end *failed = start_loopback((struct shape){.with_srq = true});
    struct end *other = new_end(0, (struct shape){.beside = failed});
    connect_ends(other, new_end(0, (struct shape){0}));
    post_receive(failed, 1, 0, 8);
    step_to(failed, IBV_QPS_ERR);
    expect_event(IBV_EVENT_QP_LAST_WQE_REACHED, failed->qp);
    expect_no_wc(failed);
    transfer(other->peer, IBV_WR_SEND, 0, 8);
    expect_wc(other, 1, IBV_WC_SUCCESS);
}

static void queue_pair_with_a_shared_queue_takes_no_receives_of_its_own(void)
{
    const struct end *end = start_loopback((struct shape){.with_srq = true});
    struct ibv_recv_wr wr = {0};
    struct ibv_recv_wr *bad = NULL;
    assert_int_not_equal(ibv_post_recv(end->qp, &wr, &bad), 0);
    assert_ptr_equal(bad, &wr);
}

static struct ibv_xrcd *open_domain(int file, int flags)
{
    struct ibv_xrcd_init_attr init = {.comp_mask =
                                          IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
                                      .fd = file,
                                      .oflags = flags};
    return ibv_open_xrcd(device(), &init);
}

static uint32_t add_xrc_srq(struct end *end, struct ibv_xrcd *domain)
{
    struct ibv_srq_init_attr_ex init = {
        .attr = {.max_wr = DEFAULT_DEPTH, .max_sge = 1},
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD |
                     IBV_SRQ_INIT_ATTR_CQ,
        .srq_type = IBV_SRQT_XRC,
        .pd = end->pd,
        .xrcd = domain,
        .cq = end->cq,
    };
    uint32_t number = 0;
    assert_non_null(domain);
    end->srq = ibv_create_srq_ex(device(), &init);
    assert_non_null(end->srq);
    assert_int_equal(ibv_get_srq_num(end->srq, &number), 0);
    return number;
}

/* Without a domain it becomes a sender. */
static void become_xrc(struct end *end, struct ibv_xrcd *domain)
{
    struct ibv_qp_init_attr_ex sending = {.send_cq = end->cq,
                                          .cap = {.max_send_wr = DEFAULT_DEPTH, .max_send_sge = 1},
                                          .qp_type = IBV_QPT_XRC_SEND,
                                          .comp_mask = IBV_QP_INIT_ATTR_PD,
                                          .pd = end->pd};
    struct ibv_qp_init_attr_ex receiving = {
        .qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = domain};
    assert_int_equal(ibv_destroy_qp(end->qp), 0);
    end->qp = ibv_create_qp_ex(device(), domain != NULL ? &receiving : &sending);
    assert_non_null(end->qp);
    end->qp_num = end->qp->qp_num;
}

/* A sender on node1, and two processes on node2 with a queue each in one domain. The first of them
 * made the receiving queue pair. */
struct xrc {
    struct end *sender;
    struct end *receivers[2];
    uint32_t *srq_numbers;
    struct ibv_xrcd *domain;
};

static struct xrc start_xrc(void)
{
    const int file = fileno(tmpfile());
    start_team(4);
    struct xrc xrc = {.sender = new_end(0, (struct shape){.timeout = SHORT_TIMEOUT})};
    xrc.srq_numbers = shared_zeros(2 * sizeof *xrc.srq_numbers);
    for (int i = 0; i < 2; i++) {
        xrc.receivers[i] = new_end(1 + 2 * i, (struct shape){0});
        if (turn_of(xrc.receivers[i])) {
            xrc.domain = open_domain(file, i == 0 ? O_CREAT : 0);
            xrc.srq_numbers[i] = add_xrc_srq(xrc.receivers[i], xrc.domain);
        }
    }
    if (turn_of(xrc.sender)) {
        become_xrc(xrc.sender, NULL);
    } else if (is_mine(xrc.receivers[0])) {
        become_xrc(xrc.receivers[0], xrc.domain);
    }
    connect_ends(xrc.sender, xrc.receivers[0]);
    return xrc;
}

static struct ibv_send_wr *xrc_request(const struct xrc *xrc, int to, enum ibv_wr_opcode opcode,
                                       uint32_t length)
{
    struct ibv_send_wr *wr = request(xrc->sender, opcode, 0, length);
    aim_request(wr, xrc->receivers[to]->iova, xrc->receivers[to]->rkey);
    wr->qp_type.xrc.remote_srqn = xrc->srq_numbers[to];
    return wr;
}

static void expect_xrc_send_arrives(const struct xrc *xrc, int to)
{
    struct end *receiver = xrc->receivers[to];
    const uint32_t length = 1 + random_below(64 * KIB);
    if (turn_of(receiver)) {
        post_receive(receiver, length, 0, length);
    }
    if (turn_of(xrc->sender)) {
        fill_pattern(xrc->sender->buffer, length, length);
        complete(xrc->sender, xrc_request(xrc, to, IBV_WR_SEND, length), IBV_WC_SUCCESS);
    }
    if (turn_of(receiver)) {
        const struct ibv_wc wc = next_wc(receiver);
        expect_status(&wc, IBV_WC_SUCCESS);
        assert_int_equal(wc.wr_id, length);
        assert_int_equal(wc.byte_len, length);
        expect_pattern(receiver->buffer, length, length);
    }
}

static void xrc_connection_reaches_the_queues_of_several_processes(void)
{
    const struct xrc xrc = start_xrc();
    for (int round = 0; round < 6; round++) {
        expect_xrc_send_arrives(&xrc, round % 2);
    }
}

static void xrc_keys_belong_to_the_domain_of_the_named_queue(void)
{
    const struct xrc xrc = start_xrc();
    struct end *sender = xrc.sender;
    if (turn_of(sender)) {
        fill_pattern(sender->buffer, KIB, 0);
        complete(sender, xrc_request(&xrc, 1, IBV_WR_RDMA_WRITE, KIB), IBV_WC_SUCCESS);
        memset(sender->buffer, 0, KIB);
        complete(sender, xrc_request(&xrc, 1, IBV_WR_RDMA_READ, KIB), IBV_WC_SUCCESS);
        expect_pattern(sender->buffer, KIB, 0);
        complete(sender, xrc_request(&xrc, 0, IBV_WR_ATOMIC_FETCH_AND_ADD, 8), IBV_WC_SUCCESS);
        expect_bytes(sender->buffer, 8, 0);

        struct ibv_send_wr *wr = xrc_request(&xrc, 0, IBV_WR_RDMA_WRITE, KIB);
        wr->qp_type.xrc.remote_srqn = xrc.srq_numbers[1];
        complete(sender, wr, IBV_WC_REM_ACCESS_ERR);
    }
}

static void xrc_queue_of_another_domain_is_out_of_reach(void)
{
    const struct xrc xrc = start_xrc();
    if (turn_of(xrc.receivers[1])) {
        xrc.srq_numbers[1] = add_xrc_srq(xrc.receivers[1], open_domain(-1, O_CREAT));
        post_receive(xrc.receivers[1], 1, 0, KIB);
    }
    if (turn_of(xrc.sender)) {
        complete(xrc.sender, xrc_request(&xrc, 1, IBV_WR_SEND, 8), IBV_WC_REM_INV_REQ_ERR);
    }
}

static void xrc_receiver_lives_until_its_last_handle_is_closed(void)
{
    const struct xrc xrc = start_xrc();
    struct ibv_qp *opened = NULL;
    if (turn_of(xrc.receivers[1])) {
        struct ibv_qp_open_attr attr = {.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
                                                     IBV_QP_OPEN_ATTR_TYPE,
                                        .qp_num = xrc.receivers[0]->qp_num,
                                        .xrcd = xrc.domain,
                                        .qp_type = IBV_QPT_XRC_RECV};
        opened = ibv_open_qp(device(), &attr);
        assert_non_null(opened);
    }
    if (turn_of(xrc.receivers[0])) {
        assert_int_equal(ibv_destroy_qp(xrc.receivers[0]->qp), 0);
    }
    expect_xrc_send_arrives(&xrc, 1);
    if (turn_of(xrc.receivers[1])) {
        assert_int_equal(ibv_destroy_qp(opened), 0);
    }
    if (turn_of(xrc.sender)) {
        complete(xrc.sender, xrc_request(&xrc, 1, IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR);
    }
}

static void xrc_domain_is_named_by_its_file(void)
{
    const int file = fileno(tmpfile());
    struct end *end = new_end(0, (struct shape){0});
    assert_null(open_domain(file, 0));
    struct ibv_xrcd *domain = open_domain(file, O_CREAT | O_EXCL);
    add_xrc_srq(end, domain);
    assert_null(open_domain(file, O_CREAT | O_EXCL));
    assert_int_equal(ibv_close_xrcd(domain), EBUSY);
    assert_int_equal(ibv_destroy_srq(end->srq), 0);
    assert_int_equal(ibv_close_xrcd(domain), 0);
    assert_null(open_domain(file, 0));
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(queue_pairs_take_shared_receives_in_order), ROWS(transports)},
        {TEST(limit_fires_once_when_fewer_receives_remain)},
        {TEST(failed_queue_pair_leaves_shared_receives_to_the_others)},
        {TEST(queue_pair_with_a_shared_queue_takes_no_receives_of_its_own)},
        {TEST(xrc_connection_reaches_the_queues_of_several_processes)},
        {TEST(xrc_keys_belong_to_the_domain_of_the_named_queue)},
        {TEST(xrc_queue_of_another_domain_is_out_of_reach)},
        {TEST(xrc_receiver_lives_until_its_last_handle_is_closed)},
        {TEST(xrc_domain_is_named_by_its_file)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
