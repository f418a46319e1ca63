/* Bad files: each error names the line and the cause. */
#include "support.h"

#define HOSTS "version: 1\nhosts: [{name: 'n[1-2]'}]\n"
#define SWITCH HOSTS "switches: [{name: s}]\n"
#define STAR HOSTS "topology: {kind: star}\n"
#define NET "Switch 4 \"s\"\n[1] \"a\"[1]\nHca 1 \"a\"\n"

struct refusal {
    const char *text;
    const char *message;
};

static void assert_refused(bool read, const struct vb_error *error, const char *message)
{
    if (read || strstr(error->message, message) == NULL) {
        fail_msg("expected \"%s\", got \"%s\"", message, read ? "success" : error->message);
    }
    assert_int_equal(error->status, VB_EXIT_USAGE);
}

static void assert_no_fabric(const char *text, const char *message)
{
    struct vb_graph graph;
    struct vb_error error;
    assert_refused(try_fabric(&graph, text, &error), &error, message);
    assert_null(graph.nodes);
}

static void fabrics(VB_UNUSED void **state)
{
    static const struct refusal refusals[] = {
        {"# nothing\n", ": the file is empty"},
        {"hello", ":1: expected ibnetdiscover output, a Slurm"},
        {"hosts: []", ":1: the key 'version' is missing"},
        {"new: 1\nversion: 2", ":2: unknown version '2'"},
        {HOSTS, ":1: nothing cables the hosts"},
        {HOSTS "topolgy: {}", "(did you mean 'topology'?)"},
        {HOSTS "hosts: []", ":3: the key 'hosts' is given twice"},
        {HOSTS "topology:\n  kind: star\n  switch: quantum2",
         ":5: unknown switch model 'quantum2'"},
        {HOSTS "topology: {kind: star, switch: quantum-x80}", "(did you mean 'quantum-x800'?)"},
        {HOSTS "topology: {kind: star, switch: spectrum-4}", ":3: switch model spectrum-4 is for"},
        {HOSTS "topology: {kind: fat-tree, groups: 2}", ":3: 'groups' is only for"},
        {"version: 1\nhosts: [{name: n[1-2]}]", "put a name with a range in quotes"},
        {"version: 1\nhosts:\n\t- name: n", "indent with spaces"},
        {"version: 1\nhosts:\n- name: a\n- name: A", ":4: the name 'A' is used twice"},
        {"version: 1\nhosts:\n- name: 'n[1-999999999]'", "more than 65536 hosts"},
        {"version: 1\n# caf\xe9 \n", ":2: invalid trailing UTF-8"},
        {SWITCH "links:\n- {from: n1/mlx5_0, to: s/1}\n- {from: n2/mlx5_0, to: s/1}",
         ":6: port s/1 is cabled twice: it already goes to n1/mlx5_0"},
        {SWITCH "links: [{from: n1/mlx5_0, to: s/65}]", ":4: no port 's/65'"},
        {SWITCH "links: [{from: 'n[1-2]/mlx5_0', to: s/1}]", ":4: 'from' names 2 ports"},
        {SWITCH "links: [{from: s/1, to: s/2, length: 3ft}]", ":4: a length is like"},
        {SWITCH "links: [{from: s/1, to: s/2, width: 3}]", ":4: unknown rate '3x'"},
        {STAR "switches:\n- {name: a, guid: 7}\n- {name: b, guid: 7}",
         ":6: GUID 0x0000000000000007"},
        {STAR "partitions: [{pkey: 1}, {pkey: 0x8001}]", ":4: pkey 0x0001 is used twice"},
        {STAR "partitions: [{pkey: 1, full: n3}]", ":4: unknown host or switch 'n3'"},
        {STAR "partitions: /missing.conf", ":4: /missing.conf: cannot read it"},
        {STAR "---\n" STAR, ":4: a second YAML document"},
        {"a: &a [*a]", ":1: no anchor '&a' ends before"},
        {"[[[[[[[[[[[[[[[[[[[[", ":1: more than 16 levels"},
        {NET "[1] \"s\"[2]\n", ":4: port a/mlx5_0 is cabled twice"},
        {NET "[2] \"s\"[2]\n", ":4: no port 2: \"a\" has ports 1 to 1"},
        {NET "[1] \"t\"[1]\n", ":4: the cable goes to \"t\", which"},
        {NET "[1] \"s", ":4: the line ends before its '\"'"},
        {NET "Hca 1 \"a\"\n", ":4: node \"a\" is already on line 3"},
        {NET "include \"x\"\n", ":4: expected a node"},
        {"SwitchName=a Nodes=n1\nSwitchName=b Switches=c", ":2: unknown switch 'c'"},
        {"SwitchName=a Node=n1", "(did you mean 'Nodes'?)"},
        {"SwitchName=a Nodes=n1, n2", ":1: expected KEY=VALUE"},
        {"SwitchName=a Nodes=n[1-255]", ":1: switch a needs more than 254 ports"},
        {"BlockName=a Nodes=n1\nBlockName=b Nodes=n1", ":2: host n1 is in two blocks"},
    };
    for (size_t i = 0; i < VB_COUNT(refusals); i++) {
        assert_no_fabric(refusals[i].text, refusals[i].message);
    }
}

