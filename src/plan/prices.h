/* A user's price list. Verbena has no prices of its own. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* Gives {"currency": text, "parts": {name in lower case: {"price": number, "watts": number}}}, in
 * which any key but "parts" may be absent. NULL on failure. */
json_t *vb_prices_load(const char *path, struct vb_error *error);
