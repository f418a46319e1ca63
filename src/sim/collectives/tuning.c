/* Choosing an algorithm and a protocol as NCCL does: by each one's latency, plus the size over its
 * bandwidth. The latencies, in microseconds, and the limits are those of its src/graph/tuning.cc at
 * commit 5067397c. In place of its table of corrections for trees, the time that a tree's pipeline
 * takes to fill is reckoned. */
#include "sim/collectives/plan.h"

#include <math.h>

#define US ((double)VB_PS_PER_US)
/* NCCL's figure for a step over the network includes about this much that is simulated. */
#define SIMULATED_US 1.5
#define CHANNEL_BPS 50e9 /* A faster adapter gets more channels. */
#define CHAIN_SLICE_BYTES (512 << 10)
#define SMALL_SEND_BYTES (16 << 10) /* Sends up to this size use LL. */
#define CHUNKS_PER_LEVEL 3
#define LEAST_CHUNK_BYTES 4096
#define MOST_CHUNKS 4096

struct latency {
    double launch, nvlink, network;
};

/* By protocol. */
static const struct latency ring_us[] = {
    [VB_LL] = {6.6, 0.6, 2.7}, [VB_LL128] = {14, 1.9, 4}, [VB_SIMPLE] = {8.4, 3.4, 14}};
static const struct latency tree_us[] = {
    [VB_LL] = {6.8, 0.6, 5}, [VB_LL128] = {14, 1.25, 8.5}, [VB_SIMPLE] = {8.4, 4, 14}};
static const struct latency nvls_us = {0, 25, 20.9};
static const struct latency nvls_sharp_us = {0, 25, 18};
static const struct latency direct_sharp_us = {0, 2 * 3.7, 31};
static const double inflations[] = {[VB_LL] = 2, [VB_LL128] = 128.0 / 120, [VB_SIMPLE] = 1};

struct shape {
    const struct vb_gpu_generation *gpu;
    enum vb_workload kind;
    double bytes;
    double ranks;
    double domains;
    double size; /* Of a domain. */
    double rails;
    double channels;
    double network_Bps; /* Of all a domain's rails. */
    double levels;      /* Of a tree of the domains. */
};

static double limit_Bps(const struct shape *shape, struct vb_channel_limit limit, double channels)
{
    return shape->domains == 1 ? INFINITY
                               : channels * (shape->domains == 2 ? limit.two_Bps : limit.more_Bps);
}

static double ll_Bps(const struct shape *shape)
{
    return shape->domains == 1 ? shape->gpu->ll_Bps : limit_Bps(shape, shape->gpu->ll, 1);
}

/* The bus bandwidth of NVLink and the adapters together. */
static double fabric_Bps(const struct shape *shape)
{
    if (shape->domains == 1) {
        return shape->gpu->nvlink_Bps;
    }
    return fmin(shape->network_Bps, shape->gpu->nvlink_Bps * shape->size / (shape->size - 1));
}

static double hop_ps(double network_us)
{
    return (network_us - SIMULATED_US) * US;
}

static uint32_t chunk_count(double chunks)
{
    return (uint32_t)fmin(fmax(ceil(chunks), 1), MOST_CHUNKS);
}

static struct vb_tuning ring(const struct shape *shape, enum vb_protocol protocol)
{
    const double laps = shape->kind == VB_ALL_REDUCE ? 2 : 1;
    const double share = shape->kind == VB_BROADCAST ? 1 : laps * (shape->ranks - 1) / shape->ranks;
    const double hops = laps * (shape->domains - 1);
    const bool spans = shape->domains > 1;
    /* Large all-reduces meet what NCCL calls the ring's plateau. */
    const double scale = protocol == VB_SIMPLE && spans && shape->kind == VB_ALL_REDUCE ? 1.4 : 1;
    /* Posting to the network takes a microsecond at every step. A GPU that is alone hides none of
     * the network's latency. */
    const double step_us = fmax(ring_us[protocol].nvlink, spans);
    const double network_us = (shape->size == 1 ? tree_us : ring_us)[protocol].network * scale;
    const double bus_limit = protocol == VB_LL ? ll_Bps(shape)
                             : protocol == VB_LL128
                                 ? limit_Bps(shape, shape->gpu->ring_ll128, shape->channels)
                                 : INFINITY;
    struct vb_tuning tuning = {
        .algorithm = VB_RING,
        .protocol = protocol,
        .inflation = inflations[protocol],
        .most_Bps = bus_limit / share,
        .launch_ps = ring_us[protocol].launch * scale * US,
        .local_ps = (laps * (shape->ranks - 1) - hops) * step_us * scale * US,
        .hop_ps = hop_ps(network_us),
        .chunks =
            chunk_count(fmax(shape->bytes / shape->rails / CHAIN_SLICE_BYTES,
                             fmin(shape->bytes / shape->rails / LEAST_CHUNK_BYTES, 16 * hops)))};
    tuning.expected_ps =
        tuning.launch_ps + tuning.local_ps + hops * network_us * US +
        VB_PS_PER_S * shape->bytes * share / fmin(bus_limit, fabric_Bps(shape) / tuning.inflation);
    return tuning;
}

