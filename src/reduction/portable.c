/* The kernel in plain C. A 16-bit sum is made in fp32 and rounded again, which gives the correctly
 * rounded sum, since fp32 has more than twice the digits. */
#include "reduction/kernels.h"

#include <math.h>
#include <string.h>

union fp32 {
    uint32_t bits;
    float value;
};

union fp64 {
    uint64_t bits;
    double value;
};

VB_SPECIALIZED float widen_fp16(uint32_t half)
{
    const uint32_t magnitude = half & 0x7fff;
    union fp32 wide = {magnitude << 13};
    if (magnitude >= 0x7c00) {
        wide.bits |= 0x7f800000;
    } else if (magnitude >= 0x400) {
        wide.bits += (127 - 15) << 23;
    } else {
        wide.value = (float)magnitude * 0x1p-24F;
    }
    wide.bits |= (half & 0x8000) << 16;
    return wide.value;
}

/* Drops the low bits, to the nearest, and in a tie to the even. */
VB_SPECIALIZED uint32_t round_off(uint32_t bits, unsigned dropped)
{
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

VB_SPECIALIZED uint32_t narrow_fp16(union fp32 wide)
{
    const uint32_t sign = wide.bits >> 16 & 0x8000;
    const union fp32 magnitude = {wide.bits & 0x7fffffff};
    if (magnitude.value < 0x1p-14F) {
        /* Sums of fp16 values are multiples of its least subnormal, so this is exact. */
        return sign | (uint32_t)(magnitude.value * 0x1p24F);
    }
    return sign | (uint32_t)vb_min(round_off(magnitude.bits - ((127 - 15) << 23), 13), 0x7c00);
}

VB_SPECIALIZED float widen(enum vb_sharp_type type, uint64_t bits)
{
    return type == VB_SHARP_FP16
               ? widen_fp16((uint32_t)bits)
               : (union fp32){(uint32_t)(type == VB_SHARP_BF16 ? bits << 16 : bits)}.value;
}

VB_SPECIALIZED uint64_t nan_of(enum vb_sharp_type type)
{
    return type == VB_SHARP_FP16   ? VB_NAN_FP16
           : type == VB_SHARP_BF16 ? VB_NAN_BF16
           : type == VB_SHARP_FP32 ? VB_NAN_FP32
                                   : VB_NAN_FP64;
}

VB_SPECIALIZED uint64_t add_floats(enum vb_sharp_type type, uint64_t a, uint64_t b)
{
    if (type == VB_SHARP_FP64) {
        const union fp64 sum = {.value = (union fp64){a}.value + (union fp64){b}.value};
        return isnan(sum.value) ? nan_of(type) : sum.bits;
    }
    const union fp32 sum = {.value = widen(type, a) + widen(type, b)};
    return isnan(sum.value)        ? nan_of(type)
           : type == VB_SHARP_FP16 ? narrow_fp16(sum)
           : type == VB_SHARP_BF16 ? round_off(sum.bits, 16)
                                   : sum.bits;
}

/* A key whose order, as an unsigned number, is that of the values. */
VB_SPECIALIZED uint64_t rank_of(enum vb_sharp_type type, uint64_t bits, uint64_t sign)
{
    if (type >= VB_SHARP_FP16) {
        return (bits & sign) != 0 ? ~bits & (sign - 1) : bits | sign;
    }
    const bool is_signed = type == VB_SHARP_INT8 || type == VB_SHARP_INT16 ||
                           type == VB_SHARP_INT32 || type == VB_SHARP_INT64;
    return is_signed ? bits ^ sign : bits;
}

VB_SPECIALIZED uint64_t combine(enum vb_sharp_type type, enum vb_sharp_op op, uint64_t a,
                                uint64_t b)
{
    const uint64_t sign = UINT64_C(1) << (8 * vb_element_bytes(type) - 1);
    if (op == VB_SHARP_SUM) {
        return type >= VB_SHARP_FP16 ? add_floats(type, a, b) : a + b;
    }
    const uint64_t infinity = nan_of(type) & (nan_of(type) - 1);
    if (type >= VB_SHARP_FP16 && vb_max(a & ~sign, b & ~sign) > infinity) {
        return nan_of(type);
    }
    return (rank_of(type, a, sign) < rank_of(type, b, sign)) == (op == VB_SHARP_MIN) ? a : b;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element is a word's first bytes");

VB_SPECIALIZED void run(enum vb_sharp_type type, enum vb_sharp_op op, struct vb_operands operands)
{
    const size_t size = vb_element_bytes(type);
    for (size_t at = 0; at < operands.bytes; at += size) {
        uint64_t a = 0;
        uint64_t b = 0;
        memcpy(&a, operands.a + at, size);
        memcpy(&b, operands.b + at, size);
        const uint64_t result = combine(type, op, a, b);
        memcpy(operands.out + at, &result, size);
    }
}

VB_SPECIALIZED void run_op(enum vb_sharp_type type, enum vb_sharp_op op,
                           struct vb_operands operands)
{
    if (op == VB_SHARP_SUM) {
        run(type, VB_SHARP_SUM, operands);
    } else if (op == VB_SHARP_MIN) {
        run(type, VB_SHARP_MIN, operands);
    } else {
        run(type, VB_SHARP_MAX, operands);
    }
}

void vb_reduce_portably(struct vb_reduction reduction, struct vb_operands operands)
{
#define CASE(type)                            \
    case type:                                \
        run_op(type, reduction.op, operands); \
        break;
    switch (reduction.type) {
        VB_EACH_TYPE(CASE)
    }
}
