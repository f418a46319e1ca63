/* Properties of the routing engines, seen in the tables that the manager writes. */
#include "rig.h"

#include "daemon/credit_loop.h"
#include "live/fabric/tables.h"

#include <stdlib.h>

enum {
    FABRICS = 300,
    FAULTS = 5,
    TREE_HOSTS = 54, /* In fat-tree:6. */
};

static uint32_t credit_loop_length(const struct rig *rig)
{
    struct vb_credit_loop loop;
    assert_true(vb_credit_loop_find(rig->fabric, &loop));
    for (uint32_t i = 0; i < loop.length; i++) {
        const uint32_t entry = vb_fabric_port(rig->fabric, loop.ports[i])->peer;
        assert_int_equal(vb_fabric_port(rig->fabric, entry)->node,
                         vb_fabric_port(rig->fabric, loop.ports[(i + 1) % loop.length])->node);
    }
    free(loop.ports);
    return loop.length;
}

static void check_hosts(const struct rig *rig, bool shortest)
{
    const uint32_t count = rig->fabric->adapter_count;
    for (uint32_t pair = 0; pair < count * count; pair++) {
        const uint32_t from = rig_port(rig, pair / count);
        const uint32_t to = rig_port(rig, pair % count);
        const uint32_t distance = rig_distance(rig, from, to);
        struct vb_route route;
        if (from == to) {
            continue;
        }
        assert_int_equal(vb_route_between(rig->fabric, from, to, &route), distance != VB_NONE);
        assert_int_not_equal(route.end, VB_ROUTE_LOOP);
        assert_true(distance == VB_NONE || !shortest || route.hop_count == distance);
    }
}

/* Diagnostics send by LID between any two ends, even from one spine to another. */
static void check_switches(const struct rig *rig)
{
    const struct vb_graph *graph = &rig->plan.graph;
    for (uint32_t pair = 0; pair < graph->node_count * graph->node_count; pair++) {
        const struct vb_node *sender = &graph->nodes[pair / graph->node_count];
        const struct vb_node *taker = &graph->nodes[pair % graph->node_count];
        const uint32_t from = sender->first_port + (sender->kind != VB_NODE_SWITCH);
        const uint32_t to = taker->first_port + (taker->kind != VB_NODE_SWITCH);
        const struct vb_route_query query = {
            .port = from, .dlid = vb_port_state(rig->fabric, to)->lid, .management = true};
        struct vb_route route;
        if (from != to && rig_distance(rig, from, to) != VB_NONE) {
            assert_true(vb_route_trace(rig->fabric, &query, &route));
            assert_int_equal(route.port, to);
        }
    }
}

static void check_engine(enum vb_routing_engine engine)
{
    for (int round = 0; round < FABRICS; round++) {
        struct rig rig;
        if (round % 10 == 0) {
            rig_preset(&rig, "fat-tree:4");
        } else {
            rig_random(&rig);
        }
        rig.plan.settings.routing = engine;
        rig.plan.settings.lmc = (uint8_t)draw(2);
        rig_start(&rig);
        for (int fault = 0; fault <= FAULTS; fault++) {
            check_hosts(&rig, engine == VB_ROUTING_MIN_HOP);
            check_switches(&rig);
            assert_true(engine == VB_ROUTING_MIN_HOP || credit_loop_length(&rig) == 0);
            rig_random_fault(&rig);
        }
        rig_stop(&rig);
    }
}

static void min_hop_joins_all_that_is_connected_by_shortest_paths(VB_UNUSED void **state)
{
    check_engine(VB_ROUTING_MIN_HOP);
}

static void up_down_joins_all_that_is_connected_without_credit_loops(VB_UNUSED void **state)
{
    check_engine(VB_ROUTING_UP_DOWN);
}

static void fat_tree_joins_all_that_is_connected_without_credit_loops(VB_UNUSED void **state)
{
    check_engine(VB_ROUTING_FAT_TREE);
}

static void shortest_paths_round_a_ring_make_a_credit_loop(VB_UNUSED void **state)
{
    static const uint8_t hosts[] = {1, 1, 1, 1, 1};
    for (uint8_t engine = 0; vb_routing_engine_names[engine] != NULL; engine++) {
        struct rig rig;
        rig_switches(&rig, VB_COUNT(hosts), hosts);
        for (uint32_t i = 0; i < VB_COUNT(hosts); i++) {
            rig_cable(&rig, i, (i + 1) % VB_COUNT(hosts));
        }
        rig.plan.settings.routing = engine;
        rig_start(&rig);
        assert_int_equal(credit_loop_length(&rig),
                         engine == VB_ROUTING_MIN_HOP ? VB_COUNT(hosts) : 0);
        rig_stop(&rig);
    }
}

