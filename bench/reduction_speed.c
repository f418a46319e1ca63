/* `reduction_speed memcpy|TYPE BYTES` prints the GB/s at which one buffer is copied to another, or
 * added to it. */
#include "base/clock.h"
#include "base/text.h"
#include "reduction/reduce.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TOTAL_BYTES (UINT32_C(1) << 29)

/* In the order of enum vb_sharp_type. */
static const char *const kinds[] = {"int8",   "uint8", "int16",  "uint16", "int32",
                                    "uint32", "int64", "uint64", "fp16",   "bf16",
                                    "fp32",   "fp64",  "memcpy", NULL};

int main(int argc, char **argv)
{
    struct vb_error error;
    size_t kind = 0;
    uint32_t bytes = 0;
    if (argc != 3 || !vb_choose("type", argv[1], vb_listed_name, kinds, &kind, &error) ||
        !vb_parse_count(argv[2], TOTAL_BYTES, &bytes) || bytes == 0 || bytes % VB_CACHE_LINE != 0) {
        fprintf(stderr, "usage: reduction_speed memcpy|TYPE BYTES (whole cache lines)\n");
        return VB_EXIT_USAGE;
    }
    /* In every floating-point type, these bytes are an ordinary number. */
    char *from = memset(aligned_alloc(VB_CACHE_LINE, bytes), 0x30, bytes);
    char *to = memset(aligned_alloc(VB_CACHE_LINE, bytes), 0x30, bytes);
    uint64_t start_ns = 0;
    const uint32_t repeats = TOTAL_BYTES / bytes;
    for (uint32_t repeat = 0; repeat <= repeats; repeat++) {
        start_ns = repeat == 1 ? vb_now_ns() : start_ns;
        if (kind == VB_SHARP_TYPES) {
            memcpy(to, from, bytes);
        } else {
            vb_reduce((struct vb_reduction){kind, VB_SHARP_SUM}, to, to, from, bytes);
        }
        __asm__ volatile("" : : "r"(to) : "memory");
    }
    printf("%.3f\n", (double)repeats * bytes / (double)(vb_now_ns() - start_ns));
    free(from);
    free(to);
    return 0;
}
