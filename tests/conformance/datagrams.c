/* Unreliable datagrams: addressing, the GRH, Q_Keys and multicast. */
#include "fixture/traffic.h"

#include <endian.h>
#include <netinet/ip.h>

enum {
    MULTICAST_QPN = 0xffffff,
    MULTICAST_LID = 0xc001,
};

static const struct shape datagram = {.type = IBV_QPT_UD};

static uint32_t mtu_bytes(void)
{
    return 128U << port_attr().active_mtu;
}

static void datagram_up_to_the_mtu_arrives_after_forty_bytes(void)
{
    struct end *end = start_pair(datagram);
    const uint32_t lengths[] = {0, 1, 24, 100, 1000, mtu_bytes()};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        expect_send_arrives(end, lengths[i]);
    }
}

static void completion_names_the_sender_well_enough_to_reply(void)
{
    struct end *client = start_pair(datagram);
    struct end *server = client->peer;
    if (turn_of(server)) {
        post_receive(server, 1, 0, KIB);
    }
    if (turn_of(client)) {
        struct ibv_send_wr *wr = request(client, IBV_WR_SEND_WITH_IMM, 0, 8);
        wr->imm_data = 77;
        complete(client, wr, IBV_WC_SUCCESS);
    }
    if (turn_of(server)) {
        struct ibv_wc wc = expect_wc(server, 1, IBV_WC_SUCCESS);
        assert_int_equal(wc.src_qp, client->qp_num);
        assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM | (on_ethernet() ? IBV_WC_GRH : 0));
        assert_int_equal(wc.imm_data, 77);
        assert_true(on_ethernet() || wc.slid == client->path_here.dlid);
        server->ah = ibv_create_ah_from_wc(server->pd, &wc, (void *)server->buffer, PORT);
        assert_non_null(server->ah);
    }
    expect_send_arrives(server, 100);
}

static void check_ipv4_header(const struct end *receiver, const struct ibv_wc *wc)
{
    const int ipv4_packet = 2;
    const struct iphdr *header = (const void *)(receiver->buffer + GRH_BYTES - sizeof *header);
    assert_int_equal(wc->sl & 7, ipv4_packet);
    assert_int_equal(header->version, 4);
    assert_int_equal(header->ihl, 5);
    assert_int_equal(header->protocol, IPPROTO_UDP);
    assert_memory_equal(&header->saddr, receiver->peer->path_here.grh.dgid.raw + 12, 4);
    assert_memory_equal(&header->daddr, receiver->path_here.grh.dgid.raw + 12, 4);
    uint32_t sum = 0;
    for (size_t i = 0; i < sizeof *header / 2; i++) {
        sum += ((const uint16_t *)(receiver->buffer + GRH_BYTES - sizeof *header))[i];
    }
    assert_int_equal(sum % 0xffff, 0);
}

static void check_grh(const struct end *receiver, const struct ibv_wc *wc)
{
    const struct ibv_grh *grh = (const void *)receiver->buffer;
    assert_int_equal(wc->sl, 5);
    assert_int_equal(be32toh(grh->version_tclass_flow), 6U << 28 | 0x20 << 20 | 0x12345);
    assert_int_equal(grh->next_hdr, 0x1b);
    assert_memory_equal(&grh->sgid, &receiver->peer->path_here.grh.dgid, sizeof grh->sgid);
    assert_memory_equal(&grh->dgid, &receiver->path_here.grh.dgid, sizeof grh->dgid);
}

static void global_datagram_brings_its_network_header(void)
{
    struct end *sender = start_pair(datagram);
    struct end *receiver = sender->peer;
    if (turn_of(receiver)) {
        post_receive(receiver, 1, 0, KIB);
    }
    if (turn_of(sender)) {
        struct ibv_ah_attr path = receiver->path_here;
        path.is_global = 1;
        path.sl = 5;
        path.grh.traffic_class = 0x20;
        path.grh.flow_label = 0x12345;
        sender->ah = ibv_create_ah(sender->pd, &path);
        fill_pattern(sender->buffer, 100, 0);
        transfer(sender, IBV_WR_SEND, 0, 100);
    }
    if (turn_of(receiver)) {
        const struct ibv_wc wc = expect_wc(receiver, 1, IBV_WC_SUCCESS);
        assert_true(wc.wc_flags & IBV_WC_GRH);
        expect_pattern(receiver->buffer + GRH_BYTES, 100, 0);
        (on_ethernet() ? check_ipv4_header : check_grh)(receiver, &wc);
    }
}

static void undeliverable_datagrams_vanish_without_an_error(void)
{
    struct end *sender = start_pair(datagram);
    if (turn_of(sender->peer)) {
        post_receive(sender->peer, 1, 0, KIB);
    }
    if (turn_of(sender)) {
        request(sender, IBV_WR_SEND, 0, 1)->wr.ud.remote_qkey = QKEY + 1;
        complete(sender, &sender->wr, IBV_WC_SUCCESS);
        request(sender, IBV_WR_SEND, 0, 2)->wr.ud.remote_qpn = 0xfffff0;
        complete(sender, &sender->wr, IBV_WC_SUCCESS);
        transfer(sender, IBV_WR_SEND, 0, 3);
        transfer(sender, IBV_WR_SEND, 0, 4); /* Finds no receive. */
    }
    if (turn_of(sender->peer)) {
        assert_int_equal(expect_wc(sender->peer, 1, IBV_WC_SUCCESS).byte_len, GRH_BYTES + 3);
        expect_no_wc(sender->peer);
    }
}

