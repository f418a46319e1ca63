/* Fields of management datagrams, named by bit offset and width as the specification's tables do.
 */
#pragma once

#include <stdint.h>

/* Up to 64 bits wide, within eight consecutive bytes. */
#define VB_FIELD(offset, width) ((offset) << 8 | (width))

static inline unsigned vb_field_width(unsigned field)
{
    return field & 0xff;
}

static inline uint64_t vb_field_most(unsigned field)
{
    return UINT64_MAX >> (64 - vb_field_width(field));
}

/* The bytes that hold the field, as one big-endian number. */
static inline uint64_t vb_field_span(const uint8_t *bytes, unsigned field)
{
    const unsigned end = (field >> 8) + vb_field_width(field);
    uint64_t span = 0;
    for (unsigned at = field >> 11; at * 8 < end; at++) {
        span = span << 8 | bytes[at];
    }
    return span;
}

static inline uint64_t vb_field_get(const uint8_t *bytes, unsigned field)
{
    const unsigned end = (field >> 8) + vb_field_width(field);
    return vb_field_span(bytes, field) >> (-end & 7) & vb_field_most(field);
}

/* Keeps the low bits of a value that is too wide. */
static inline void vb_field_set(uint8_t *bytes, unsigned field, uint64_t value)
{
    const unsigned end = (field >> 8) + vb_field_width(field);
    const uint64_t mask = vb_field_most(field) << (-end & 7);
    uint64_t span = (vb_field_span(bytes, field) & ~mask) | (value << (-end & 7) & mask);
    for (unsigned at = (end + 7) / 8; at > field >> 11; at--, span >>= 8) {
        bytes[at - 1] = (uint8_t)span;
    }
}

/* For counters, which stop at their largest value. */
static inline void vb_field_saturate(uint8_t *bytes, unsigned field, uint64_t value)
{
    vb_field_set(bytes, field, value < vb_field_most(field) ? value : vb_field_most(field));
}

static inline void vb_field_count(uint8_t *bytes, unsigned field)
{
    vb_field_saturate(bytes, field, vb_field_get(bytes, field) + 1);
}

static inline void vb_field_copy(uint8_t *to, const uint8_t *from, unsigned field)
{
    vb_field_set(to, field, vb_field_get(from, field));
}
