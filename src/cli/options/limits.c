#include "cli/options/limits.h"

#include "model/words.h"

#include <string.h>
#include <strings.h>

enum {
    TIMER_DIVISOR_MAX = 1000000,
};

/* In the settings, 0 stands for no limit. */
static bool read_size(const char *what, const char *text, uint64_t *bytes, struct vb_error *error)
{
    return (vb_parse_size(text, bytes, error) || vb_fail_within(error, "%s", what)) &&
           (*bytes != 0 || vb_fail_usage(error, "%s is at least one byte", what));
}

static bool read_limit(char *item, uint64_t limits[VB_LIMIT_COUNT], struct vb_error *error)
{
    const char *name = strsep(&item, "=");
    size_t limit = 0;
    if (!vb_pick("limit", name, vb_listed_name, vb_limit_names, &limit, error)) {
        return false;
    }
    if (item == NULL) {
        return vb_fail_usage(error, "%s needs a value, as in %s=16", name, name);
    }
    return limit == VB_LIMIT_MR_SIZE
               ? read_size(name, item, &limits[limit], error)
               : vb_parse_number(name, item, 1, INT32_MAX, &limits[limit], error);
}

static bool read_limits(const char *text, uint64_t limits[VB_LIMIT_COUNT], struct vb_error *error)
{
    char list[VB_LIST_BYTES_MAX + 1];
    snprintf(list, sizeof list, "%s", text);
    for (char *rest = list; rest != NULL;) {
        rest += strspn(rest, " ");
        if (!read_limit(strsep(&rest, ","), limits, error)) {
            return vb_fail_within(error, "--limit");
        }
    }
    return true;
}

static bool read_memlock(const char *text, uint64_t *bytes, struct vb_error *error)
{
    *bytes = VB_MEMLOCK_ULIMIT;
    return strcasecmp(text, "ulimit") == 0 || read_size("--memlock", text, bytes, error);
}

bool vb_limits_read(const struct vb_options *options, struct vb_fabric_settings *settings,
                    struct vb_error *error)
{
    const char *limits = options->value[VB_OPTION_LIMIT];
    const char *memlock = options->value[VB_OPTION_MEMLOCK];
    const char *timers = options->value[VB_OPTION_FAST_TIMERS];
    uint64_t divisor = settings->timer_divisor;
    const bool read = (limits == NULL || read_limits(limits, settings->limits, error)) &&
                      (memlock == NULL || read_memlock(memlock, &settings->memlock_bytes, error)) &&
                      (timers == NULL || vb_parse_number("--fast-timers", timers, 1,
                                                         TIMER_DIVISOR_MAX, &divisor, error));
    settings->timer_divisor = (uint32_t)divisor;
    return read;
}
