#include "wire/mad/sa.h"

#include "base/compiler.h"

#include <string.h>

#define AT(position) (UINT64_C(1) << (position))
#define WIDTHS(...) ((const uint16_t[]){__VA_ARGS__, 0})

/* clang-format off */
static const struct vb_sa_layout layouts[] = {
    {UMAD_SA_ATTR_NODE_REC, 112,
     .widths = WIDTHS(16, 16, 8, 8, 8, 8, 64, 64, 64, 16, 16, 32, 8, 24, 512)},
    {UMAD_SA_ATTR_PORT_INFO_REC, 72,
     .widths = WIDTHS(16, 8, 8, 64, 64, 16, 16, 32, 16, 16, 8, 8, 8, 8, 4, 4, 4, 4, 2, 3, 3, 4, 4,
                      4, 4, 4, 4, 8, 8, 8, 4, 4, 3, 5, 4, 1, 1, 1, 1, 16, 16, 16, 8, 1, 2, 5, 3, 5,
                      4, 4, 16, 8, 24, 16, 4, 4, 3, 5),
     .subsets = AT(7) | AT(53)},
    {UMAD_SA_ATTR_SLVL_REC, 16,        .widths = WIDTHS(16, 8, 8)},
    {UMAD_SA_ATTR_SWITCH_INFO_REC, 24, .widths = WIDTHS(16, 16, 16, 16, 16, 16)},
    {UMAD_SA_ATTR_LINEAR_FT_REC, 72,   .widths = WIDTHS(16, 16)},
    {UMAD_SA_ATTR_MCAST_FT_REC, 72,    .widths = WIDTHS(16, 4, 3, 9)},
    {UMAD_SA_ATTR_SM_INFO_REC, 32,     .widths = WIDTHS(16, 16, 64, 64, 32, 4, 4)},
    {UMAD_SA_ATTR_LINK_REC, 8,         .widths = WIDTHS(16, 8, 8, 16)},
    {UMAD_SA_ATTR_GUID_INFO_REC, 72,
     .widths = WIDTHS(16, 8, 8, 32, 64, 64, 64, 64, 64, 64, 64, 64)},
    {UMAD_SA_ATTR_SERVICE_REC, 176,
     .widths = WIDTHS(64, 128, 16, 16, 32, 128, 512, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8,
                      16, 16, 16, 16, 16, 16, 16, 16, 32, 32, 32, 32, 64, 64),
     .pkeys = AT(2)},
    {UMAD_SA_ATTR_PKEY_TABLE_REC, 72,  .widths = WIDTHS(16, 16, 8)},
    {UMAD_SA_ATTR_PATH_REC, 64,
     .widths = WIDTHS(32, 32, 128, 128, 16, 16, 1, 3, 20, 8, 8, 1, 7, 16, 12, 4, 2, 6, 2, 6, 2, 6, 8),
     .limits = AT(VB_PATH_BY_MTU) | AT(VB_PATH_BY_RATE) | AT(VB_PATH_BY_LIFETIME),
     .rates = AT(VB_PATH_BY_RATE), .pkeys = AT(VB_PATH_BY_PKEY)},
    {UMAD_SA_ATTR_VL_ARB_REC, 72,      .widths = WIDTHS(16, 8, 8)},
    {UMAD_SA_ATTR_MCMEMBER_REC, VB_MEMBER_BYTES,
     .widths = WIDTHS(128, 128, 32, 16, 2, 6, 8, 16, 2, 6, 2, 6, 4, 20, 8, 4, 4, 1),
     .limits = AT(VB_MEMBER_BY_MTU) | AT(VB_MEMBER_BY_RATE) | AT(VB_MEMBER_BY_LIFETIME),
     .rates = AT(VB_MEMBER_BY_RATE), .subsets = AT(VB_MEMBER_BY_STATE),
     .pkeys = AT(VB_MEMBER_BY_PKEY)},
    {UMAD_SA_ATTR_INFORM_INFO_REC, 64,
     .widths = WIDTHS(128, 16, 48, 128, 16, 16, 16, 8, 8, 16, 16, 24, 3, 5, 8, 24)},
};

