/* Where in the program a verb was called. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A place in the ledger's table; 0 is an unknown one, and all that there is without --sanitize. */
typedef uint32_t vb_site;

/* The innermost call that is not in Verbena's libraries or the language's. It unwinds the stack,
 * which is too slow for the data path. `is_indirect` may be NULL; it says whether the call came
 * through another of Verbena's libraries. */
vb_site vb_site_here(bool *is_indirect);

struct vb_caller {
    void *address;
    void *const *frame; /* Meaningless unless the caller keeps a frame pointer. */
    void *called_frame;
};

/* For the function that the program calls. */
#define VB_CALLER                                                                          \
    ((struct vb_caller){__builtin_return_address(0), *(void **)__builtin_frame_address(0), \
                        __builtin_frame_address(0)})

/* Quick from the second time on. Needs the lock. */
vb_site vb_site_of(const struct vb_caller *caller);

/* Spreads addresses and keys over a table of 2^bits. */
static inline uint32_t vb_scatter(uint64_t value, unsigned bits)
{
    return (uint32_t)(value * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}