static void aliases_that_multiply(VB_UNUSED void **state)
{
    char text[2048] = "- &a0 x\n";
    for (int level = 0; level < 30; level++) {
        const size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, "- &a%d [*a%d, *a%d]\n", level + 1, level, level);
    }
    assert_no_fabric(text, "more than 4194304 values, with aliases expanded");
}

static void partitions(VB_UNUSED void **state)
{
    static const struct refusal refusals[] = {
        {"a=1 : ALL;\nb=2 ALL;", ":2: expected ':'"},
        {"\na=1 : ALL,\n SELF", ":2: no ';' ends this partition"},
        {"a=1 : ALL=ful1;", "(did you mean 'full'?)"},
        {"a=1, ipob : ALL;", "(did you mean 'ipoib'?)"},
        {"a=1 :\n node1;", ":2: 'node1' is not a port's GUID"},
        {"a=0x10000 : ;", ":1: a P_Key is a whole number"},
    };
    for (size_t i = 0; i < VB_COUNT(refusals); i++) {
        struct vb_partitions read;
        struct vb_error error;
        assert_refused(vb_partitions_load(&read, file_with(refusals[i].text), &error), &error,
                       refusals[i].message);
    }
}

static void scenarios(VB_UNUSED void **state)
{
    static const struct refusal refusals[] = {
        {"{at: 1, link: leaf1/1, action: down}", ":3: a time is like"},
        {"{at: 1s, link: leaf1/9, action: down}", ":3: port leaf1/9 has no cable"},
        {"{at: 1s, switch: node1, action: down}", ":3: unknown switch 'node1'"},
        {"{at: 1s, action: down}", ":3: a fault needs a 'link' or a 'switch'"},
        {"{at: 1s, link: leaf1/1, action: degrade, rate: 800G}", "not below the link's 4xNDR"},
        {"{at: 1s, link: leaf1/1, action: down, count: 2}", ":3: 'count' is only for"},
        {"&a {at: 0, switch: leaf1, action: flap, down: 1s, count: 50000}\n- *a",
         "more than 100000 faults"},
    };
    struct vb_graph graph = fabric_named("pair");
    for (size_t i = 0; i < VB_COUNT(refusals); i++) {
        struct vb_scenario read;
        struct vb_error error;
        char text[200];
        snprintf(text, sizeof text, "version: 1\nfaults:\n- %s", refusals[i].text);
        assert_refused(vb_scenario_load(&read, file_with(text), &graph, &error), &error,
                       refusals[i].message);
    }
    vb_graph_free(&graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fabrics),
        cmocka_unit_test(aliases_that_multiply),
        cmocka_unit_test(partitions),
        cmocka_unit_test(scenarios),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
