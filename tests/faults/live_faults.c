/* What a verbs program sees of faults. tests/e2e/faults/test_live_faults.py runs each test on a
 * fabric of its own, where node1 and node2 have a leaf each, and there are two spines. */
#include "fixture/traffic.h"

#include <stdio.h>
#include <stdlib.h>

static void verbena(const char *arguments)
{
    char command[128];
    snprintf(command, sizeof command, "verbena %s", arguments);
    assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */
}

/* Skips the port's other events, such as the manager's request to register again. */
static void await_port_event(enum ibv_event_type type)
{
    struct ibv_async_event event;
    do {
        event = next_event(type);
        assert_int_equal(event.element.port_num, PORT);
    } while (event.event_type != IBV_EVENT_PORT_ERR && event.event_type != IBV_EVENT_PORT_ACTIVE);
    assert_int_equal(event.event_type, type);
}

static void port_events_follow_the_cable(void)
{
    struct end *end = start_pair((struct shape){0});
    if (turn_of(end)) {
        verbena("link down node1/mlx5_0");
        await_port_event(IBV_EVENT_PORT_ERR);
        assert_int_equal(port_attr().state, IBV_PORT_DOWN);
        verbena("link up node1/mlx5_0");
        await_port_event(IBV_EVENT_PORT_ACTIVE);
        assert_int_equal(port_attr().state, IBV_PORT_ACTIVE);
    }
    if (turn_of(end->peer)) {
        expect_no_event();
    }
    expect_write_lands(end);
}

static void request_outlasts_an_outage_within_its_retries(void)
{
    struct end *end = start_pair((struct shape){.timeout = 18});
    if (turn_of(end)) {
        verbena("link down node2/mlx5_0");
        fill_pattern(end->buffer, KIB, 0);
        const uint64_t id = post(end, request(end, IBV_WR_RDMA_WRITE, 0, KIB));
        expect_no_wc(end);
        verbena("link up node2/mlx5_0");
        expect_wc(end, id, IBV_WC_SUCCESS);
    }
    if (turn_of(end->peer)) {
        expect_pattern(end->peer->buffer, KIB, 0);
    }
}

static void connection_is_rerouted_round_either_spine(void)
{
    static const char *const steps[] = {"switch down spine1", "switch up spine1",
                                        "switch down spine2"};
    struct end *end = start_pair((struct shape){.timeout = 17});
    for (size_t i = 0; i < COUNT(steps); i++) {
        if (turn_of(end)) {
            verbena(steps[i]);
        }
        expect_write_lands(end);
        expect_send_arrives(end->peer, 3 * KIB);
    }
}

static void connection_fails_when_no_route_is_left(void)
{
    struct end *end = start_pair((struct shape){.timeout = SHORT_TIMEOUT});
    if (turn_of(end)) {
        verbena("switch down spine1");
        verbena("switch down spine2");
        const uint64_t first = post(end, request(end, IBV_WR_RDMA_WRITE, 0, 8));
        const uint64_t second = post(end, request(end, IBV_WR_RDMA_WRITE, 0, 8));
        expect_wc(end, first, IBV_WC_RETRY_EXC_ERR);
        expect_wc(end, second, IBV_WC_WR_FLUSH_ERR);
    }
}

/* The ports have two LIDs each, of which the environment gives the one that spine1 carries. The
 * manager is too slow to help. */
static void connection_migrates_when_its_spine_dies(void)
{
    struct end *end = new_pair((struct shape){.timeout = SHORT_TIMEOUT});
    struct end *own = own_end(end);
    const char *lid = getenv(is_mine(end) ? "NODE2_LID" : "NODE1_LID");
    own->attr.ah_attr.dlid = lid != NULL ? (uint16_t)strtoul(lid, NULL, 10) : 0;
    bring_up(own);
    own->attr.alt_ah_attr = own->attr.ah_attr;
    own->attr.alt_ah_attr.dlid ^= 1;
    own->attr.alt_port_num = PORT;
    own->attr.alt_timeout = SHORT_TIMEOUT;
    own->attr.path_mig_state = IBV_MIG_REARM;
    assert_int_equal(ibv_modify_qp(own->qp, &own->attr, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE),
                     0);
    expect_write_lands(end);
    expect_no_event();
    if (turn_of(end)) {
        verbena("switch down spine1 --no-wait");
    }
    expect_write_lands(end);
    expect_send_arrives(end->peer, 3 * KIB);
    expect_event(IBV_EVENT_PATH_MIG, own->qp);
}

/* The cables between the leaves and the spines carry 1024 bytes at most. */
static void packets_above_a_links_mtu_are_lost(void)
{
    struct end *end = new_pair((struct shape){.timeout = SHORT_TIMEOUT});
    own_end(end)->attr.path_mtu = IBV_MTU_4096;
    bring_up(own_end(end));
    if (turn_of(end)) {
        transfer(end, IBV_WR_RDMA_WRITE, 0, KIB);
        complete(end, request(end, IBV_WR_RDMA_WRITE, 0, KIB + 1), IBV_WC_RETRY_EXC_ERR);
    }
}

int main(int argc, char **argv)
{
    const struct test tests[] = {
        {TEST(port_events_follow_the_cable)},
        {TEST(request_outlasts_an_outage_within_its_retries)},
        {TEST(connection_is_rerouted_round_either_spine)},
        {TEST(connection_fails_when_no_route_is_left)},
        {TEST(connection_migrates_when_its_spine_dies)},
        {TEST(packets_above_a_links_mtu_are_lost)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
