#include "compat/watch/sanitizer/sites.h"

#include "compat/watch/sanitizer/ledger.h"
#include "compat/watch/watch.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    FRAMES_MAX = 16,
    CACHE_BITS = 10,
    /* From a wrapper's frame to that of the verb's inline function. */
    FRAME_REACH = 512,
};

struct known_call {
    void *addresses[2];
    vb_site site;
    bool keeps_frame;
};

static struct known_call cache[1 << CACHE_BITS];
static char program[sizeof(struct vb_code_place){0}.module];

static const struct link_map *module_of(void *address)
{
    struct dl_find_object found;
    return _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : NULL;
}

static void find_program(void)
{
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) {
        program[0] = '\0';
    }
}

/* Both are return addresses, and `outer` may be NULL. */
static vb_site site_at(void *inner, void *outer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct link_map *module = module_of(inner);
    if (module == NULL) {
        return 0;
    }
    pthread_once(&once, find_program);
    struct vb_code_place place = {.offsets = {(uint64_t)inner - 1 - module->l_addr}};
    if (outer != NULL && module_of(outer) == module) {
        place.offsets[1] = (uint64_t)outer - 1 - module->l_addr;
    }
    snprintf(place.module, sizeof place.module, "%s",
             module->l_name[0] != '\0' ? module->l_name : program);
    return vb_ledger_site(&place);
}

static bool is_beside(const struct link_map *module, const struct link_map *own)
{
    const size_t folder_length = (size_t)(basename(own->l_name) - own->l_name);
    return strncmp(module->l_name, own->l_name, folder_length) == 0;
}

/* free() may be reached through these. */
static bool is_runtime(const struct link_map *module)
{
    static const char *const names[] = {"libc.so", "libstdc++.so", "libasan.so"};
    for (size_t i = 0; i < VB_COUNT(names); i++) {
        if (strncmp(basename(module->l_name), names[i], strlen(names[i])) == 0) {
            return true;
        }
    }
    return false;
}

vb_site vb_site_here(bool *is_indirect)
{
    void *frames[FRAMES_MAX + 1] = {NULL};
    const int count = vb_watch.sanitizes ? backtrace(frames, FRAMES_MAX) : 0;
    const struct link_map *own = count != 0 ? module_of(cache) : NULL;
    bool has_met_own = false;
    for (int i = 0; own != NULL && i < count; i++) {
        const struct link_map *module = module_of(frames[i]);
        has_met_own |= module == own;
        if (!has_met_own || module == NULL || module == own || is_runtime(module)) {
            continue;
        }
        if (!is_beside(module, own)) {
            return site_at(frames[i], frames[i + 1]);
        }
        if (is_indirect != NULL) {
            *is_indirect = true;
        }
    }
    return 0;
}

/* Unoptimized programs call a verb through a copy of its inline function, whose caller is wanted.
 * They keep frame pointers, and unwinding once shows whether this one does. */
__attribute__((no_sanitize_address)) static bool keeps_frame(const struct vb_caller *caller)
{
    void *frames[FRAMES_MAX];
    const int count = backtrace(frames, FRAMES_MAX);
    const uint64_t distance = (uint64_t)caller->frame - (uint64_t)caller->called_frame;
    for (int i = 0; i + 1 < count; i++) {
        if (frames[i] == caller->address) {
            return distance < FRAME_REACH && distance % sizeof(void *) == 0 &&
                   caller->frame[1] == frames[i + 1];
        }
    }
    return false;
}

static const struct known_call *look_up(const struct vb_caller *caller, void *outer)
{
    struct known_call *known =
        &cache[vb_scatter((uint64_t)caller->address + 3 * (uint64_t)outer, CACHE_BITS)];
    if (VB_UNLIKELY(known->addresses[0] != caller->address || known->addresses[1] != outer)) {
        *known = (struct known_call){{caller->address, outer},
                                     site_at(caller->address, outer),
                                     outer == NULL && keeps_frame(caller)};
    }
    return known;
}

vb_site vb_site_of(const struct vb_caller *caller)
{
    if (!vb_watch.sanitizes) {
        return 0;
    }
    const struct known_call *known = look_up(caller, NULL);
    return known->keeps_frame ? look_up(caller, caller->frame[1])->site : known->site;
}
