/* A spreadsheet takes each cell as it is meant. Names start with a letter, a digit or '_' and hold
 * no comma, so none is a formula; and a port has a cell to itself, as "1/7" would become a date. */
#include "plan/sheets.h"

static void write_end(FILE *out, const struct vb_graph *graph, uint32_t port)
{
    const struct vb_node *node = &graph->nodes[graph->ports[port].node];
    if (node->host != VB_NONE) {
        fprintf(out, ",%s,%s", graph->hosts[node->host].name, node->name);
    } else {
        fprintf(out, ",%s,%u", node->name, graph->ports[port].number);
    }
}

void vb_write_cabling(FILE *out, const struct vb_graph *graph, const struct vb_tiers *tiers)
{
    static const char *const levels[] = {"host-leaf", "leaf-spine", "spine-core", "core-core"};
    uint32_t number = 0;
    fputs("link,plane,level,rail,from_device,from_port,to_device,to_port,gbps\r\n", out);
    for (uint32_t port = 0; port < graph->port_count; port++) {
        const struct vb_port *end = &graph->ports[port];
        if (!vb_starts_cable(graph, port)) {
            continue;
        }
        fprintf(out, "%u,%s,%s,", ++number, tiers->compute[end->subnet] ? "compute" : "north-south",
                levels[vb_min(tiers->of[end->node], VB_COUNT(levels) - 1)]);
        if (graph->nodes[end->node].rail != VB_NO_RAIL) {
            fprintf(out, "%u", graph->nodes[end->node].rail);
        }
        write_end(out, graph, port);
        write_end(out, graph, end->peer);
        fprintf(out, ",%g\r\n", vb_gbps(vb_graph_link(graph, port).rate));
    }
}
