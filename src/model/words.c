#include "model/words.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool vb_parse_number(const char *what, const char *text, uint64_t least, uint64_t most,
                     uint64_t *number, struct vb_error *error)
{
    char *end = NULL;
    errno = 0;
    const uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((uint8_t)*text) || *end != '\0' || errno != 0 || value < least || value > most) {
        return vb_fail_usage(error,
                             "%s is a whole number from %" PRIu64 " to %" PRIu64 ", not '%.100s'",
                             what, least, most, text);
    }
    *number = value;
    return true;
}

/* Digits with at most one point, whatever the locale. Returns what follows, or NULL. */
static const char *read_decimal(const char *text, double *value)
{
    double scale = 1;
    *value = 0;
    if (!isdigit((uint8_t)text[*text == '.'])) {
        return NULL;
    }
    for (; isdigit((uint8_t)*text); text++) {
        *value = *value * 10 + (*text - '0');
    }
    for (text += *text == '.'; isdigit((uint8_t)*text); text++) {
        *value = *value * 10 + (*text - '0');
        scale *= 10;
    }
    *value /= scale;
    return text + strspn(text, " ");
}

struct unit {
    const char *name;
    double size;
};

/* `units` ends with a NULL name. */
static bool read_quantity(const char *text, const struct unit *units, double most, double *value)
{
    const char *rest = read_decimal(text, value);
    for (; rest != NULL && units->name != NULL; units++) {
        if (strcasecmp(rest, units->name) == 0) {
            *value *= units->size;
            return *value <= most;
        }
    }
    return false;
}

static uint64_t rounded(double value)
{
    return (uint64_t)(2 * value + 1) / 2;
}

bool vb_parse_length(const char *text, uint32_t *cm, struct vb_error *error)
{
    static const struct unit units[] = {{"", 100}, {"cm", 1}, {"m", 100}, {"km", 1e5}, {0}};
    double value = 0;
    if (!read_quantity(text, units, 4e9, &value)) {
        return vb_fail_usage(error, "a length is like 30m or 100km, up to 40000km, not '%.100s'",
                             text);
    }
    *cm = (uint32_t)rounded(value);
    return true;
}

bool vb_parse_duration(const char *text, uint64_t *ns, struct vb_error *error)
{
    static const struct unit units[] = {{"ns", 1},  {"us", 1e3},   {"µs", 1e3},   {"ms", 1e6},
                                        {"s", 1e9}, {"min", 60e9}, {"h", 3600e9}, {0}};
    double value = 0;
    if (strcmp(text, "0") != 0 && !read_quantity(text, units, 3600e12, &value)) {
        return vb_fail_usage(error, "a time is like 250ns, 5ms or 1.5s, up to 1000h, not '%.100s'",
                             text);
    }
    *ns = rounded(value);
    return true;
}

bool vb_parse_bytes(const char *text, uint32_t *bytes, struct vb_error *error)
{
    static const struct unit units[] = {{"", 1},          {"B", 1},         {"kB", 1e3},
                                        {"MB", 1e6},      {"GB", 1e9},      {"KiB", 1 << 10},
                                        {"MiB", 1 << 20}, {"GiB", 1 << 30}, {0}};
    double value = 0;
    if (!read_quantity(text, units, 1U << 31, &value)) {
        return vb_fail_usage(error, "a size is like 512KiB or 2MB, up to 2GiB, not '%.100s'", text);
    }
    *bytes = (uint32_t)rounded(value);
    return true;
}

