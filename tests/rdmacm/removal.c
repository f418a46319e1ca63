/* What ids see when their device goes. It runs under `--inject unplug`, which the first send sets
 * off. */
#include "support.h"

#include <fcntl.h>

static void expect_no_event(struct rdma_cm_id *id)
{
    struct rdma_cm_event *event = NULL;
    assert_int_equal(fcntl(id->channel->fd, F_SETFL, O_NONBLOCK), 0);
    assert_fails(rdma_get_cm_event(id->channel, &event), EAGAIN);
    assert_false(is_readable(id->channel->fd, 0));
}

static void each_id_of_the_device_is_told_once(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    link_establish(&link, NULL, NULL);
    struct rdma_event_channel *own = rdma_create_event_channel();
    assert_int_equal(rdma_migrate_id(link.server, own), 0);
    struct rdma_cm_id *bound = new_listener(RDMA_PS_TCP, address_of("node1", 0));
    struct rdma_cm_id *wildcard = new_listener(RDMA_PS_TCP, address_of("0.0.0.0", 0));
    expect_no_event(link.client);

    struct ibv_send_wr send = {.opcode = IBV_WR_SEND};
    assert_int_equal(ibv_post_send(link.client->qp, &send, &(struct ibv_send_wr *){NULL}), 0);
    struct rdma_cm_id *const attached[] = {link.client, link.server, bound};
    for (size_t i = 0; i < sizeof attached / sizeof attached[0]; i++) {
        expect_event(attached[i], RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
        expect_no_event(attached[i]);
    }
    expect_no_event(wildcard);

    struct rdma_cm_id *late = new_id(RDMA_PS_TCP);
    union address address = address_of("node1", 0);
    assert_fails(rdma_bind_addr(late, &address.any), ENODEV);
    free_id_and_channel(late);
    free_id_and_channel(wildcard);
    free_id_and_channel(bound);
    link_free(&link);
    rdma_destroy_event_channel(own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_id_of_the_device_is_told_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
