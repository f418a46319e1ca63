/* Event channels, synchronous ids and migration. */
#include "support.h"

#include "compat/rdmacm/newer.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/time.h>

static struct rdma_cm_id *id_with_waiting_event(void)
{
    struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
    union address peer = address_of("node2", 7000);
    assert_int_equal(rdma_resolve_addr(id, NULL, &peer.any, 1000), 0);
    return id;
}

static void a_channel_is_readable_only_while_an_event_waits(void **state)
{
    (void)state;
    struct rdma_cm_id *id = id_with_waiting_event();
    struct rdma_event_channel *channel = id->channel;
    assert_int_equal(fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
    expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
    assert_false(is_readable(channel->fd, 0));
    struct rdma_cm_event *event = NULL;
    assert_fails(rdma_get_cm_event(channel, &event), EAGAIN);

    assert_int_equal(rdma_resolve_route(id, 1000), 0);
    assert_true(is_readable(channel->fd, 0));
    free_id(id);
    assert_false(is_readable(channel->fd, 0));
    rdma_destroy_event_channel(channel);
}

static void migration_takes_events_and_connections_along(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    link_establish(&link, NULL, NULL);
    struct rdma_cm_id *waiting = id_with_waiting_event();
    struct rdma_event_channel *old = waiting->channel;
    assert_int_equal(rdma_migrate_id(waiting, link.client->channel), 0);
    assert_false(is_readable(old->fd, 0));
    expect_event(waiting, RDMA_CM_EVENT_ADDR_RESOLVED, 0);

    assert_int_equal(rdma_migrate_id(link.server, old), 0);
    assert_int_equal(rdma_disconnect(link.client), 0);
    assert_false(is_readable(link.listener->channel->fd, 0));
    expect_event(link.server, RDMA_CM_EVENT_DISCONNECTED, 0);

    assert_int_equal(rdma_migrate_id(waiting, NULL), 0);
    assert_int_equal(rdma_resolve_route(waiting, 1000), 0);
    assert_int_equal(waiting->event->event, RDMA_CM_EVENT_ROUTE_RESOLVED);
    free_id(waiting);
    link_free(&link);
    rdma_destroy_event_channel(old);
}

static struct rdma_cm_id *new_endpoint(const char *node, int flags)
{
    struct rdma_addrinfo *info = NULL;
    struct rdma_cm_id *id = NULL;
    struct ibv_qp_init_attr attr = {.cap = {4, 4, 1, 1, 64}, .sq_sig_all = 1};
    assert_int_equal(
        rdma_getaddrinfo(node, "7010", &(struct rdma_addrinfo){.ai_flags = flags}, &info), 0);
    assert_int_equal(rdma_create_ep(&id, info, NULL, &attr), 0);
    rdma_freeaddrinfo(info);
    return id;
}

static void *accept_one(void *listener)
{
    struct rdma_cm_id *id = NULL;
    return rdma_get_request(listener, &id) == 0 && rdma_accept(id, NULL) == 0 ? id : NULL;
}

static void synchronous_calls_return_their_outcome(void **state)
{
    (void)state;
    struct rdma_cm_id *client = new_endpoint("node1", 0);
    assert_fails(rdma_connect(client, NULL), ECONNREFUSED);
    assert_int_equal(client->event->status, 8);
    rdma_destroy_ep(client);

    struct rdma_cm_id *listener = new_endpoint(NULL, RAI_PASSIVE);
    assert_int_equal(rdma_listen(listener, 1), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, accept_one, listener), 0);
    client = new_endpoint("node1", 0);
    assert_int_equal(rdma_connect(client, NULL), 0);
    void *server = NULL;
    pthread_join(thread, &server);
    assert_non_null(server);
    check_traffic(client, server);
    rdma_destroy_ep(server);
    assert_int_equal(rdma_disconnect(client), 0);
    assert_int_equal(client->event->event, RDMA_CM_EVENT_DISCONNECTED);
    rdma_destroy_ep(client);
    rdma_destroy_ep(listener);
}

static atomic_bool acknowledged;

static void *destroy_and_tell(void *id)
{
    rdma_destroy_id(id);
    return acknowledged ? id : NULL;
}

