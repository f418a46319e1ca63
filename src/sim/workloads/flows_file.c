/* Flows from a file: CSV, or htsim's connection matrix. */
#include "sim/workloads/flows_file.h"

#include "model/words.h"

#include <string.h>
#include <strings.h>

bool vb_read_rank(const struct vb_job *job, const char *text, uint32_t *rank)
{
    uint64_t index = 0;
    const bool is_read =
        vb_parse_number("a rank of this job", text, 0, job->rank_count - 1, &index, job->error);
    *rank = job->ranks[index];
    return is_read;
}

/* source,destination,bytes and perhaps a start. */
static bool read_row(struct vb_job *job, char *line)
{
    const char *cells[5];
    struct vb_send send = {0};
    for (size_t cell = 0; cell < VB_COUNT(cells); cell++) {
        cells[cell] = vb_cut_word(&line, ",\" \t");
    }
    if (cells[0] == NULL || *cells[0] == '#' || strcasecmp(cells[0], "source") == 0) {
        return true;
    }
    if (cells[2] == NULL || cells[4] != NULL) {
        return vb_fail_usage(job->error, "a row is source,destination,size and perhaps a start");
    }
    if (!vb_read_rank(job, cells[0], &send.from) || !vb_read_rank(job, cells[1], &send.to) ||
        !vb_parse_size(cells[2], &send.bytes, job->error) ||
        (cells[3] != NULL && !vb_parse_duration(cells[3], &send.delay_ps, job->error))) {
        return false;
    }
    send.delay_ps = vb_min(send.delay_ps, VB_PROGRAM_PS_MAX / VB_PS_PER_NS) * VB_PS_PER_NS;
    vb_add_send(job->program, send);
    return true;
}

static bool read_csv(struct vb_job *job, struct vb_source *source)
{
    for (char *line; (line = vb_next_line(source)) != NULL;) {
        if (!read_row(job, line)) {
            return false;
        }
    }
    source->line = 0;
    return true;
}

bool vb_build_flows_file(struct vb_job *job)
{
    struct vb_source source;
    const size_t before = job->program->task_count;
    const bool is_read =
        vb_source_open(&source, job->asked->file, job->error) &&
        (strstr(source.text, "->") != NULL ? vb_read_htsim_matrix : read_csv)(job, &source) &&
        (job->program->task_count > before || vb_fail_usage(job->error, "it has no flows"));
    return vb_source_close(&source, is_read);
}
