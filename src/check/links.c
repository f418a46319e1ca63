/* Faults of one link: its state, rate, MTU and length. */
#include "check/checks.h"

#include "sim/core/hardware.h"
#include <math.h>

void vb_check_down_links(struct vb_checker *checker)
{
    const struct vb_check_live *live = checker->input->live;
    const struct vb_graph *graph = &checker->graph;
    for (uint32_t port = 0; live != NULL && port < graph->port_count; port++) {
        if (!vb_starts_cable(graph, port) || live->link_up[port]) {
            continue;
        }
        const uint32_t peer = graph->ports[port].peer;
        const uint32_t node =
            graph->ports[live->node_off[graph->ports[port].node] ? port : peer].node;
        struct vb_finding *finding = NULL;
        if (live->node_off[node]) {
            finding = vb_finding(checker, "switch-off", "Links of a switch that is off");
            vb_advise(finding, "Turn on %s, with `verbena switch up`.",
                      vb_list_device(finding, graph->nodes[node].name));
        } else {
            finding = vb_finding(checker, "link-down", "Links that are down");
            vb_advise(finding, "Mend or enable each, as with `verbena link up %s`.",
                      VB_PORT_NAME(graph, port));
        }
        vb_add_item(finding, "%s to %s is down", VB_PORT_NAME(graph, port),
                    VB_PORT_NAME(graph, peer));
        vb_add_link(finding, graph, port);
        vb_remember_cable(finding, port, VB_NONE);
    }
}

/* A survey shows split ports only as a switch with more ports than its model, the last of which
 * may be for its aggregation node. */
static bool may_be_split(const struct vb_node *node)
{
    return node->kind == VB_NODE_SWITCH &&
           node->port_count > vb_switch_model(node->model)->ports + 1;
}

static struct vb_link_rate best_rate(const struct vb_graph *graph, uint32_t port, uint8_t lanes_now)
{
    struct vb_port near = graph->ports[port];
    struct vb_port far = graph->ports[near.peer];
    near.most = near.supported;
    far.most = far.supported;
    if (lanes_now == 2 &&
        (may_be_split(&graph->nodes[near.node]) || may_be_split(&graph->nodes[far.node]))) {
        near.most.lanes = 2;
    }
    return vb_link_negotiate(&near, &far, graph->link_layer).rate;
}

/* Afterwards no cable holds a port back, so that mending a node mends its links. */
static void check_link_rate(struct vb_checker *checker, uint32_t port)
{
    struct vb_graph *graph = &checker->graph;
    struct vb_port *ends[] = {&graph->ports[port], &graph->ports[graph->ports[port].peer]};
    const struct vb_link_rate rate = vb_graph_link(graph, port).rate;
    const struct vb_link_rate best = best_rate(graph, port, rate.lanes);
    struct vb_finding *finding = NULL;
    if (vb_link_data_bps(rate) < vb_link_data_bps(best)) {
        finding = vb_finding(checker, "slow-link", "Links at %ux%s, where both ends support %ux%s",
                             rate.lanes, vb_speed_info(rate.speed)->name, best.lanes,
                             vb_speed_info(best.speed)->name);
        vb_advise(finding, "%s, and check the %s that each port has enabled.",
                  rate.lanes < best.lanes ? "Clean and reseat or replace each cable"
                                          : "Use cables rated for the full speed",
                  rate.lanes < best.lanes ? "widths" : "speeds");
        vb_add_item(finding, "%s to %s runs at %g Gb/s, not %g", VB_PORT_NAME(graph, port),
                    VB_PORT_NAME(graph, ends[0]->peer), vb_gbps(rate), vb_gbps(best));
        vb_add_link(finding, graph, port);
    }
    for (size_t i = 0; i < VB_COUNT(ends); i++) {
        if (finding != NULL) {
            vb_remember(checker, finding, &ends[i]->most, sizeof rate);
        }
        ends[i]->most = ends[i]->supported;
        if (graph->link_layer == VB_INFINIBAND && best.lanes == 2) {
            ends[i]->most.lanes = 2;
        }
    }
}

void vb_check_link_rates(struct vb_checker *checker)
{
    for (uint32_t port = 0; port < checker->graph.port_count; port++) {
        if (vb_starts_real_cable(&checker->graph, port)) {
            check_link_rate(checker, port);
        }
    }
}

