/* A graph as workloads and both levels see it: ranks, their adapters, PCIe, buffers and paths. */
#pragma once

#include "routing/routing.h"
#include "sim/core/hardware.h"
#include "sim/sim.h"
#include "switching/forwarding.h"

#define VB_PATH_MAX 64
#define VB_LANES_MAX 4

/* A GPU, or on a host without any, a process with an adapter. */
struct vb_rank {
    uint32_t host;
    uint32_t node;   /* An adapter of its host, where its tasks take place. */
    uint32_t domain; /* The first rank that NVLink joins it to; perhaps itself. */
    uint32_t first_plane;
    uint32_t planes; /* Its cabled ports, among which it divides what it sends. */
};

/* A card's PCIe link. The adapters of one rail are ports of one card. */
struct vb_bus {
    uint32_t card; /* The first of those adapters. */
    double Bps;    /* Infinite for ideal hosts. */
};

struct vb_cluster {
    const struct vb_graph *graph;
    struct vb_sim_settings settings;
    struct vb_routing *routing; /* With every link up. */
    enum vb_forwarding forwarding;
    struct vb_rank *ranks;
    uint32_t rank_count;
    uint32_t *first_ranks; /* By host, and one more. */
    uint32_t *plane_ports;
    struct vb_bus *buses; /* By adapter. */
    uint32_t lanes;
    uint8_t mtu; /* The smallest in the fabric. */
    uint32_t mtu_bytes;
    uint32_t overhead_bytes; /* Of each packet, in time on the wire. */
    uint64_t host_ps;        /* What hosts add to a message's time. */
};

/* `settings` has its defaults filled in. */
void vb_cluster_init(struct vb_cluster *cluster, const struct vb_graph *graph,
                     const struct vb_sim_settings *settings, uint32_t job_count);
void vb_cluster_free(struct vb_cluster *cluster);

static inline const struct vb_gpu_generation *vb_rank_gpu(const struct vb_cluster *cluster,
                                                          uint32_t rank)
{
    return vb_gpu_generation(cluster->graph->hosts[cluster->ranks[rank].host].system);
}

static inline uint32_t vb_rank_port(const struct vb_cluster *cluster, uint32_t rank, uint32_t plane)
{
    const struct vb_rank *own = &cluster->ranks[rank];
    return cluster->plane_ports[own->first_plane + plane % own->planes];
}

/* NULL for a port that is on no host. */
static inline const struct vb_bus *vb_port_bus(const struct vb_cluster *cluster, uint32_t port)
{
    const uint32_t node = cluster->graph->ports[port].node;
    return node < cluster->graph->adapter_count ? &cluster->buses[node] : NULL;
}

/* The data that a rank can send into the network. */
double vb_rank_Bps(const struct vb_cluster *cluster, uint32_t rank);
/* The data that a link of this rate carries in full packets. */
double vb_payload_Bps(const struct vb_cluster *cluster, uint64_t link_bps);

/* From when a packet has left `port` until the far end acts on it. */
uint64_t vb_hop_ps(const struct vb_cluster *cluster, uint32_t port);
/* What `port` can hold of what comes in on one lane. */
uint32_t vb_lane_buffer_bytes(const struct vb_cluster *cluster, uint32_t port);
/* The most data that credits let `port` send on one lane; infinite without them. */
double vb_credit_limit_Bps(const struct vb_cluster *cluster, uint32_t port, uint64_t link_bps);

/* What identifies a task's packets, or their answers, to a switch's hash. */
static inline uint64_t vb_flow_label(const struct vb_cluster *cluster, uint32_t task, bool answers)
{
    return cluster->settings.seed << 33 ^ (uint64_t)task << 1 ^ answers;
}

struct vb_path_ends {
    uint32_t from;
    uint32_t to;
    uint64_t label;
};

/* One way between two ports, as the ports that send. Where packets spread, it is one of many. */
struct vb_way {
    uint32_t ports[VB_PATH_MAX];
    uint32_t count;
};

bool vb_find_way(const struct vb_cluster *cluster, const struct vb_routing *routing,
                 struct vb_path_ends ends, struct vb_way *way);
/* The path as congestion control knows it. */
struct vb_cc_path vb_way_measure(const struct vb_cluster *cluster, const struct vb_way *way);