static const uint32_t rates_mbps[] = {
    0, 0, 2500, 10000, 30000, 5000, 20000, 40000, 60000, 80000, 120000, 14000, 56000, 112000,
    168000, 25000, 100000, 200000, 300000, 28000, 50000, 400000, 600000, 800000, 1200000,
};
/* clang-format on */

const struct vb_sa_layout *vb_sa_layout_of(uint16_t attribute)
{
    for (size_t i = 0; i < VB_COUNT(layouts); i++) {
        if (layouts[i].attribute == attribute) {
            return &layouts[i];
        }
    }
    return NULL;
}

uint32_t vb_sa_rate_mbps(uint8_t code)
{
    return code < VB_COUNT(rates_mbps) ? rates_mbps[code] : 0;
}

uint8_t vb_sa_rate_code(uint32_t mbps)
{
    uint8_t best = 0;
    for (size_t code = 0; code < VB_COUNT(rates_mbps); code++) {
        if (rates_mbps[code] <= mbps && rates_mbps[code] > rates_mbps[best]) {
            best = code;
        }
    }
    return best;
}

/* Rate codes are in the order of their invention, not of their size. */
static uint32_t size_of(uint8_t code, bool is_rate)
{
    return is_rate ? vb_sa_rate_mbps(code) : code;
}

static bool allows(uint64_t mask, unsigned position, uint8_t asked, uint8_t code, bool is_rate)
{
    const uint32_t bound = size_of(asked & UMAD_SA_RATE_MTU_PKT_LIFE_MASK, is_rate);
    const uint32_t size = size_of(code, is_rate);
    if ((mask & AT(position)) == 0) {
        return true;
    }
    switch (mask & AT(position) >> 1 ? asked >> UMAD_SA_SELECTOR_SHIFT : UMAD_SA_SELECTOR_EXACTLY) {
    case UMAD_SA_SELECTOR_GREATER_THAN:
        return size > bound;
    case UMAD_SA_SELECTOR_LESS_THAN:
        return size < bound;
    case UMAD_SA_SELECTOR_EXACTLY:
        return size == bound;
    default:
        return true;
    }
}

uint8_t vb_sa_choose(uint64_t mask, unsigned position, uint8_t asked, uint8_t most, bool is_rate)
{
    uint8_t best = 0;
    for (size_t code = 1; code < VB_COUNT(rates_mbps); code++) {
        const uint32_t size = size_of(code, is_rate);
        if (size <= size_of(most, is_rate) && size > size_of(best, is_rate) &&
            allows(mask, position, asked, code, is_rate)) {
            best = code;
        }
    }
    return best;
}

static bool component_matches(const struct vb_sa_layout *layout, uint64_t mask, unsigned position,
                              unsigned offset, const uint8_t *wanted, const uint8_t *record)
{
    const unsigned width = layout->widths[position];
    if (width > 64) {
        return memcmp(wanted + offset / 8, record + offset / 8, width / 8) == 0;
    }
    const uint64_t asked = vb_field_get(wanted, VB_FIELD(offset, width));
    const uint64_t value = vb_field_get(record, VB_FIELD(offset, width));
    if (layout->limits & AT(position)) {
        return allows(mask, position, wanted[offset / 8], value, layout->rates & AT(position));
    }
    if (layout->subsets & AT(position)) {
        return (asked & ~value) == 0;
    }
    return layout->pkeys & AT(position) ? ((asked ^ value) & 0x7fff) == 0 : asked == value;
}

bool vb_sa_matches(const struct vb_sa_layout *layout, uint64_t mask, const uint8_t *wanted,
                   const uint8_t *record)
{
    const uint64_t compared = mask & ~(layout->limits >> 1);
    unsigned offset = 0;
    for (unsigned position = 0; layout->widths[position] != 0 && compared >> position != 0;
         offset += layout->widths[position++]) {
        if ((compared & AT(position)) != 0 &&
            !component_matches(layout, mask, position, offset, wanted, record)) {
            return false;
        }
    }
    return true;
}
