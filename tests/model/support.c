#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

const char *file_with(const char *text)
{
    static int file = -1;
    static char path[32];
    if (file < 0) {
        file = memfd_create("fabric", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    assert_int_equal(ftruncate(file, 0), 0);
    assert_int_equal(pwrite(file, text, strlen(text), 0), strlen(text));
    return path;
}

bool try_fabric(struct vb_graph *graph, const char *text, struct vb_error *error)
{
    return vb_graph_load(graph, &(struct vb_graph_choice){.fabric = file_with(text)}, error);
}

struct vb_graph fabric_from(const char *text)
{
    struct vb_graph graph;
    struct vb_error error;
    if (!try_fabric(&graph, text, &error)) {
        fail_msg("%s\n%s", error.message, text);
    }
    return graph;
}

struct vb_graph fabric_named(const char *name)
{
    struct vb_graph graph;
    struct vb_error error;
    if (!vb_graph_load(&graph, &(struct vb_graph_choice){.fabric = name}, &error)) {
        fail_msg("%s", error.message);
    }
    return graph;
}

uint32_t port_named(const struct vb_graph *graph, const char *name)
{
    struct vb_error error;
    uint32_t port = 0;
    if (!vb_graph_find_port(graph, name, &port, &error)) {
        fail_msg("%s", error.message);
    }
    return port;
}

char *written(writer *write, const struct vb_graph *graph)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    write(out, graph);
    assert_int_equal(fclose(out), 0);
    return text;
}

#define assert_same(field) assert_int_equal(one->field, other->field)

static void assert_same_node(const struct vb_node *one, const struct vb_node *other)
{
    assert_string_equal(one->name, other->name);
    assert_string_equal(one->description, other->description);
    /* The fields in between are single bytes, with no padding. */
    assert_memory_equal(&one->kind, &other->kind,
                        offsetof(struct vb_node, enhanced_port0) + 1 -
                            offsetof(struct vb_node, kind));
    assert_same(device_id);
    assert_same(vendor_id);
    assert_same(latency_ns);
    assert_same(port_buffer_bytes);
    assert_same(host);
    assert_same(guid);
    assert_same(system_guid);
}

static void assert_same_port(const struct vb_port *one, const struct vb_port *other)
{
    assert_same(guid);
    assert_same(peer);
    assert_same(cable_cm);
    assert_same(supported.speed);
    assert_same(supported.lanes);
    assert_same(most.speed);
    assert_same(most.lanes);
    assert_same(mtu);
    assert_same(subnet);
    assert_same(lid);
    assert_same(lmc);
}

static void assert_same_partitions(const struct vb_partitions *one,
                                   const struct vb_partitions *other)
{
    assert_same(count);
    assert_same(member_count);
    for (uint32_t i = 0; i < one->count; i++) {
        assert_same(list[i].pkey);
        assert_same(list[i].index0);
        assert_same(list[i].ipoib);
        assert_same(list[i].mtu);
        assert_same(list[i].rate);
        assert_same(list[i].service_level);
        assert_string_equal(one->list[i].name, other->list[i].name);
        assert_memory_equal(one->list[i].groups, other->list[i].groups, VB_GROUP_COUNT);
    }
    for (uint32_t i = 0; i < one->member_count; i++) {
        assert_same(members[i].guid);
        assert_same(members[i].partition);
        assert_same(members[i].membership);
    }
}

static void assert_same_graph(const struct vb_graph *one, const struct vb_graph *other)
{
    assert_same(link_layer);
    assert_same(host_count);
    assert_same(node_count);
    assert_same(port_count);
    assert_same(function_count);
    for (uint32_t i = 0; i < one->host_count; i++) {
        assert_string_equal(one->hosts[i].name, other->hosts[i].name);
        assert_same(hosts[i].system);
        assert_same(hosts[i].nvlink_domain);
    }
    for (uint32_t i = 0; i < one->node_count; i++) {
        assert_same_node(&one->nodes[i], &other->nodes[i]);
    }
    for (uint32_t i = 0; i < one->port_count; i++) {
        assert_same_port(&one->ports[i], &other->ports[i]);
    }
    for (uint32_t i = 0; i < one->function_count; i++) {
        assert_string_equal(one->functions[i].name, other->functions[i].name);
        assert_same(functions[i].guid);
        assert_same(functions[i].node);
        assert_same(functions[i].pkey);
    }
    assert_same_partitions(&one->partitions, &other->partitions);
}

void assert_survives_yaml(const struct vb_graph *graph)
{
    char *text = written(vb_write_yaml, graph);
    struct vb_graph copy = fabric_from(text);
    assert_same_graph(graph, &copy);
    vb_graph_free(&copy);
    free(text);
}
