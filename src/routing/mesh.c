#include "routing/mesh.h"

#include <stdlib.h>

enum {
    PORTS_MAX = 256
};

/* Links mostly come in order already, which makes this the quickest sort. */
static void insert_key(uint64_t *keys, uint32_t count, uint64_t key)
{
    for (; count > 0 && keys[count - 1] > key; count--) {
        keys[count] = keys[count - 1];
    }
    keys[count] = key;
}

static void store_links(struct vb_mesh_links *links, uint32_t first, const uint64_t *keys,
                        uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        links->to[first + i] = (uint32_t)(keys[i] >> 8);
        links->numbers[first + i] = (uint8_t)keys[i];
    }
}

static void add_links(struct vb_mesh *mesh, uint32_t column, const bool *link_up)
{
    const struct vb_graph *graph = &mesh->graph;
    const struct vb_node *node = &graph->nodes[mesh->nodes[column]];
    uint64_t sorted[PORTS_MAX];
    uint32_t count = 0;
    for (uint32_t number = 1; number <= node->port_count; number++) {
        const uint32_t port = node->first_port + number;
        const uint32_t to = vb_mesh_column_beyond(mesh, port);
        if (to == VB_NONE && graph->ports[port].peer != VB_NONE) {
            const struct vb_node *end = &graph->nodes[graph->ports[graph->ports[port].peer].node];
            mesh->hosts[column] += end->host != VB_NONE || end->kind == VB_NODE_ROUTER;
        } else if (to != VB_NONE && to != column && (link_up == NULL || link_up[port])) {
            insert_key(sorted, count++, (uint64_t)to << 8 | number);
        }
    }

    uint64_t dealt[PORTS_MAX];
    uint64_t round = 0;
    for (uint32_t i = 0; i < count; i++) {
        round = i > 0 && sorted[i] >> 8 == sorted[i - 1] >> 8 ? round + 1 : 0;
        insert_key(dealt, i, round << 40 | sorted[i]);
    }
    store_links(&mesh->sorted, mesh->first[column], sorted, count);
    store_links(&mesh->dealt, mesh->first[column], dealt, count);
    mesh->first[column + 1] = mesh->first[column] + count;
}

bool vb_mesh_init(struct vb_mesh *mesh, const struct vb_graph *graph, const bool *link_up)
{
    const size_t nodes = graph->node_count + 1;
    const size_t ports = graph->port_count + 1;
    *mesh = (struct vb_mesh){
        .graph = *graph,
        .columns = calloc(nodes, sizeof(uint32_t)),
        .nodes = calloc(nodes, sizeof(uint32_t)),
        .hosts = calloc(nodes, 1),
        .first = calloc(nodes, sizeof(uint32_t)),
        .sorted = {calloc(ports, sizeof(uint32_t)), calloc(ports, 1)},
        .dealt = {calloc(ports, sizeof(uint32_t)), calloc(ports, 1)},
    };
    if (!mesh->columns || !mesh->nodes || !mesh->hosts || !mesh->first || !mesh->sorted.to ||
        !mesh->sorted.numbers || !mesh->dealt.to || !mesh->dealt.numbers) {
        return false;
    }
    for (uint32_t node = 0; node < graph->node_count; node++) {
        mesh->columns[node] = VB_NONE;
        if (graph->nodes[node].kind == VB_NODE_SWITCH) {
            mesh->columns[node] = mesh->count;
            mesh->nodes[mesh->count++] = node;
        }
    }
    for (uint32_t column = 0; column < mesh->count; column++) {
        add_links(mesh, column, link_up);
    }
    return true;
}

void vb_mesh_free(struct vb_mesh *mesh)
{
    free(mesh->columns);
    free(mesh->nodes);
    free(mesh->hosts);
    free(mesh->first);
    free(mesh->sorted.to);
    free(mesh->sorted.numbers);
    free(mesh->dealt.to);
    free(mesh->dealt.numbers);
}
