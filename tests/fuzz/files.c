/* The files that describe a fabric. Each is refused with its name, or gives a sound result. */
#include "fuzz.h"

#include "../model/support.h"
#include "plan/prices.h"
#include "relay/cipher.h"

#include <ctype.h>
#include <sys/stat.h>

static bool take_fabric(const uint8_t *bytes, size_t length)
{
    static writer *const writers[] = {vb_write_ibsim, vb_write_slurm, vb_write_graphviz};
    const struct vb_graph_choice choice = {.fabric = file_of(bytes, length)};
    struct vb_graph graph;
    struct vb_error error;
    if (!judge_reading(vb_graph_load(&graph, &choice, &error), choice.fabric, &error)) {
        return false;
    }
    for (uint32_t port = 0; port < graph.port_count; port++) {
        const uint32_t peer = graph.ports[port].peer;
        assert_true(peer == VB_NONE ||
                    (graph.ports[peer].peer == port && vb_graph_link(&graph, port).data_bps > 0));
    }
    if (graph.node_count < 200) {
        assert_survives_yaml(&graph);
        free(written(writers[length % VB_COUNT(writers)], &graph));
    }
    vb_graph_free(&graph);
    return true;
}

static void start_yaml(void)
{
    add_example("fabrics/by-hand.yaml");
    add_example("fabrics/tenants.yaml");
    add_example("fabrics/two-sites.yaml");
    add_text("version: 1\nhosts:\n- &a {name: 'a[1-9]', system: gb200-nvl72, storage: yes}\n"
             "- {<<: *a, name: b}\n"
             "topology: {kind: rail-optimized, ports: 16, tiers: 3, hosts_per_leaf: 4}\n");
    add_text("version: 1\nhosts: {name: 'a[1-12]'}\ntopology:\n  kind: dragonfly+\n  groups: 3\n"
             "  ports: 8\n  spines: 2\n  oversubscription: 2\n  hosts_per_leaf: 4\n");
}

static void start_ibnetdiscover(void)
{
    add_example("fabrics/lab.ibnetdiscover");
    add_text("width=3\nSwitch 8 \"s 1\"\n[1] \"a\"[2] w=2 s=4\n[2] \"r\"\n\n"
             "Hca 2 \"a\"\n[2] \"s 1\"[1] e=2\nRt 2 \"r\"\n");
}

static void start_iblinkinfo(void)
{
    add_text(
        "CA: a mlx5_0:\n"
        " 0x0b 2 1[  ] ==( 1X 10.0 Gbps Active/ LinkUp)==> 1 1[  ] \"s\" (Could be 4X )\n"
        "Switch: 0x0a s:\n 1 1[  ] ==( 1X 10.0 Gbps Active/ LinkUp)==> 2 1[  ] \"a mlx5_0\" ( )\n"
        " 1 2[  ] ==( Down/ Polling)==> [  ] \"\" ( )\n");
    add_text(
        "0x0a \"  s\" 1 1[  ] ==( 4X 53.125 Gbps Active/ LinkUp)==> 0x0b 2 1[  ] \"a HCA-1\" ( )\n"
        "0x0a \"  s\" 1 2[ 7] ==( 2X 53.125 Gbps Active/ LinkUp)==> 0x0c 3 1[  ] \"b\" ( )\n");
}

static void start_slurm(void)
{
    add_example("fabrics/topology.conf");
    add_text("BlockName=b1 Nodes=n[1-4]\nBlockName=b2 Nodes=\"n[5-8],\\\n m1\"\nBlockSizes=4,8\n");
}

static void start_partitions(void)
{
    add_example("fabrics/partitions.conf");
}

static bool take_partitions(const uint8_t *bytes, size_t length)
{
    const char *path = file_of(bytes, length);
    struct vb_graph graph = fabric_named("pair");
    struct vb_error error;
    const bool is_read = vb_partitions_load(&graph.partitions, path, &error);
    assert_int_equal(graph.partitions.count > 0, is_read);
    if (is_read) {
        assert_survives_yaml(&graph);
    }
    vb_graph_free(&graph);
    return judge_reading(is_read, path, &error);
}

static struct vb_graph scene;

static void start_scenario(void)
{
    scene = fabric_named(EXAMPLES "/fabrics/by-hand.yaml");
    add_example("fabrics/spine-failure.scenario.yaml");
}

static bool take_scenario(const uint8_t *bytes, size_t length)
{
    const char *path = file_of(bytes, length);
    struct vb_scenario scenario;
    struct vb_error error;
    const bool is_read = vb_scenario_load(&scenario, path, &scene, &error);
    for (uint32_t i = 0; i < scenario.count; i++) {
        const struct vb_fault *fault = &scenario.faults[i];
        assert_true(i == 0 || fault[-1].at_ns <= fault->at_ns);
        assert_true(fault->target <
                    (fault->kind >= VB_FAULT_SWITCH_DOWN ? scene.node_count : scene.port_count));
    }
    vb_scenario_free(&scenario);
    return judge_reading(is_read, path, &error);
}

static void start_prices(void)
{
    add_text("version: 1\ncurrency: EUR\nparts:\n  - {part: dgx-b300, price: 1.5, watts: 20}\n"
             "  - part: Cable-800G\n    price: 300\n");
}

static bool take_prices(const uint8_t *bytes, size_t length)
{
    const char *path = file_of(bytes, length);
    struct vb_error error;
    json_t *prices = vb_prices_load(path, &error);
    const bool is_read = prices != NULL;
    assert_true(!is_read || json_is_object(json_object_get(prices, "parts")));
    json_decref(prices);
    return judge_reading(is_read, path, &error);
}

static void start_key(void)
{
    struct vb_error error;
    assert_true(vb_cipher_load(&error));
    add_text("000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\n");
    add_text("\xef\xbb\xbf 0001020304050607 08090A0B0C0D0E0F\r\n1011121314151617 18191A1B1C1D1E1F");
}

static bool take_key(const uint8_t *bytes, size_t length)
{
    const char *path = file_of(bytes, length);
    struct vb_key key;
    struct vb_error error;
    assert_int_equal(chmod(path, S_IRUSR | S_IWUSR), 0);
    const bool is_read = vb_key_load(&key, path, &error);
    size_t digits = 0;
    for (size_t at = 0; is_read && at < length; at++) {
        if (isxdigit(bytes[at])) {
            assert_true(digits < 2 * sizeof key.bytes);
            const unsigned nibble = key.bytes[digits / 2] >> (digits % 2 == 0 ? 4 : 0) & 0xf;
            assert_int_equal("0123456789abcdef"[nibble], tolower(bytes[at]));
            digits++;
        }
    }
    assert_int_equal(digits, is_read ? 2 * sizeof key.bytes : 0);
    return judge_reading(is_read, path, &error);
}

const struct target file_targets[] = {
    {"yaml", start_yaml, take_fabric, .is_text = true, .cost = 2},
    {"ibnetdiscover", start_ibnetdiscover, take_fabric, .is_text = true, .cost = 3},
    {"iblinkinfo", start_iblinkinfo, take_fabric, .is_text = true, .cost = 3},
    {"slurm", start_slurm, take_fabric, .is_text = true, .cost = 3},
    {"partitions", start_partitions, take_partitions, .is_text = true, .cost = 5},
    {"scenario", start_scenario, take_scenario, .is_text = true, .cost = 5},
    {"prices", start_prices, take_prices, .is_text = true, .cost = 5},
    {"key", start_key, take_key, .is_text = true},
    {0},
};
