/* The wall clock of the live fabric. */
#pragma once

#include <stdint.h>
#include <time.h>

#define VB_NEVER UINT64_MAX
#define VB_NS_PER_US UINT64_C(1000)
#define VB_NS_PER_MS UINT64_C(1000000)
#define VB_NS_PER_S UINT64_C(1000000000)

static inline uint64_t vb_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * VB_NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t vb_now_ns(void)
{
    return vb_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec vb_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / VB_NS_PER_S),
                             .tv_nsec = (long)(ns % VB_NS_PER_S)};
}