static void no_two_flows_of_a_shift_share_a_link_of_a_fat_tree(VB_UNUSED void **state)
{
    struct rig rig;
    rig_preset(&rig, "fat-tree:6");
    rig_start(&rig);
    check_hosts(&rig, true);
    uint32_t *last_shift = calloc(rig.fabric->port_count, sizeof *last_shift);
    for (uint32_t shift = 1; shift < TREE_HOSTS; shift++) {
        for (uint32_t host = 0; host < TREE_HOSTS; host++) {
            struct vb_route route;
            assert_true(vb_route_between(rig.fabric, rig_port(&rig, host),
                                         rig_port(&rig, (host + shift) % TREE_HOSTS), &route));
            for (uint32_t hop = 0; hop < route.hop_count; hop++) {
                assert_int_not_equal(last_shift[route.hops[hop]], shift);
                last_shift[route.hops[hop]] = shift;
            }
        }
    }
    free(last_shift);
    rig_stop(&rig);
}

static bool is_whole(const struct rig *rig, const struct vb_route *route)
{
    bool whole = true;
    for (uint32_t hop = 0; hop < route->hop_count; hop++) {
        whole &= vb_port_state(rig->fabric, route->hops[hop])->logical == VB_PORT_ACTIVE;
    }
    return whole;
}

static void trace_all(const struct rig *rig, struct vb_route *routes)
{
    for (uint32_t pair = 0; pair < TREE_HOSTS * TREE_HOSTS; pair++) {
        vb_route_between(rig->fabric, rig_port(rig, pair / TREE_HOSTS),
                         rig_port(rig, pair % TREE_HOSTS), &routes[pair]);
    }
}

static void a_fault_in_a_fat_tree_moves_only_the_routes_that_it_broke(VB_UNUSED void **state)
{
    static struct vb_route before[TREE_HOSTS * TREE_HOSTS];
    static struct vb_route after[TREE_HOSTS * TREE_HOSTS];
    uint32_t broken = 0;
    struct rig rig;
    rig_preset(&rig, "fat-tree:6");
    rig_start(&rig);
    trace_all(&rig, before);
    for (int round = 0; round < 100; round++) {
        rig_random_fault(&rig);
        trace_all(&rig, after);
        for (size_t pair = 0; pair < VB_COUNT(before); pair++) {
            if (is_whole(&rig, &before[pair])) {
                assert_int_equal(after[pair].hop_count, before[pair].hop_count);
                assert_memory_equal(after[pair].hops, before[pair].hops,
                                    before[pair].hop_count * sizeof(uint32_t));
            } else {
                broken++;
            }
        }
        rig_mend(&rig);
    }
    assert_true(broken > 0);
    rig_stop(&rig);
}

static void mending_every_fault_restores_the_first_tables(VB_UNUSED void **state)
{
    for (int round = 0; round < FABRICS; round++) {
        struct rig rig;
        rig_random(&rig);
        rig.plan.settings.routing = (uint8_t)draw(3);
        rig_start(&rig);
        const size_t size = (size_t)(rig.manager.linear_top + 1) * rig.fabric->switch_count;
        uint8_t *first = memcpy(malloc(size), vb_linear_row(rig.fabric, 0), size);
        for (int fault = 0; fault < FAULTS; fault++) {
            rig_random_fault(&rig);
        }
        rig_mend(&rig);
        assert_memory_equal(first, vb_linear_row(rig.fabric, 0), size);
        free(first);
        rig_stop(&rig);
    }
}

static void the_simulator_s_static_hops_are_the_tables(VB_UNUSED void **state)
{
    for (int round = 0; round < FABRICS; round++) {
        struct rig rig;
        rig_random(&rig);
        rig.plan.settings.routing = (uint8_t)draw(3);
        rig_start(&rig);
        const struct vb_graph *graph = &rig.plan.graph;
        struct vb_routing *routing = vb_routing_new(graph, rig.plan.settings.routing, NULL);
        const uint32_t to = rig_port(&rig, (uint32_t)draw(graph->host_count));
        for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
            const uint8_t hop = vb_routing_static_hop(routing, node, to, 0);
            assert_int_equal(hop == 0 ? VB_NO_ROUTE : hop,
                             vb_linear_entry(rig.fabric, node, vb_port_state(rig.fabric, to)->lid));
        }
        vb_routing_free(routing);
        rig_stop(&rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(min_hop_joins_all_that_is_connected_by_shortest_paths),
        cmocka_unit_test(up_down_joins_all_that_is_connected_without_credit_loops),
        cmocka_unit_test(fat_tree_joins_all_that_is_connected_without_credit_loops),
        cmocka_unit_test(shortest_paths_round_a_ring_make_a_credit_loop),
        cmocka_unit_test(no_two_flows_of_a_shift_share_a_link_of_a_fat_tree),
        cmocka_unit_test(a_fault_in_a_fat_tree_moves_only_the_routes_that_it_broke),
        cmocka_unit_test(mending_every_fault_restores_the_first_tables),
        cmocka_unit_test(the_simulator_s_static_hops_are_the_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
