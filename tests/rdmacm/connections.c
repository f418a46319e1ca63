/* Connecting and disconnecting, and the ways in which that fails. */
#include "support.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static struct ibv_qp_attr attributes_of(struct ibv_qp *qp)
{
    struct ibv_qp_attr attr;
    struct ibv_qp_init_attr init;
    assert_int_equal(ibv_query_qp(qp, &attr, IBV_QP_DEST_QPN * 2 - 1, &init), 0);
    return attr;
}

static void parameters_and_private_data_cross_over(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    struct rdma_conn_param asked = {"hello",
                                    6,
                                    .responder_resources = 2,
                                    .initiator_depth = 5,
                                    .retry_count = 6,
                                    .rnr_retry_count = 3};
    assert_int_equal(rdma_connect(link.client, &asked), 0);

    struct rdma_cm_event *event = take_event(link.listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
    assert_string_equal(event->param.conn.private_data, "hello");
    assert_int_equal(event->param.conn.private_data_len, 56);
    assert_int_equal(event->param.conn.responder_resources, 5);
    assert_int_equal(event->param.conn.initiator_depth, 2);
    assert_int_equal(event->param.conn.qp_num, link.client->qp->qp_num);
    link.server = event->id;
    rdma_ack_cm_event(event);
    assert_memory_equal(rdma_get_peer_addr(link.server), rdma_get_local_addr(link.client),
                        sizeof(struct sockaddr_in));

    add_queue_pair(link.server);
    struct rdma_conn_param granted = {"welcome", 8, .responder_resources = 4, .initiator_depth = 1,
                                      .rnr_retry_count = 2};
    assert_int_equal(rdma_accept(link.server, &granted), 0);
    event = take_event(link.client, RDMA_CM_EVENT_ESTABLISHED, 0);
    assert_string_equal(event->param.conn.private_data, "welcome");
    assert_int_equal(event->param.conn.private_data_len, 196);
    rdma_ack_cm_event(event);
    expect_event(link.server, RDMA_CM_EVENT_ESTABLISHED, 0);

    const struct ibv_qp_attr client = attributes_of(link.client->qp);
    const struct ibv_qp_attr server = attributes_of(link.server->qp);
    assert_int_equal(client.max_rd_atomic, 4);
    assert_int_equal(client.rnr_retry, 2);
    assert_int_equal(server.rnr_retry, 3);
    assert_int_equal(server.retry_cnt, 6);
    assert_int_equal(client.sq_psn, server.rq_psn);
    assert_int_equal(client.ah_attr.is_global, is_ethernet(link.client->verbs));
    check_traffic(link.client, link.server);
    link_free(&link);
}

static void parameters_beyond_the_limits_are_refused(void **state)
{
    (void)state;
    const char data[57] = "";
    struct link link = link_prepare(RDMA_PS_TCP);
    assert_fails(rdma_connect(link.client, &(struct rdma_conn_param){.private_data = data,
                                                                     .private_data_len = 57}),
                 EINVAL);
    assert_fails(rdma_connect(link.client, &(struct rdma_conn_param){.initiator_depth = 17}),
                 EINVAL);
    assert_fails(rdma_disconnect(link.listener), EINVAL);
    link_establish(&link, &(struct rdma_conn_param){.private_data = data, .private_data_len = 56},
                   NULL);
    assert_fails(rdma_connect(link.client, NULL), EINVAL);
    assert_fails(rdma_accept(link.server, NULL), EINVAL);
    link_free(&link);
}

static void a_disconnect_reaches_both_ends_and_timewait_follows(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    link_establish(&link, NULL, NULL);
    assert_int_equal(rdma_disconnect(link.client), 0);
    assert_int_equal(attributes_of(link.client->qp).qp_state, IBV_QPS_ERR);
    expect_event(link.server, RDMA_CM_EVENT_DISCONNECTED, 0);
    assert_int_equal(attributes_of(link.server->qp).qp_state, IBV_QPS_RTS);
    assert_false(is_readable(link.server->channel->fd, 0));
    assert_int_equal(rdma_disconnect(link.server), 0);
    expect_event(link.client, RDMA_CM_EVENT_DISCONNECTED, 0);
    expect_event(link.client, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
    expect_event(link.server, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
    assert_false(is_readable(link.client->channel->fd, 0));
    link_free(&link);
}

static void a_disconnect_ends_when_the_peer_reads_no_events(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    link_establish(&link, NULL, NULL);
    assert_int_equal(rdma_disconnect(link.client), 0);
    expect_event(link.client, RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT);
    link_free(&link);
}

static void a_server_may_disconnect_before_it_reads_established(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    assert_int_equal(rdma_connect(link.client, NULL), 0);
    link.server = take_caller(link.listener);
    assert_int_equal(rdma_accept(link.server, NULL), 0);
    expect_event(link.client, RDMA_CM_EVENT_ESTABLISHED, 0);
    assert_int_equal(rdma_disconnect(link.server), 0);
    expect_event(link.client, RDMA_CM_EVENT_DISCONNECTED, 0);
    assert_int_equal(rdma_disconnect(link.client), 0);
    expect_event(link.server, RDMA_CM_EVENT_ESTABLISHED, 0);
    expect_event(link.server, RDMA_CM_EVENT_DISCONNECTED, 0);
    link_free(&link);
}

static void a_reject_carries_its_reason_and_data(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    assert_int_equal(rdma_connect(link.client, NULL), 0);
    link.server = take_caller(link.listener);
    assert_int_equal(rdma_reject(link.server, "busy", 5), 0);
    struct rdma_cm_event *event = take_event(link.client, RDMA_CM_EVENT_REJECTED, 28);
    assert_string_equal(event->param.conn.private_data, "busy");
    assert_int_equal(event->param.conn.private_data_len, 148);
    rdma_ack_cm_event(event);
    assert_int_equal(attributes_of(link.client->qp).qp_state, IBV_QPS_ERR);
    assert_false(is_readable(link.client->channel->fd, 0));
    link_free(&link);
}

static void no_listener_means_an_invalid_service(void **state)
{
    (void)state;
    struct rdma_cm_id *elsewhere = new_listener(RDMA_PS_TCP, address_of("0.0.0.0", 0));
    struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
    resolve(id, address_of("node2", port_of(elsewhere)));
    add_queue_pair(id);
    assert_int_equal(rdma_connect(id, NULL), 0);
    expect_event(id, RDMA_CM_EVENT_REJECTED, 8);
    free_id_and_channel(id);
    free_id_and_channel(elsewhere);
}

static void a_port_that_never_listens_rejects(void **state)
{
    (void)state;
    struct rdma_cm_id *bound = new_id(RDMA_PS_TCP);
    union address address = address_of("node1", 0);
    assert_int_equal(rdma_bind_addr(bound, &address.any), 0);
    struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
    resolve(id, address_of("node1", port_of(bound)));
    assert_int_equal(rdma_connect(id, &(struct rdma_conn_param){.qp_num = 1}), 0);
    expect_event(id, RDMA_CM_EVENT_REJECTED, 8);
    free_id_and_channel(id);
    free_id_and_channel(bound);
}

static void a_listener_that_goes_rejects_what_it_has_not_read(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    assert_int_equal(rdma_connect(link.client, NULL), 0);
    assert_true(is_readable(link.listener->channel->fd, PATIENCE_MS));
    free_id_and_channel(link.listener);
    expect_event(link.client, RDMA_CM_EVENT_REJECTED, 28);
    free_id_and_channel(link.client);
}

static void a_withdrawn_request_cannot_be_accepted(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    assert_int_equal(rdma_connect(link.client, NULL), 0);
    free_id_and_channel(link.client);
    link.client = NULL;
    link.server = take_caller(link.listener);
    assert_true(is_readable(link.server->channel->fd, PATIENCE_MS));
    assert_fails(rdma_accept(link.server, NULL), EINVAL);
    expect_event(link.server, RDMA_CM_EVENT_REJECTED, 4);
    link_free(&link);
}

static void a_killed_peer_disconnects_and_frees_its_port(void **state)
{
    (void)state;
    struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, address_of("0.0.0.0", 0));
    const pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_MS / 1000);
        new_listener(RDMA_PS_TCP, address_of("0.0.0.0", 7000));
        struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
        resolve(id, address_of("node1", port_of(listener)));
        add_queue_pair(id);
        rdma_connect(id, NULL);
        expect_event(id, RDMA_CM_EVENT_ESTABLISHED, 0);
        pause();
    }
    struct rdma_cm_id *server = take_caller(listener);
    assert_int_equal(rdma_accept(server, NULL), 0);
    expect_event(server, RDMA_CM_EVENT_ESTABLISHED, 0);
    kill(child, SIGKILL);
    expect_event(server, RDMA_CM_EVENT_DISCONNECTED, 0);
    assert_int_equal(waitpid(child, NULL, 0), child);

    struct rdma_cm_id *late = new_id(RDMA_PS_TCP);
    resolve(late, address_of("node1", 7000));
    assert_int_equal(rdma_connect(late, &(struct rdma_conn_param){.qp_num = 1}), 0);
    expect_event(late, RDMA_CM_EVENT_REJECTED, 8);
    free_id_and_channel(new_listener(RDMA_PS_TCP, address_of("0.0.0.0", 7000)));
    free_id_and_channel(late);
    free_id(server);
    free_id_and_channel(listener);
}

