/* What is written reads back as the same fabric, as far as each format can say. */
#include "support.h"

#define ANY(...) ((const char *[]){__VA_ARGS__})[draw(VB_COUNT(((const char *[]){__VA_ARGS__})))]

static const char *any_limit(void)
{
    return ANY("", "", ", width: 1x", ", width: 2", ", speed: FDR10", ", rate: 100G", ", mtu: 1024",
               ", rate: 4xQDR", ", length: 1.25m", ", length: 100km");
}

static const char *any_oddity(void)
{
    return ANY("", "", ", description: 'it''s \"#1\", lid 5 w=4: [a]'", ", description: ''",
               ", rate: 12xQDR", ", mtu: 2048", ", lid: 77, lmc: 2",
               ", device_id: 7, vendor_id: 9");
}

static void cable_at_random(FILE *out, VB_UNUSED const struct vb_graph *none)
{
    const unsigned hosts = 1 + draw(12);
    const unsigned switches = 1 + draw(5);
    unsigned used[6] = {0};
    fputs("version: 1\nhosts:\n", out);
    for (unsigned i = 0; i < hosts; i++) {
        fprintf(
            out, "- {name: h%02u, adapters: [{model: %s, ports: 2, virtual_functions: %u%s}]}\n",
            i + 5, ANY("connectx-5", "connectx-6", "connectx-8"), (unsigned)draw(3), any_oddity());
    }
    fputs("routers: [{name: r}]\nswitches:\n", out);
    for (unsigned i = 0; i < switches; i++) {
        fprintf(out, "- {name: s%u, model: %s%s}\n", i,
                ANY("quantum", "quantum-2, split: yes", "quantum-x800, latency: 1us, buffer: 1MiB"),
                any_oddity());
    }
    fprintf(out, "links:\n- {from: r/2, to: s0/%u}\n", ++used[0]);
    for (unsigned i = 0; i < hosts; i++) {
        const unsigned to = draw(switches);
        fprintf(out, "- {from: h%02u/mlx5_0/%s, to: s%u/%u%s}\n", i + 5, ANY("1", "2"), to,
                ++used[to], any_limit());
    }
    for (unsigned i = draw(10); i > 0; i--) {
        const unsigned from = draw(switches);
        const unsigned to = draw(switches);
        fprintf(out, "- {from: s%u/%u, ", from, ++used[from]);
        fprintf(out, "to: s%u/%u%s}\n", to, ++used[to], any_limit());
    }
    fprintf(out, "ports: [{port: s0/1%s}, {port: h05/mlx5_0/2, guid: 0x99, lid: 3}]\n",
            any_limit());
    fprintf(out, "partitions: [{pkey: 5, %s: h05, both: %s, ipoib: %s}]\n", ANY("full", "limited"),
            ANY("ALL", "SELF", "s0", "0x1234"), ANY("true", "false"));
}

/* The same GUIDs at both ends of the same cables, at the same rates. */
static void assert_survives_ibnetdiscover(const struct vb_graph *graph)
{
    char *text = written(vb_write_ibnetdiscover, graph);
    struct vb_graph copy = fabric_from(text);
    assert_int_equal(copy.node_count, graph->node_count);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const struct vb_node *node = &graph->nodes[i];
        const struct vb_node *twin = copy.nodes;
        while (twin->guid != node->guid) {
            assert_true(++twin < copy.nodes + copy.node_count);
        }
        assert_string_equal(twin->description, node->description);
        assert_int_equal(twin->port_count, node->port_count);
        for (uint32_t number = 1; number <= node->port_count; number++) {
            const uint32_t peer = graph->ports[node->first_port + number].peer;
            const uint32_t twin_peer = copy.ports[twin->first_port + number].peer;
            assert_int_equal(twin_peer == VB_NONE, peer == VB_NONE);
            if (peer != VB_NONE) {
                assert_int_equal(copy.ports[twin_peer].guid, graph->ports[peer].guid);
                assert_int_equal(copy.ports[twin_peer].number, graph->ports[peer].number);
                assert_int_equal(vb_graph_link(&copy, twin_peer).data_bps,
                                 vb_graph_link(graph, peer).data_bps);
            }
        }
    }
    assert_survives_yaml(&copy);
    vb_graph_free(&copy);
    free(text);
}

static void assert_survives_slurm(const struct vb_graph *graph)
{
    char *text = written(vb_write_slurm, graph);
    struct vb_graph copy = fabric_from(text);
    char *again = written(vb_write_slurm, &copy);
    assert_int_equal(copy.host_count, graph->host_count);
    assert_string_equal(again, text);
    vb_graph_free(&copy);
    free(again);
    free(text);
}

static void assert_survives_all(struct vb_graph graph)
{
    assert_survives_yaml(&graph);
    assert_survives_slurm(&graph);
    if (graph.link_layer == VB_INFINIBAND) {
        assert_survives_ibnetdiscover(&graph);
    }
    vb_graph_free(&graph);
}

static void presets_and_samples(VB_UNUSED void **state)
{
    static const char *const names[] = {"pair",
                                        "star:100",
                                        "fat-tree:6",
                                        "dgx-h100:33",
                                        "dgx-b300:4",
                                        "gb200-nvl72:2",
                                        (SAMPLES "by-hand.yaml"),
                                        (SAMPLES "dragonfly.yaml"),
                                        (SAMPLES "tenants.yaml"),
                                        (SAMPLES "two-sites.yaml")};
    for (size_t i = 0; i < VB_COUNT(names); i++) {
        assert_survives_all(fabric_named(names[i]));
    }
}

static void random_cabling(VB_UNUSED void **state)
{
    for (int round = 0; round < 300; round++) {
        char *text = written(cable_at_random, NULL);
        assert_survives_all(fabric_from(text));
        free(text);
    }
}

/* A design may be refused for want of ports. One that is not must reach every host. */
static void random_designs(VB_UNUSED void **state)
{
    int built = 0;
    for (int round = 0; round < 300; round++) {
        char text[400];
        struct vb_graph graph;
        struct vb_error error;
        snprintf(
            text, sizeof text,
            "version: 1\nlink_layer: %s\nhosts: [{name: 'n[1-%u]'%s}]\ntopology: {kind: %s%s%s}",
            ANY("infiniband", "infiniband", "ethernet"), 1 + (unsigned)draw(40),
            ANY("", "", ", adapters: {count: 2}", ", system: gb200-nvl72"),
            ANY("fat-tree", "fat-tree, tiers: 2", "fat-tree, tiers: 3", "rail-optimized",
                "top-of-rack", "dragonfly+", "dragonfly+, groups: 3"),
            ANY(", ports: 8", ", ports: 12", ", ports: 16, spines: 2",
                ", ports: 16, hosts_per_leaf: 2"),
            ANY("", "", ", oversubscription: 2", ", oversubscription: '3:1'"));
        if (!try_fabric(&graph, text, &error)) {
            assert_int_equal(error.status, VB_EXIT_USAGE);
            continue;
        }
        for (uint32_t i = 0; i < graph.adapter_count; i++) {
            assert_int_not_equal(graph.ports[graph.nodes[i].first_port + 1].peer, VB_NONE);
        }
        if (graph.subnet_count != 1) {
            fail_msg("%u separate parts:\n%s", graph.subnet_count, text);
        }
        assert_survives_all(graph);
        built++;
    }
    assert_in_range(built, 150, 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(presets_and_samples),
        cmocka_unit_test(random_cabling),
        cmocka_unit_test(random_designs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
