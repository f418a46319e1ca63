/* Faults of cards: the wrong link layer, a slow slot, and mixed generations. */
#include "check/checks.h"

#include <stdlib.h>

enum role {
    COMPUTE,
    DPU,
    STORAGE,
    ROLES,
};

static bool is_ethernet_only(const struct vb_node *node)
{
    for (size_t i = 0; vb_adapter_model(i) != NULL; i++) {
        if (vb_adapter_model(i)->rate[VB_INFINIBAND].lanes == 0 &&
            (i == node->model || vb_adapter_model(i)->pci_device == node->device_id)) {
            return true;
        }
    }
    return false;
}

static void report_link_layer(struct vb_checker *checker, uint32_t port, uint32_t sound)
{
    struct vb_graph *graph = &checker->graph;
    const uint32_t node = graph->ports[port].node;
    struct vb_finding *finding =
        vb_finding(checker, "ethernet-only", "Ethernet-only cards on InfiniBand");
    vb_advise(finding, "Fit a card that has InfiniBand, or cable each to an Ethernet switch.");
    vb_add_item(finding, "%s is a %s, so its link to %s cannot come up", VB_PORT_NAME(graph, port),
                VB_MODEL_NAME(&checker->given->nodes[node]),
                VB_PORT_NAME(graph, graph->ports[port].peer));
    vb_add_link(finding, graph, port);
    vb_remember_cable(finding, port, VB_NONE);
    if (sound != VB_NONE) {
        vb_mend_model(checker, finding, node, checker->given, sound);
    } else {
        finding->effect = VB_STOPS_JOBS;
    }
}

/* A card of the same duty to put in its place, or VB_NONE. */
static uint32_t first_sound_card(const struct vb_graph *graph, bool north_south)
{
    for (uint32_t node = 0; node < graph->adapter_count; node++) {
        if (graph->nodes[node].north_south == north_south &&
            !is_ethernet_only(&graph->nodes[node])) {
            return node;
        }
    }
    return VB_NONE;
}

void vb_check_link_layers(struct vb_checker *checker)
{
    const struct vb_graph *given = checker->given;
    const uint32_t sound[] = {first_sound_card(given, false), first_sound_card(given, true)};
    for (uint32_t node = 0; given->link_layer == VB_INFINIBAND && node < given->adapter_count;
         node++) {
        const uint32_t example = sound[given->nodes[node].north_south];
        VB_EACH_PORT (port, &given->nodes[node]) {
            if (given->ports[port].peer != VB_NONE && is_ethernet_only(&given->nodes[node])) {
                report_link_layer(checker, port, example != VB_NONE ? example : sound[0]);
            }
        }
    }
}

/* The adapters of one rail of a host are the ports of one card. */
static bool share_card(const struct vb_node *one, const struct vb_node *other)
{
    return one == other || (one->rail != VB_NO_RAIL && one->rail == other->rail);
}

static uint64_t card_bps(const struct vb_graph *graph, const struct vb_node *card)
{
    const struct vb_graph_host *host = &graph->hosts[card->host];
    uint64_t bps = 0;
    for (uint32_t node = host->first_node; node < host->first_node + host->node_count; node++) {
        VB_EACH_PORT (port, &graph->nodes[node]) {
            if (share_card(card, &graph->nodes[node]) && graph->ports[port].peer != VB_NONE) {
                bps += vb_link_data_bps(graph->ports[port].supported);
            }
        }
    }
    return bps;
}

