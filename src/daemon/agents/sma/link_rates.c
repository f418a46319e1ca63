/* Widths and speeds, as PortInfo and Mellanox's extension of it code them. A link trains to the
 * best that each end has enabled. */
#include "daemon/agents/sma/attributes.h"

enum {
    WIDTHS_ALL = 0xff,
    EXTENDED_SPEEDS_OFF = 30,
    CAPABILITY2_NDR = 0x0400,
    CAPABILITY2_XDR = 0x1800, /* With the fields that hold it. */
};

/* By their bits in PortInfo. */
static const uint8_t widths[] = {1, 4, 8, 12, 2};

/* Each generation of speeds has three fields, with a bit for each speed. */
static const struct generation {
    uint8_t slowest;
    uint8_t count;
    unsigned active, supported, enabled;
} generations[] = {
    {VB_SDR, 3, VB_PORT_INFO_SPEED, VB_PORT_INFO_SPEEDS_SUPPORTED, VB_PORT_INFO_SPEEDS_ENABLED},
    {VB_FDR, 4, VB_PORT_INFO_SPEED2, VB_PORT_INFO_SPEEDS2_SUPPORTED, VB_PORT_INFO_SPEEDS2_ENABLED},
    {VB_XDR, 1, VB_PORT_INFO_SPEED3, VB_PORT_INFO_SPEEDS3_SUPPORTED, VB_PORT_INFO_SPEEDS3_ENABLED},
};
static const struct generation fdr10 = {VB_FDR10, 1, VB_VENDOR_PORT_FDR10,
                                        VB_VENDOR_PORT_FDR10_SUPPORTED,
                                        VB_VENDOR_PORT_FDR10_ENABLED};

/* A switch's port 0 has no link, and shows the best of what the others support. */
static struct vb_link_rate supported_rate(const struct vb_access *access, uint32_t port)
{
    struct vb_link_rate best = vb_fabric_port(access->fabric, port)->supported;
    for (uint32_t other = 1; port == access->node->first_port && other <= access->node->port_count;
         other++) {
        const struct vb_link_rate rate = vb_fabric_port(access->fabric, port + other)->supported;
        best.speed = vb_max(best.speed, rate.speed);
        best.lanes = vb_max(best.lanes, rate.lanes);
    }
    return best;
}

static struct vb_link_rate active_rate(const struct vb_access *access, uint32_t port)
{
    const struct vb_link_rate rate = vb_port_state(access->fabric, port)->rate;
    return rate.lanes != 0 ? rate : supported_rate(access, port);
}

static unsigned speeds_of(struct vb_link_rate supported)
{
    return (2U << supported.speed) - 1;
}

static unsigned widths_of(struct vb_link_rate supported)
{
    unsigned mask = 0;
    for (size_t bit = 0; bit < VB_COUNT(widths); bit++) {
        const bool split = widths[bit] == 2 && supported.lanes != 2;
        mask |= (widths[bit] <= supported.lanes && (!split || supported.speed >= VB_HDR)) << bit;
    }
    return mask;
}

static unsigned part_of(unsigned speeds, const struct generation *generation)
{
    return speeds >> generation->slowest & ((1U << generation->count) - 1);
}

static void get_speeds(const struct vb_access *access, uint32_t port,
                       const struct generation *generation)
{
    const unsigned supported = speeds_of(supported_rate(access, port));
    const unsigned enabled = supported & ~access->agents->ports[port].settings.speeds_off;
    /* A link that is faster than a generation shows its fastest, for tools that know no more. */
    const unsigned fastest = generation->slowest + generation->count - 1;
    const unsigned speed = active_rate(access, port).speed;
    const unsigned shown = generation == &fdr10 ? speed : vb_min(speed, fastest);
    vb_field_set(access->data, generation->active, part_of(1U << shown, generation));
    vb_field_set(access->data, generation->supported, part_of(supported, generation));
    vb_field_set(access->data, generation->enabled, part_of(enabled, generation));
}

