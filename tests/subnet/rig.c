#include "rig.h"

#include "daemon/bring_up.h"
#include "model/load.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    RADIX = 8,
    SWITCHES_MAX = 12,
    NODES_MAX = 256,
};

static void clear(struct rig *rig)
{
    *rig = (struct rig){.plan = {.name = "rig", .settings = {.sl_to_vl = VB_DEFAULT_SL_TO_VL}}};
}

void rig_preset(struct rig *rig, const char *preset)
{
    struct vb_error error;
    clear(rig);
    assert_true(
        vb_graph_load(&rig->plan.graph, &(struct vb_graph_choice){.fabric = preset}, &error));
}

static void add_node(struct vb_graph *graph, enum vb_node_kind kind, uint8_t ports)
{
    const uint32_t index = graph->node_count++;
    const struct vb_link_rate rate = {VB_NDR, 4};
    graph->nodes[index] = (struct vb_node){.name = "mlx5_0",
                                           .kind = kind,
                                           .port_count = ports,
                                           .host = kind == VB_NODE_ADAPTER ? index : VB_NONE,
                                           .first_port = graph->port_count,
                                           .guid = index + 1};
    for (uint8_t number = 0; number <= ports; number++) {
        graph->ports[graph->port_count++] = (struct vb_port){.guid = index + 1,
                                                             .node = index,
                                                             .peer = VB_NONE,
                                                             .supported = rate,
                                                             .most = rate,
                                                             .mtu = VB_MTU_4096,
                                                             .number = number};
    }
}

static uint32_t free_port(const struct vb_graph *graph, uint32_t index, uint32_t other_than)
{
    const struct vb_node *node = &graph->nodes[index];
    const uint64_t start = draw(node->port_count);
    for (uint32_t i = 0; i < node->port_count; i++) {
        const uint32_t port = node->first_port + 1 + (start + i) % node->port_count;
        if (graph->ports[port].peer == VB_NONE && port != other_than) {
            return port;
        }
    }
    return VB_NONE;
}

static void join(struct vb_graph *graph, uint32_t one, uint32_t other)
{
    const uint32_t near = free_port(graph, one, VB_NONE);
    const uint32_t far = free_port(graph, other, near);
    if (near != VB_NONE && far != VB_NONE) {
        graph->ports[near].peer = far;
        graph->ports[far].peer = near;
    }
}

void rig_switches(struct rig *rig, uint32_t count, const uint8_t *hosts)
{
    struct vb_graph *graph = &rig->plan.graph;
    clear(rig);
    *graph = (struct vb_graph){.hosts = calloc(NODES_MAX, sizeof *graph->hosts),
                               .nodes = calloc(NODES_MAX, sizeof *graph->nodes),
                               .ports = calloc(NODES_MAX, (RADIX + 1) * sizeof *graph->ports),
                               .subnet_count = 1};
    for (uint32_t i = 0; i < count; i++) {
        graph->host_count += hosts[i];
    }
    graph->adapter_count = graph->host_count;
    for (uint32_t host = 0; host < graph->host_count; host++) {
        graph->hosts[host] = (struct vb_graph_host){.first_node = host, .node_count = 1};
        snprintf(graph->hosts[host].name, VB_NODE_NAME_MAX, "node%u", host);
        add_node(graph, VB_NODE_ADAPTER, 1);
    }
    for (uint32_t i = 0, host = 0; i < count; i++) {
        add_node(graph, VB_NODE_SWITCH, RADIX);
        for (uint32_t own = 0; own < hosts[i]; own++) {
            join(graph, host++, graph->adapter_count + i);
        }
    }
}

void rig_cable(struct rig *rig, uint32_t one, uint32_t other)
{
    struct vb_graph *graph = &rig->plan.graph;
    join(graph, graph->adapter_count + one, graph->adapter_count + other);
}

void rig_random(struct rig *rig)
{
    const uint32_t count = 1 + (uint32_t)draw(SWITCHES_MAX);
    uint8_t hosts[SWITCHES_MAX] = {1};
    for (uint32_t i = 1; i < count; i++) {
        hosts[i] = (uint8_t)(draw(3) == 0 ? 0 : draw(4));
    }
    rig_switches(rig, count, hosts);
    for (uint64_t cables = draw(3 * (uint64_t)count); cables > 0; cables--) {
        rig_cable(rig, (uint32_t)draw(count), (uint32_t)draw(count));
    }
}