static void check_slot(struct vb_checker *checker, struct vb_node *card)
{
    const struct vb_graph *graph = &checker->graph;
    const struct vb_adapter_model *model = vb_adapter_model(card->model);
    const uint64_t slot_bps =
        vb_pcie_bps((unsigned)vb_min(card->pcie_generation, model->pcie_generation),
                    (unsigned)vb_min(card->pcie_lanes, model->pcie_lanes));
    if (slot_bps >= vb_pcie_bps(model->pcie_generation, model->pcie_lanes) ||
        slot_bps >= card_bps(graph, card)) {
        return;
    }
    struct vb_finding *finding =
        vb_finding(checker, "pcie-slot", "%s adapters throttled by PCIe %u.0 x%u slots",
                   model->name, card->pcie_generation, card->pcie_lanes);
    vb_advise(finding, "Move each to a PCIe %u.0 x%u slot.", model->pcie_generation,
              model->pcie_lanes);
    vb_add_item(finding, "%s: its slot carries %.0f Gb/s, and the card's ports %.0f",
                VB_PORT_NAME(graph, card->first_port + 1), (double)slot_bps / 1e9,
                (double)card_bps(graph, card) / 1e9);
    vb_add_port(finding, graph, card->first_port + 1);
    vb_remember(checker, finding, &card->pcie_generation, sizeof card->pcie_generation);
    vb_remember(checker, finding, &card->pcie_lanes, sizeof card->pcie_lanes);
    card->pcie_generation = model->pcie_generation;
    card->pcie_lanes = model->pcie_lanes;
}

void vb_check_slots(struct vb_checker *checker)
{
    for (uint32_t node = 0; node < checker->graph.adapter_count; node++) {
        check_slot(checker, &checker->graph.nodes[node]);
    }
}

static enum role role_of(const struct vb_node *node)
{
    /* BlueField, BlueField-2 and BlueField-3 are 0xa2d2, 0xa2d6 and 0xa2dc. */
    const uint16_t bluefield_family = 0xa2d;
    return node->device_id >> 4 == bluefield_family ? DPU : node->north_south ? STORAGE : COMPUTE;
}

static bool plays(const struct vb_graph *graph, uint32_t node, enum role role)
{
    return vb_is_cabled(graph, node) && role_of(&graph->nodes[node]) == role;
}

static struct vb_link_rate rate_of(const struct vb_graph *graph, uint32_t node)
{
    return graph->ports[graph->nodes[node].first_port].supported;
}

/* An adapter of the commonest model, or of the fastest of those. */
static uint32_t usual_adapter(const struct vb_graph *graph, enum role role)
{
    uint32_t *counts = vb_check_allocate(UINT16_MAX, sizeof *counts);
    uint32_t usual = VB_NONE;
    uint64_t best = 0;
    for (uint32_t node = 0; node < graph->adapter_count; node++) {
        if (plays(graph, node, role)) {
            const uint64_t merit = (uint64_t)++counts[graph->nodes[node].device_id] << 32 |
                                   vb_link_rate_mbps(rate_of(graph, node));
            usual = merit > best ? node : usual;
            best = vb_max(best, merit);
        }
    }
    free(counts);
    return usual;
}

static void report_generation(struct vb_checker *checker, uint32_t node, uint32_t usual,
                              enum role role)
{
    static const char *const role_names[ROLES] = {"adapter", "DPU", "storage adapter"};
    struct vb_graph *graph = &checker->graph;
    const uint32_t port = graph->nodes[node].first_port + 1;
    struct vb_finding *finding =
        vb_finding(checker, "mixed-generations", "Mixed %s generations", role_names[role]);
    vb_advise(finding, "Use one model (most are %s), or keep each job to hosts of one kind.",
              VB_MODEL_NAME(&graph->nodes[usual]));
    vb_add_item(finding, "%s is a %s, of %g Gb/s", VB_PORT_NAME(graph, port),
                VB_MODEL_NAME(&graph->nodes[node]), vb_gbps(rate_of(graph, node)));
    vb_add_port(finding, graph, port);
    if (vb_gbps(rate_of(graph, node)) < vb_gbps(rate_of(graph, usual))) {
        vb_mend_model(checker, finding, node, graph, usual);
    }
}

void vb_check_generations(struct vb_checker *checker)
{
    const struct vb_graph *graph = &checker->graph;
    for (enum role role = 0; role < ROLES; role++) {
        const uint32_t usual = usual_adapter(graph, role);
        for (uint32_t node = 0; node < graph->adapter_count; node++) {
            if (plays(graph, node, role) &&
                graph->nodes[node].device_id != graph->nodes[usual].device_id) {
                report_generation(checker, node, usual, role);
            }
        }
    }
}
