/* Flows between random ranks, arriving at random, with sizes from a distribution. */
#include "model/files/source.h"
#include "model/words.h"
#include "sim/core/memory.h"
#include "sim/workloads/workloads.h"

#include <math.h>
#include <stdlib.h>

#define USUAL_LOAD 0.5
#define USUAL_FLOWS_PER_RANK 10

/* A cumulative distribution, linear between its points. */
struct distribution {
    struct point {
        double bytes, share;
    } * points;
    size_t count, room;
};

static void add_point(struct distribution *sizes, struct point point)
{
    sizes->points = vb_enlarge(sizes->points, &sizes->room, sizes->count + 1, sizeof point);
    sizes->points[sizes->count++] = point;
}

static bool read_point(struct distribution *sizes, char *line, struct vb_error *error)
{
    const char *size = vb_cut_word(&line, " \t,");
    const char *share = vb_cut_word(&line, " \t,");
    uint64_t bytes = 0;
    char *end = NULL;
    if (size == NULL || *size == '#') {
        return true;
    }
    const double value = share == NULL ? -1 : strtod(share, &end);
    if (!(value >= 0 && value <= 100) || *end != '\0' || vb_cut_word(&line, " \t,") != NULL) {
        return vb_fail_usage(error, "a line is a size, and the share of flows that are no larger");
    }
    if (!vb_parse_size(size, &bytes, error)) {
        return false;
    }
    const struct point last =
        sizes->count == 0 ? (struct point){0} : sizes->points[sizes->count - 1];
    add_point(sizes, (struct point){(double)bytes, value});
    return ((double)bytes >= last.bytes && value >= last.share) ||
           vb_fail_usage(error, "sizes and shares may not fall");
}

static bool read_distribution(struct distribution *sizes, const char *path, struct vb_error *error)
{
    struct vb_source source;
    bool is_read = vb_source_open(&source, path, error);
    for (char *line; is_read && (line = vb_next_line(&source)) != NULL;) {
        is_read = read_point(sizes, line, error);
    }
    if (is_read) {
        const double whole = sizes->count == 0 ? 0 : sizes->points[sizes->count - 1].share;
        source.line = 0;
        is_read =
            whole == 1 || whole == 100 || vb_fail_usage(error, "the shares must end at 1 or 100");
        for (size_t index = 0; is_read && index < sizes->count; index++) {
            sizes->points[index].share /= whole;
        }
    }
    return vb_source_close(&source, is_read);
}

static double mean_bytes(const struct distribution *sizes)
{
    double mean = sizes->points[0].bytes * sizes->points[0].share;
    for (const struct point *point = sizes->points + 1; point < sizes->points + sizes->count;
         point++) {
        mean += (point->bytes + point[-1].bytes) / 2 * (point->share - point[-1].share);
    }
    return fmax(mean, 1);
}

/* Above 0, and up to 1. */
static double draw_share(struct vb_random *random)
{
    return (double)((vb_random_next(random) >> 11) + 1) * 0x1p-53;
}

static uint64_t draw_bytes(const struct distribution *sizes, struct vb_random *random)
{
    const double share = draw_share(random);
    const struct point *point = sizes->points;
    while (point->share < share) {
        point++;
    }
    if (point == sizes->points) {
        return (uint64_t)point->bytes;
    }
    const double below = (point->share - share) / (point->share - point[-1].share);
    return (uint64_t)ceil(point->bytes - below * (point->bytes - point[-1].bytes));
}

static void add_flows(struct vb_job *job, const struct distribution *sizes)
{
    const struct vb_cluster *cluster = job->program->cluster;
    const uint64_t count = vb_or_default(job->asked->count, USUAL_FLOWS_PER_RANK * job->rank_count);
    const double rank_Bps = vb_rank_Bps(cluster, job->ranks[0]);
    const double offered_Bps =
        (job->asked->load != 0 ? job->asked->load : USUAL_LOAD) * job->rank_count *
        (rank_Bps != 0 ? rank_Bps : vb_rank_gpu(cluster, job->ranks[0])->nvlink_Bps);
    const double gap_ps = mean_bytes(sizes) / offered_Bps * VB_PS_PER_S;
    double now_ps = 0;
    vb_program_expect(job->program, (double)count);
    for (uint64_t flow = 0; job->program->wanted_bytes == 0 && flow < count; flow++) {
        const uint64_t from = vb_random_below(&job->random, job->rank_count);
        const uint64_t to = from + 1 + vb_random_below(&job->random, job->rank_count - 1);
        const uint64_t bytes = draw_bytes(sizes, &job->random);
        vb_add_send(job->program,
                    (struct vb_send){job->ranks[from], job->ranks[to % job->rank_count], bytes,
                                     .delay_ps = (uint64_t)now_ps});
        now_ps = fmin(now_ps - gap_ps * log(draw_share(&job->random)), VB_PROGRAM_PS_MAX);
    }
}

bool vb_build_random_flows(struct vb_job *job)
{
    struct distribution sizes = {0};
    bool is_read = true;
    if (job->asked->file != NULL) {
        is_read = read_distribution(&sizes, job->asked->file, job->error);
    } else {
        add_point(&sizes, (struct point){(double)job->asked->bytes, 1});
    }
    if (is_read && sizes.count != 0) {
        add_flows(job, &sizes);
    }
    free(sizes.points);
    return is_read;
}
