/* The simulator: runs workloads on a fabric's graph, on a virtual clock. In a request, zero means
 * the default for every field but the seed and a job's workload; docs/simulation.md has them all.
 */
#pragma once

#include "model/scenario.h"
#include "sim/mpi/peers.h"

#include <stdio.h>
#include <verbena/cc.h>

#define VB_SIM_JOBS_MAX 16
#define VB_SIM_LAYERS_MAX 65536
#define VB_SIM_NOTE_MAX 200

/* Each enumeration has its names in an array that ends with NULL. */
enum vb_workload {
    VB_WORKLOAD_NONE,
    VB_PERMUTATION,
    VB_INCAST,
    VB_STREAM,
    VB_RANDOM_FLOWS,
    VB_FLOWS_FILE,
    VB_GOAL_FILE,
    VB_STORAGE,
    VB_KV_CACHE,
    VB_REPLAY,
    VB_TRAINING,
    /* The collectives. */
    VB_ALL_REDUCE,
    VB_ALL_GATHER,
    VB_REDUCE_SCATTER,
    VB_BROADCAST,
    VB_ALL_TO_ALL,
};
extern const char *const vb_workload_names[];

enum vb_algorithm {
    VB_ALGORITHM_AUTO,
    VB_RING,
    VB_TREE,
    VB_NVLS, /* Reduction in the NVLink switches, and a tree between their domains. */
    VB_SHARP,
    VB_PAIRWISE,
};
extern const char *const vb_algorithm_names[];

/* NCCL's: the low-latency ones send flags among the data. */
enum vb_protocol {
    VB_PROTOCOL_AUTO,
    VB_LL,
    VB_LL128,
    VB_SIMPLE,
};
extern const char *const vb_protocol_names[];

enum vb_level {
    VB_PACKET_LEVEL,
    VB_FLOW_LEVEL,
};
extern const char *const vb_level_names[];

enum vb_sim_routing {
    VB_ROUTE_AUTO,
    VB_ROUTE_STATIC, /* Forwarding tables on InfiniBand, and ECMP on Ethernet. */
    VB_ROUTE_ECMP,
    VB_ROUTE_ADAPTIVE,
    VB_ROUTE_SPRAY,
};
extern const char *const vb_sim_routing_names[];

enum vb_flow_control {
    VB_FLOW_CONTROL_AUTO,
    VB_CREDITS,
    VB_PFC,
    VB_LOSSY,
    VB_TRIMMING,
};
extern const char *const vb_flow_control_names[];

enum vb_loss_recovery {
    VB_RECOVERY_AUTO,
    VB_GO_BACK_N,
    VB_SELECTIVE,
};
extern const char *const vb_loss_recovery_names[];

enum vb_job_placement {
    VB_PACKED,
    VB_SCATTERED,
};
extern const char *const vb_job_placement_names[];

enum vb_host_model {
    VB_GPUDIRECT,
    VB_STAGED,      /* Data is copied through the host's memory. */
    VB_IDEAL_HOSTS, /* PCIe and adapters cost nothing. */
};
extern const char *const vb_host_model_names[];

struct vb_sim_job {
    enum vb_workload workload;
    uint64_t bytes;
    uint64_t nodes;
    uint64_t gpus_per_node;
    uint64_t count; /* Of senders, messages, flows or requests. */
    uint64_t start_ps;
    const char *file;
    double load;
    enum vb_algorithm algorithm;
    enum vb_protocol protocol;
    struct vb_sim_model {
        uint64_t parameters, layers, hidden;
        uint64_t tensor, pipeline, data, expert;
        uint64_t tokens, microbatches, tflops;
        uint64_t prefill_nodes, prefill_ps;
    } model;
};

struct vb_sim_settings {
    enum vb_level level;
    enum vb_sim_routing routing;
    uint32_t routing_engine; /* enum vb_routing_engine */
    enum vb_flow_control flow_control;
    enum vb_loss_recovery recovery;
    enum vb_job_placement placement;
    enum vb_host_model hosts;
    const struct vb_cc_algorithm *cc;
    bool sharp;
    bool isolate; /* Each job has a virtual lane, or a priority, to itself. */
    uint64_t seed;
    uint64_t ack_every;
    uint64_t ack_timeout_ps;
    uint64_t pause_bytes;
    uint64_t queue_bytes;
    uint64_t mark_from_bytes;
    uint64_t mark_all_bytes;
    struct vb_scenario faults;
    uint64_t reroute_ps;
    uint64_t sample_ps; /* Whole microseconds; 0 records no series. */

