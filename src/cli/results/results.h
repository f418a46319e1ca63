/* What plan, check and compare share: each makes one JSON document, and shows that. */
#pragma once

#include "cli/options/options.h"

#include <jansson.h>

typedef void vb_result_printer(const json_t *result);

/* As JSON with --json, and otherwise for people. */
void vb_result_show(const struct vb_options *options, const json_t *result,
                    vb_result_printer *print);

/* Writes the page that --html asks for, if it does. Only a comparison has a `second`. */
bool vb_result_save_page(const struct vb_options *options, json_t *result,
                         const struct vb_graph *graph, const struct vb_graph *second,
                         struct vb_error *error);

/* The list named by --prices, or NULL without that option. */
bool vb_result_prices(const struct vb_options *options, json_t **prices, struct vb_error *error);

/* A path, which need not be UTF-8; null for NULL. */
json_t *vb_result_name(const char *path);

static inline const char *vb_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline double vb_number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* The counts of one plane of a bill, with their titles. It ends with NULLs. */
extern const struct vb_result_line {
    const char *title;
    const char *key;
} vb_plane_lines[];

/* Says which parts a bill's totals leave out. */
void vb_print_unpriced(const json_t *bill, const char *prefix);