void vb_get_link_rates(const struct vb_access *access, uint32_t port)
{
    const struct vb_link_rate supported = supported_rate(access, port);
    uint8_t *data = access->data;
    for (size_t i = 0; i < VB_COUNT(generations); i++) {
        get_speeds(access, port, &generations[i]);
    }
    for (size_t bit = 0; bit < VB_COUNT(widths); bit++) {
        if (widths[bit] == active_rate(access, port).lanes) {
            vb_field_set(data, VB_PORT_INFO_WIDTH, 1U << bit);
        }
    }
    vb_field_set(data, VB_PORT_INFO_WIDTHS_SUPPORTED, widths_of(supported));
    vb_field_set(data, VB_PORT_INFO_WIDTHS_ENABLED,
                 widths_of(supported) & ~access->agents->ports[port].settings.widths_off);
    if (vb_end_port(access->fabric, port) == port) {
        vb_field_set(data, VB_PORT_INFO_CAPABILITIES2,
                     VB_PORT_CAPABILITIES2_INFINIBAND |
                         (supported.speed >= VB_NDR ? CAPABILITY2_NDR : 0) |
                         (supported.speed >= VB_XDR ? CAPABILITY2_XDR : 0));
    }
}

static void offer(const struct vb_access *access, uint32_t port, unsigned speeds_off,
                  unsigned widths_off)
{
    struct vb_port_settings *settings = &access->agents->ports[port].settings;
    const struct vb_link_rate supported = supported_rate(access, port);
    speeds_off &= speeds_of(supported);
    widths_off &= widths_of(supported);
    if (speeds_off == settings->speeds_off && widths_off == settings->widths_off) {
        return;
    }
    settings->speeds_off = speeds_off;
    settings->widths_off = widths_off;
    unsigned speeds = speeds_of(supported) & ~speeds_off;
    /* Tools that know no XDR must still be able to slow its links, and FDR10 is a kind of QDR. */
    speeds &= ~((speeds_off >> VB_NDR & 1) << VB_XDR | (speeds_off >> VB_QDR & 1) << VB_FDR10);
    struct vb_link_rate best = {.speed = 31 - __builtin_clz(speeds | 1), .lanes = 1};
    for (size_t bit = 0; bit < VB_COUNT(widths); bit++) {
        if ((widths_of(supported) & ~widths_off) >> bit & 1) {
            best.lanes = vb_max(best.lanes, widths[bit]);
        }
    }
    vb_edit_enabled_rate(access->agents->setup.editor, port, best);
}

static unsigned with_part(unsigned speeds_off, const struct generation *generation,
                          unsigned enabled)
{
    const unsigned all = ((1U << generation->count) - 1) << generation->slowest;
    return (speeds_off & ~all) | (~(enabled << generation->slowest) & all);
}

/* In each field 0 asks for no change, and all ones for everything that is supported. */
bool vb_set_link_rates(const struct vb_access *access, uint32_t port)
{
    const struct vb_port_settings *settings = &access->agents->ports[port].settings;
    const struct vb_link_rate supported = supported_rate(access, port);
    const unsigned wanted_widths = vb_field_get(access->data, VB_PORT_INFO_WIDTHS_ENABLED);
    if (wanted_widths != WIDTHS_ALL && (wanted_widths & ~widths_of(supported)) != 0) {
        return false;
    }
    unsigned speeds_off = settings->speeds_off;
    for (size_t i = 0; i < VB_COUNT(generations); i++) {
        const struct generation *generation = &generations[i];
        const unsigned wanted = vb_field_get(access->data, generation->enabled);
        const unsigned most = vb_field_most(generation->enabled);
        if (i > 0 && wanted == (EXTENDED_SPEEDS_OFF & most)) {
            speeds_off = with_part(speeds_off, generation, 0);
        } else if (wanted != most && (wanted & ~part_of(speeds_of(supported), generation)) != 0) {
            return false;
        } else if (wanted != 0) {
            speeds_off = with_part(speeds_off, generation, wanted);
        }
    }
    offer(access, port, speeds_off, wanted_widths != 0 ? ~wanted_widths : settings->widths_off);
    return true;
}

bool vb_get_vendor_port_info(const struct vb_access *access)
{
    const uint32_t port = vb_access_port(access, access->modifier);
    if (port != VB_NONE) {
        get_speeds(access, port, &fdr10);
    }
    return port != VB_NONE;
}

bool vb_set_vendor_port_info(const struct vb_access *access)
{
    const uint32_t port = vb_access_port(access, access->modifier);
    if (port != VB_NONE && vb_field_get(access->data, VB_VENDOR_PORT_CHANGE) != 0) {
        const struct vb_port_settings *settings = &access->agents->ports[port].settings;
        const unsigned enabled = vb_field_get(access->data, fdr10.enabled);
        offer(access, port, with_part(settings->speeds_off, &fdr10, enabled), settings->widths_off);
    }
    return port != VB_NONE;
}
