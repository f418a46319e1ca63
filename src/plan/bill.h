/* What any fabric is made of. docs/planning.md gives the keys, and the rules of counting. */
#pragma once

#include "model/graph.h"

#include <jansson.h>

/* `prices` is from vb_prices_load, or NULL. Gives NULL on failure. */
json_t *vb_bill_json(const struct vb_graph *graph, const json_t *prices, struct vb_error *error);

/* An integer where it is one. */
json_t *vb_json_number(double value);

#define VB_AMOUNT_TEXT_MAX 64
/* A number, or the "cost" or "power" of a bill, for people: "12,400.50 EUR". "-" for null. */
const char *vb_amount_text(const json_t *amount, char text[VB_AMOUNT_TEXT_MAX]);
