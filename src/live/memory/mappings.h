/* What this process has mapped where. Nothing here allocates, so an allocator may be the caller. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum vb_backing {
    VB_BACKING_PLAIN, /* Private, anonymous, and not a stack that the kernel grows. */
    VB_BACKING_ARENA,
    VB_BACKING_OTHER,
};

struct vb_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    int protection;
    bool shared;
    enum vb_backing backing;
};

/* Gives false to stop. */
typedef bool vb_mapping_visitor(const struct vb_mapping *mapping, void *context);

/* Visits the mappings in order of address. False when they cannot be read. */
bool vb_mappings_each(vb_mapping_visitor *visit, void *context);

/* Whether every page of [start, end) is mapped and passes `accepts`. */
bool vb_range_is_all(uint64_t start, uint64_t end, vb_mapping_visitor *accepts, void *context);

/* Whether the kernel could pin the range, to read or also to write. */
bool vb_range_is_accessible(uint64_t address, uint64_t length, bool write);
