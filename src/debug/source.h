/* From a place in machine code to the function, file and line. */
#pragma once

#include <stdint.h>

/* It means the same in every process. */
struct vb_code_place {
    char module[256]; /* The program or library; "" when it is not known. */
    /* Into a call, and into the call of the function that has it, or 0. The second is wanted where
     * the compiler has not inlined a verb's header. */
    uint64_t offsets[2];
};

/* Each part is "" or 0 where the module does not say. */
struct vb_source {
    char function[200];
    char file[400];
    unsigned line;
    uint64_t offset;
};

/* Asks binutils' addr2line, if it is installed, which takes some milliseconds the first time. It is
 * for one thread at a time. */
struct vb_source vb_source_of(const struct vb_code_place *place);