/* Fills in the chunks and the expected time of a tree that moves `Bps` once it is full. */
static struct vb_tuning pipelined(const struct shape *shape, struct vb_tuning tuning, double Bps)
{
    const double depth = tuning.algorithm == VB_SHARP ? 1 : fmax(shape->levels, 1);
    const double own_bytes = shape->bytes / shape->size;
    tuning.chunks =
        chunk_count(fmax(own_bytes / (double)vb_slice_bytes,
                         fmin(own_bytes / LEAST_CHUNK_BYTES, CHUNKS_PER_LEVEL * depth)));
    const double fill = (1 + shape->levels) / tuning.chunks;
    tuning.expected_ps = tuning.launch_ps + 2 * tuning.local_ps +
                         2 * shape->levels * (tuning.hop_ps + SIMULATED_US * US) +
                         VB_PS_PER_S * shape->bytes / fmin(Bps, tuning.most_Bps) * (1 + fill);
    return tuning;
}

static struct vb_tuning tree(const struct shape *shape, enum vb_protocol protocol)
{
    const double simple_Bps =
        fmin(0.92 * fabric_Bps(shape), limit_Bps(shape, shape->gpu->tree, shape->channels));
    const double bus_Bps = protocol == VB_LL ? fmin(simple_Bps / 3.8, ll_Bps(shape))
                           : protocol == VB_LL128
                               ? fmin(simple_Bps * (shape->domains == 1 ? 7.0 / 9 : 120.0 / 128),
                                      limit_Bps(shape, shape->gpu->tree_ll128, shape->channels))
                               : simple_Bps;
    const struct vb_tuning tuning = {.algorithm = VB_TREE,
                                     .protocol = protocol,
                                     .inflation = inflations[protocol],
                                     .most_Bps = bus_Bps / 2,
                                     .launch_ps = tree_us[protocol].launch * US,
                                     .local_ps = (shape->size - 1) * tree_us[protocol].nvlink * US,
                                     .hop_ps = hop_ps(tree_us[protocol].network)};
    return pipelined(shape, tuning, INFINITY);
}

static bool has_nvls(const struct shape *shape)
{
    return shape->gpu->nvls_Bps != 0 && shape->size > 2;
}

static struct vb_tuning nvls(const struct shape *shape)
{
    const double heads_Bps = limit_Bps(shape, shape->gpu->nvls_tree, shape->rails) * shape->ranks /
                             (2 * (shape->ranks - 1));
    const struct vb_tuning tuning = {.algorithm = VB_NVLS,
                                     .protocol = VB_SIMPLE,
                                     .inflation = 1,
                                     .most_Bps = fmin(shape->gpu->nvls_Bps, heads_Bps),
                                     .local_ps = nvls_us.nvlink / 2 * US,
                                     .hop_ps = hop_ps(nvls_us.network),
                                     .reduces_in_nvlink = true};
    const double network_Bps = shape->network_Bps / (shape->domains > 2 ? 2 : 1);
    return pipelined(shape, tuning, shape->domains == 1 ? INFINITY : network_Bps);
}

