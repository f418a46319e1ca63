#include "reduction/kernels.h"

#include <string.h>

/* Small enough that a partial result stays in the first-level cache between its merges. */
#define BLOCK_BYTES 8192

/* A program may round another way, flush subnormals or trap, and any member's thread may do a
 * switch's work. glibc keeps fesetenv() in libm, which the users' processes need not have. */
#if defined(__x86_64__)
#define DEFAULT_MODE 0x1f80

static uint64_t exchange_mode(uint64_t mode)
{
    const uint32_t before = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr((uint32_t)mode);
    return before;
}
#elif defined(__aarch64__)
#define DEFAULT_MODE 0

static uint64_t exchange_mode(uint64_t mode)
{
    uint64_t before;
    __asm__ volatile("mrs %0, fpcr\n\tmsr fpcr, %1" : "=&r"(before) : "r"(mode) : "memory");
    return before;
}
#else
#error "reductions need this processor's floating-point control register"
#endif

static void combine(struct vb_reduction reduction, struct vb_operands operands)
{
    const size_t done = vb_reduce_avx2(reduction, operands);
    if (done < operands.bytes) {
        vb_reduce_portably(reduction,
                           (struct vb_operands){operands.out + done, operands.a + done,
                                                operands.b + done, operands.bytes - done});
    }
}

void vb_reduce(struct vb_reduction reduction, void *out, const void *a, const void *b, size_t bytes)
{
    const uint64_t mode = exchange_mode(DEFAULT_MODE);
    combine(reduction, (struct vb_operands){out, a, b, bytes});
    exchange_mode(mode);
}

void vb_reduce_along(struct vb_reduction reduction, const struct vb_contributions *data, void *out,
                     size_t bytes)
{
    if (data->members == 1) {
        memcpy(out, data->first, bytes);
        return;
    }
    const struct vb_merge *last = &data->merges[data->members - 2];
    for (size_t at = 0; at < bytes; at += BLOCK_BYTES) {
        for (const struct vb_merge *merge = data->merges; merge <= last; merge++) {
            char *partial = data->first + merge->into * data->stride + at;
            vb_reduce(reduction, merge == last ? (char *)out + at : partial, partial,
                      data->first + merge->from * data->stride + at,
                      vb_min(bytes - at, BLOCK_BYTES));
        }
    }
}
