/* Good files mean what docs/fabrics.md says. */
#include "support.h"

static void assert_link(const struct vb_graph *graph, const char *name, const char *expected)
{
    const uint32_t port = port_named(graph, name);
    const struct vb_link link = vb_graph_link(graph, port);
    char peer[VB_PORT_NAME_MAX];
    char text[200];
    assert_int_not_equal(graph->ports[port].peer, VB_NONE);
    snprintf(text, sizeof text, "%s %ux%s %u",
             vb_graph_port_name(graph, graph->ports[port].peer, peer), link.rate.lanes,
             vb_speed_info(link.rate.speed)->name, 128U << link.mtu);
    assert_string_equal(text, expected);
}

static void trees_have_their_tiers(VB_UNUSED void **state)
{
    static const struct {
        const char *name;
        uint32_t nodes[4]; /* Adapters, leaves, spines and cores. */
    } trees[] = {
        {"fat-tree:4", {16, 8, 8, 4}},
        {SAMPLES "three-tiers.yaml", {128, 32, 32, 16}},
        {SAMPLES "oversubscribed.yaml", {192, 4, 1, 0}},
        {SAMPLES "rail-optimized.yaml", {256, 8, 4, 0}},
        {SAMPLES "dragonfly.yaml", {64, 16, 16, 0}},
    };
    for (size_t i = 0; i < VB_COUNT(trees); i++) {
        struct vb_graph graph = fabric_named(trees[i].name);
        uint32_t nodes[4] = {0};
        for (uint32_t node = 0; node < graph.node_count; node++) {
            nodes[graph.nodes[node].tier]++;
        }
        assert_memory_equal(nodes, trees[i].nodes, sizeof nodes);
        vb_graph_free(&graph);
    }
}

static void links_negotiate(VB_UNUSED void **state)
{
    struct vb_graph graph = fabric_named(SAMPLES "by-hand.yaml");
    assert_link(&graph, "node2/mlx5_0", "leaf1/2 4xNDR 4096");
    assert_link(&graph, "old1/mlx5_0", "leaf2/2 4xEDR 2048");
    assert_link(&graph, "leaf2/34", "spine2/2 2xNDR 4096");
    assert_int_equal(vb_graph_link(&graph, port_named(&graph, "leaf2/1")).delay_ps, 150000);
    vb_graph_free(&graph);

    graph = fabric_from("version: 1\r\nHosts:\r\n- {name: a, adapter: ConnectX-5}\r\n- name: b\r\n"
                        "topology: {kind: star, split: true}\r\n");
    assert_link(&graph, "a/mlx5_0", "leaf1/1 1xEDR 4096");
    assert_link(&graph, "b/mlx5_0", "leaf1/2 2xNDR 4096");
    assert_int_equal(graph.nodes[2].port_count, 128);
    vb_graph_free(&graph);
}

static void routers_divide_subnets(VB_UNUSED void **state)
{
    struct vb_graph graph = fabric_named(SAMPLES "two-sites.yaml");
    assert_int_equal(graph.subnet_count, 2);
    assert_int_equal(graph.ports[port_named(&graph, "router1/1")].subnet, 0);
    assert_int_equal(graph.ports[port_named(&graph, "west2/mlx5_0")].subnet, 1);
    assert_int_equal(vb_graph_link(&graph, port_named(&graph, "router1/2")).delay_ps, 500000000);
    vb_graph_free(&graph);
}

static void descriptions_name_the_twin(VB_UNUSED void **state)
{
    struct vb_graph graph = fabric_named(SAMPLES "lab.ibnetdiscover");
    assert_int_equal(graph.host_count, 2);
    assert_link(&graph, "gpu01/mlx5_0", "lab-leaf/1 4xHDR 4096");
    assert_link(&graph, "gpu01/mlx5_1", "lab-leaf/2 2xHDR 4096");
    assert_link(&graph, "H-0002c90300aa0030/mlx5_0/2", "lab-leaf/3 4xFDR 4096");
    assert_int_equal(graph.ports[port_named(&graph, "gpu01/mlx5_1")].lid, 12);
    assert_string_equal(vb_adapter_model(graph.nodes[0].model)->name, "connectx-6");
    vb_graph_free(&graph);

    graph = fabric_from(
        "\xef\xbb\xbf"
        "Chassis 1 (guid 0x5)\nSwitch 4 \"s\"\n[1][ext 7] \"a\"[1] w=1 s=3\n[2] \"b\" e=2\n"
        "Ca 1 \"a\" # \"ubuntu mlx5_0\"\nCa 1 \"b\" # \"ubuntu mlx5_0\"\n");
    assert_link(&graph, "s/1", "ubuntu/mlx5_0 1xDDR 4096");
    assert_link(&graph, "s/2", "b/mlx5_0 4xEDR 4096");
    vb_graph_free(&graph);
}

