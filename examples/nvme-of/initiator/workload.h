/* Data that can be checked. In pass P, the Nth 64-bit word of the namespace is
 * (P * 2^44 + N) * 0x9e3779b97f4a7c15, so a word from another place or pass never fits.
 * A failed command or a wrong word ends the program. */
#pragma once

#include "disk.h"

enum {
    MAX_PASSES = (1 << 20) - 1
};

/* Writes the whole namespace, and flushes it. */
void workload_write(struct disk *disk, unsigned pass);
/* Reads the whole namespace, in other pieces than it was written in. */
void workload_check(struct disk *disk, unsigned pass);