static void report_mtu(struct vb_checker *checker, uint32_t port, uint8_t largest)
{
    struct vb_graph *graph = &checker->graph;
    struct vb_port *ends[] = {&graph->ports[port], &graph->ports[graph->ports[port].peer]};
    struct vb_finding *finding =
        vb_finding(checker, "mtu-mismatch", "MTU mismatch: ports below the fabric's %u bytes",
                   128U << largest);
    vb_advise(finding, "Set the MTU to %u on each; a path carries only its smallest.",
              128U << largest);
    vb_add_item(finding, "%s has MTU %u, and %s has %u", VB_PORT_NAME(graph, port),
                128U << ends[0]->mtu, VB_PORT_NAME(graph, ends[0]->peer), 128U << ends[1]->mtu);
    vb_add_link(finding, graph, port);
    for (size_t i = 0; i < VB_COUNT(ends); i++) {
        vb_remember(checker, finding, &ends[i]->mtu, sizeof largest);
        ends[i]->mtu = largest;
    }
}

void vb_check_mtus(struct vb_checker *checker)
{
    const struct vb_graph *graph = &checker->graph;
    uint8_t largest = 0;
    for (uint32_t port = 0; port < graph->port_count; port++) {
        if (vb_starts_real_cable(graph, port)) {
            largest = (uint8_t)vb_max(
                largest, vb_max(graph->ports[port].mtu, graph->ports[graph->ports[port].peer].mtu));
        }
    }
    for (uint32_t port = 0; port < graph->port_count; port++) {
        if (vb_starts_real_cable(graph, port) && vb_graph_link(graph, port).mtu < largest) {
            report_mtu(checker, port, largest);
        }
    }
}

/* Credits, or a pause, take a round trip, and the buffer must hold what is sent meanwhile. */
static double needed_bytes(const struct vb_graph *graph, uint32_t port)
{
    const struct vb_link link = vb_graph_link(graph, port);
    const double trip_ns = 2e-3 * (double)link.delay_ps + vb_node_at(graph, port)->latency_ns +
                           vb_node_at(graph, graph->ports[port].peer)->latency_ns;
    const double bytes = (double)link.data_bps / 8e9 * trip_ns;
    return graph->link_layer == VB_INFINIBAND
               ? bytes * VB_INFINIBAND_LANES * VB_CREDIT_BATCHES / (VB_CREDIT_BATCHES - 1)
               : bytes;
}

/* An adapter's is taken to match its switch's. */
static uint32_t least_buffer(const struct vb_node *near, const struct vb_node *far)
{
    if (far->kind == VB_NODE_ADAPTER) {
        return VB_ADAPTER_BUFFER_BYTES;
    }
    return near->kind == VB_NODE_ADAPTER
               ? far->port_buffer_bytes
               : (uint32_t)vb_min(near->port_buffer_bytes, far->port_buffer_bytes);
}

static void check_buffer(struct vb_checker *checker, uint32_t port)
{
    struct vb_graph *graph = &checker->graph;
    const uint32_t peer = graph->ports[port].peer;
    const uint32_t nodes[] = {graph->ports[port].node, graph->ports[peer].node};
    const double needed = needed_bytes(graph, port);
    const uint32_t held =
        least_buffer(&checker->given->nodes[nodes[0]], &checker->given->nodes[nodes[1]]);
    if (held >= needed) {
        return;
    }
    struct vb_finding *finding =
        vb_finding(checker, "short-buffer", "Long links that are short of buffer");
    vb_advise(finding, "Give both ends of each the buffer that it needs, as long-haul switches do, "
                       "or shorten it.");
    vb_add_item(finding, "%s to %s is %.12g m at %g Gb/s: a port needs %.0f KiB, and has %u",
                VB_PORT_NAME(graph, port), VB_PORT_NAME(graph, peer),
                graph->ports[port].cable_cm / 100.0, vb_gbps(vb_graph_link(graph, port).rate),
                ceil(needed / 1024), held / 1024);
    vb_add_link(finding, graph, port);
    for (size_t i = 0; i < VB_COUNT(nodes); i++) {
        uint32_t *buffer = &graph->nodes[nodes[i]].port_buffer_bytes;
        vb_remember(checker, finding, buffer, sizeof *buffer);
        *buffer = (uint32_t)fmax(*buffer, fmin(2 * needed, UINT32_MAX));
    }
}

void vb_check_buffers(struct vb_checker *checker)
{
    for (uint32_t port = 0; port < checker->graph.port_count; port++) {
        if (vb_starts_real_cable(&checker->graph, port)) {
            check_buffer(checker, port);
        }
    }
}
