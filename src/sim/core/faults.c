#include "sim/core/faults.h"

#include "base/clock.h"
#include "sim/core/memory.h"

#include <stdlib.h>

static struct vb_damage no_damage(const struct vb_graph *graph)
{
    return (struct vb_damage){vb_allocate(graph->port_count, sizeof(bool)),
                              vb_allocate(graph->node_count, sizeof(bool))};
}

void vb_faults_init(struct vb_faults *faults, const struct vb_cluster *cluster)
{
    *faults = (struct vb_faults){.cluster = cluster, .routing = cluster->routing};
    if (cluster->settings.faults.count != 0) {
        faults->actual = no_damage(cluster->graph);
        faults->known = no_damage(cluster->graph);
        faults->changed = vb_allocate(cluster->graph->port_count, sizeof *faults->changed);
    }
}

void vb_faults_free(struct vb_faults *faults)
{
    free(faults->actual.is_cut);
    free(faults->actual.is_dead);
    free(faults->known.is_cut);
    free(faults->known.is_dead);
    free(faults->changed);
    if (faults->own_routing != NULL) {
        vb_routing_free(faults->own_routing);
    }
}

/* What is broken from the start is routed around from the start. */
static uint64_t due_ps(const struct vb_faults *faults, uint32_t index, uint64_t delay_ps)
{
    const struct vb_scenario *scenario = &faults->cluster->settings.faults;
    if (index == scenario->count || scenario->faults[index].at_ns > VB_NEVER / 2 / VB_PS_PER_NS) {
        return VB_NEVER;
    }
    const uint64_t at_ps = scenario->faults[index].at_ns * VB_PS_PER_NS;
    return at_ps == 0 ? 0 : at_ps + delay_ps;
}

uint64_t vb_faults_due_ps(const struct vb_faults *faults)
{
    return vb_min(due_ps(faults, faults->happened, 0),
                  due_ps(faults, faults->routed, faults->cluster->settings.reroute_ps));
}

/* False for a fault that breaks and mends nothing. */
static bool damage(const struct vb_graph *graph, struct vb_damage *state,
                   const struct vb_fault *fault)
{
    if (fault->kind == VB_FAULT_SWITCH_DOWN || fault->kind == VB_FAULT_SWITCH_UP) {
        state->is_dead[fault->target] = fault->kind == VB_FAULT_SWITCH_DOWN;
        return true;
    }
    if (fault->kind == VB_FAULT_LINK_DOWN || fault->kind == VB_FAULT_LINK_UP) {
        state->is_cut[fault->target] = state->is_cut[graph->ports[fault->target].peer] =
            fault->kind == VB_FAULT_LINK_DOWN;
        return true;
    }
    return false;
}

static bool is_up(const struct vb_graph *graph, const struct vb_damage *state, uint32_t port)
{
    const uint32_t peer = graph->ports[port].peer;
    return peer != VB_NONE && !state->is_cut[port] && !state->is_dead[graph->ports[port].node] &&
           !state->is_dead[graph->ports[peer].node];
}

static void happen(struct vb_faults *faults, const struct vb_fault *fault)
{
    const struct vb_graph *graph = faults->cluster->graph;
    if (damage(graph, &faults->actual, fault) && fault->kind != VB_FAULT_LINK_UP) {
        return;
    }
    struct vb_link_condition *link = &faults->changed[fault->target];
    if (fault->kind == VB_FAULT_LINK_UP) {
        *link = (struct vb_link_condition){0};
    } else if (fault->kind == VB_FAULT_LINK_DEGRADE) {
        link->bps = vb_link_data_bps(fault->rate);
    } else {
        link->loss = fault->loss;
    }
    faults->changed[graph->ports[fault->target].peer] = *link;
}

static void reroute(struct vb_faults *faults)
{
    const struct vb_graph *graph = faults->cluster->graph;
    bool *link_up = vb_allocate(graph->port_count, sizeof *link_up);
    for (uint32_t port = 0; port < graph->port_count; port++) {
        link_up[port] = is_up(graph, &faults->known, port);
    }
    if (faults->own_routing != NULL) {
        vb_routing_free(faults->own_routing);
    }
    faults->routing = faults->own_routing =
        vb_routing_new(graph, faults->cluster->settings.routing_engine, link_up);
    free(link_up);
    if (faults->routing == NULL) {
        vb_out_of_memory();
    }
}

void vb_faults_advance(struct vb_faults *faults, uint64_t now_ps)
{
    const struct vb_sim_settings *settings = &faults->cluster->settings;
    bool routes_change = false;
    while (due_ps(faults, faults->happened, 0) <= now_ps) {
        happen(faults, &settings->faults.faults[faults->happened++]);
    }
    while (due_ps(faults, faults->routed, settings->reroute_ps) <= now_ps) {
        routes_change |= damage(faults->cluster->graph, &faults->known,
                                &settings->faults.faults[faults->routed++]);
    }
    if (routes_change) {
        reroute(faults);
    }
}

struct vb_link_condition vb_faults_link(const struct vb_faults *faults, uint32_t port)
{
    const struct vb_graph *graph = faults->cluster->graph;
    struct vb_link_condition link = {.bps = vb_graph_link(graph, port).data_bps};
    if (faults->changed != NULL) {
        link.bps = faults->changed[port].bps != 0 ? faults->changed[port].bps : link.bps;
        link.loss = is_up(graph, &faults->actual, port) ? faults->changed[port].loss : 1;
    }
    return link;
}
