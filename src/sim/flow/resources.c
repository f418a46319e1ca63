#include "sim/flow/resources.h"

#include "base/sets.h"
#include "model/cables.h"
#include <math.h>
#include <stdlib.h>

/* A link between switches, by the pods at its ends. The upper end of a link between tiers counts as
 * no pod, since a packet may take any of them. */
struct keyed_link {
    uint32_t tier;
    uint32_t from;
    uint32_t to;
    uint32_t port;
};

struct pods {
    const struct vb_graph *graph;
    uint32_t *parents; /* By node: switches that links up to some tier join are one pod. */
    struct keyed_link *links;
    size_t count;
};

static unsigned far_tier(const struct vb_graph *graph, uint32_t port)
{
    return graph->ports[port].peer == VB_NONE ? 0 : graph->nodes[vb_node_beyond(graph, port)].tier;
}

static void join_pods(struct pods *pods, unsigned tier, unsigned other_tier)
{
    const struct vb_graph *graph = pods->graph;
    for (uint32_t port = 0; other_tier != 0 && port < graph->port_count; port++) {
        const uint32_t node = graph->ports[port].node;
        if (graph->nodes[node].tier == tier && far_tier(graph, port) == other_tier) {
            const uint32_t pod = vb_set_of(pods->parents, node);
            pods->parents[pod] = vb_set_of(pods->parents, vb_node_beyond(graph, port));
        }
    }
}

static void key_links(struct pods *pods, unsigned tier)
{
    const struct vb_graph *graph = pods->graph;
    for (uint32_t port = 0; port < graph->port_count; port++) {
        const uint32_t node = graph->ports[port].node;
        const unsigned near = graph->nodes[node].tier;
        const unsigned far = far_tier(graph, port);
        if (vb_min(near, far) == tier) {
            pods->links[pods->count++] = (struct keyed_link){
                tier, near == tier ? vb_set_of(pods->parents, node) : VB_NONE,
                far == tier ? vb_set_of(pods->parents, vb_node_beyond(graph, port)) : VB_NONE,
                port};
        }
    }
}

static int compare_keys(const void *one, const void *other)
{
    const struct keyed_link *a = one;
    const struct keyed_link *b = other;
    if (a->tier != b->tier) {
        return a->tier < b->tier ? -1 : 1;
    }
    if (a->from != b->from) {
        return a->from < b->from ? -1 : 1;
    }
    return (a->to > b->to) - (a->to < b->to);
}

/* Gives the resource after the last trunk. */
static uint32_t find_trunks(const struct vb_graph *graph, uint32_t *trunks)
{
    struct pods pods = {graph, vb_allocate(graph->node_count, sizeof *pods.parents),
                        vb_allocate(graph->port_count, sizeof *pods.links), 0};
    unsigned top = 0;
    for (uint32_t node = 0; node < graph->node_count; node++) {
        pods.parents[node] = node;
        top = (unsigned)vb_max(top, graph->nodes[node].tier);
    }
    for (unsigned tier = 1; tier <= top; tier++) {
        join_pods(&pods, tier, tier - 1);
        key_links(&pods, tier);
        join_pods(&pods, tier, tier);
    }
    qsort(pods.links, pods.count, sizeof *pods.links, compare_keys);
    uint32_t next = graph->port_count;
    for (size_t index = 0; index < pods.count; index++) {
        next += index == 0 || compare_keys(&pods.links[index - 1], &pods.links[index]) != 0;
        trunks[pods.links[index].port] = next - 1;
    }
    free(pods.parents);
    free(pods.links);
    return next;
}

void vb_resource_map_init(struct vb_resource_map *map, const struct vb_program *program)
{
    const struct vb_cluster *cluster = program->cluster;
    const struct vb_graph *graph = cluster->graph;
    *map = (struct vb_resource_map){.program = program,
                                    .trunks = vb_allocate(graph->port_count, sizeof *map->trunks)};
    map->first_bus = cluster->forwarding >= VB_FORWARD_ADAPTIVE ? find_trunks(graph, map->trunks)
                                                                : graph->port_count;
    map->first_server = map->first_bus + 2 * graph->adapter_count;
    map->dead_end = map->first_server + (uint32_t)program->server_count;
    map->carried_bytes = vb_allocate(map->dead_end + 1, sizeof *map->carried_bytes);
    vb_faults_init(&map->faults, cluster);
}

void vb_resource_map_free(struct vb_resource_map *map)
{
    vb_faults_free(&map->faults);
    free(map->trunks);
    free(map->carried_bytes);
}

static double link_Bps(const struct vb_resource_map *map, uint32_t port)
{
    const struct vb_cluster *cluster = map->program->cluster;
    if (cluster->graph->ports[port].peer == VB_NONE) {
        return 0;
    }
    const struct vb_link_condition link = vb_faults_link(&map->faults, port);
    return link.loss == 1 ? 0
                          : fmin(vb_payload_Bps(cluster, link.bps),
                                 vb_credit_limit_Bps(cluster, port, link.bps));
}

