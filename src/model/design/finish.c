/* What follows from the whole of a graph's cabling. */
#include "model/design/builder.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    NO_SUBNET = VB_SUBNETS_MAX
};

struct queue {
    uint32_t *nodes; /* No switch enters twice, so it has room for all. */
    uint32_t head;
    uint32_t tail;
};

static void enter_subnet(struct vb_graph *graph, uint32_t port, struct queue *queue)
{
    struct vb_port *end = &graph->ports[port];
    const struct vb_node *node = &graph->nodes[end->node];
    if (end->subnet != NO_SUBNET) {
        return;
    }
    end->subnet = (uint8_t)graph->subnet_count;
    if (node->kind == VB_NODE_SWITCH) {
        for (uint32_t number = 0; number <= node->port_count; number++) {
            graph->ports[node->first_port + number].subnet = end->subnet;
        }
        queue->nodes[queue->tail++] = end->node;
    }
}

static void flood_subnet(struct vb_graph *graph, uint32_t port, struct queue *queue)
{
    enter_subnet(graph, port, queue);
    enter_subnet(graph, graph->ports[port].peer, queue);
    while (queue->head < queue->tail) {
        const struct vb_node *node = &graph->nodes[queue->nodes[queue->head++]];
        for (uint32_t number = 1; number <= node->port_count; number++) {
            if (graph->ports[node->first_port + number].peer != VB_NONE) {
                enter_subnet(graph, graph->ports[node->first_port + number].peer, queue);
            }
        }
    }
}

static bool number_subnets(struct vb_graph *graph, struct queue queue, struct vb_error *error)
{
    for (uint32_t port = 0; port < graph->port_count; port++) {
        graph->ports[port].subnet = NO_SUBNET;
    }
    for (uint32_t port = 0; port < graph->port_count; port++) {
        if (graph->ports[port].subnet != NO_SUBNET || graph->ports[port].peer == VB_NONE) {
            continue;
        }
        if (graph->subnet_count == VB_SUBNETS_MAX) {
            return vb_fail_usage(error, "more than %d separate subnets", VB_SUBNETS_MAX);
        }
        flood_subnet(graph, port, &queue);
        graph->subnet_count++;
    }
    graph->subnet_count += graph->subnet_count == 0;

    /* Backwards, so that a node's first cabled port has the last word. */
    for (uint32_t port = graph->port_count; port-- > 0;) {
        struct vb_port *end = &graph->ports[port];
        if (end->subnet == NO_SUBNET) {
            end->subnet = 0;
        } else {
            graph->nodes[end->node].subnet = end->subnet;
        }
    }
    return true;
}

static void number_tiers(struct vb_graph *graph, struct queue queue)
{
    while (queue.tail < graph->adapter_count) {
        queue.nodes[queue.tail] = queue.tail;
        queue.tail++;
    }
    while (queue.head < queue.tail) {
        const struct vb_node *node = &graph->nodes[queue.nodes[queue.head++]];
        for (uint32_t number = 1; number <= node->port_count; number++) {
            const uint32_t peer = graph->ports[node->first_port + number].peer;
            struct vb_node *next = peer == VB_NONE ? NULL : &graph->nodes[graph->ports[peer].node];
            if (next != NULL && next->kind == VB_NODE_SWITCH && next->tier == 0) {
                next->tier = (uint8_t)vb_min(node->tier + 1, UINT8_MAX);
                queue.nodes[queue.tail++] = graph->ports[peer].node;
            }
        }
    }
}

/* An open-addressed set of the GUIDs seen, with the node that has each. */
struct guids {
    struct {
        uint64_t guid;
        uint32_t node;
    } * slots;
    unsigned bits;
};

static bool claim(const struct vb_builder *builder, struct guids *guids, uint64_t guid,
                  uint32_t node)
{
    size_t slot = guid * UINT64_C(0x9e3779b97f4a7c15) >> (64 - guids->bits);
    while (guids->slots[slot].guid != 0 && guids->slots[slot].guid != guid) {
        slot = (slot + 1) & ((UINT64_C(1) << guids->bits) - 1);
    }
    char first[VB_PORT_NAME_MAX];
    char second[VB_PORT_NAME_MAX];
    if (guids->slots[slot].guid != 0) {
        if (builder->line != NULL) {
            *builder->line = builder->node_lines[node];
        }
        return vb_fail_usage(builder->error, "GUID 0x%016" PRIx64 " is used by %s and again by %s",
                             guid,
                             vb_graph_node_name(builder->graph, guids->slots[slot].node, first),
                             vb_graph_node_name(builder->graph, node, second));
    }
    guids->slots[slot].guid = guid;
    guids->slots[slot].node = node;
    return true;
}

static bool claim_node(const struct vb_builder *builder, struct guids *guids, uint32_t index)
{
    const struct vb_graph *graph = builder->graph;
    const struct vb_node *node = &graph->nodes[index];
    bool unique = claim(builder, guids, node->guid, index);
    for (uint32_t number = 1; unique && number <= node->port_count; number++) {
        const uint64_t guid = graph->ports[node->first_port + number].guid;
        unique = node->kind == VB_NODE_SWITCH || guid == node->guid ||
                 claim(builder, guids, guid, index);
    }
    for (uint32_t i = 0; unique && i < node->virtual_functions; i++) {
        unique = claim(builder, guids, graph->functions[node->first_function + i].guid, index);
    }
    return unique;
}

static bool check_guids(const struct vb_builder *builder)
{
    const struct vb_graph *graph = builder->graph;
    uint64_t count = graph->function_count;
    for (uint32_t node = 0; node < graph->node_count; node++) {
        count += graph->nodes[node].kind == VB_NODE_SWITCH ? 1 : graph->nodes[node].port_count + 1;
    }
    struct guids guids = {.bits = vb_log2_up(count + count / 4 + 2)};
    guids.slots = calloc(UINT64_C(1) << guids.bits, sizeof *guids.slots);
    if (guids.slots == NULL) {
        return vb_fail_errno(builder->error, "cannot hold the fabric");
    }
    bool unique = true;
    for (uint32_t node = 0; unique && node < graph->node_count; node++) {
        unique = claim_node(builder, &guids, node);
    }
    free(guids.slots);
    return unique;
}

bool vb_builder_finish(struct vb_builder *builder)
{
    struct vb_graph *graph = builder->graph;
    if (graph->host_count == 0) {
        return vb_fail_usage(builder->error, "the fabric has no hosts");
    }
    const struct queue queue = {.nodes = calloc(graph->node_count, sizeof *queue.nodes)};
    if (queue.nodes == NULL) {
        return vb_fail_errno(builder->error, "cannot hold the fabric");
    }
    number_tiers(graph, queue);
    const bool numbered = number_subnets(graph, queue, builder->error);
    free(queue.nodes);
    return numbered && check_guids(builder);
}
