#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/launch/environment.h"
#include "cli/options/sim_options.h"
#include "cli/results/html.h"
#include "cli/results/output.h"
#include "congestion/algorithms.h"
#include "sim/core/memory.h"
#include "sim/report/report.h"
#include "ui/traffic.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BAR_WIDTH 40
#define BAR_PERIOD_NS (200 * VB_NS_PER_MS)
#define USUAL_INTERVAL_PS 1000000

struct progress {
    size_t run, runs;
    uint64_t next_ns;
    bool is_shown;
};

static void show_progress(void *user, double share, uint64_t now_ps)
{
    struct progress *progress = user;
    if (vb_now_ns() < progress->next_ns) {
        return;
    }
    const double done = ((double)progress->run + share) / (double)progress->runs;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '#', vb_min((size_t)(done * BAR_WIDTH), BAR_WIDTH));
    fprintf(stderr, "\r[%-*s] %3.0f%%, at %.0f us\033[K", BAR_WIDTH, bar, 100 * done,
            vb_us(now_ps));
    progress->next_ns = vb_now_ns() + BAR_PERIOD_NS;
    progress->is_shown = true;
}

/* Open MPI's launcher says so in the first of these, and MPICH's and Slurm's in the second. */
static bool has_peers(void)
{
    const char *count = getenv("OMPI_COMM_WORLD_SIZE");
    count = count != NULL ? count : getenv("PMI_SIZE");
    return count != NULL && strtol(count, NULL, 10) > 1;
}

