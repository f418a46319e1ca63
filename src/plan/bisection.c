/* All that the hosts send climbs to the top tier, and each switch passes on what its uplinks hold.
 * Half of what arrives is the bisection. */
#include "plan/bisection.h"

#include <math.h>
#include <stdlib.h>

/* Gives what stays at the switch because it is at the top. */
static double pass_up(const struct vb_graph *graph, const struct vb_tiers *tiers, bool compute,
                      uint32_t node, double *arriving)
{
    const uint8_t tier = tiers->of[node];
    double up_bps = 0;
    VB_EACH_PORT (port, &graph->nodes[node]) {
        const uint32_t next = vb_node_beyond(graph, port);
        const double bps = (double)vb_graph_link(graph, port).data_bps;
        if (next < graph->adapter_count && graph->nodes[next].north_south != compute) {
            arriving[node] += bps;
        } else if (vb_tier_beyond(tiers, graph, port) > tier) {
            up_bps += bps;
        } else if (vb_tier_beyond(tiers, graph, port) == tier && next != node) {
            return NAN;
        }
    }
    VB_EACH_PORT (port, &graph->nodes[node]) {
        if (vb_tier_beyond(tiers, graph, port) > tier) {
            arriving[vb_node_beyond(graph, port)] +=
                (double)vb_graph_link(graph, port).data_bps * fmin(1, arriving[node] / up_bps);
        }
    }
    return up_bps == 0 ? arriving[node] : 0;
}

bool vb_bisection(const struct vb_graph *graph, const struct vb_tiers *tiers, bool compute,
                  double *bps, struct vb_error *error)
{
    double *arriving = calloc(graph->node_count, sizeof *arriving);
    if (arriving == NULL) {
        return vb_fail_errno(error, "cannot hold the fabric");
    }
    *bps = 0;
    for (unsigned tier = 1; tier <= tiers->top; tier++) {
        for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
            if (tiers->of[node] == tier && tiers->compute[graph->nodes[node].subnet] == compute) {
                *bps += pass_up(graph, tiers, compute, node, arriving) / 2;
            }
        }
    }
    free(arriving);
    return true;
}