static void qkey_with_its_top_bit_set_means_the_senders_own(void)
{
    struct end *sender = start_loopback(datagram);
    post_receive(sender->peer, 1, 0, KIB);
    request(sender, IBV_WR_SEND, 0, 8)->wr.ud.remote_qkey = 0x80000000;
    complete(sender, &sender->wr, IBV_WC_SUCCESS);
    expect_wc(sender->peer, 1, IBV_WC_SUCCESS);
}

static void datagram_over_the_mtu_is_a_local_error(void)
{
    struct end *sender = start_loopback(datagram);
    complete(sender, request(sender, IBV_WR_SEND, 0, 4097), IBV_WC_LOC_LEN_ERR);
    await_state(sender, IBV_QPS_SQE);
}

static void receive_without_room_for_the_header_fails(void)
{
    struct end *sender = start_loopback(datagram);
    post_receive(sender->peer, 1, 0, 100 + GRH_BYTES - 1);
    transfer(sender, IBV_WR_SEND, 0, 100);
    expect_wc(sender->peer, 1, IBV_WC_LOC_LEN_ERR);
}

static struct ibv_ah_attr group_path(const struct end *end)
{
    static const union ibv_gid infiniband = {.raw = {0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [15] = 9}};
    static const union ibv_gid ipv4 = {.raw = {[10] = 0xff, 0xff, 239, 1, 2, 9}};
    struct ibv_ah_attr path = end->path_here;
    path.is_global = 1;
    path.grh.dgid = on_ethernet() ? ipv4 : infiniband;
    path.dlid = on_ethernet() ? 0 : MULTICAST_LID;
    return path;
}

static void send_to_group(struct end *sender, uint32_t length)
{
    struct ibv_ah_attr path = group_path(sender);
    struct ibv_send_wr *wr = request(sender, IBV_WR_SEND, 0, length);
    wr->wr.ud.ah = ibv_create_ah(sender->pd, &path);
    wr->wr.ud.remote_qpn = MULTICAST_QPN;
    assert_non_null(wr->wr.ud.ah);
    fill_pattern(sender->buffer, length, length);
    complete(sender, wr, IBV_WC_SUCCESS);
}

static void expect_from_group(struct end *member, uint64_t id, uint32_t length)
{
    const struct ibv_wc wc = expect_wc(member, id, IBV_WC_SUCCESS);
    assert_int_equal(wc.byte_len, GRH_BYTES + length);
    assert_true(wc.wc_flags & IBV_WC_GRH);
    expect_pattern(member->buffer + id * KIB + GRH_BYTES, length, length);
}

static void multicast_reaches_each_member_once_until_it_detaches(void)
{
    start_team(3);
    struct end *sender = new_end(0, datagram);
    struct end *members[] = {new_end(1, datagram), new_end(1, datagram), new_end(2, datagram)};
    const struct ibv_ah_attr group = group_path(members[0]);
    introduce(sender, members[0]);
    for (size_t i = 0; i < COUNT(members); i++) {
        if (turn_of(members[i])) {
            bring_up(members[i]);
            post_receive(members[i], 0, 0, KIB);
            post_receive(members[i], 1, KIB, KIB);
            assert_int_equal(ibv_attach_mcast(members[i]->qp, &group.grh.dgid, group.dlid), 0);
            assert_int_equal(ibv_attach_mcast(members[i]->qp, &group.grh.dgid, group.dlid), 0);
        }
    }
    if (turn_of(sender)) {
        bring_up(sender);
        send_to_group(sender, 100);
    }
    if (turn_of(members[0])) {
        expect_from_group(members[0], 0, 100);
        assert_int_equal(ibv_detach_mcast(members[0]->qp, &group.grh.dgid, group.dlid), 0);
    }
    if (turn_of(sender)) {
        send_to_group(sender, 200);
    }
    for (size_t i = 1; i < COUNT(members); i++) {
        if (turn_of(members[i])) {
            expect_from_group(members[i], 0, 100);
            expect_from_group(members[i], 1, 200);
        }
    }
    if (turn_of(members[0])) {
        expect_no_wc(members[0]);
    }
}

static void only_datagram_queue_pairs_join_groups_and_must_leave_them(void)
{
    const struct end *member = start_loopback(datagram);
    const struct end *connected = start_loopback((struct shape){0});
    const struct ibv_ah_attr group = group_path(member);
    const union ibv_gid *unicast = &member->path_here.grh.dgid;
    assert_int_equal(ibv_attach_mcast(connected->qp, &group.grh.dgid, group.dlid), EINVAL);
    assert_int_equal(ibv_attach_mcast(member->qp, unicast, group.dlid), EINVAL);
    assert_int_equal(ibv_detach_mcast(member->qp, &group.grh.dgid, group.dlid), EINVAL);
    assert_int_equal(ibv_attach_mcast(member->qp, &group.grh.dgid, group.dlid), 0);
    assert_int_equal(ibv_destroy_qp(member->qp), EBUSY);
    assert_int_equal(ibv_detach_mcast(member->qp, &group.grh.dgid, group.dlid), 0);
    assert_int_equal(ibv_destroy_qp(member->qp), 0);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(datagram_up_to_the_mtu_arrives_after_forty_bytes)},
        {TEST(completion_names_the_sender_well_enough_to_reply)},
        {TEST(global_datagram_brings_its_network_header)},
        {TEST(undeliverable_datagrams_vanish_without_an_error)},
        {TEST(qkey_with_its_top_bit_set_means_the_senders_own)},
        {TEST(datagram_over_the_mtu_is_a_local_error)},
        {TEST(receive_without_room_for_the_header_fails)},
        {TEST(multicast_reaches_each_member_once_until_it_detaches)},
        {TEST(only_datagram_queue_pairs_join_groups_and_must_leave_them)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
