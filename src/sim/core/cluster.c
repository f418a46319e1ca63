#include "sim/core/cluster.h"

#include "sim/core/memory.h"
#include "wire/sizes.h"

#include "model/cables.h"
#include <math.h>
#include <stdlib.h>

enum {
    ETHERNET_GAP_BYTES = 20, /* The preamble, and the gap between frames. */
    LEAST_HOP_PS = 10000,
};

static void add_planes(struct vb_cluster *cluster, struct vb_rank *rank, uint32_t adapter)
{
    const struct vb_node *node = &cluster->graph->nodes[adapter];
    VB_EACH_PORT (port, node) {
        if (cluster->graph->ports[port].peer != VB_NONE) {
            cluster->plane_ports[rank->first_plane + rank->planes++] = port;
        }
    }
}

static struct vb_rank *begin_rank(struct vb_cluster *cluster, uint32_t host)
{
    struct vb_rank *rank = &cluster->ranks[cluster->rank_count];
    *rank = (struct vb_rank){
        .host = host,
        .node = cluster->graph->hosts[host].first_node,
        .domain = cluster->rank_count,
        .first_plane = cluster->rank_count == 0 ? 0 : rank[-1].first_plane + rank[-1].planes};
    return rank;
}

static void add_processes(struct vb_cluster *cluster, uint32_t index)
{
    const struct vb_graph_host *host = &cluster->graph->hosts[index];
    for (uint32_t node = host->first_node; node < host->first_node + host->node_count; node++) {
        struct vb_rank *rank = begin_rank(cluster, index);
        if (!cluster->graph->nodes[node].north_south) {
            add_planes(cluster, rank, node);
            cluster->rank_count += rank->planes != 0;
        }
    }
}

/* A GPU without a rail of its own shares one of the host's adapters. */
static void add_gpus(struct vb_cluster *cluster, uint32_t index, unsigned gpus)
{
    const struct vb_graph_host *host = &cluster->graph->hosts[index];
    const struct vb_node *nodes = &cluster->graph->nodes[host->first_node];
    for (unsigned gpu = 0; gpu < gpus; gpu++, cluster->rank_count++) {
        struct vb_rank *rank = begin_rank(cluster, index);
        rank->domain = cluster->first_ranks[vb_min(host->nvlink_domain, index)];
        for (uint32_t i = 0; i < host->node_count; i++) {
            if (nodes[i].rail == gpu && !nodes[i].north_south) {
                add_planes(cluster, rank, host->first_node + i);
            }
        }
        for (uint32_t tried = 0; rank->planes == 0 && tried < host->node_count; tried++) {
            const uint32_t i = (gpu * host->node_count / gpus + tried) % host->node_count;
            if (!nodes[i].north_south) {
                add_planes(cluster, rank, host->first_node + i);
            }
        }
    }
}

static void find_ranks(struct vb_cluster *cluster)
{
    const struct vb_graph *graph = cluster->graph;
    cluster->ranks =
        vb_allocate((size_t)graph->host_count * VB_RAILS_MAX + graph->adapter_count + 1,
                    sizeof *cluster->ranks);
    cluster->first_ranks = vb_allocate(graph->host_count + 1, sizeof *cluster->first_ranks);
    cluster->plane_ports = vb_allocate((size_t)graph->port_count * VB_RAILS_MAX, sizeof(uint32_t));
    for (uint32_t host = 0; host < graph->host_count; host++) {
        const struct vb_system_model *system = vb_system_model(graph->hosts[host].system);
        if (system != NULL) {
            add_gpus(cluster, host, system->gpus);
        } else {
            add_processes(cluster, host);
        }
        cluster->first_ranks[host + 1] = cluster->rank_count;
    }
}

static double bus_Bps(const struct vb_cluster *cluster, const struct vb_node *node)
{
    const struct vb_adapter_model *model = vb_adapter_model(node->model);
    const size_t system = cluster->graph->hosts[node->host].system;
    const double raw = (double)vb_pcie_bps(vb_min(node->pcie_generation, model->pcie_generation),
                                           vb_min(node->pcie_lanes, model->pcie_lanes)) /
                       8;
    if (cluster->settings.hosts == VB_IDEAL_HOSTS) {
        return INFINITY;
    }
    /* Staged data crosses the link to the processor twice: to its memory, and from it. */
    if (cluster->settings.hosts == VB_STAGED) {
        return raw * vb_host_memory_share / 2;
    }
    const bool is_gpu = system != VB_NO_SYSTEM && !node->north_south;
    return raw * (is_gpu ? vb_gpu_generation(system)->gpudirect_share : vb_host_memory_share);
}