static bool join_peers(struct vb_sim_settings *settings, struct vb_error *error)
{
    char folder[PATH_MAX];
    char path[PATH_MAX];
    if (!has_peers()) {
        return true;
    }
    if (!vb_find_libraries(folder, error) || !vb_path_join(path, folder, "libverbena-mpi.so")) {
        return false;
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (library == NULL) {
        return vb_fail(error, "cannot run on MPI (%s); install libopenmpi-dev and build again",
                       dlerror());
    }
    __typeof__(vb_peers_join) *join = dlsym(library, "vb_peers_join");
    settings->peers = join();
    return true;
}

static size_t count_sizes(const struct vb_sim_command *command)
{
    size_t count = 1;
    for (uint64_t bytes = command->request.jobs[0].bytes;
         bytes != 0 && bytes <= command->last_bytes / command->factor; bytes *= command->factor) {
        count++;
    }
    return count;
}

/* The run whose ports a page shows: the last size's first seed. */
static struct vb_sim_result *shown_result(const struct vb_sim_runs *runs)
{
    return &runs->results[(runs->sizes - 1) * runs->seeds];
}

/* A page's series need an interval that suits the run's length, which only the run can tell. */
static bool repeat_with_samples(struct vb_sim_request *request, const struct vb_sim_runs *runs,
                                struct vb_error *error)
{
    struct vb_sim_result *result = shown_result(runs);
    if (result->settings.level != VB_PACKET_LEVEL || result->settings.sample_ps != 0) {
        return true;
    }
    request->settings.seed = result->settings.seed;
    request->settings.sample_ps = vb_traffic_interval_ps(result->time_ps);
    vb_sim_result_free(result);
    return vb_sim_run(runs->graph, request, result, error);
}

static bool run_all(const struct vb_sim_command *command, struct vb_sim_runs *runs,
                    struct vb_error *error)
{
    struct vb_sim_request request = command->request;
    struct progress progress = {.runs = runs->sizes * runs->seeds,
                                .next_ns = vb_now_ns() + BAR_PERIOD_NS};
    request.settings.on_progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    request.settings.user = &progress;
    request.job_count = (uint32_t)vb_max(request.job_count, command->copies);
    bool has_run = true;
    for (; has_run && progress.run < progress.runs; progress.run++) {
        request.settings.seed = command->request.settings.seed + progress.run % runs->seeds;
        request.jobs[0].bytes *=
            progress.run != 0 && progress.run % runs->seeds == 0 ? command->factor : 1;
        for (uint64_t copy = 1; copy < command->copies; copy++) {
            request.jobs[copy] = request.jobs[0];
        }
        has_run = vb_sim_run(runs->graph, &request, &runs->results[progress.run], error);
    }
    progress.run--;
    has_run = has_run && (command->html == NULL || repeat_with_samples(&request, runs, error));
    if (progress.is_shown) {
        fputs("\r\033[K", stderr);
    }
    return has_run;
}

static bool run_with_timeline(struct vb_sim_command *command, struct vb_sim_runs *runs,
                              struct vb_error *error)
{
    const struct vb_peers *peers = command->request.settings.peers;
    struct vb_output output;
    if (command->timeline == NULL || (peers != NULL && peers->rank != 0)) {
        return run_all(command, runs, error);
    }
    if (!vb_output_open(&output, command->timeline, error)) {
        return false;
    }
    command->request.settings.timeline = output.stream;
    if (!run_all(command, runs, error)) {
        vb_output_abandon(&output);
        return false;
    }
    return vb_output_close(&output, error);
}

static bool write_series(const char *path, const struct vb_sim_runs *runs, struct vb_error *error)
{
    struct vb_output output;
    if (!vb_output_open(&output, path, error)) {
        return false;
    }
    vb_sim_print_series(output.stream, runs->graph, runs->results);
    return vb_output_close(&output, error);
}

static bool write_page(const struct vb_sim_command *command, const struct vb_sim_runs *runs,
                       struct vb_error *error)
{
    const char *others[3 + VB_SIM_JOBS_MAX] = {command->fabric.fabric, command->scenario,
                                               command->series};
    for (size_t job = 0; job < VB_SIM_JOBS_MAX; job++) {
        others[3 + job] = command->request.jobs[job].file;
    }
    const struct vb_page page = {"sim",
                                 vb_sim_runs_json(runs),
                                 vb_traffic_json(runs->graph, shown_result(runs)),
                                 {runs->graph}};
    const bool saved = vb_html_save(command->html, &page, others, VB_COUNT(others), error);
    json_decref(page.result);
    json_decref(page.traffic);
    return saved;
}

static bool report(const struct vb_sim_command *command, const struct vb_sim_runs *runs,
                   struct vb_error *error)
{
    if (command->json) {
        json_t *document = vb_sim_runs_json(runs);
        json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        json_decref(document);
        putchar('\n');
    } else {
        (command->csv ? vb_sim_print_csv : vb_sim_print_text)(stdout, runs);
    }
    fflush(stdout);
    if (runs->results->note[0] != '\0') {
        vb_warn("%s", runs->results->note);
    }
    if ((command->series != NULL && !write_series(command->series, runs, error)) ||
        (command->html != NULL && !write_page(command, runs, error))) {
        return false;
    }
    for (size_t run = 0; run < runs->sizes * runs->seeds; run++) {
        if (runs->results[run].failure[0] != '\0') {
            return vb_fail(error, "%s", runs->results[run].failure);
        }
    }
    return true;
}

static bool simulate(struct vb_sim_command *command, const struct vb_graph *graph,
                     struct vb_error *error)
{
    const struct vb_peers *peers = command->request.settings.peers;
    struct vb_sim_runs runs = {.fabric =
                                   command->fabric.fabric != NULL ? command->fabric.fabric : "pair",
                               .graph = graph,
                               .sizes = count_sizes(command),
                               .seeds = command->seeds};
    runs.results = vb_allocate(runs.sizes * runs.seeds, sizeof *runs.results);
    bool has_run = run_with_timeline(command, &runs, error);
    /* After a refusal, the others may be waiting for this one; the launcher ends them. */
    if (has_run && peers != NULL) {
        peers->leave();
    }
    has_run = has_run && ((peers != NULL && peers->rank != 0) || report(command, &runs, error));
    for (size_t run = 0; run < runs.sizes * runs.seeds; run++) {
        vb_sim_result_free(&runs.results[run]);
    }
    free(runs.results);
    return has_run;
}

int vb_command_sim(const struct vb_options *options)
{
    struct vb_sim_command command;
    struct vb_sim_settings *settings = &command.request.settings;
    struct vb_graph graph;
    struct vb_error error;
    if (!vb_sim_options_parse(&command, options->command, &error)) {
        return vb_error_report(&error);
    }
    if (command.help) {
        printf("usage: verbena sim [FABRIC] --workload W --size S [OPTION...]\n\n"
               "Simulate a workload on a fabric, packet by packet or as flows.\n\n");
        vb_sim_options_describe(stdout);
        return VB_EXIT_OK;
    }
    if (command.series != NULL && settings->sample_ps == 0) {
        settings->sample_ps = USUAL_INTERVAL_PS;
    }
    if ((command.cc != NULL && (settings->cc = vb_cc_find(command.cc, &error)) == NULL) ||
        !vb_graph_load(&graph, &command.fabric, &error)) {
        return vb_error_report(&error);
    }
    const bool has_run = (command.scenario == NULL ||
                          vb_scenario_load(&settings->faults, command.scenario, &graph, &error)) &&
                         join_peers(settings, &error) && simulate(&command, &graph, &error);
    vb_scenario_free(&settings->faults);
    vb_graph_free(&graph);
    return has_run ? VB_EXIT_OK : vb_error_report(&error);
}
