/* Fabrics from and to text in memory. */
#pragma once

#include "../unit/unit.h"
#include "model/export/export.h"
#include "model/load.h"
#include "model/scenario.h"

#include <stdlib.h>

/* The path of a file that holds the text until the next call. */
const char *file_with(const char *text);

bool try_fabric(struct vb_graph *graph, const char *text, struct vb_error *error);
/* These fail the test on an error. */
struct vb_graph fabric_from(const char *text);
struct vb_graph fabric_named(const char *name);
uint32_t port_named(const struct vb_graph *graph, const char *name);

typedef void writer(FILE *out, const struct vb_graph *graph);
/* The caller frees it. */
char *written(writer *write, const struct vb_graph *graph);

void assert_survives_yaml(const struct vb_graph *graph);