static struct vb_tuning sharp(const struct shape *shape)
{
    const struct latency us = has_nvls(shape) ? nvls_sharp_us : direct_sharp_us;
    const struct vb_tuning tuning = {.algorithm = VB_SHARP,
                                     .protocol = VB_SIMPLE,
                                     .inflation = 1,
                                     .most_Bps = has_nvls(shape) ? shape->gpu->nvls_Bps : INFINITY,
                                     .local_ps = shape->size == 1 ? 0 : us.nvlink / 2 * US,
                                     .hop_ps = hop_ps(us.network),
                                     .reduces_in_nvlink = has_nvls(shape)};
    return pipelined(shape, tuning, shape->network_Bps);
}

/* Sends and receives, with a ring's latencies. */
static struct vb_tuning pairwise(const struct shape *shape, enum vb_protocol protocol)
{
    struct vb_tuning tuning = ring(shape, protocol);
    const double leaving =
        shape->domains == 1
            ? (shape->ranks - 1) / shape->ranks / shape->gpu->nvlink_Bps
            : (shape->domains - 1) / shape->domains * shape->size / shape->network_Bps;
    tuning.algorithm = VB_PAIRWISE;
    tuning.most_Bps = vb_send_receive_share / leaving;
    /* Within one domain they all go at once. */
    if (shape->domains == 1) {
        tuning.local_ps = ring_us[protocol].nvlink * US;
    }
    return tuning;
}

static struct shape shape_of(const struct vb_cluster *cluster, const struct vb_group *group,
                             const struct vb_collective *collective)
{
    const double rail_Bps = vb_rank_Bps(cluster, group->ranks[0]);
    return (struct shape){.gpu = vb_rank_gpu(cluster, group->ranks[0]),
                          .kind = collective->kind,
                          .bytes = (double)collective->bytes,
                          .ranks = group->count,
                          .domains = group->domains,
                          .size = (double)group->count / group->domains,
                          .rails = group->rails,
                          .channels = group->rails * fmax(ceil(rail_Bps / CHANNEL_BPS), 1),
                          .network_Bps = group->rails * rail_Bps,
                          .levels = vb_log2_up(group->domains)};
}

static void offer(const struct vb_collective *collective, struct vb_tuning candidate,
                  struct vb_tuning *best)
{
    if ((collective->algorithm == VB_ALGORITHM_AUTO ||
         collective->algorithm == candidate.algorithm) &&
        (collective->protocol == VB_PROTOCOL_AUTO || collective->protocol == candidate.protocol) &&
        candidate.expected_ps < best->expected_ps) {
        *best = candidate;
    }
}

static void offer_all(const struct shape *shape, const struct vb_collective *collective,
                      struct vb_tuning *best)
{
    if (shape->kind == VB_ALL_TO_ALL) {
        const bool is_small = shape->bytes / shape->ranks <= SMALL_SEND_BYTES;
        const enum vb_protocol usual = is_small ? VB_LL : VB_SIMPLE;
        const bool is_forced = collective->protocol != VB_PROTOCOL_AUTO;
        offer(collective, pairwise(shape, is_forced ? collective->protocol : usual), best);
        return;
    }
    for (enum vb_protocol protocol = VB_LL; protocol <= VB_SIMPLE; protocol++) {
        offer(collective, ring(shape, protocol), best);
        if (shape->kind == VB_ALL_REDUCE) {
            offer(collective, tree(shape, protocol), best);
        }
    }
    if (shape->kind == VB_ALL_REDUCE && has_nvls(shape)) {
        offer(collective, nvls(shape), best);
    }
    if (collective->algorithm == VB_SHARP) {
        offer(collective, sharp(shape), best);
    }
}

bool vb_tune(const struct vb_cluster *cluster, const struct vb_group *group,
             const struct vb_collective *collective, struct vb_tuning *tuning,
             struct vb_error *error)
{
    const struct shape shape = shape_of(cluster, group, collective);
    *tuning = (struct vb_tuning){.expected_ps = INFINITY};
    offer_all(&shape, collective, tuning);
    if (isinf(tuning->most_Bps)) {
        tuning->most_Bps = 0;
    }
    return isfinite(tuning->expected_ps) ||
           vb_fail_usage(error,
                         "%s cannot run with algorithm %s and protocol %s here: trees are for "
                         "all-reduce, and nvls and SHARP also need the simple protocol; nvls needs "
                         "three or more GPUs, Hopper or later, in each NVLink domain",
                         vb_workload_names[collective->kind],
                         vb_algorithm_names[collective->algorithm],
                         vb_protocol_names[collective->protocol]);
}
