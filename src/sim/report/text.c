/* The summary of one run, and the tables of a sweep. */
#include "sim/core/memory.h"
#include "sim/report/report.h"

#include <inttypes.h>
#include <string.h>

#define FLOAT_BYTES 4

static void print_setup(FILE *stream, const struct vb_sim_runs *runs, const char *prefix)
{
    const struct vb_sim_settings *settings = &runs->results->settings;
    fprintf(stream, "%s%s, %s, %s level: %s routing, %s, %s, congestion control %s\n", prefix,
            runs->fabric, vb_link_layer_names[runs->graph->link_layer],
            vb_level_names[settings->level], vb_sim_routing_names[settings->routing],
            vb_flow_control_names[settings->flow_control],
            vb_loss_recovery_names[settings->recovery], settings->cc->name);
}

static void print_job(FILE *stream, const struct vb_sim_job_result *job)
{
    const struct vb_completions *times = &job->completions;
    char size[VB_SIZE_TEXT_MAX];
    fprintf(stream, "\n%s%s%s, %u ranks on %u nodes\n", vb_workload_names[job->workload],
            job->bytes != 0 ? " of " : "",
            job->bytes != 0 ? vb_size_text((double)job->bytes, size) : "", job->ranks, job->nodes);
    fprintf(stream, "  time        %.2f us\n", vb_us(job->time_ps));
    if (job->workload >= VB_ALL_REDUCE) {
        fprintf(stream, "  bandwidth   %.2f GB/s bus, %.2f GB/s algorithm (%s, %s)\n",
                job->busbw_GBps, job->algbw_GBps, vb_algorithm_names[job->algorithm],
                vb_protocol_names[job->protocol]);
    } else if (job->compute_ps != 0 && job->time_ps >= job->compute_ps) {
        const uint64_t exposed_ps = job->time_ps - job->compute_ps;
        fprintf(stream,
                "  exposed     %.2f us of communication (%.1f%%), beyond %.2f us of computing\n",
                vb_us(exposed_ps), 100 * (double)exposed_ps / (double)job->time_ps,
                vb_us(job->compute_ps));
    } else {
        fprintf(stream, "  throughput  %.2f Gb/s over the network in all\n",
                8e3 * (double)job->network_bytes / (double)vb_max(job->time_ps, 1));
    }
    if (times->count != 0) {
        fprintf(stream,
                "  transfers   %" PRIu64
                ", taking %.2f us (median), %.2f (90%%), %.2f (99%%), %.2f (most)\n",
                times->count, vb_us(times->p50_ps), vb_us(times->p90_ps), vb_us(times->p99_ps),
                vb_us(times->max_ps));
    }
}

static void print_bottleneck(FILE *stream, const struct vb_bottleneck *bottleneck)
{
    static const char *const phrases[][2] = {
        {"link", "the link from"},
        {"buffer", "the credits, and so the buffer, of the link from"},
        {"pcie", "the PCIe link of"},
        {"nvlink", "NVLink in"},
        {"compute", "computing, or the software that communicates, on"}};
    for (size_t index = 0; index < VB_COUNT(phrases); index++) {
        if (strcmp(bottleneck->kind, phrases[index][0]) == 0) {
            fprintf(stream, "bottleneck    %s %s, in use %.0f%% of the time\n", phrases[index][1],
                    bottleneck->place, 100 * bottleneck->busy);
            return;
        }
    }
    fprintf(stream,
            "bottleneck    latency and waiting: no part is in use more than %.0f%% of the time\n",
            100 * bottleneck->busy);
}

static void print_counts(FILE *stream, const struct vb_sim_result *result)
{
    const uint64_t *counts = result->counts;
    char size[VB_SIZE_TEXT_MAX];
    if (result->settings.level == VB_FLOW_LEVEL) {
        return;
    }
    fprintf(stream,
            "packets       %" PRIu64 " of data, %" PRIu64 " dropped, %" PRIu64 " trimmed, %" PRIu64
            " resent, %" PRIu64 " timeouts\n",
            counts[VB_SIM_DATA_PACKETS], counts[VB_SIM_DROPS], counts[VB_SIM_TRIMS],
            counts[VB_SIM_RESENT_PACKETS], counts[VB_SIM_TIMEOUTS]);
    fprintf(stream,
            "congestion    deepest queue %s, %" PRIu64 " marks, %" PRIu64 " pauses, %" PRIu64
            " ports held up\n",
            vb_size_text((double)counts[VB_SIM_PEAK_QUEUE_BYTES], size), counts[VB_SIM_MARKS],
            counts[VB_SIM_PAUSES], counts[VB_SIM_PAUSED_PORTS]);
}

