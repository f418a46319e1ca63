#include "sim/report/report.h"

static void set_text(json_t *object, const char *key, const char *text)
{
    json_t *value = json_string(text);
    json_object_set_new(object, key, value != NULL ? value : json_string("(not UTF-8)"));
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static void set_real(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, json_real(value));
}

static json_t *job_json(const struct vb_sim_job_result *job)
{
    const struct vb_completions *times = &job->completions;
    json_t *object = json_object();
    set_text(object, "workload", vb_workload_names[job->workload]);
    set_count(object, "nodes", job->nodes);
    set_count(object, "ranks", job->ranks);
    set_count(object, "size_bytes", job->bytes);
    set_real(object, "time_us", vb_us(job->time_ps));
    set_real(object, "network_Gbps",
             8e3 * (double)job->network_bytes / (double)vb_max(job->time_ps, 1));
    if (job->workload >= VB_ALL_REDUCE) {
        set_text(object, "algorithm", vb_algorithm_names[job->algorithm]);
        set_text(object, "protocol", vb_protocol_names[job->protocol]);
        set_real(object, "algbw_GBps", job->algbw_GBps);
        set_real(object, "busbw_GBps", job->busbw_GBps);
    }
    if (job->workload == VB_TRAINING || job->workload == VB_KV_CACHE ||
        job->workload == VB_REPLAY) {
        set_real(object, "compute_us", vb_us(job->compute_ps));
        set_real(object, "exposed_communication_us",
                 vb_us(job->time_ps - vb_min(job->compute_ps, job->time_ps)));
    }
    json_object_set_new(object, "completion_us",
                        json_pack("{sI sf sf sf sf}", "transfers", (json_int_t)times->count, "p50",
                                  vb_us(times->p50_ps), "p90", vb_us(times->p90_ps), "p99",
                                  vb_us(times->p99_ps), "max", vb_us(times->max_ps)));
    return object;
}

static void add_settings(json_t *object, const struct vb_sim_settings *settings)
{
    set_text(object, "level", vb_level_names[settings->level]);
    set_text(object, "routing", vb_sim_routing_names[settings->routing]);
    set_text(object, "flow_control", vb_flow_control_names[settings->flow_control]);
    set_text(object, "recovery", vb_loss_recovery_names[settings->recovery]);
    set_text(object, "cc", settings->cc->name);
    set_text(object, "host_model", vb_host_model_names[settings->hosts]);
    set_count(object, "ack_every", settings->ack_every);
    set_count(object, "seed", settings->seed);
}

/* The first job's fields are also at the top, but for the time, which is the whole run's. */
static json_t *result_json(const struct vb_sim_result *result)
{
    json_t *object = json_pack("{si}", "version", VB_SIM_FORMAT_VERSION);
    json_t *jobs = json_array();
    json_t *bottleneck =
        json_pack("{ss sf}", "kind", result->bottleneck.kind, "busy", result->bottleneck.busy);
    add_settings(object, &result->settings);
    for (uint32_t job = 0; job < result->job_count; job++) {
        json_array_append_new(jobs, job_json(&result->jobs[job]));
    }
    json_object_update(object, json_array_get(jobs, 0));
    set_real(object, "time_us", vb_us(result->time_ps));
    json_object_set_new(object, "completed", json_boolean(result->failure[0] == '\0'));
    json_object_set_new(object, "deadlock", json_boolean(result->is_deadlocked));
    if (result->failure[0] != '\0') {
        set_text(object, "failure", result->failure);
    }
    if (result->note[0] != '\0') {
        set_text(object, "note", result->note);
    }
    for (size_t count = 0; count < VB_SIM_COUNTS; count++) {
        set_count(object, vb_sim_count_names[count], result->counts[count]);
    }
    set_text(bottleneck, "place", result->bottleneck.place);
    json_object_set_new(object, "bottleneck", bottleneck);
    json_object_set_new(object, "jobs", jobs);
    return object;
}

/* The first seed's result, with the spread of all. */
static json_t *size_json(const struct vb_sim_result *results, size_t seeds)
{
    json_t *object = result_json(results);
    if (seeds > 1) {
        const struct vb_spread spread = vb_spread_of(results, seeds);
        json_t *times = json_array();
        for (size_t seed = 0; seed < seeds; seed++) {
            json_array_append_new(times, json_real(vb_us(results[seed].time_ps)));
        }
        json_object_set_new(object, "seeds",
                            json_pack("{so sf sf sf sf sf}", "time_us", times, "min_us",
                                      spread.least_us, "median_us", spread.median_us, "mean_us",
                                      spread.mean_us, "max_us", spread.most_us, "stdev_us",
                                      spread.deviation_us));
    }
    return object;
}

json_t *vb_sim_runs_json(const struct vb_sim_runs *runs)
{
    json_t *object = size_json(&runs->results[(runs->sizes - 1) * runs->seeds], runs->seeds);
    set_text(object, "fabric", runs->fabric);
    set_text(object, "link_layer", vb_link_layer_names[runs->graph->link_layer]);
    if (runs->sizes > 1) {
        json_t *sweep = json_array();
        for (size_t size = 0; size < runs->sizes; size++) {
            json_array_append_new(sweep,
                                  size_json(&runs->results[size * runs->seeds], runs->seeds));
        }
        json_object_set_new(object, "sweep", sweep);
    }
    return object;
}
