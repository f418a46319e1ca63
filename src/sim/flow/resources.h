/* What flows share: links, PCIe and servers. Where packets spread over many paths, the links
 * between two parts of the fabric form a trunk, which is one resource. */
#pragma once

#include "sim/core/faults.h"
#include "sim/core/outcome.h"
#include "sim/flow/sharing.h"

#define VB_USES_MAX (VB_PATH_MAX + 3)

struct vb_resource_map {
    const struct vb_program *program;
    struct vb_faults faults;
    uint32_t *trunks; /* By port: a resource, or 0. Links come first, numbered as their ports. */
    uint32_t first_bus;
    uint32_t first_server;
    uint32_t dead_end; /* What a flow without a route uses. It is the last. */
    double *carried_bytes;
};

struct vb_footprint {
    uint32_t uses[VB_USES_MAX];
    uint32_t count;
    uint64_t latency_ps; /* From when the last byte leaves until it has arrived. */
};

void vb_resource_map_init(struct vb_resource_map *map, const struct vb_program *program);
void vb_resource_map_free(struct vb_resource_map *map);
void vb_set_capacities(const struct vb_resource_map *map, struct vb_resource *resources);
void vb_find_footprint(const struct vb_resource_map *map, uint32_t task,
                       struct vb_footprint *footprint);
/* Turns what links and trunks carried into each port's bytes. */
void vb_record_links(const struct vb_resource_map *map, const struct vb_resource *resources,
                     struct vb_outcome *outcome);
