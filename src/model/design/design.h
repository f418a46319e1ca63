/* Generated hardware: the adapters of a system, and the switches and cables of a topology. */
#pragma once

#include "model/design/builder.h"

enum vb_design_kind {
    VB_DESIGN_STAR,
    VB_DESIGN_FAT_TREE,
    VB_DESIGN_RAIL_OPTIMIZED,
    VB_DESIGN_TOP_OF_RACK,
    VB_DESIGN_DRAGONFLY_PLUS,
};

/* Zero means the default for every number. */
struct vb_design {
    enum vb_design_kind kind;
    uint32_t switch_model; /* VB_NONE: one that suits the adapters. */
    uint32_t ports;
    uint32_t split; /* 1 or 2. */
    uint32_t tiers;
    uint32_t hosts_per_leaf;
    uint32_t spines; /* Of a two-tier tree, or of each pod or group. */
    uint32_t groups;
    bool redundant; /* At least two spines, where one would have enough ports. */
    double oversubscription;
    uint32_t host_cable_cm;
    uint32_t switch_cable_cm;
    uint32_t global_cable_cm; /* Between a dragonfly's groups. */
    const bool *manual_hosts; /* By host, or NULL: those to leave alone. */
};

/* Cables the hosts' adapters. Each plane, and the north-south adapters, get their own switches. */
bool vb_generate(struct vb_builder *builder, const struct vb_design *design);

/* The command line's adapter, or else the model called `name`. */
size_t vb_adapter_or(const struct vb_builder *builder, const char *name);
#define VB_DEFAULT_ADAPTER "connectx-7"

/* Makes the last host a `system`, and puts it in an NVLink domain with the hosts before it. */
void vb_set_system(struct vb_builder *builder, size_t system);
/* Gives the last host, a system, an adapter of `model` for each GPU. */
bool vb_add_rails(struct vb_builder *builder, size_t model);
bool vb_add_north_south(struct vb_builder *builder);
/* The first mlx5_N that comes after all those of the last host. Returns `name`. */
const char *vb_next_device(const struct vb_builder *builder, char name[VB_NODE_NAME_MAX]);

/* Adds node1, node2 and so on: servers of a `system`, or with VB_NO_SYSTEM hosts of one adapter. */
bool vb_add_hosts(struct vb_builder *builder, uint32_t count, size_t system, bool north_south);

bool vb_is_preset(const char *word);
bool vb_build_preset(struct vb_builder *builder, const char *word);
