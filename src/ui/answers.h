/* What the server says of a running fabric. docs/dashboard.md lists the addresses. */
#pragma once

#include "ui/snapshot.h"

#include <jansson.h>
#include <stdio.h>

/* Where a name is wrong, these give NULL and an error of usage. */
json_t *vb_summary_json(const struct vb_snapshot *snapshot);
json_t *vb_frame_json(const struct vb_snapshot *snapshot);
json_t *vb_port_json(const struct vb_snapshot *snapshot, const char *name, struct vb_error *error);
json_t *vb_host_json(const struct vb_snapshot *snapshot, const char *name, struct vb_error *error);
json_t *vb_path_json(const struct vb_snapshot *snapshot, const char *from, const char *to,
                     struct vb_error *error);

/* In Prometheus' text format 0.0.4. False and errno without the memory for it. */
bool vb_metrics_print(FILE *stream, const struct vb_snapshot *snapshot);

static inline json_t *vb_count_json(uint64_t count)
{
    return json_integer((json_int_t)count);
}