/* Spraying gives each link of a trunk the same, so the slowest holds back the rest. */
static void set_links(const struct vb_resource_map *map, struct vb_resource *resources)
{
    const struct vb_cluster *cluster = map->program->cluster;
    const uint32_t ports = cluster->graph->port_count;
    double *slowest_Bps = vb_allocate(map->first_bus - ports, sizeof *slowest_Bps);
    for (uint32_t port = 0; port < ports; port++) {
        const double Bps = resources[port].Bps = link_Bps(map, port);
        if (map->trunks[port] != 0) {
            double *slowest = &slowest_Bps[map->trunks[port] - ports];
            *slowest = *slowest == 0 || (Bps != 0 && Bps < *slowest) ? Bps : *slowest;
            resources[map->trunks[port]].Bps = 0;
        }
    }
    for (uint32_t port = 0; port < ports; port++) {
        if (map->trunks[port] != 0 && resources[port].Bps != 0) {
            resources[map->trunks[port]].Bps += cluster->forwarding == VB_FORWARD_SPRAY
                                                    ? slowest_Bps[map->trunks[port] - ports]
                                                    : resources[port].Bps;
        }
    }
    free(slowest_Bps);
}

void vb_set_capacities(const struct vb_resource_map *map, struct vb_resource *resources)
{
    set_links(map, resources);
    for (uint32_t bus = map->first_bus; bus < map->first_server; bus++) {
        resources[bus].Bps = map->program->cluster->buses[(bus - map->first_bus) / 2].Bps;
    }
    for (uint32_t server = map->first_server; server < map->dead_end; server++) {
        resources[server].Bps = map->program->servers[server - map->first_server].Bps;
    }
}

static void add_way(const struct vb_resource_map *map, const struct vb_task *task,
                    const struct vb_way *way, struct vb_footprint *footprint)
{
    const struct vb_cluster *cluster = map->program->cluster;
    const double packet_bits =
        8.0 *
        (double)(vb_min(task->bytes / task->chunks, cluster->mtu_bytes) + cluster->overhead_bytes);
    for (uint32_t hop = 0; hop < way->count; hop++) {
        const uint32_t port = way->ports[hop];
        const double bps = (double)vb_graph_link(cluster->graph, port).data_bps;
        if (map->trunks[port] != 0) {
            footprint->uses[footprint->count++] = map->trunks[port];
        }
        /* What a switch sends to its neighbour has no choice of link. */
        if (map->trunks[port] == 0 || way->count == 1) {
            footprint->uses[footprint->count++] = port;
        }
        footprint->latency_ps +=
            vb_hop_ps(cluster, port) + (hop == 0 ? 0 : (uint64_t)(packet_bits * VB_PS_PER_S / bps));
    }
}

void vb_find_footprint(const struct vb_resource_map *map, uint32_t index,
                       struct vb_footprint *footprint)
{
    const struct vb_task *task = &map->program->tasks[index];
    footprint->count = 0;
    footprint->latency_ps = 0;
    for (uint32_t end = 0; end < 2; end++) {
        const uint32_t place = end == 0 ? task->from : task->to;
        const struct vb_bus *bus =
            task->kind == VB_TRANSFER ? vb_port_bus(map->program->cluster, place) : NULL;
        if (task->kind == VB_LOCAL && place != VB_NONE) {
            footprint->uses[footprint->count++] = map->first_server + place;
        } else if (bus != NULL && isfinite(bus->Bps)) {
            footprint->uses[footprint->count++] = map->first_bus + 2 * bus->card + end;
        }
    }
    struct vb_way way;
    if (task->kind != VB_TRANSFER) {
        return;
    }
    if (vb_transfer_way(map->program, map->faults.routing, index, &way)) {
        add_way(map, task, &way, footprint);
    } else {
        footprint->uses[footprint->count++] = map->dead_end;
    }
}

void vb_record_links(const struct vb_resource_map *map, const struct vb_resource *resources,
                     struct vb_outcome *outcome)
{
    const struct vb_cluster *cluster = map->program->cluster;
    const double wire_share = 1 / vb_payload_Bps(cluster, 8);
    for (uint32_t port = 0; port < cluster->graph->port_count; port++) {
        const uint32_t trunk = map->trunks[port];
        const double spread =
            trunk == 0 || resources[trunk].Bps == 0
                ? 0
                : map->carried_bytes[trunk] * fmin(resources[port].Bps / resources[trunk].Bps, 1);
        outcome->ports[port].wire_bytes =
            (uint64_t)(fmax(map->carried_bytes[port], spread) * wire_share);
        outcome->link_bps[port] = map->faults.changed == NULL ? 0 : map->faults.changed[port].bps;
    }
}
