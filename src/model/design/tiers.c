#include "model/design/tiers.h"

#include <stdio.h>

bool vb_add_row(const struct vb_plane *plane, struct vb_row *row)
{
    static const char *const names[VB_TIERS_MAX] = {"leaf", "spine", "core", "super"};
    row->first = plane->builder->graph->node_count;
    row->stride = 1;
    for (uint32_t i = 0; i < row->count; i++) {
        char name[VB_NODE_NAME_MAX];
        snprintf(name, sizeof name, "%s%s%u", plane->prefix, names[row->tier],
                 ++plane->named[row->tier]);
        if (!vb_add_box(plane->builder, name, &plane->shape)) {
            return false;
        }
    }
    return true;
}

static uint32_t port_of(const struct vb_plane *plane, const struct vb_row *row, uint32_t index,
                        uint32_t number)
{
    return plane->builder->graph->nodes[row->first + index * row->stride].first_port + number;
}

/* The fewest switches that share each one's uplinks evenly and need no more than `room` ports. */
static uint32_t fewest_above(const struct vb_plane *plane, const struct vb_row *lower,
                             uint32_t count, uint32_t room)
{
    const uint32_t uplinks = lower->uplinks;
    uint32_t above = plane->design.redundant && lower->tier == 0 && uplinks > 1 ? 2 : 1;
    while (above < uplinks && (uplinks % above != 0 || count * (uplinks / above) > room)) {
        above++;
    }
    return above;
}

/* Adds `width` switches above each `pod` switches of `lower`, and cables each to each. */
static bool add_pods(const struct vb_plane *plane, const struct vb_row *lower, uint32_t pod,
                     uint32_t width, struct vb_row *upper)
{
    struct vb_error *error = plane->builder->error;
    if (lower->uplinks % width != 0) {
        return vb_fail_usage(error, "%u spines cannot share a leaf's %u uplinks evenly", width,
                             lower->uplinks);
    }
    const uint32_t bundle = lower->uplinks / width;
    const uint32_t downlinks = pod * bundle;
    if (downlinks > plane->radix) {
        return vb_fail_usage(error, "with %u spines each needs %u ports, but the switch has %u",
                             width, downlinks, plane->radix);
    }
    *upper = (struct vb_row){.tier = lower->tier + 1,
                             .count = (lower->count + pod - 1) / pod * width,
                             .first_uplink = downlinks + 1,
                             .uplinks = (uint32_t)vb_min(downlinks, plane->radix - downlinks)};
    bool cabled = vb_add_row(plane, upper);
    for (uint32_t below = 0; cabled && below < lower->count; below++) {
        for (uint32_t link = 0; cabled && link < lower->uplinks; link++) {
            cabled = vb_add_cable(plane->builder,
                                  port_of(plane, lower, below, lower->first_uplink + link),
                                  port_of(plane, upper, below / pod * width + link / bundle,
                                          1 + below % pod * bundle + link % bundle),
                                  plane->design.switch_cable_cm);
        }
    }
    return cabled;
}

/* The switches at the same place in every pod. */
static struct vb_row column_of(struct vb_row row, uint32_t width, uint32_t column)
{
    row.first += column;
    row.stride = width;
    row.count /= width;
    return row;
}

bool vb_join_as_tree(const struct vb_plane *plane, const struct vb_row *leaves)
{
    const struct vb_design *design = &plane->design;
    const uint32_t tiers = leaves->tier + 2; /* With one more on top. */
    const uint32_t asked = leaves->tier == 0 ? design->spines : 0;
    const uint32_t fixed_pod = leaves->tier == 0 ? plane->pod_leaves : 0;
    struct vb_row upper;
    if (leaves->count == 1 && design->tiers < tiers && asked == 0) {
        return true;
    }
    if (leaves->uplinks == 0) {
        return vb_fail_usage(plane->builder->error, "no ports are left for tier %u", tiers);
    }
    if (leaves->count <= plane->radix && design->tiers <= tiers && fixed_pod == 0) {
        const uint32_t fewest = fewest_above(plane, leaves, leaves->count, plane->radix);
        return add_pods(plane, leaves, leaves->count, asked != 0 ? asked : fewest, &upper);
    }
    if (tiers == (design->tiers != 0 ? design->tiers : VB_TIERS_MAX)) {
        return vb_fail_usage(plane->builder->error,
                             "%u tiers of %u-port switches are too few for these hosts", tiers,
                             plane->radix);
    }

    uint32_t pod = fixed_pod != 0 ? fixed_pod : plane->radix / 2;
    if (leaves->count <= pod && fixed_pod == 0) {
        pod = (leaves->count + 1) / 2; /* A tier that was asked for joins at least two pods. */
    }
    const uint32_t width = asked != 0 ? asked : fewest_above(plane, leaves, pod, plane->radix / 2);
    bool joined = add_pods(plane, leaves, pod, width, &upper);
    for (uint32_t column = 0; joined && column < width; column++) {
        const struct vb_row spines = column_of(upper, width, column);
        joined = vb_join_as_tree(plane, &spines);
    }
    return joined;
}

/* Every spine has the same number of cables to its counterpart in each other group. */
static bool join_groups(const struct vb_plane *plane, const struct vb_row *spines)
{
    const uint32_t others = spines->count - 1;
    const uint32_t spare = plane->radix + 1 - spines->first_uplink;
    const uint32_t bundle = (uint32_t)vb_max(1, spines->uplinks / others);
    if (others > spare) {
        return vb_fail_usage(plane->builder->error,
                             "a spine has %u ports to spare, too few to reach %u other groups",
                             spare, others);
    }
    bool cabled = true;
    for (uint32_t near = 0; near < others; near++) {
        for (uint32_t link = near * bundle; cabled && link < others * bundle; link++) {
            cabled = vb_add_cable(plane->builder,
                                  port_of(plane, spines, near, spines->first_uplink + link),
                                  port_of(plane, spines, link / bundle + 1,
                                          spines->first_uplink + near * bundle + link % bundle),
                                  plane->design.global_cable_cm);
        }
    }
    return cabled;
}

bool vb_join_as_dragonfly(const struct vb_plane *plane, const struct vb_row *leaves)
{
    const uint32_t pod = leaves->count / plane->design.groups;
    const uint32_t width = plane->design.spines != 0
                               ? plane->design.spines
                               : fewest_above(plane, leaves, pod, plane->radix / 2);
    struct vb_row upper;
    bool joined = add_pods(plane, leaves, pod, width, &upper);
    for (uint32_t column = 0; joined && column < width; column++) {
        const struct vb_row spines = column_of(upper, width, column);
        joined = join_groups(plane, &spines);
    }
    return joined;
}
