/* What faults cost: a ring all-reduce over the whole fabric, simulated at the flow level with one
 * finding's faults at a time, against the same with all of them mended. */
#include "check/checks.h"
#include "plan/bill.h"
#include "sim/sim.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    /* Enough that bandwidth, and not latency, sets the time. */
    BYTES_FOR_EACH_ADAPTER = 16 << 20,
    LEAST_BYTES = 1 << 30,
    PLACEMENTS = 2,
};

struct trial {
    double busbw_GBps[PLACEMENTS]; /* By enum vb_job_placement; 0 if it cannot finish. */
    uint32_t ranks;
    struct vb_error why_not;
};

static uint64_t bytes_for(const struct vb_graph *graph)
{
    return vb_max(LEAST_BYTES,
                  (uint64_t)BYTES_FOR_EACH_ADAPTER << vb_log2_up(graph->adapter_count));
}

struct run {
    const struct vb_graph *graph;
    enum vb_job_placement placement;
    struct vb_sim_job_result result; /* All zero if it cannot finish. */
    struct vb_error why_not;
};

static void *simulate(void *argument)
{
    struct run *run = argument;
    const struct vb_sim_request request = {.settings = {.level = VB_FLOW_LEVEL,
                                                        .routing = VB_ROUTE_ADAPTIVE,
                                                        .placement = run->placement,
                                                        .seed = 1},
                                           .jobs = {{.workload = VB_ALL_REDUCE,
                                                     .bytes = bytes_for(run->graph),
                                                     .algorithm = VB_RING,
                                                     .protocol = VB_SIMPLE}},
                                           .job_count = 1};
    struct vb_sim_result result;
    if (vb_sim_run(run->graph, &request, &result, &run->why_not) &&
        (*result.failure == '\0' || vb_fail(&run->why_not, "%.700s", result.failure))) {
        run->result = result.jobs[0];
    }
    vb_sim_result_free(&result);
    return NULL;
}

/* These take most of a check's time, so the two run side by side. */
static struct trial run_trial(const struct vb_graph *graph)
{
    struct run packed = {.graph = graph, .placement = VB_PACKED};
    struct run scattered = {.graph = graph, .placement = VB_SCATTERED};
    pthread_t thread;
    const bool has_thread = pthread_create(&thread, NULL, simulate, &scattered) == 0;
    simulate(&packed);
    if (has_thread) {
        pthread_join(thread, NULL);
    } else {
        simulate(&scattered);
    }
    return (struct trial){{packed.result.busbw_GBps, scattered.result.busbw_GBps},
                          packed.result.ranks,
                          packed.why_not};
}

/* Later findings are undone first, as they were mended last. */
static void undo_from(struct vb_graph *copy, const struct vb_finding *finding)
{
    if (finding != NULL) {
        undo_from(copy, finding->next);
        vb_undo(copy, finding);
    }
}

/* With NULL for `only`, all the faults. A job that has lost a rank has failed. */
static struct trial try_faults(const struct vb_checker *checker, const struct vb_finding *only,
                               const struct trial *mended)
{
    struct vb_graph copy = vb_copy_graph(&checker->graph);
    if (only != NULL) {
        vb_undo(&copy, only);
    } else {
        undo_from(&copy, checker->findings);
    }
    const struct trial trial = run_trial(&copy);
    free(copy.ports);
    return trial.ranks < mended->ranks ? (struct trial){0} : trial;
}

static json_t *loss_json(const struct trial *trial, const struct trial *mended,
                         enum vb_job_placement placement)
{
    const double sound_GBps = mended->busbw_GBps[placement];
    const double kept = sound_GBps == 0 ? 0 : trial->busbw_GBps[placement] / sound_GBps;
    return vb_json_number(round(fmax(0, 1 - kept) * 1e4) / 1e4);
}

static json_t *busbw_json(const struct trial *trial)
{
    return vb_json_number(round(trial->busbw_GBps[VB_PACKED] * 100) / 100);
}

static json_t *cost_json(const struct trial *trial, const struct trial *mended,
                         const char *loss_key)
{
    return json_pack("{so so so}", loss_key, loss_json(trial, mended, VB_PACKED), "scattered_loss",
                     loss_json(trial, mended, VB_SCATTERED), "busbw_GBps", busbw_json(trial));
}

json_t *vb_measure_costs(struct vb_checker *checker)
{
    uint32_t measurable = 0;
    bool stops_jobs = false;
    for (const struct vb_finding *finding = checker->findings; finding != NULL;
         finding = finding->next) {
        measurable += finding->mend_count > 0;
        stops_jobs |= finding->effect == VB_STOPS_JOBS;
    }
    const struct trial mended = measurable > 0 ? run_trial(&checker->graph) : (struct trial){0};
    if (measurable > 0 && mended.ranks == 0) {
        json_array_append_new(checker->notes,
                              json_sprintf("Costs are not simulated: %s.", mended.why_not.message));
    }
    struct trial trial = {0};
    for (struct vb_finding *finding = checker->findings; finding != NULL; finding = finding->next) {
        if (finding->effect == VB_STOPS_JOBS) {
            json_object_set_new(finding->json, "cost",
                                cost_json(&(struct trial){0}, &mended, "all_reduce_loss"));
        } else if (finding->mend_count > 0 && mended.ranks > 0) {
            trial = try_faults(checker, finding, &mended);
            json_object_set_new(finding->json, "cost",
                                cost_json(&trial, &mended, "all_reduce_loss"));
        }
    }
    if (mended.ranks == 0) {
        return json_null();
    }
    if (stops_jobs || measurable > 1) {
        trial = stops_jobs ? (struct trial){0} : try_faults(checker, NULL, &mended);
    }
    json_t *total = cost_json(&trial, &mended, "loss");
    json_object_set_new(total, "mended_busbw_GBps", busbw_json(&mended));
    json_object_set_new(total, "bytes", json_integer((json_int_t)bytes_for(&checker->graph)));
    return total;
}
