/* Small helpers that every layer uses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define VB_EXPORT __attribute__((visibility("default")))
#define VB_COLD __attribute__((cold, noinline))
/* Takes in all that it calls, across files, except what is cold. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define VB_HOT_PATH /* Instrumented, one such function would take minutes to compile. */
#else
#define VB_HOT_PATH __attribute__((hot, flatten, noinline))
#endif
#define VB_UNUSED __attribute__((unused))
#define VB_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define VB_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define VB_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define VB_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define VB_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define VB_CACHE_LINE 64

static inline uint64_t vb_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t vb_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t vb_divide_up(uint64_t value, uint64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

/* `unit` is a power of two. */
static inline uint64_t vb_round_down(uint64_t value, uint64_t unit)
{
    return value & ~(unit - 1);
}

static inline uint64_t vb_round_up(uint64_t value, uint64_t unit)
{
    return vb_round_down(value + unit - 1, unit);
}

/* The smallest n for which 2^n is at least `value`. */
static inline unsigned vb_log2_up(uint64_t value)
{
    return value <= 1 ? 0 : 64 - (unsigned)__builtin_clzll(value - 1);
}