static void destroying_an_id_waits_for_its_acknowledgements(void **state)
{
    (void)state;
    struct rdma_cm_id *id = id_with_waiting_event();
    struct rdma_event_channel *channel = id->channel;
    struct rdma_cm_event *event = take_event(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
    assert_int_equal(rdma_resolve_route(id, 1000), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, destroy_and_tell, id), 0);
    while (is_readable(channel->fd, 0)) {
        sched_yield(); /* The waiting event goes as the destruction begins. */
    }
    acknowledged = true;
    rdma_ack_cm_event(event);
    void *in_order = NULL;
    pthread_join(thread, &in_order);
    assert_non_null(in_order);
    rdma_destroy_event_channel(channel);
}

static void *wait_for_event(void *channel)
{
    struct rdma_cm_event *event = NULL;
    rdma_get_cm_event(channel, &event);
    return NULL;
}

static void ignore_signal(int number)
{
    (void)number;
}

static void a_wait_ends_with_a_signal_or_a_cancellation(void **state)
{
    (void)state;
    struct rdma_event_channel *channel = rdma_create_event_channel();
    struct sigaction previous;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_signal}, &previous);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    struct rdma_cm_event *event = NULL;
    assert_fails(rdma_get_cm_event(channel, &event), EINTR);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    sigaction(SIGALRM, &previous, NULL);

    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, wait_for_event, channel), 0);
    pthread_cancel(thread);
    void *result = NULL;
    pthread_join(thread, &result);
    assert_ptr_equal(result, PTHREAD_CANCELED);
    rdma_destroy_event_channel(channel);
}

static void destroying_a_channel_ends_its_connections(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    link_establish(&link, NULL, NULL);
    rdma_destroy_event_channel(link.client->channel);
    expect_event(link.server, RDMA_CM_EVENT_DISCONNECTED, 0);
    free_id(link.client);
    link.client = NULL;
    link_free(&link);
}

static void ids_outnumber_the_soft_descriptor_limit(void **state)
{
    (void)state;
    enum {
        LIMIT = 128
    };
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, limit.rlim_max}), 0);
    struct rdma_event_channel *channel = rdma_create_event_channel();
    struct rdma_cm_id *ids[2 * LIMIT];
    for (int i = 0; i < 2 * LIMIT; i++) {
        assert_int_equal(rdma_create_id(channel, &ids[i], NULL, RDMA_PS_TCP), 0);
        resolve(ids[i], address_of("node2", 7000));
    }
    for (int i = 0; i < 2 * LIMIT; i++) {
        free_id(ids[i]);
    }
    rdma_destroy_event_channel(channel);
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void newer_calls_post_their_events(void **state)
{
    (void)state;
    const enum rdma_cm_event_type address_info_resolved = 16;
    const enum rdma_cm_event_type user = 18;
    const uint64_t argument = 0x0123456789abcdef;
    struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
    assert_fails(rdma_write_cm_event(id, RDMA_CM_EVENT_ESTABLISHED, 0, 0), EINVAL);
    assert_int_equal(rdma_write_cm_event(id, user, 3, argument), 0);
    struct rdma_cm_event *event = take_event(id, user, 3);
    assert_memory_equal(&event->param, &argument, sizeof argument);
    rdma_ack_cm_event(event);

    struct rdma_addrinfo *info = NULL;
    assert_fails(rdma_query_addrinfo(id, &info), ENOENT);
    assert_int_equal(rdma_resolve_addrinfo(id, "node2", "7000", NULL), 0);
    expect_event(id, address_info_resolved, 0);
    assert_int_equal(rdma_query_addrinfo(id, &info), 0);
    const union address expected = address_of("node2", 7000);
    assert_memory_equal(info->ai_dst_addr, &expected, info->ai_dst_len);
    rdma_freeaddrinfo(info);
    free_id_and_channel(id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_channel_is_readable_only_while_an_event_waits),
        cmocka_unit_test(migration_takes_events_and_connections_along),
        cmocka_unit_test(synchronous_calls_return_their_outcome),
        cmocka_unit_test(destroying_an_id_waits_for_its_acknowledgements),
        cmocka_unit_test(a_wait_ends_with_a_signal_or_a_cancellation),
        cmocka_unit_test(destroying_a_channel_ends_its_connections),
        cmocka_unit_test(ids_outnumber_the_soft_descriptor_limit),
        cmocka_unit_test(newer_calls_post_their_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
