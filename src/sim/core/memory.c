#include "sim/core/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

void vb_out_of_memory(void)
{
    vb_warn("the simulation ran out of memory; try a smaller one, or --level flow");
    _exit(VB_EXIT_FAILED);
}

void *vb_allocate(size_t count, size_t size)
{
    void *array = calloc(vb_max(count, 1), size);
    if (array == NULL) {
        vb_out_of_memory();
    }
    return array;
}

void *vb_enlarge(void *array, size_t *room, size_t count, size_t size)
{
    if (VB_LIKELY(count <= *room)) {
        return array;
    }
    *room = vb_max(count, 2 * *room);
    void *larger = reallocarray(array, *room, size);
    if (larger == NULL) {
        vb_out_of_memory();
    }
    return larger;
}

/* The number after `label` on some line, times `unit`; else no limit. */
static uint64_t limit_in(const char *path, const char *label, uint64_t unit)
{
    FILE *file = fopen(path, "re");
    uint64_t limit = 0;
    char line[128];
    while (file != NULL && limit == 0 && fgets(line, sizeof line, file) != NULL) {
        if (strncmp(line, label, strlen(label)) == 0) {
            limit = strtoull(line + strlen(label), NULL, 10) * unit;
        }
    }
    if (file != NULL) {
        fclose(file);
    }
    return limit == 0 ? UINT64_MAX : limit;
}

uint64_t vb_available_bytes(void)
{
    struct rlimit own = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &own);
    const uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return vb_min(vb_min(limit_in("/proc/meminfo", "MemAvailable:", 1024), installed),
                  vb_min(limit_in("/sys/fs/cgroup/memory.max", "", 1), own.rlim_cur));
}

const char *vb_size_text(double bytes, char text[VB_SIZE_TEXT_MAX])
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < VB_COUNT(units); unit++) {
        bytes /= 1024;
    }
    snprintf(text, VB_SIZE_TEXT_MAX, "%.4g %s", bytes, units[unit]);
    return text;
}
