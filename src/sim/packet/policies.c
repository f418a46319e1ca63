/* The thresholds of buffers and the transport's settings, from the request and the fabric. */
#include "sim/packet/state.h"

/* Chosen. Cumulus Linux marks everything from 1.5 MB on; where it begins is unconfirmed. */
#define ETHERNET_MARK_FROM_BYTES 150000
#define ETHERNET_MARK_ALL_BYTES 1500000
#define INFINIBAND_MARK_BYTES (64 << 10)   /* Chosen: half of what a lane's credits cover. */
#define CNP_INTERVAL_PS (4 * VB_PS_PER_US) /* A ConnectX's min_time_between_cnps. */
#define TIMEOUT_UNIT_PS UINT64_C(4096000)
enum {
    /* Chosen. Where nothing is lost, a timeout can only be mistaken, so it is UCX's second. */
    TIMEOUT_LOSSLESS = 18,
    TIMEOUT_FAULTY = 12, /* 17 ms outlasts the queues of a lossless fabric. */
    TIMEOUT_LOSSY = 8,   /* 1 ms, as adapters that resend early. */
    RETRIES = 7,
    LEAST_WINDOW = 1024,
    MOST_WINDOW = 1 << 20,
};

static uint32_t largest_bytes(const struct vb_cluster *cluster)
{
    return cluster->mtu_bytes + cluster->overhead_bytes + VB_RETH_BYTES + VB_SELECTIVE_BYTES;
}

static uint64_t bdp_bytes(const struct vb_program *program)
{
    const struct vb_cc_path path = {program->fastest_bps, program->longest_rtt_ps, 0, 0};
    return vb_max((uint64_t)vb_cc_bdp_bytes(&path), 16 * program->cluster->mtu_bytes);
}

static uint64_t needed_headroom(const struct vb_cluster *cluster, uint32_t port)
{
    const uint64_t round_ps =
        vb_hop_ps(cluster, port) + vb_hop_ps(cluster, cluster->graph->ports[port].peer);
    /* A pause also waits for the answers ahead of it. */
    return vb_pfc_headroom_bytes(vb_graph_link(cluster->graph, port).data_bps, round_ps / 2,
                                 largest_bytes(cluster)) +
           largest_bytes(cluster);
}

static struct vb_pfc_policy pfc_policy(const struct vb_cluster *cluster, uint32_t port)
{
    const uint64_t buffer = vb_lane_buffer_bytes(cluster, port);
    const uint64_t spare = buffer - vb_min(buffer, needed_headroom(cluster, port));
    const uint64_t pause = cluster->settings.pause_bytes != 0
                               ? vb_min(cluster->settings.pause_bytes, buffer)
                               : vb_min(buffer / 2, vb_max(spare, buffer / 8));
    return (struct vb_pfc_policy){.pause_bytes = (uint32_t)pause,
                                  .resume_bytes = (uint32_t)(pause * 4 / 5),
                                  .headroom_bytes = (uint32_t)(buffer - pause)};
}

/* Ultra Ethernet's switches trim at one bandwidth-delay product. */
static uint64_t queue_limit(const struct vb_network *network, uint32_t port)
{
    const struct vb_cluster *cluster = network->cluster;
    const uint64_t buffer = vb_lane_buffer_bytes(cluster, port);
    if (cluster->settings.queue_bytes != 0) {
        return vb_max(cluster->settings.queue_bytes, largest_bytes(cluster));
    }
    return network->flow_control == VB_TRIMMING ? vb_min(buffer, bdp_bytes(network->program))
                                                : buffer;
}

void vb_lane_init(const struct vb_network *network, uint32_t port, struct vb_lane *lane)
{
    const struct vb_cluster *cluster = network->cluster;
    const uint32_t peer = cluster->graph->ports[port].peer;
    if (network->flow_control >= VB_LOSSY) {
        lane->limit_bytes = queue_limit(network, port);
    } else if (peer != VB_NONE && network->flow_control == VB_PFC) {
        lane->pfc = pfc_policy(cluster, port);
    } else if (peer != VB_NONE) {
        lane->credits = vb_credits_for(vb_lane_buffer_bytes(cluster, peer));
        lane->batch_blocks =
            vb_credits_for(vb_lane_buffer_bytes(cluster, port)).blocks / VB_CREDIT_BATCHES;
    }
}

