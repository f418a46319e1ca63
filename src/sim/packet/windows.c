/* The packet level's main loop: from window to window, on each thread. */
#include "sim/packet/team.h"

#include <pthread.h>
#include <stdlib.h>

#define WINDOWS_PER_REPORT 64

struct worker {
    struct vb_team *team;
    uint32_t thread;
    uint64_t endings; /* When all is done. */
    pthread_t id;
};

static uint64_t count_endings(const struct vb_program *program)
{
    uint64_t endings = program->task_count;
    for (size_t task = 0; task < program->task_count; task++) {
        endings += program->tasks[task].kind == VB_TRANSFER;
    }
    return endings;
}

/* Samples are copied and sorted at the end. */
static bool has_too_many_samples(const struct vb_network *network, const struct vb_status *status)
{
    return 4 * status->samples * sizeof(struct vb_sim_sample) >
           network->cluster->settings.memory_bytes;
}

static bool is_over(const struct worker *worker, const struct vb_status *status)
{
    return status->endings == worker->endings || status->due_ps >= VB_PROGRAM_PS_MAX ||
           status->failed_task != 0 || has_too_many_samples(worker->team->network, status);
}

/* Closes the sample that the last window was in, unless the next window is in it too. */
static void sample(struct vb_part *part, uint64_t next_start_ps)
{
    const uint64_t interval_ps = part->network.cluster->settings.sample_ps;
    if (interval_ps != 0 && next_start_ps / interval_ps != part->start_ps / interval_ps) {
        vb_record_sample(part, (part->start_ps / interval_ps + 1) * interval_ps);
    }
}

static void report_progress(const struct vb_part *part, const struct vb_status *status)
{
    const struct vb_sim_settings *settings = &part->network.cluster->settings;
    const double share =
        (double)status->delivered_bytes / (double)vb_max(part->network.program->network_bytes, 1);
    if (part->index == 0 && settings->on_progress != NULL) {
        settings->on_progress(settings->user, share, part->end_ps);
    }
}

static void open_window(struct vb_part *part, uint64_t due_ps)
{
    const uint64_t start_ps = due_ps - due_ps % part->network.window_ps;
    sample(part, start_ps);
    part->start_ps = start_ps;
    part->end_ps = start_ps + part->network.window_ps;
    if (vb_faults_due_ps(&part->faults) <= start_ps) {
        vb_faults_advance(&part->faults, start_ps);
        vb_part_relink(part);
    }
}

static void finish(const struct worker *worker, struct vb_part *part,
                   const struct vb_status *status)
{
    struct vb_outcome *outcome = part->network.outcome;
    sample(part, VB_NEVER);
    vb_record_end(part, status->endings != worker->endings);
    if (worker->thread == 0) {
        outcome->end_ps = status->due_ps == VB_PROGRAM_PS_MAX ? VB_PROGRAM_PS_MAX : part->end_ps;
        outcome->unfinished = worker->endings - status->endings;
        outcome->failed_task = (uint32_t)status->failed_task;
        outcome->has_too_many_samples = has_too_many_samples(&part->network, status);
    }
}

static void *work(void *context)
{
    const struct worker *worker = context;
    struct vb_part *part = vb_part_new(worker->team->network, worker->thread);
    worker->team->parts[worker->thread] = part;
    part->mail_due_ps = VB_NEVER;
    vb_tasks_begin(part);
    for (uint64_t windows = 0;; windows++) {
        const struct vb_status status = vb_team_meet(worker->team, part, windows % 2);
        if (is_over(worker, &status)) {
            finish(worker, part, &status);
            return NULL;
        }
        if (windows % WINDOWS_PER_REPORT == 0) {
            report_progress(part, &status);
        }
        open_window(part, status.due_ps);
        vb_run_window(part);
    }
}

void vb_run_packets(const struct vb_program *program, struct vb_outcome *outcome)
{
    struct vb_network network;
    struct vb_team team;
    vb_network_init(&network, program, outcome);
    vb_team_init(&team, &network);
    struct worker *workers = vb_allocate(network.threads, sizeof *workers);
    const uint64_t endings = count_endings(program);
    for (uint32_t thread = 0; thread < network.threads; thread++) {
        workers[thread] = (struct worker){.team = &team, .thread = thread, .endings = endings};
        if (thread != 0 && pthread_create(&workers[thread].id, NULL, work, &workers[thread]) != 0) {
            vb_out_of_memory();
        }
    }
    work(&workers[0]);
    for (uint32_t thread = 1; thread < network.threads; thread++) {
        pthread_join(workers[thread].id, NULL);
    }
    vb_gather(team.parts);
    for (uint32_t thread = 0; thread < network.threads; thread++) {
        vb_part_free(team.parts[thread]);
    }
    free(workers);
    vb_team_free(&team);
    vb_network_free(&network);
}
