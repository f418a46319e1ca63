/* The UDP port space: service lookups and multicast. */
#include "support.h"

static void check_datagram(struct rdma_cm_id *from, struct rdma_ud_param *way,
                           struct rdma_cm_id *to)
{
    char received[sizeof(struct ibv_grh) + 8] = "";
    struct ibv_mr *region = rdma_reg_msgs(to, received, sizeof received);
    assert_int_equal(rdma_post_recv(to, NULL, received, sizeof received, region), 0);
    struct ibv_ah *handle = ibv_create_ah(from->pd, &way->ah_attr);
    assert_non_null(handle);
    assert_int_equal(way->qkey, RDMA_UDP_QKEY);
    assert_int_equal(
        rdma_post_ud_send(from, NULL, "news", 5, NULL, IBV_SEND_INLINE, handle, way->qp_num), 0);
    assert_int_equal(await_completion(from->send_cq).status, IBV_WC_SUCCESS);
    assert_int_equal(await_completion(to->recv_cq).status, IBV_WC_SUCCESS);
    assert_string_equal(received + sizeof(struct ibv_grh), "news");
    ibv_destroy_ah(handle);
    rdma_dereg_mr(region);
}

static void a_lookup_gives_the_servers_queue_pair(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_UDP);
    assert_int_equal(rdma_connect(link.client, &(struct rdma_conn_param){.private_data = "who",
                                                                         .private_data_len = 4}),
                     0);
    struct rdma_cm_event *event = take_event(link.listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
    assert_string_equal(event->param.ud.private_data, "who");
    assert_int_equal(event->param.ud.private_data_len, 180);
    link.server = event->id;
    rdma_ack_cm_event(event);
    add_queue_pair(link.server);
    assert_int_equal(rdma_accept(link.server, &(struct rdma_conn_param){.private_data = "me",
                                                                        .private_data_len = 3}),
                     0);

    event = take_event(link.client, RDMA_CM_EVENT_ESTABLISHED, 0);
    assert_string_equal(event->param.ud.private_data, "me");
    check_datagram(link.client, &event->param.ud, link.server);
    rdma_ack_cm_event(event);
    assert_false(is_readable(link.server->channel->fd, 0));
    link_free(&link);
}

static void a_failed_lookup_is_unreachable(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_UDP);
    assert_int_equal(rdma_connect(link.client, NULL), 0);
    link.server = take_caller(link.listener);
    assert_int_equal(rdma_reject(link.server, NULL, 0), 0);
    expect_event(link.client, RDMA_CM_EVENT_UNREACHABLE, 2);
    link_free(&link);

    struct rdma_cm_id *id = new_id(RDMA_PS_UDP);
    resolve(id, address_of("node2", 7000));
    assert_int_equal(rdma_connect(id, NULL), 0);
    expect_event(id, RDMA_CM_EVENT_UNREACHABLE, 1);
    free_id_and_channel(id);
}

static struct rdma_cm_id *join(union address *group, uint32_t flags, struct rdma_ud_param *way)
{
    struct rdma_cm_id *id = new_id(RDMA_PS_UDP);
    struct rdma_cm_join_mc_attr_ex attr = {
        RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS, flags, &group->any};
    assert_fails(rdma_join_multicast_ex(id, &attr, group), EINVAL);
    assert_int_equal(rdma_resolve_addr(id, NULL, &group->any, 1000), 0);
    expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
    add_queue_pair(id);
    assert_int_equal(rdma_join_multicast_ex(id, &attr, group), 0);
    struct rdma_cm_event *event = take_event(id, RDMA_CM_EVENT_MULTICAST_JOIN, 0);
    assert_ptr_equal(event->param.ud.private_data, group);
    *way = event->param.ud;
    rdma_ack_cm_event(event);
    return id;
}

static void use_group(const char *name)
{
    union address group = address_of(name, 0);
    struct rdma_ud_param way;
    struct rdma_cm_id *member = join(&group, RDMA_MC_JOIN_FLAG_FULLMEMBER, &way);
    struct rdma_cm_id *sender = join(&group, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER, &way);
    char unused[64];
    struct ibv_mr *region = rdma_reg_msgs(sender, unused, sizeof unused);
    assert_int_equal(rdma_post_recv(sender, NULL, unused, sizeof unused, region), 0);
    check_datagram(sender, &way, member);
    assert_int_equal(ibv_poll_cq(sender->recv_cq, 1, &(struct ibv_wc){0}), 0);

    assert_int_equal(rdma_leave_multicast(member, &group.any), 0);
    assert_fails(rdma_leave_multicast(member, &group.any), EADDRNOTAVAIL);
    assert_int_not_equal(ibv_detach_mcast(member->qp, &way.ah_attr.grh.dgid, way.ah_attr.dlid), 0);
    rdma_dereg_mr(region);
    free_id_and_channel(member);
    free_id_and_channel(sender);
}

static void groups_deliver_to_full_members_only(void **state)
{
    (void)state;
    use_group("239.1.2.3");
    use_group("ff05::77");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lookup_gives_the_servers_queue_pair),
        cmocka_unit_test(a_failed_lookup_is_unreachable),
        cmocka_unit_test(groups_deliver_to_full_members_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