static void find_buses(struct vb_cluster *cluster)
{
    const struct vb_graph *graph = cluster->graph;
    cluster->buses = vb_allocate(graph->adapter_count, sizeof *cluster->buses);
    for (uint32_t adapter = 0; adapter < graph->adapter_count; adapter++) {
        const struct vb_node *node = &graph->nodes[adapter];
        uint32_t card = node->rail == VB_NO_RAIL ? adapter : graph->hosts[node->host].first_node;
        while (graph->nodes[card].rail != node->rail) {
            card++;
        }
        cluster->buses[adapter] = (struct vb_bus){card, bus_Bps(cluster, &graph->nodes[card])};
    }
}

static enum vb_forwarding forwarding_for(enum vb_sim_routing routing, bool is_ethernet)
{
    switch (routing) {
    case VB_ROUTE_ADAPTIVE:
        return VB_FORWARD_ADAPTIVE;
    case VB_ROUTE_SPRAY:
        return VB_FORWARD_SPRAY;
    default:
        return routing == VB_ROUTE_ECMP || is_ethernet ? VB_FORWARD_ECMP : VB_FORWARD_STATIC;
    }
}

void vb_cluster_init(struct vb_cluster *cluster, const struct vb_graph *graph,
                     const struct vb_sim_settings *settings, uint32_t job_count)
{
    const bool is_ethernet = graph->link_layer == VB_ETHERNET;
    *cluster = (struct vb_cluster){
        .graph = graph,
        .settings = *settings,
        .routing = vb_routing_new(graph, settings->routing_engine, NULL),
        .forwarding = forwarding_for(settings->routing, is_ethernet),
        .lanes = settings->isolate ? job_count : 1,
        .mtu = VB_MTU_4096,
        .overhead_bytes = vb_packet_overhead(is_ethernet, false) +
                          (is_ethernet ? ETHERNET_GAP_BYTES : VB_VCRC_BYTES),
        .host_ps = settings->hosts == VB_IDEAL_HOSTS ? 0
                   : settings->hosts == VB_STAGED    ? vb_adapter_ps + 2 * vb_staging_ps
                                                     : vb_adapter_ps};
    if (cluster->routing == NULL) {
        vb_out_of_memory();
    }
    for (uint32_t port = 0; port < graph->port_count; port++) {
        if (graph->ports[port].peer != VB_NONE) {
            cluster->mtu = (uint8_t)vb_min(cluster->mtu, graph->ports[port].mtu);
        }
    }
    cluster->mtu_bytes = vb_mtu_bytes(cluster->mtu);
    find_ranks(cluster);
    find_buses(cluster);
}

void vb_cluster_free(struct vb_cluster *cluster)
{
    vb_routing_free(cluster->routing);
    free(cluster->ranks);
    free(cluster->first_ranks);
    free(cluster->plane_ports);
    free(cluster->buses);
}

double vb_payload_Bps(const struct vb_cluster *cluster, uint64_t link_bps)
{
    const uint32_t headers = cluster->overhead_bytes +
                             (cluster->settings.recovery == VB_SELECTIVE ? VB_SELECTIVE_BYTES : 0);
    return (double)link_bps / 8 * cluster->mtu_bytes / (cluster->mtu_bytes + headers);
}

double vb_rank_Bps(const struct vb_cluster *cluster, uint32_t rank)
{
    double links_Bps = 0;
    double card_Bps = 0;
    for (uint32_t plane = 0; plane < cluster->ranks[rank].planes; plane++) {
        const uint32_t port = vb_rank_port(cluster, rank, plane);
        links_Bps += vb_payload_Bps(cluster, vb_graph_link(cluster->graph, port).data_bps);
        card_Bps = vb_port_bus(cluster, port)->Bps;
    }
    return fmin(links_Bps, card_Bps);
}

