/* The kernel for x86 processors with AVX2 and F16C. */
#include "reduction/kernels.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#include <stdatomic.h>

#define AVX2 __attribute__((target("avx2,f16c")))
#define VECTOR VB_SPECIALIZED AVX2
/* The hardware's prefetcher stops at the end of each page. */
#define AHEAD_BYTES 2048

VECTOR __m256i pick_64(enum vb_sharp_op op, __m256i a, __m256i b, __m256i bias)
{
    const __m256i is_greater = _mm256_cmpgt_epi64(a ^ bias, b ^ bias);
    return op == VB_SHARP_MIN ? _mm256_blendv_epi8(a, b, is_greater)
                              : _mm256_blendv_epi8(b, a, is_greater);
}

VECTOR __m256i add_integers(size_t size, __m256i a, __m256i b)
{
    return size == 1   ? _mm256_add_epi8(a, b)
           : size == 2 ? _mm256_add_epi16(a, b)
           : size == 4 ? _mm256_add_epi32(a, b)
                       : _mm256_add_epi64(a, b);
}

VECTOR __m256i pick_integers(enum vb_sharp_type type, enum vb_sharp_op op, __m256i a, __m256i b)
{
    const bool is_min = op == VB_SHARP_MIN;
    switch (type) {
    case VB_SHARP_INT8:
        return is_min ? _mm256_min_epi8(a, b) : _mm256_max_epi8(a, b);
    case VB_SHARP_UINT8:
        return is_min ? _mm256_min_epu8(a, b) : _mm256_max_epu8(a, b);
    case VB_SHARP_INT16:
        return is_min ? _mm256_min_epi16(a, b) : _mm256_max_epi16(a, b);
    case VB_SHARP_UINT16:
        return is_min ? _mm256_min_epu16(a, b) : _mm256_max_epu16(a, b);
    case VB_SHARP_INT32:
        return is_min ? _mm256_min_epi32(a, b) : _mm256_max_epi32(a, b);
    case VB_SHARP_UINT32:
        return is_min ? _mm256_min_epu32(a, b) : _mm256_max_epu32(a, b);
    default:
        return pick_64(op, a, b, _mm256_set1_epi64x(type == VB_SHARP_UINT64 ? INT64_MIN : 0));
    }
}

/* MINPS and MAXPS give their second operand in a tie, so both orders together settle the zeros. */
VECTOR __m256 combine_fp32(enum vb_sharp_op op, __m256 a, __m256 b)
{
    const __m256 result = op == VB_SHARP_SUM ? _mm256_add_ps(a, b)
                          : op == VB_SHARP_MIN
                              ? _mm256_or_ps(_mm256_min_ps(a, b), _mm256_min_ps(b, a))
                              : _mm256_and_ps(_mm256_max_ps(a, b), _mm256_max_ps(b, a));
    const __m256 is_nan = op == VB_SHARP_SUM ? _mm256_cmp_ps(result, result, _CMP_UNORD_Q)
                                             : _mm256_cmp_ps(a, b, _CMP_UNORD_Q);
    return _mm256_blendv_ps(result, (__m256)_mm256_set1_epi32(VB_NAN_FP32), is_nan);
}

VECTOR __m256d combine_fp64(enum vb_sharp_op op, __m256d a, __m256d b)
{
    const __m256d result = op == VB_SHARP_SUM ? _mm256_add_pd(a, b)
                           : op == VB_SHARP_MIN
                               ? _mm256_or_pd(_mm256_min_pd(a, b), _mm256_min_pd(b, a))
                               : _mm256_and_pd(_mm256_max_pd(a, b), _mm256_max_pd(b, a));
    const __m256d is_nan = op == VB_SHARP_SUM ? _mm256_cmp_pd(result, result, _CMP_UNORD_Q)
                                              : _mm256_cmp_pd(a, b, _CMP_UNORD_Q);
    return _mm256_blendv_pd(result, (__m256d)_mm256_set1_epi64x(VB_NAN_FP64), is_nan);
}

/* Puts the quiet NaN in the 16-bit lanes where `magnitude` is beyond infinity. */
VECTOR __m256i with_nans(__m256i result, __m256i magnitude, short nan)
{
    const __m256i is_nan = _mm256_cmpgt_epi16(magnitude, _mm256_set1_epi16(nan & (nan - 1)));
    return _mm256_blendv_epi8(result, _mm256_set1_epi16(nan), is_nan);
}

VECTOR __m256i magnitude_16(__m256i values)
{
    return values & _mm256_set1_epi16(INT16_MAX);
}

/* For sixteen sums that were rounded from `some` and `others`. NaNs are rare enough to branch on.
 */
VECTOR __m256i with_quiet_nans(__m256i sums, __m256 some, __m256 others, short nan)
{
    return VB_LIKELY(_mm256_movemask_ps(_mm256_cmp_ps(some, others, _CMP_UNORD_Q)) == 0)
               ? sums
               : with_nans(sums, magnitude_16(sums), nan);
}

VECTOR __m256 add_eight_fp16(const char *a, const char *b)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((void *)a)) +
           _mm256_cvtph_ps(_mm_loadu_si128((void *)b));
}

VECTOR __m256i add_fp16(const char *a, const char *b)
{
    const __m256 low = add_eight_fp16(a, b);
    const __m256 high = add_eight_fp16(a + sizeof(__m128i), b + sizeof(__m128i));
    return with_quiet_nans(_mm256_set_m128i(_mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT),
                                            _mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT)),
                           low, high, VB_NAN_FP16);
}

