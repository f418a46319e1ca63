/* Every reader, on seeded mutations of good files. It must refuse, naming the file, or give a sound
 * result. An argument multiplies the rounds. */
#include "model/files/source.h"
#include "support.h"

#include <ctype.h>

enum {
    TEXT_MAX = 8192
};

static long rounds = 600;

static void replace(char *text, size_t at, size_t removed, const char *added, size_t length)
{
    char copy[TEXT_MAX];
    snprintf(copy, sizeof copy, "%.*s%.*s%s", (int)at, text, (int)length, added,
             text + at + strnlen(text + at, removed));
    memcpy(text, copy, strlen(copy) + 1);
}

static void mutate(char *text)
{
    static const char *const pieces[] = {
        "0",    "1",     "2",  "254", "255",    "65536", "4294967296", "0xffffffffffffffff",
        "-1",   "[1-3]", "[",  "]",   "{",      "}",     "(",          ")",
        "\"",   "'",     ",",  ":",   ";",      "=",     "#",          "/",
        "\\\n", "\n",    " ",  "\t",  "&a ",    "*a",    "<<: ",       "---\n",
        "\xff", "\x1b",  "%s", "ALL", "12xSDR", "2x",    " w=16",      ""};
    const size_t length = strlen(text);
    size_t at = draw(length + 1);
    const char *other = text + draw(length + 1);
    const char *piece = pieces[draw(VB_COUNT(pieces))];
    switch (draw(8)) {
    case 0:
        replace(text, at, draw(4) == 0 ? length : draw(12), "", 0);
        break;
    case 1:
        replace(text, at, draw(2), piece, strlen(piece));
        break;
    case 2:
        replace(text, at, draw(8), other, draw(40));
        break;
    case 3: /* A line is repeated elsewhere, or */
    case 4: /* lost. */
        at += strcspn(text + at, "\n");
        other += strcspn(other, "\n");
        if (draw(2) == 0 && *other != '\0') {
            replace(text, at, 0, other, 1 + strcspn(other + 1, "\n"));
        } else if (at < length) {
            replace(text, at, 1 + strcspn(text + at + 1, "\n"), "", 0);
        }
        break;
    default: /* Another number leaves the syntax whole, and so reaches further. */
        at += strcspn(text + at, "0123456789");
        piece = pieces[draw(10)];
        replace(text, at, draw(2) + 1, piece, strlen(piece));
    }
}

typedef bool attempt(const char *path, struct vb_error *error);

static void fuzz(const char *seed, attempt *read)
{
    long accepted = 0;
    for (long round = 0; round < rounds; round++) {
        char text[TEXT_MAX];
        struct vb_error error;
        snprintf(text, sizeof text, "%s", seed);
        for (uint64_t changes = 1 + draw(3); changes > 0; changes--) {
            mutate(text);
        }
        const char *path = file_with(text);
        if (read(path, &error)) {
            accepted++;
            continue;
        }
        assert_int_equal(error.status, VB_EXIT_USAGE);
        assert_memory_equal(error.message, path, strlen(path));
        for (const char *at = error.message; *at != '\0'; at++) {
            assert_false(iscntrl((uint8_t)*at));
        }
    }
    assert_in_range(accepted, rounds / 100, rounds - rounds / 100);
}

static void fuzz_sample(const char *path, attempt *read)
{
    struct vb_source source;
    struct vb_error error;
    assert_true(vb_source_open(&source, path, &error));
    fuzz(source.text, read);
    vb_source_close(&source, true);
}

static bool read_fabric(const char *path, struct vb_error *error)
{
    static writer *const writers[] = {vb_write_ibsim, vb_write_slurm, vb_write_graphviz};
    struct vb_graph graph;
    if (!vb_graph_load(&graph, &(struct vb_graph_choice){.fabric = path}, error)) {
        return false;
    }
    for (uint32_t port = 0; port < graph.port_count; port++) {
        const uint32_t peer = graph.ports[port].peer;
        assert_true(peer == VB_NONE ||
                    (graph.ports[peer].peer == port && vb_graph_link(&graph, port).data_bps > 0));
    }
    if (graph.node_count < 200) {
        assert_survives_yaml(&graph);
        free(written(writers[draw(VB_COUNT(writers))], &graph));
    }
    vb_graph_free(&graph);
    return true;
}