uint64_t vb_hop_ps(const struct vb_cluster *cluster, uint32_t port)
{
    const struct vb_node *far = vb_node_at(cluster->graph, cluster->graph->ports[port].peer);
    const uint64_t adapter_ps = cluster->settings.hosts == VB_IDEAL_HOSTS ? 0 : vb_adapter_port_ps;
    return vb_max(vb_graph_link(cluster->graph, port).delay_ps +
                      (far->kind == VB_NODE_ADAPTER ? adapter_ps : far->latency_ns * VB_PS_PER_NS),
                  LEAST_HOP_PS);
}

uint32_t vb_lane_buffer_bytes(const struct vb_cluster *cluster, uint32_t port)
{
    const struct vb_graph *graph = cluster->graph;
    uint32_t bytes = vb_node_at(graph, port)->port_buffer_bytes;
    /* No adapter's is published, so it is taken to match its switch's. */
    if (vb_node_at(graph, port)->kind == VB_NODE_ADAPTER) {
        const uint32_t peer = graph->ports[port].peer;
        bytes = vb_max(VB_ADAPTER_BUFFER_BYTES,
                       peer == VB_NONE ? 0 : vb_node_at(graph, peer)->port_buffer_bytes);
    }
    bytes /= graph->link_layer == VB_INFINIBAND ? VB_INFINIBAND_LANES : cluster->lanes;
    return (uint32_t)vb_max(bytes, 3 * cluster->mtu_bytes);
}

double vb_credit_limit_Bps(const struct vb_cluster *cluster, uint32_t port, uint64_t link_bps)
{
    if (cluster->settings.flow_control != VB_CREDITS) {
        return INFINITY;
    }
    const uint32_t peer = cluster->graph->ports[port].peer;
    const double buffer = vb_lane_buffer_bytes(cluster, peer);
    /* The first packet of a batch of credits waits for the last. */
    const double batch_s =
        fmax(buffer / VB_CREDIT_BATCHES, cluster->mtu_bytes) * 8 / (double)link_bps;
    const double loop_s =
        (double)(vb_hop_ps(cluster, port) + vb_hop_ps(cluster, peer)) / VB_PS_PER_S + batch_s;
    return vb_payload_Bps(cluster, (uint64_t)(8 * buffer / loop_s));
}

/* 0 when there is no way. */
static uint8_t next_number(const struct vb_cluster *cluster, const struct vb_routing *routing,
                           uint32_t node, struct vb_path_ends ends)
{
    if (cluster->graph->nodes[node].kind != VB_NODE_SWITCH) {
        return 0;
    }
    if (cluster->forwarding == VB_FORWARD_STATIC) {
        return vb_routing_static_hop(routing, node, ends.to, 0);
    }
    const struct vb_next_hops hops = vb_routing_next_hops(routing, node, ends.to);
    const struct vb_hop_choice choice = {.count = hops.count, .flow = ends.label, .salt = node};
    return hops.count == 0 ? 0 : hops.numbers[vb_hop_choose(VB_FORWARD_ECMP, &choice)];
}

bool vb_find_way(const struct vb_cluster *cluster, const struct vb_routing *routing,
                 struct vb_path_ends ends, struct vb_way *way)
{
    const struct vb_graph *graph = cluster->graph;
    way->count = 0;
    for (uint32_t port = ends.from; way->count < VB_PATH_MAX;) {
        way->ports[way->count++] = port;
        const uint32_t peer = graph->ports[port].peer;
        if (peer == ends.to) {
            return true;
        }
        const uint32_t node = graph->ports[peer].node;
        const uint8_t number = next_number(cluster, routing, node, ends);
        if (number == 0) {
            return false;
        }
        port = graph->nodes[node].first_port + number;
    }
    return false;
}

struct vb_cc_path vb_way_measure(const struct vb_cluster *cluster, const struct vb_way *way)
{
    const struct vb_graph *graph = cluster->graph;
    const double bits = 8.0 * (cluster->mtu_bytes + 2 * cluster->overhead_bytes);
    struct vb_cc_path path = {.line_rate_bps = vb_graph_link(graph, way->ports[0]).data_bps,
                              .mtu_bytes = cluster->mtu_bytes,
                              .switches = way->count - 1};
    for (const uint32_t *port = way->ports; port < way->ports + way->count; port++) {
        path.base_rtt_ps +=
            vb_hop_ps(cluster, *port) + vb_hop_ps(cluster, graph->ports[*port].peer) +
            (uint64_t)(bits * VB_PS_PER_S / (double)vb_graph_link(graph, *port).data_bps);
    }
    return path;
}