static void slurm_gives_rails_and_domains(VB_UNUSED void **state)
{
    struct vb_graph graph =
        fabric_from("switchname=a nodes=n[1-2],\\\n  m1 # rail 0\nSwitchName=b Nodes=n2\n");
    assert_link(&graph, "m1/mlx5_0", "a/3 4xNDR 4096");
    assert_link(&graph, "n2/mlx5_1", "b/1 4xNDR 4096");
    vb_graph_free(&graph);

    graph = fabric_from("BlockName=a Nodes=n[1-2]\nBlockName=b Nodes=n[3-5]\nBlockSizes=2\n");
    assert_int_equal(graph.hosts[1].nvlink_domain, 0);
    assert_int_equal(graph.hosts[4].nvlink_domain, 2);
    vb_graph_free(&graph);
}

static void assert_table(const struct vb_partitions *partitions, uint64_t guid, bool is_manager,
                         const char *expected)
{
    uint16_t pkeys[8];
    char text[41] = "";
    const uint32_t count =
        vb_partitions_table(partitions, guid, VB_GROUP_ADAPTERS, is_manager, pkeys, 8);
    for (uint32_t i = 0; i < count; i++) {
        snprintf(text + 5 * i, sizeof text - 5 * i, " %04x", pkeys[i]);
    }
    assert_string_equal(text + 1, expected);
}

static void partitions_follow_opensm(VB_UNUSED void **state)
{
    struct vb_partitions partitions;
    struct vb_error error;
    const char *path = file_with("a = 0x8080, defmember=full, sl=3 : 1, 0x2=limi ; a : 3=both;\n"
                                 "b, indx0, ipoib:\n mgid=ff12::1,sl=1 # a group\n 2=full;\n"
                                 "c=0x30 : 1=full, ALL, 2=full, 3=full, 3;");
    assert_true(vb_partitions_load(&partitions, path, &error));
    assert_table(&partitions, 1, false, "7fff 8080 0030");
    assert_table(&partitions, 2, false, "8001 7fff 0080 8030");
    assert_table(&partitions, 3, false, "7fff 8080 0080 0030");
    assert_table(&partitions, 4, true, "ffff 0030");
    assert_int_equal(partitions.list[1].service_level, 3);
    vb_partitions_free(&partitions);
}

static void partitions_take_names(VB_UNUSED void **state)
{
    struct vb_graph graph = fabric_from(
        "version: 1\nhosts: [{name: 'n[1-2]', adapters: {virtual_functions: 1}}]\ntopology: {kind: "
        "star}\n"
        "partitions: [{pkey: 1, limited: n2, full: ALL}, {pkey: 2, full: 'n[1-2]/mlx5_1'}]");
    assert_table(&graph.partitions, graph.nodes[0].guid, false, "7fff 8001");
    assert_table(&graph.partitions, graph.nodes[1].guid, false, "7fff 0001");
    assert_table(&graph.partitions, graph.functions[1].guid, false, "7fff 8001 8002");
    vb_graph_free(&graph);
}

static void scenarios_unfold_in_order(VB_UNUSED void **state)
{
    struct vb_graph graph = fabric_named("pair");
    struct vb_scenario scenario;
    struct vb_error error;
    const char *path =
        file_with("version: 1\nfaults:\n"
                  "- {at: 1s, link: leaf1/2, action: flap, count: 2, down: 1ms, up: 9ms}\n"
                  "- {at: 1010ms, link: node1/mlx5_0, action: degrade, rate: 100G}\n"
                  "- {at: 0, switch: leaf1, action: up}\n");
    static const unsigned expected[][2] = {
        {0, VB_FAULT_SWITCH_UP},    {1000, VB_FAULT_LINK_DOWN},    {1001, VB_FAULT_LINK_UP},
        {1010, VB_FAULT_LINK_DOWN}, {1010, VB_FAULT_LINK_DEGRADE}, {1011, VB_FAULT_LINK_UP}};
    assert_true(vb_scenario_load(&scenario, path, &graph, &error));
    assert_int_equal(scenario.count, VB_COUNT(expected));
    for (size_t i = 0; i < VB_COUNT(expected); i++) {
        assert_int_equal(scenario.faults[i].at_ns, expected[i][0] * UINT64_C(1000000));
        assert_int_equal(scenario.faults[i].kind, expected[i][1]);
    }
    assert_int_equal(scenario.faults[1].target, port_named(&graph, "leaf1/2"));
    assert_int_equal(vb_link_rate_mbps(scenario.faults[4].rate), 100000);
    vb_scenario_free(&scenario);
    vb_graph_free(&graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trees_have_their_tiers),
        cmocka_unit_test(links_negotiate),
        cmocka_unit_test(routers_divide_subnets),
        cmocka_unit_test(descriptions_name_the_twin),
        cmocka_unit_test(slurm_gives_rails_and_domains),
        cmocka_unit_test(partitions_follow_opensm),
        cmocka_unit_test(partitions_take_names),
        cmocka_unit_test(scenarios_unfold_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
