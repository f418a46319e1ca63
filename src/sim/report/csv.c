#include "sim/report/report.h"

#include <inttypes.h>
#include <string.h>

/* Quoted, and never a spreadsheet's formula. */
static void print_text(FILE *stream, const char *text)
{
    fputs(*text != '\0' && strchr("=+-@", *text) != NULL ? "\"'" : "\"", stream);
    for (; *text != '\0'; text++) {
        if (*text == '"') {
            fputc('"', stream);
        }
        fputc(*text, stream);
    }
    fputc('"', stream);
}

static void print_job(FILE *stream, const struct vb_sim_result *result, uint32_t index)
{
    const struct vb_sim_job_result *job = &result->jobs[index];
    const struct vb_completions *times = &job->completions;
    fprintf(stream, "%d,%" PRIu64 ",%u,%s,%u,%" PRIu64 ",%d,%.6f,", VB_SIM_FORMAT_VERSION,
            result->settings.seed, index + 1, vb_workload_names[job->workload], job->ranks,
            job->bytes, result->failure[0] == '\0', vb_us(job->time_ps));
    if (job->workload >= VB_ALL_REDUCE) {
        fprintf(stream, "%s,%s,%.3f,%.3f,", vb_algorithm_names[job->algorithm],
                vb_protocol_names[job->protocol], job->algbw_GBps, job->busbw_GBps);
    } else {
        fputs(",,,,", stream);
    }
    fprintf(stream, "%.6f,%.6f,%.6f,%.6f,%.6f,%s,", vb_us(job->compute_ps), vb_us(times->p50_ps),
            vb_us(times->p90_ps), vb_us(times->p99_ps), vb_us(times->max_ps),
            result->bottleneck.kind);
    print_text(stream, result->bottleneck.place);
    for (size_t count = 0; count < VB_SIM_COUNTS; count++) {
        fprintf(stream, ",%" PRIu64, result->counts[count]);
    }
    fputc('\n', stream);
}

void vb_sim_print_csv(FILE *stream, const struct vb_sim_runs *runs)
{
    fputs("version,seed,job,workload,ranks,size_bytes,completed,time_us,algorithm,protocol,algbw_"
          "GBps,"
          "busbw_GBps,compute_us,p50_us,p90_us,p99_us,max_us,bottleneck,bottleneck_place",
          stream);
    for (size_t count = 0; count < VB_SIM_COUNTS; count++) {
        fprintf(stream, ",%s", vb_sim_count_names[count]);
    }
    fputc('\n', stream);
    for (size_t run = 0; run < runs->sizes * runs->seeds; run++) {
        for (uint32_t job = 0; job < runs->results[run].job_count; job++) {
            print_job(stream, &runs->results[run], job);
        }
    }
}

void vb_sim_print_series(FILE *stream, const struct vb_graph *graph,
                         const struct vb_sim_result *result)
{
    fputs("version,time_us,port,bytes,queue_bytes,paused_us,pauses,marks,naks,drops,trims\n",
          stream);
    for (size_t index = 0; index < result->sample_count; index++) {
        const struct vb_sim_sample *sample = &result->samples[index];
        const struct vb_port_use *use = &sample->use;
        char name[VB_PORT_NAME_MAX];
        fprintf(stream, "%d,%.0f,", VB_SIM_FORMAT_VERSION, vb_us(sample->end_ps));
        print_text(stream, vb_graph_port_name(graph, (uint32_t)sample->port, name));
        fprintf(stream,
                ",%" PRIu64 ",%" PRIu64 ",%.3f,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64
                ",%" PRIu64 "\n",
                use->wire_bytes, use->peak_queue_bytes, vb_us(use->paused_ps), use->pauses,
                use->marks, use->naks, use->drops, use->trims);
    }
}