    /* These change no result. */
    uint64_t threads;
    uint64_t memory_bytes;
    const struct vb_peers *peers; /* Every process makes the same call. */
    void (*on_progress)(void *user, double share, uint64_t now_ps);
    void *user;
    FILE *timeline; /* Is given the run's tasks, for Perfetto. */
};

struct vb_sim_request {
    struct vb_sim_settings settings;
    struct vb_sim_job jobs[VB_SIM_JOBS_MAX];
    uint32_t job_count;
};

enum vb_sim_count {
    VB_SIM_DATA_PACKETS, /* Each once, when it is first sent. */
    VB_SIM_BYTES_SENT,
    VB_SIM_BYTES_DELIVERED,
    VB_SIM_ADAPTER_BYTES, /* The part of those sent that left hosts, and not switches. */
    VB_SIM_DROPS,
    VB_SIM_TRIMS,
    VB_SIM_RESENT_PACKETS,
    VB_SIM_TIMEOUTS,
    VB_SIM_ACKS,
    VB_SIM_NAKS,
    VB_SIM_MARKS,
    VB_SIM_CNPS,
    VB_SIM_PAUSES,
    VB_SIM_PAUSED_PORTS, /* How many ever waited, for a resume or for credits. */
    VB_SIM_PEAK_QUEUE_BYTES,
    VB_SIM_COUNTS,
};
extern const char *const vb_sim_count_names[];

/* What an output port did. Only 64-bit counts, so that processes can add theirs up. */
struct vb_port_use {
    uint64_t wire_bytes;
    uint64_t peak_queue_bytes;
    uint64_t paused_ps;
    uint64_t pauses; /* Those that it sent. */
    uint64_t marks;
    uint64_t naks;
    uint64_t drops;
    uint64_t trims;
};

struct vb_sim_sample {
    uint64_t end_ps;
    uint64_t port; /* An adapter's port 0 is its queue toward PCIe. */
    struct vb_port_use use;
};

/* The times of a job's transfers over the network. */
struct vb_completions {
    uint64_t count, p50_ps, p90_ps, p99_ps, max_ps;
};

struct vb_sim_job_result {
    enum vb_workload workload;
    enum vb_algorithm algorithm; /* A collective's; else "auto". */
    enum vb_protocol protocol;
    uint32_t nodes;
    uint32_t ranks;
    uint64_t bytes;
    uint64_t time_ps;
    uint64_t compute_ps; /* What it would take with no communication; 0 if it computes nothing. */
    uint64_t network_bytes;
    double algbw_GBps; /* These two are nccl-tests', for collectives. */
    double busbw_GBps;
    struct vb_completions completions;
};

struct vb_bottleneck {
    const char *kind; /* "link", "buffer", "pcie", "nvlink", "compute" or "latency". */
    char place[VB_PORT_NAME_MAX];
    double busy; /* The share of the run in which the busiest part worked. */
};

struct vb_sim_result {
    struct vb_sim_settings settings; /* With the defaults filled in. */
    uint64_t time_ps;
    uint64_t counts[VB_SIM_COUNTS];
    struct vb_bottleneck bottleneck;
    struct vb_sim_job_result jobs[VB_SIM_JOBS_MAX];
    uint32_t job_count;
    char note[VB_SIM_NOTE_MAX];
    char failure[4 * VB_SIM_NOTE_MAX]; /* Why the workload did not finish; empty if it did. */
    bool is_deadlocked;
    struct vb_port_use *ports;     /* Indexed like the graph's. */
    struct vb_sim_sample *samples; /* By time, and then by port. */
    size_t sample_count;
};

/* False when the request is refused. Memory is estimated first; if it then runs out all the same,
 * the process ends. */
bool vb_sim_run(const struct vb_graph *graph, const struct vb_sim_request *request,
                struct vb_sim_result *result, struct vb_error *error);
void vb_sim_result_free(struct vb_sim_result *result);
