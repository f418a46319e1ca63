/* One run: defaults, the program, a check on memory, a level, and the summary. */
#include "congestion/algorithms.h"
#include "sim/core/memory.h"
#include "sim/core/outcome.h"
#include "sim/report/timeline.h"
#include "sim/workloads/workloads.h"

#include <stdio.h>
#include <stdlib.h>

/* Chosen: switches that steer around a failure by themselves. A subnet manager takes seconds. */
#define REROUTE_PS (100 * VB_PS_PER_US)

/* The outcome's arrays, and the flow level's resources. */
#define BYTES_PER_PORT 144.0

/* NSCC on Ethernet brings the rest of Ultra Ethernet's transport with it. */
static struct vb_sim_settings with_defaults(struct vb_sim_settings settings, bool is_ethernet)
{
    const bool is_ultra = is_ethernet && settings.cc == &vb_cc_nscc;
    settings.cc = settings.cc != NULL ? settings.cc : &vb_cc_none;
    settings.routing = vb_or_default(settings.routing, is_ultra      ? VB_ROUTE_SPRAY
                                                       : is_ethernet ? VB_ROUTE_STATIC
                                                                     : VB_ROUTE_ADAPTIVE);
    settings.flow_control = vb_or_default(
        settings.flow_control, is_ultra ? VB_TRIMMING : (is_ethernet ? VB_PFC : VB_CREDITS));
    const bool needs_selective =
        settings.routing >= VB_ROUTE_ADAPTIVE || settings.flow_control == VB_TRIMMING;
    settings.recovery =
        vb_or_default(settings.recovery, needs_selective ? VB_SELECTIVE : VB_GO_BACK_N);
    settings.ack_every = vb_or_default(settings.ack_every, settings.cc->on_ack != NULL ? 4 : 16);
    settings.reroute_ps = vb_or_default(settings.reroute_ps, REROUTE_PS);
    settings.threads = vb_or_default(settings.threads, 1);
    settings.memory_bytes = vb_or_default(settings.memory_bytes, vb_available_bytes());
    return settings;
}

static bool suits_flow_level(const struct vb_sim_settings *settings, struct vb_sim_result *result,
                             struct vb_error *error)
{
    for (uint32_t index = 0; index < settings->faults.count; index++) {
        if (settings->faults.faults[index].kind == VB_FAULT_LINK_DROP) {
            return vb_fail_usage(error,
                                 "the flow level has no packets to drop; use --level packet");
        }
    }
    if (settings->cc != &vb_cc_none || settings->flow_control >= VB_LOSSY || settings->isolate) {
        snprintf(result->note, sizeof result->note,
                 "the flow level shares links fairly among flows, whatever the congestion control, "
                 "flow control and lanes");
    }
    return settings->sample_ps == 0 ||
           vb_fail_usage(error, "the flow level has no queues to record; use --level packet");
}

static bool check(const struct vb_graph *graph, struct vb_sim_result *result,
                  struct vb_error *error)
{
    const struct vb_sim_settings *settings = &result->settings;
    if ((settings->flow_control == VB_CREDITS) != (graph->link_layer == VB_INFINIBAND)) {
        return vb_fail_usage(error, "--flow-control %s is not for %s; see --link-layer",
                             vb_flow_control_names[settings->flow_control],
                             graph->link_layer == VB_INFINIBAND ? "InfiniBand" : "Ethernet");
    }
    if (settings->isolate && result->job_count > VB_LANES_MAX) {
        return vb_fail_usage(error, "--isolate gives each job a lane, and there are only %d",
                             VB_LANES_MAX);
    }
    if (settings->sample_ps % VB_PS_PER_US != 0) {
        return vb_fail_usage(error, "--interval is a whole number of microseconds");
    }
    if (settings->mark_all_bytes != 0 && settings->mark_all_bytes < settings->mark_from_bytes) {
        return vb_fail_usage(error, "--mark-all is below --mark-from");
    }
    return settings->level == VB_PACKET_LEVEL || suits_flow_level(settings, result, error);
}

static bool refuse_size(const struct vb_program *program, double bytes, const char *advice,
                        struct vb_error *error)
{
    char needed[VB_SIZE_TEXT_MAX];
    char available[VB_SIZE_TEXT_MAX];
    return vb_fail(error, "this run needs %s %s of memory, and may use %s; %s",
                   program->wanted_bytes != 0 ? "at least" : "about", vb_size_text(bytes, needed),
                   vb_size_text((double)program->cluster->settings.memory_bytes, available),
                   advice);
}

static bool prepare(struct vb_program *program, const struct vb_sim_request *request,
                    struct vb_sim_result *result, struct vb_error *error)
{
    if (!vb_build_jobs(program, request, result, error)) {
        return false;
    }
    if (program->wanted_bytes != 0) {
        return refuse_size(program, program->wanted_bytes,
                           "--level flow needs as much, so use fewer --nodes", error);
    }
    if (!vb_program_finish(program, error)) {
        return false;
    }
    const double flow_bytes = vb_program_bytes((double)program->task_count) +
                              BYTES_PER_PORT * program->cluster->graph->port_count;
    const double bytes = flow_bytes + vb_packet_level_bytes(program);
    if (result->settings.level == VB_FLOW_LEVEL || bytes <= (double)result->settings.memory_bytes) {
        return true;
    }
    char size[VB_SIZE_TEXT_MAX];
    char advice[128];
    snprintf(advice, sizeof advice, "--level flow needs about %s, or mpirun divides the packets",
             vb_size_text(flow_bytes, size));
    return refuse_size(program, bytes, advice, error);
}

static void simulate(const struct vb_program *program, const struct vb_sim_request *request,
                     struct vb_sim_result *result)
{
    const uint32_t ports = program->cluster->graph->port_count;
    struct vb_outcome outcome = {.times = vb_allocate(program->task_count, sizeof *outcome.times),
                                 .ports = vb_allocate(ports, sizeof *outcome.ports),
                                 .link_bps = vb_allocate(ports, sizeof *outcome.link_bps),
                                 .held_by = vb_allocate(ports, sizeof *outcome.held_by)};
    if (result->settings.level == VB_FLOW_LEVEL) {
        vb_run_flows(program, &outcome);
    } else {
        vb_run_packets(program, &outcome);
    }
    vb_summarize(program, &outcome, request, result);
    if (result->settings.timeline != NULL) {
        vb_print_timeline(result->settings.timeline, program, &outcome);
    }
    free(outcome.times);
    result->ports = outcome.ports;
    free(outcome.link_bps);
    free(outcome.held_by);
}

bool vb_sim_run(const struct vb_graph *graph, const struct vb_sim_request *request,
                struct vb_sim_result *result, struct vb_error *error)
{
    *result = (struct vb_sim_result){
        .settings = with_defaults(request->settings, graph->link_layer == VB_ETHERNET),
        .job_count = request->job_count};
    if (!check(graph, result, error)) {
        return false;
    }
    struct vb_cluster cluster;
    struct vb_program program;
    vb_cluster_init(&cluster, graph, &result->settings, request->job_count);
    vb_program_init(&program, &cluster);
    const bool is_ready = prepare(&program, request, result, error);
    if (is_ready) {
        simulate(&program, request, result);
    }
    vb_program_free(&program);
    vb_cluster_free(&cluster);
    return is_ready;
}

void vb_sim_result_free(struct vb_sim_result *result)
{
    free(result->ports);
    free(result->samples);
    result->ports = NULL;
    result->samples = NULL;
    result->sample_count = 0;
}