static void yaml(VB_UNUSED void **state)
{
    fuzz_sample(SAMPLES "by-hand.yaml", read_fabric);
    fuzz_sample(SAMPLES "tenants.yaml", read_fabric);
    fuzz_sample(SAMPLES "two-sites.yaml", read_fabric);
    fuzz("version: 1\nhosts:\n- &a {name: 'a[1-9]', system: gb200-nvl72, storage: yes}\n- {<<: *a, "
         "name: b}\n"
         "topology: {kind: rail-optimized, ports: 16, tiers: 3, spines: 2, hosts_per_leaf: 4}\n",
         read_fabric);
    fuzz("version: 1\nhosts: {name: 'a[1-12]'}\ntopology:\n  kind: dragonfly+\n  groups: 3\n  "
         "ports: 8\n"
         "  spines: 2\n  oversubscription: 2\n  hosts_per_leaf: 4\n",
         read_fabric);
}

static void ibnetdiscover_and_ibsim(VB_UNUSED void **state)
{
    fuzz_sample(SAMPLES "lab.ibnetdiscover", read_fabric);
    fuzz("width=3\nSwitch 8 \"s 1\"\n[1] \"a\"[2] w=2 s=4\n[2] \"r\"\n\nHca 2 \"a\"\n[2] \"s "
         "1\"[1] e=2\nRt 2 \"r\"\n",
         read_fabric);
}

static void iblinkinfo(VB_UNUSED void **state)
{
    fuzz("CA: a mlx5_0:\n 0x0b 2 1[  ] ==( 1X 10.0 Gbps Active/ LinkUp)==> 1 1[  ] \"s\" (Could be "
         "4X )\n"
         "Switch: 0x0a s:\n 1 1[  ] ==( 1X 10.0 Gbps Active/ LinkUp)==> 2 1[  ] \"a mlx5_0\" ( )\n"
         " 1 2[  ] ==( Down/ Polling)==> [  ] \"\" ( )\n",
         read_fabric);
    fuzz("0x0a \"  s\" 1 1[  ] ==( 4X 53.125 Gbps Active/ LinkUp)==> 0x0b 2 1[  ] \"a HCA-1\" ( )\n"
         "0x0a \"  s\" 1 2[ 7] ==( 2X 53.125 Gbps Active/ LinkUp)==> 0x0c 3 1[  ] \"b\" ( )\n",
         read_fabric);
}

static void slurm(VB_UNUSED void **state)
{
    fuzz_sample(SAMPLES "topology.conf", read_fabric);
    fuzz("BlockName=b1 Nodes=n[1-4]\nBlockName=b2 Nodes=\"n[5-8],\\\n m1\"\nBlockSizes=4,8\n",
         read_fabric);
}

static bool read_partitions(const char *path, struct vb_error *error)
{
    struct vb_graph graph = fabric_named("pair");
    const bool read = vb_partitions_load(&graph.partitions, path, error);
    assert_int_equal(graph.partitions.count > 0, read);
    if (read) {
        assert_survives_yaml(&graph);
    }
    vb_graph_free(&graph);
    return read;
}

static void partitions(VB_UNUSED void **state)
{
    fuzz_sample(SAMPLES "partitions.conf", read_partitions);
}

static bool read_scenario(const char *path, struct vb_error *error)
{
    struct vb_graph graph = fabric_named(SAMPLES "by-hand.yaml");
    struct vb_scenario scenario;
    const bool read = vb_scenario_load(&scenario, path, &graph, error);
    for (uint32_t i = 0; i < scenario.count; i++) {
        const struct vb_fault *fault = &scenario.faults[i];
        assert_true(i == 0 || fault[-1].at_ns <= fault->at_ns);
        assert_true(fault->target <
                    (fault->kind >= VB_FAULT_SWITCH_DOWN ? graph.node_count : graph.port_count));
    }
    vb_scenario_free(&scenario);
    vb_graph_free(&graph);
    return read;
}

static void scenarios(VB_UNUSED void **state)
{
    fuzz_sample(SAMPLES "spine-failure.scenario.yaml", read_scenario);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(yaml),       cmocka_unit_test(ibnetdiscover_and_ibsim),
        cmocka_unit_test(iblinkinfo), cmocka_unit_test(slurm),
        cmocka_unit_test(partitions), cmocka_unit_test(scenarios),
    };
    rounds *= argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
