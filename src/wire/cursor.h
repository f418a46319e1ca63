/* Big-endian fields, one after another. The caller has checked that there is room. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

/* `width` is in bytes, from 1 to 8. */
static inline void vb_put(uint8_t **at, unsigned width, uint64_t value)
{
    const uint64_t field = htobe64(value << (64 - 8 * width));
    memcpy(*at, &field, width);
    *at += width;
}

static inline uint64_t vb_take(const uint8_t **at, unsigned width)
{
    uint64_t field = 0;
    memcpy(&field, *at, width);
    *at += width;
    return be64toh(field) >> (64 - 8 * width);
}