static struct link send_before_the_receive(uint8_t servers_count)
{
    struct link link = link_prepare(RDMA_PS_TCP);
    struct rdma_conn_param request = {.retry_count = 7, .rnr_retry_count = 7 - servers_count};
    link_establish(&link, &request, &(struct rdma_conn_param){.rnr_retry_count = servers_count});
    assert_int_equal(rdma_post_send(link.client, NULL, "early", 6, NULL, IBV_SEND_INLINE), 0);
    return link;
}

static void the_servers_rnr_count_of_0_fails_the_clients_send(void **state)
{
    (void)state;
    struct link link = send_before_the_receive(0);
    const struct ibv_wc completion = await_completion(link.client->send_cq);
    assert_int_equal(completion.status, IBV_WC_RNR_RETRY_EXC_ERR);
    assert_int_equal(completion.vendor_err, 0x87);
    link_free(&link);
}

static void the_servers_rnr_count_of_7_lets_the_clients_send_wait(void **state)
{
    (void)state;
    struct link link = send_before_the_receive(7);
    struct ibv_wc none;
    assert_int_equal(ibv_poll_cq(link.client->send_cq, 1, &none), 0);
    char received[8] = "";
    struct ibv_mr *region = rdma_reg_msgs(link.server, received, sizeof received);
    assert_int_equal(rdma_post_recv(link.server, NULL, received, sizeof received, region), 0);
    assert_int_equal(await_completion(link.client->send_cq).status, IBV_WC_SUCCESS);
    assert_int_equal(await_completion(link.server->recv_cq).status, IBV_WC_SUCCESS);
    assert_string_equal(received, "early");
    rdma_dereg_mr(region);
    link_free(&link);
}