static void print_summary(FILE *stream, const struct vb_sim_runs *runs)
{
    const struct vb_sim_result *result = runs->results;
    print_setup(stream, runs, "");
    for (uint32_t job = 0; result->failure[0] == '\0' && job < result->job_count; job++) {
        print_job(stream, &result->jobs[job]);
    }
    fputc('\n', stream);
    if (result->failure[0] == '\0') {
        print_bottleneck(stream, &result->bottleneck);
    } else {
        fprintf(stream, "unfinished    at %.2f us\n", vb_us(result->time_ps));
    }
    print_counts(stream, result);
    if (runs->seeds > 1) {
        const struct vb_spread spread = vb_spread_of(result, runs->seeds);
        fprintf(
            stream, "%-4zu seeds    %.2f us (median), from %.2f to %.2f, standard deviation %.2f\n",
            runs->seeds, spread.median_us, spread.least_us, spread.most_us, spread.deviation_us);
    }
}

/* In-place and out-of-place cost the same here. */
static double print_nccl_row(FILE *stream, const struct vb_sim_result *result)
{
    const struct vb_sim_job_result *job = result->jobs;
    const bool is_whole = job->workload == VB_ALL_REDUCE || job->workload == VB_BROADCAST;
    const bool reduces = job->workload == VB_ALL_REDUCE || job->workload == VB_REDUCE_SCATTER;
    fprintf(stream, "%12" PRIu64 "  %12" PRIu64 "  %8s  %6s  %6d", job->bytes,
            job->bytes / FLOAT_BYTES / (is_whole ? 1 : job->ranks), "float",
            reduces ? "sum" : "none", job->workload == VB_BROADCAST ? 0 : -1);
    for (unsigned half = 0; half < 2; half++) {
        fprintf(stream, "  %9.2f  %7.2f  %7.2f  %6s", vb_us(job->time_ps), job->algbw_GBps,
                job->busbw_GBps, "N/A");
    }
    fputc('\n', stream);
    return job->busbw_GBps;
}

static void print_nccl_table(FILE *stream, const struct vb_sim_runs *runs)
{
    const char *const format =
        "#%11s  %12s  %8s  %6s  %6s  %9s  %7s  %7s  %6s  %9s  %7s  %7s  %6s\n";
    double sum_GBps = 0;
    fprintf(stream, "#\n#%76s%33s\n", "out-of-place", "in-place");
    fprintf(stream, format, "size", "count", "type", "redop", "root", "time", "algbw", "busbw",
            "#wrong", "time", "algbw", "busbw", "#wrong");
    fprintf(stream, "#%11s  %12s  %35s  %7s  %7s  %17s  %7s  %7s\n", "(B)", "(elements)", "(us)",
            "(GB/s)", "(GB/s)", "(us)", "(GB/s)", "(GB/s)");
    for (size_t size = 0; size < runs->sizes; size++) {
        sum_GBps += print_nccl_row(stream, &runs->results[size * runs->seeds]);
    }
    fprintf(stream, "# Avg bus bandwidth    : %.4f\n", sum_GBps / (double)runs->sizes);
}

static void print_plain_table(FILE *stream, const struct vb_sim_runs *runs)
{
    fprintf(stream, "#%11s  %12s  %12s  %12s  %10s\n", "size (B)", "time (us)", "median (us)",
            "99% (us)", "drops");
    for (size_t size = 0; size < runs->sizes; size++) {
        const struct vb_sim_result *result = &runs->results[size * runs->seeds];
        const struct vb_sim_job_result *job = result->jobs;
        fprintf(stream, "%12" PRIu64 "  %12.2f  %12.2f  %12.2f  %10" PRIu64 "\n", job->bytes,
                vb_us(job->time_ps), vb_us(job->completions.p50_ps), vb_us(job->completions.p99_ps),
                result->counts[VB_SIM_DROPS]);
    }
}

void vb_sim_print_text(FILE *stream, const struct vb_sim_runs *runs)
{
    const struct vb_sim_job_result *job = runs->results->jobs;
    if (runs->sizes == 1) {
        print_summary(stream, runs);
        return;
    }
    print_setup(stream, runs, "# ");
    fprintf(stream, "# %s, %u ranks on %u nodes\n", vb_workload_names[job->workload], job->ranks,
            job->nodes);
    (job->workload >= VB_ALL_REDUCE ? print_nccl_table : print_plain_table)(stream, runs);
    for (size_t size = 0; runs->seeds > 1 && size < runs->sizes; size++) {
        const struct vb_sim_result *results = &runs->results[size * runs->seeds];
        const struct vb_spread spread = vb_spread_of(results, runs->seeds);
        fprintf(stream, "# %" PRIu64 " B over %zu seeds: from %.2f to %.2f us\n",
                results->jobs->bytes, runs->seeds, spread.least_us, spread.most_us);
    }
}
