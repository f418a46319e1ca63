/* The two kernels behind vb_reduce(). Both expect the default floating-point mode. */
#pragma once

#include "reduction/reduce.h"

#define VB_NAN_FP16 0x7e00
#define VB_NAN_BF16 0x7fc0
#define VB_NAN_FP32 0x7fc00000
#define VB_NAN_FP64 0x7ff8000000000000

/* A kernel is one generic loop, which the compiler specializes for each type and operation. */
#define VB_SPECIALIZED static inline __attribute__((always_inline))
/* clang-format off */
#define VB_EACH_TYPE(CASE) \
    CASE(VB_SHARP_INT8) CASE(VB_SHARP_UINT8) CASE(VB_SHARP_INT16) CASE(VB_SHARP_UINT16) \
    CASE(VB_SHARP_INT32) CASE(VB_SHARP_UINT32) CASE(VB_SHARP_INT64) CASE(VB_SHARP_UINT64) \
    CASE(VB_SHARP_FP16) CASE(VB_SHARP_BF16) CASE(VB_SHARP_FP32) CASE(VB_SHARP_FP64)
/* clang-format on */

struct vb_operands {
    char *out;
    const char *a;
    const char *b;
    size_t bytes;
};

void vb_reduce_portably(struct vb_reduction reduction, struct vb_operands operands);

/* Does whole vectors, and gives their bytes: 0 on a processor without AVX2 and F16C. */
size_t vb_reduce_avx2(struct vb_reduction reduction, struct vb_operands operands);