static void move_by_hand(struct rdma_cm_id *id, struct ibv_qp *qp)
{
    for (enum ibv_qp_state next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
        struct ibv_qp_attr attr = {.qp_state = next};
        int mask = 0;
        assert_int_equal(rdma_init_qp_attr(id, &attr, &mask), 0);
        assert_int_equal(ibv_modify_qp(qp, &attr, mask), 0);
    }
}

static void an_outside_queue_pair_connects_by_hand(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    struct ibv_qp *outside = link.client->qp;
    link.client->qp = NULL;
    struct ibv_ece ece = {.vendor_id = 0x15b3, .options = 5};
    assert_int_equal(rdma_set_local_ece(link.client, &ece), 0);
    assert_int_equal(
        rdma_connect(link.client, &(struct rdma_conn_param){.qp_num = outside->qp_num}), 0);
    assert_fails(rdma_establish(link.client), EINVAL);

    struct rdma_cm_event *request = take_event(link.listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
    link.server = request->id;
    rdma_ack_cm_event(request);
    ece = (struct ibv_ece){0};
    assert_int_equal(rdma_get_remote_ece(link.server, &ece), 0);
    assert_int_equal(ece.options, 5);
    add_queue_pair(link.server);
    assert_int_equal(rdma_accept(link.server, NULL), 0);

    expect_event(link.client, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
    move_by_hand(link.client, outside);
    assert_int_equal(rdma_notify(link.server, IBV_EVENT_COMM_EST), 0);
    expect_event(link.server, RDMA_CM_EVENT_ESTABLISHED, 0);
    assert_int_equal(rdma_establish(link.client), 0);
    assert_false(is_readable(link.server->channel->fd, 0));
    assert_fails(rdma_notify(link.server, IBV_EVENT_COMM_EST), EISCONN);
    link.client->qp = outside;
    check_traffic(link.client, link.server);
    link_free(&link);
}

static void connections_leave_no_descriptor_behind(void **state)
{
    (void)state;
    size_t settled = 0;
    for (int round = 0; round < 50; round++) {
        struct link link = link_prepare(RDMA_PS_TCP);
        link_establish(&link, NULL, NULL);
        link_free(&link);
        settled = round == 0 ? open_descriptors() : settled;
    }
    assert_int_equal(open_descriptors(), settled);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_and_private_data_cross_over),
        cmocka_unit_test(parameters_beyond_the_limits_are_refused),
        cmocka_unit_test(a_disconnect_reaches_both_ends_and_timewait_follows),
        cmocka_unit_test(a_disconnect_ends_when_the_peer_reads_no_events),
        cmocka_unit_test(a_server_may_disconnect_before_it_reads_established),
        cmocka_unit_test(a_reject_carries_its_reason_and_data),
        cmocka_unit_test(no_listener_means_an_invalid_service),
        cmocka_unit_test(a_port_that_never_listens_rejects),
        cmocka_unit_test(a_listener_that_goes_rejects_what_it_has_not_read),
        cmocka_unit_test(a_withdrawn_request_cannot_be_accepted),
        cmocka_unit_test(a_killed_peer_disconnects_and_frees_its_port),
        cmocka_unit_test(the_servers_rnr_count_of_0_fails_the_clients_send),
        cmocka_unit_test(the_servers_rnr_count_of_7_lets_the_clients_send_wait),
        cmocka_unit_test(an_outside_queue_pair_connects_by_hand),
        cmocka_unit_test(connections_leave_no_descriptor_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