/* A bf16 is the upper half of an fp32. The sums' halves are gathered, so that one pass rounds all
 * sixteen. A NaN's lower half is zero here, so rounding leaves it a NaN. */
VECTOR __m256i add_bf16(__m256i a, __m256i b)
{
    const __m256i upper = _mm256_set1_epi32((int)0xffff0000);
    const __m256 even = (__m256)_mm256_slli_epi32(a, 16) + (__m256)_mm256_slli_epi32(b, 16);
    const __m256 odd = (__m256)(a & upper) + (__m256)(b & upper);
    const __m256i kept =
        _mm256_blend_epi16(_mm256_srli_epi32((__m256i)even, 16), (__m256i)odd, 0xaa);
    const __m256i dropped =
        _mm256_blend_epi16((__m256i)even, _mm256_slli_epi32((__m256i)odd, 16), 0xaa);
    /* An odd value's last bit tips a tie upward. */
    const __m256i excess = (dropped | (kept & _mm256_set1_epi16(1))) ^ _mm256_set1_epi16(INT16_MIN);
    const __m256i sum = _mm256_sub_epi16(kept, _mm256_cmpgt_epi16(excess, _mm256_setzero_si256()));
    return with_quiet_nans(sum, even, odd, VB_NAN_BF16);
}

/* Floats compare as signed integers do, except that two negative ones compare in reverse. */
VECTOR __m256i pick_16_bit_floats(enum vb_sharp_op op, __m256i a, __m256i b, short nan)
{
    const __m256i is_greater = _mm256_cmpgt_epi16(a, b) ^ _mm256_srai_epi16(a & b, 15);
    const __m256i result = op == VB_SHARP_MIN ? _mm256_blendv_epi8(a, b, is_greater)
                                              : _mm256_blendv_epi8(b, a, is_greater);
    return with_nans(result, _mm256_max_epi16(magnitude_16(a), magnitude_16(b)), nan);
}

VECTOR __m256i combine(enum vb_sharp_type type, enum vb_sharp_op op, const char *at_a,
                       const char *at_b)
{
    const __m256i a = _mm256_loadu_si256((void *)at_a);
    const __m256i b = _mm256_loadu_si256((void *)at_b);
    switch (type) {
    case VB_SHARP_FP16:
        return op == VB_SHARP_SUM ? add_fp16(at_a, at_b)
                                  : pick_16_bit_floats(op, a, b, VB_NAN_FP16);
    case VB_SHARP_BF16:
        return op == VB_SHARP_SUM ? add_bf16(a, b) : pick_16_bit_floats(op, a, b, VB_NAN_BF16);
    case VB_SHARP_FP32:
        return (__m256i)combine_fp32(op, (__m256)a, (__m256)b);
    case VB_SHARP_FP64:
        return (__m256i)combine_fp64(op, (__m256d)a, (__m256d)b);
    default:
        return op == VB_SHARP_SUM ? add_integers(vb_element_bytes(type), a, b)
                                  : pick_integers(type, op, a, b);
    }
}

VECTOR size_t run(enum vb_sharp_type type, enum vb_sharp_op op, struct vb_operands operands)
{
    size_t at = 0;
    for (; at + VB_CACHE_LINE <= operands.bytes; at += VB_CACHE_LINE) {
        const char *a = operands.a + at;
        const char *b = operands.b + at;
        __builtin_prefetch((void *)((uintptr_t)a + AHEAD_BYTES));
        __builtin_prefetch((void *)((uintptr_t)b + AHEAD_BYTES));
        const __m256i first = combine(type, op, a, b);
        const __m256i second = combine(type, op, a + sizeof first, b + sizeof first);
        _mm256_storeu_si256((void *)(operands.out + at), first);
        _mm256_storeu_si256((void *)(operands.out + at + sizeof first), second);
    }
    return at;
}

VECTOR size_t run_op(enum vb_sharp_type type, enum vb_sharp_op op, struct vb_operands operands)
{
    return op == VB_SHARP_SUM   ? run(type, VB_SHARP_SUM, operands)
           : op == VB_SHARP_MIN ? run(type, VB_SHARP_MIN, operands)
                                : run(type, VB_SHARP_MAX, operands);
}

static AVX2 size_t run_any(struct vb_reduction reduction, struct vb_operands operands)
{
#define CASE(type) \
    case type:     \
        return run_op(type, reduction.op, operands);
    switch (reduction.type) {
        VB_EACH_TYPE(CASE)
    }
    return 0;
}

/* CPUID traps in a virtual machine, so it is asked once. */
static bool is_supported(void)
{
    static _Atomic int answer = -1;
    if (answer < 0) {
        unsigned unused = 0;
        unsigned features = 0;
        __get_cpuid(1, &unused, &unused, &features, &unused);
        answer = __builtin_cpu_supports("avx2") && (features & bit_F16C) != 0;
    }
    return answer;
}

size_t vb_reduce_avx2(struct vb_reduction reduction, struct vb_operands operands)
{
    return is_supported() ? run_any(reduction, operands) : 0;
}
#else
size_t vb_reduce_avx2(VB_UNUSED struct vb_reduction reduction,
                      VB_UNUSED struct vb_operands operands)
{
    return 0;
}
#endif
