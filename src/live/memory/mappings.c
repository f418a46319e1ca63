#include "live/memory/mappings.h"

#include "live/process/self.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Faulting in this much costs less than reading the list of mappings. */
static const uint64_t small_range = 256 * 1024;

static enum vb_backing backing_of(const char *name, bool shared)
{
    static const char arena[] = "/memfd:" VB_ARENA_NAME " ";
    if (strncmp(name, arena, strlen(arena)) == 0) {
        return VB_BACKING_ARENA;
    }
    return !shared && (*name == '\0' || strcmp(name, "[heap]") == 0) ? VB_BACKING_PLAIN
                                                                     : VB_BACKING_OTHER;
}

/* "start-end rwxp offset device inode   name" */
static struct vb_mapping parse_line(char *line)
{
    struct vb_mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, &line, 16);
    mapping.protection = (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) |
                         (line[3] == 'x' ? PROT_EXEC : 0);
    mapping.shared = line[4] == 's';
    mapping.file_offset = strtoull(line + 5, &line, 16);
    for (int skipped = 0; skipped < 2; skipped++) {
        line += strspn(line, " ");
        line += strcspn(line, " ");
    }
    mapping.backing = backing_of(line + strspn(line, " "), mapping.shared);
    return mapping;
}

bool vb_mappings_each(vb_mapping_visitor *visit, void *context)
{
    const long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    char input[2048];
    char line[160]; /* A longer name is cut, and is still no name that matters. */
    size_t used = 0;
    bool going = true;
    for (long count; going && (count = syscall(SYS_read, file, input, sizeof input)) > 0;) {
        for (long i = 0; going && i < count; i++) {
            if (input[i] == '\n') {
                line[used] = '\0';
                used = 0;
                const struct vb_mapping mapping = parse_line(line);
                going = visit(&mapping, context);
            } else if (used < sizeof line - 1) {
                line[used++] = input[i];
            }
        }
    }
    syscall(SYS_close, file);
    return true;
}

struct coverage {
    uint64_t reached;
    uint64_t end;
    vb_mapping_visitor *accepts;
    void *context;
};

static bool extend_coverage(const struct vb_mapping *mapping, void *context)
{
    struct coverage *coverage = context;
    if (mapping->end <= coverage->reached) {
        return true;
    }
    if (mapping->start > coverage->reached || !coverage->accepts(mapping, coverage->context)) {
        return false;
    }
    coverage->reached = mapping->end;
    return coverage->reached < coverage->end;
}

bool vb_range_is_all(uint64_t start, uint64_t end, vb_mapping_visitor *accepts, void *context)
{
    struct coverage coverage = {start, end, accepts, context};
    return vb_mappings_each(extend_coverage, &coverage) && coverage.reached >= end;
}

static bool has_protection(const struct vb_mapping *mapping, void *context)
{
    const int *needed = context;
    return (mapping->protection & *needed) == *needed;
}

bool vb_range_is_accessible(uint64_t address, uint64_t length, bool write)
{
    const uint64_t start = vb_round_down(address, vb_self.page_size);
    const uint64_t end = address + length;
    if (length <= small_range && syscall(SYS_madvise, start, end - start,
                                         write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0) {
        return true;
    }
    int needed = write ? PROT_READ | PROT_WRITE : PROT_READ;
    return vb_range_is_all(start, end, has_protection, &needed);
}
