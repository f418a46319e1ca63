/* A graph as the page draws it. page/fabric.js reads it. */
#include "plan/tiers.h"
#include "ui/page.h"

#include <stdlib.h>

json_t *vb_port_name_json(const struct vb_graph *graph, uint32_t port)
{
    char name[VB_PORT_NAME_MAX];
    return vb_text_json(vb_graph_port_name(graph, port, name));
}

static json_t *node_json(const struct vb_graph *graph, const struct vb_tiers *tiers, uint32_t index)
{
    static const char *const kinds[] = {"adapter", "switch", "router"};
    const struct vb_node *node = &graph->nodes[index];
    char name[VB_PORT_NAME_MAX];
    json_t *object =
        json_pack("{so ss ss si}", "name", vb_text_json(vb_graph_node_name(graph, index, name)),
                  "kind", kinds[node->kind], "model",
                  node->kind == VB_NODE_ADAPTER ? vb_adapter_model(node->model)->name
                                                : vb_switch_model(node->model)->name,
                  "tier", tiers->of[index]);
    if (node->host != VB_NONE) {
        json_object_set_new(object, "host", vb_text_json(graph->hosts[node->host].name));
    }
    if (node->host != VB_NONE && node->rail != VB_NO_RAIL) {
        json_object_set_new(object, "rail", json_integer(node->rail));
    }
    if (node->north_south) {
        json_object_set_new(object, "north_south", json_true());
    }
    return object;
}

static json_t *link_json(const struct vb_graph *graph, uint32_t port)
{
    const struct vb_port *near = &graph->ports[port];
    return json_pack("[io io f f]", (int)near->node, vb_port_name_json(graph, port),
                     (int)graph->ports[near->peer].node, vb_port_name_json(graph, near->peer),
                     vb_gbps(vb_graph_link(graph, port).rate), near->cable_cm / 100.0);
}

json_t *vb_topology_json(const struct vb_graph *graph, struct vb_error *error)
{
    struct vb_tiers tiers;
    if (!vb_tiers_find(&tiers, graph, error)) {
        free(tiers.of);
        return NULL;
    }
    json_t *nodes = json_array();
    json_t *links = json_array();
    for (uint32_t node = 0; node < graph->node_count; node++) {
        json_array_append_new(nodes, node_json(graph, &tiers, node));
    }
    for (uint32_t port = 0; port < graph->port_count; port++) {
        if (vb_starts_cable(graph, port)) {
            json_array_append_new(links, link_json(graph, port));
        }
    }
    free(tiers.of);
    return json_pack("{so so}", "nodes", nodes, "links", links);
}
