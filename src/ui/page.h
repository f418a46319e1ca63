/* The dashboard's page: one file that holds its style, its script and what it shows. */
#pragma once

#include "model/graph.h"

#include <jansson.h>
#include <stdio.h>

/* Of the data in a page, and of the server's answers. */
#define VB_PAGE_VERSION 1

struct vb_page {
    const char *kind;                 /* "live", "sim", "plan", "check" or "compare". */
    json_t *result;                   /* What the command's --json gives. */
    json_t *traffic;                  /* Of a simulation; else NULL. */
    const struct vb_graph *graphs[2]; /* Only a comparison has the second. */
};

/* Errors of the stream are the caller's to find. */
bool vb_page_print(FILE *stream, const struct vb_page *page, struct vb_error *error);

/* Cables are numbered in the order of their first ends. */
json_t *vb_topology_json(const struct vb_graph *graph, struct vb_error *error);

json_t *vb_port_name_json(const struct vb_graph *graph, uint32_t port);
/* Text that need not be UTF-8, such as a file's name; if it is not, only its ASCII is kept. */
json_t *vb_text_json(const char *text);