bool vb_parse_size(const char *text, uint64_t *bytes, struct vb_error *error)
{
    static const struct unit units[] = {
        {"", 1},       {"B", 1},      {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
        {"TB", 1e12},  {"K", 0x1p10}, {"KiB", 0x1p10}, {"M", 0x1p20},   {"MiB", 0x1p20},
        {"G", 0x1p30}, {"T", 0x1p40}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {0}};
    double value = 0;
    if (!read_quantity(text, units, 0x1p50, &value)) {
        return vb_fail_usage(error, "a size is like 64KiB or 2GB, up to 1024TiB, not '%.100s'",
                             text);
    }
    *bytes = rounded(value);
    return true;
}

bool vb_parse_amount(const char *text, uint64_t *count, struct vb_error *error)
{
    static const struct unit units[] = {{"", 1},    {"K", 1e3},  {"M", 1e6},
                                        {"B", 1e9}, {"T", 1e12}, {0}};
    double value = 0;
    if (!read_quantity(text, units, 1e15, &value)) {
        return vb_fail_usage(error, "a count is like 350M or 70B, up to 1000T, not '%.100s'", text);
    }
    *count = rounded(value);
    return true;
}

bool vb_parse_fraction(const char *text, double *fraction, struct vb_error *error)
{
    char *end = NULL;
    *fraction = strtod(text, &end);
    if (*end == '%') {
        *fraction /= 100;
        end++;
    }
    return (isdigit((uint8_t)text[*text == '.']) && *end == '\0' && *fraction <= 1) ||
           vb_fail_usage(error, "a share is like 0.01 or 1%%, from 0 to 1, not '%.100s'", text);
}

bool vb_parse_ratio(const char *text, double *ratio, struct vb_error *error)
{
    double divisor = 1;
    const char *rest = read_decimal(text, ratio);
    if (rest != NULL && *rest == ':') {
        rest = read_decimal(rest + 1, &divisor);
    }
    *ratio = divisor > 0 ? *ratio / divisor : 0;
    return (rest != NULL && *rest == '\0' && *ratio >= 1 && *ratio <= 253) ||
           vb_fail_usage(error, "a ratio is like 2 or 3:1, from 1 to 253, not '%.100s'", text);
}

bool vb_parse_mtu(const char *text, uint8_t *code, struct vb_error *error)
{
    static const char *const sizes[] = {"256", "512", "1024", "2048", "4096", NULL};
    size_t index = 0;
    const bool known = vb_choose("MTU", text, vb_listed_name, sizes, &index, error);
    *code = (uint8_t)(index + 1);
    return known;
}

/* In the order in which a rate in Gb/s tries them. */
static const uint8_t widths[] = {4, 2, 1, 8, 12};

/* Reads a leading `4x`, if there is one. Returns what follows. */
static const char *read_width(const char *text, uint8_t *lanes)
{
    char *end = NULL;
    const unsigned long count = isdigit((uint8_t)*text) ? strtoul(text, &end, 10) : 0;
    if (count == 0 || count > UINT8_MAX || tolower((uint8_t)*end) != 'x' ||
        memchr(widths, (int)count, sizeof widths) == NULL) {
        return text;
    }
    *lanes = (uint8_t)count;
    return end + 1 + strspn(end + 1, " ");
}

static bool read_speed(const char *text, uint8_t *speed)
{
    for (enum vb_speed candidate = VB_SDR; candidate <= VB_XDR; candidate++) {
        if (strcasecmp(text, vb_speed_info(candidate)->name) == 0) {
            *speed = (uint8_t)candidate;
            return true;
        }
    }
    return false;
}

bool vb_parse_rate(const char *text, struct vb_link_rate *rate)
{
    const char *speed = read_width(text, &rate->lanes);
    return speed != text && read_speed(speed, &rate->speed);
}

/* Prefers a way to make the rate that `within` allows. */
static bool read_gbps(const char *text, struct vb_link_rate within, struct vb_link_rate *rate)
{
    static const struct unit units[] = {{"", 1e3},     {"G", 1e3},    {"Gb", 1e3},
                                        {"Gbps", 1e3}, {"Gb/s", 1e3}, {"Gb/sec", 1e3},
                                        {"GbE", 1e3},  {"Gbit", 1e3}, {0}};
    double mbps = 0;
    bool found = false;
    if (!read_quantity(text, units, 1e7, &mbps)) {
        return false;
    }
    for (size_t width = 0; width < sizeof widths; width++) {
        for (int speed = VB_XDR; speed >= VB_SDR; speed--) {
            const struct vb_link_rate way = {(uint8_t)speed, widths[width]};
            const bool fits = way.speed <= within.speed && way.lanes <= within.lanes;
            if (vb_link_rate_mbps(way) == rounded(mbps) && (fits || !found)) {
                *rate = way;
                found = true;
                if (fits) {
                    return true;
                }
            }
        }
    }
    return found;
}

bool vb_lower_rate(struct vb_link_rate *rate, const char *text, enum vb_link_layer link_layer,
                   struct vb_error *error)
{
    const char *spelt = strcasecmp(text, "HDR100") == 0   ? "2xHDR"
                        : strcasecmp(text, "NDR200") == 0 ? "2xNDR"
                                                          : text;
    struct vb_link_rate limit = *rate;
    const char *speed = read_width(spelt, &limit.lanes);
    if (!(speed != spelt && *speed == '\0') && !read_speed(speed, &limit.speed) &&
        !read_gbps(spelt, *rate, &limit)) {
        return vb_fail_usage(error,
                             "unknown rate '%.100s'; give a width (1x, 2x, 4x, 8x, 12x), a speed "
                             "(SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR, XDR), both as in 4xEDR, "
                             "or the Gb/s that one such pair makes, as in 200G",
                             text);
    }
    if (link_layer == VB_INFINIBAND) {
        rate->speed = (uint8_t)vb_min(rate->speed, limit.speed);
        rate->lanes = (uint8_t)vb_min(rate->lanes, limit.lanes);
    } else if (vb_link_data_bps(limit) < vb_link_data_bps(*rate)) {
        *rate = limit;
    }
    return true;
}