static struct vb_egress_policy marking(const struct vb_network *network)
{
    const struct vb_sim_settings *settings = &network->cluster->settings;
    const struct vb_cc_algorithm *cc = settings->cc;
    struct vb_egress_policy policy = {.trims = network->flow_control == VB_TRIMMING,
                                      .mark_from_bytes = ETHERNET_MARK_FROM_BYTES,
                                      .mark_all_bytes = ETHERNET_MARK_ALL_BYTES,
                                      .mark_chance = 1};
    const uint64_t limit = settings->queue_bytes != 0 ? settings->queue_bytes
                           : policy.trims             ? bdp_bytes(network->program)
                                                      : 0;
    if (network->flow_control == VB_CREDITS) {
        policy.mark_from_bytes = policy.mark_all_bytes = INFINIBAND_MARK_BYTES;
    } else if (network->flow_control >= VB_LOSSY && limit != 0) {
        policy.mark_from_bytes = limit / 5;
        policy.mark_all_bytes = limit * 4 / 5;
    }
    if (cc->on_ack == NULL && cc->on_cnp == NULL) {
        policy.mark_from_bytes = UINT64_MAX;
    }
    if (settings->mark_all_bytes != 0) {
        policy.mark_all_bytes = settings->mark_all_bytes;
        policy.mark_from_bytes = vb_min(policy.mark_from_bytes, policy.mark_all_bytes);
    }
    if (settings->mark_from_bytes != 0) {
        policy.mark_from_bytes = settings->mark_from_bytes;
    }
    return policy;
}

static bool lacks_headroom(const struct vb_cluster *cluster)
{
    for (uint32_t port = 0; port < cluster->graph->port_count; port++) {
        if (cluster->graph->ports[port].peer != VB_NONE &&
            pfc_policy(cluster, port).headroom_bytes < needed_headroom(cluster, port)) {
            return true;
        }
    }
    return false;
}

static uint8_t timeout_code(const struct vb_network *network, bool loses_silently)
{
    const uint64_t asked_ps = network->cluster->settings.ack_timeout_ps;
    const uint64_t least_ps = asked_ps != 0 ? asked_ps : 8 * network->program->longest_rtt_ps;
    const unsigned usual = asked_ps != 0                       ? 1
                           : network->flow_control >= VB_LOSSY ? TIMEOUT_LOSSY
                           : loses_silently                    ? TIMEOUT_FAULTY
                                                               : TIMEOUT_LOSSLESS;
    const unsigned code = vb_log2_up((least_ps + TIMEOUT_UNIT_PS - 1) / TIMEOUT_UNIT_PS);
    return (uint8_t)vb_min(vb_max(usual, code), 31);
}

/* Packets that took another path may be a round trip and a full queue later. */
static uint64_t reordering_ps(const struct vb_network *network)
{
    const struct vb_program *program = network->program;
    const uint64_t asked = network->cluster->settings.queue_bytes;
    const uint64_t queue = asked != 0 ? asked : ETHERNET_MARK_ALL_BYTES;
    return program->longest_rtt_ps +
           (uint64_t)(8 * VB_PS_PER_S * (double)queue / (double)vb_max(program->fastest_bps, 1));
}

void vb_choose_policies(struct vb_network *network)
{
    const struct vb_cluster *cluster = network->cluster;
    const struct vb_sim_settings *settings = &cluster->settings;
    const bool selective = settings->recovery == VB_SELECTIVE;
    const bool loses_silently = settings->faults.count != 0 || settings->flow_control == VB_LOSSY ||
                                (settings->flow_control == VB_PFC && lacks_headroom(cluster));
    const uint64_t packets = 4 * bdp_bytes(network->program) / cluster->mtu_bytes;
    network->flow_control = settings->flow_control;
    network->largest_blocks = vb_credit_blocks(largest_bytes(cluster));
    network->egress = marking(network);
    network->transport = (struct vb_transport_settings){
        .service = VB_SERVICE_RC,
        .limits = {.access = IBV_ACCESS_REMOTE_WRITE, .path_mtu = cluster->mtu},
        .selective = selective,
        .window = selective ? 1U << vb_log2_up(vb_min(vb_max(packets, LEAST_WINDOW), MOST_WINDOW))
                            : VB_PSN_HALF / 2,
        .retry = {.timeout = timeout_code(network, loses_silently), .retry_count = RETRIES},
        .ack_every = (uint16_t)settings->ack_every,
        .overhead_bytes = (uint16_t)cluster->overhead_bytes,
        .reorder_ps = loses_silently ? reordering_ps(network) : VB_NEVER,
        /* Going back over reordered packets may leave nothing in flight to draw a NAK. */
        .adaptive_ps =
            !selective && cluster->forwarding >= VB_FORWARD_ADAPTIVE
                ? vb_max(TIMEOUT_UNIT_PS << TIMEOUT_LOSSY, 8 * network->program->longest_rtt_ps)
                : 0,
        .burst_ps = VB_PS_PER_US / 4,
        .cc = settings->cc,
        .relaxed_order = true,
        .sends_cnps = (settings->cc->needs & VB_CC_NEEDS_CNP) != 0,
        .cnp_interval_ps = CNP_INTERVAL_PS,
        .calls = &vb_receiver_calls};
}
