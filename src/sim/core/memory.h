/* Memory for a run. A run is measured against what the machine has before it starts, so running out
 * later ends the process, with a message. */
#pragma once

#include "base/error.h"

/* Zeroed. Pages that nobody touches cost nothing. */
void *vb_allocate(size_t count, size_t size);
/* Gives `array` room for `count` items, at least doubling `*room`. */
void *vb_enlarge(void *array, size_t *room, size_t count, size_t size);
_Noreturn void vb_out_of_memory(void);

/* The least of the free memory, the control group's limit and the process's own. */
uint64_t vb_available_bytes(void);

/* "1.5 GiB". Returns `text`. */
#define VB_SIZE_TEXT_MAX 24
const char *vb_size_text(double bytes, char text[VB_SIZE_TEXT_MAX]);