void rig_start(struct rig *rig)
{
    static struct vb_arena *arena;
    struct vb_error error;
    int file = -1;
    if (arena == NULL) {
        arena = vb_arena_map(vb_arena_create(&error));
        assert_non_null(arena);
    }
    rig->fabric = vb_bring_up(&rig->plan, 77, &file, &error);
    assert_non_null(rig->fabric);
    close(file);
    assert_true(vb_loop_init(&rig->loop));
    vb_editor_init(&rig->editor, rig->fabric, arena);
    vb_edit_power_all(&rig->editor);
    rig->manager = (struct vb_manager){
        .loop = &rig->loop, .editor = &rig->editor, .partitions = &rig->plan.graph.partitions};
    assert_true(vb_manager_start(&rig->manager, &error));
    vb_edit_commit(&rig->editor);
}

void rig_stop(struct rig *rig)
{
    vb_manager_stop(&rig->manager);
    close(rig->loop.epoll);
    vb_fabric_close(rig->fabric);
    vb_graph_free(&rig->plan.graph);
}

void rig_fault(struct rig *rig, enum vb_fault_kind kind, uint32_t target)
{
    const struct vb_fault fault = {.kind = kind, .target = target};
    assert_int_equal(vb_fault_apply(&rig->editor, &fault), 0);
    while (vb_timer_is_set(&rig->manager.timer)) {
        vb_loop_turn(&rig->loop);
    }
    vb_edit_commit(&rig->editor);
}

void rig_random_fault(struct rig *rig)
{
    const struct vb_graph *graph = &rig->plan.graph;
    const bool mends = draw(3) == 0;
    if (draw(4) == 0) {
        rig_fault(rig, mends ? VB_FAULT_SWITCH_UP : VB_FAULT_SWITCH_DOWN,
                  graph->adapter_count + (uint32_t)draw(graph->node_count - graph->adapter_count));
        return;
    }
    uint32_t port = 0;
    while (graph->ports[port].peer == VB_NONE) {
        port = (uint32_t)draw(graph->port_count);
    }
    rig_fault(rig, mends ? VB_FAULT_LINK_UP : VB_FAULT_LINK_DOWN, port);
}

void rig_mend(struct rig *rig)
{
    for (uint32_t port = 0; port < rig->fabric->port_count; port++) {
        if (vb_port_state(rig->fabric, port)->unplugged) {
            rig_fault(rig, VB_FAULT_LINK_UP, port);
        }
    }
    for (uint32_t node = 0; node < rig->fabric->node_count; node++) {
        rig_fault(rig, VB_FAULT_SWITCH_UP, node);
    }
}

uint32_t rig_port(const struct rig *rig, uint32_t adapter)
{
    return vb_fabric_adapter(rig->fabric, adapter)->port;
}

uint32_t rig_distance(const struct rig *rig, uint32_t from_port, uint32_t to_port)
{
    const struct vb_graph *graph = &rig->plan.graph;
    uint32_t distances[NODES_MAX];
    uint32_t queue[NODES_MAX] = {graph->ports[from_port].node};
    assert_true(graph->node_count <= NODES_MAX);
    memset(distances, 0xff, sizeof distances);
    distances[queue[0]] = 0;
    for (uint32_t done = 0, queued = 1; done < queued; done++) {
        const struct vb_node *node = &graph->nodes[queue[done]];
        for (uint32_t port = node->first_port + 1; port <= node->first_port + node->port_count;
             port++) {
            if (vb_port_state(rig->fabric, port)->physical != VB_LINK_UP) {
                continue;
            }
            const uint32_t next = graph->ports[graph->ports[port].peer].node;
            if (distances[next] == VB_NONE) {
                distances[next] = distances[queue[done]] + 1;
                queue[queued++] = next;
            }
        }
    }
    return distances[graph->ports[to_port].node];
}
