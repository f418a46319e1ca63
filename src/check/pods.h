/* The regular shape that most of a tree's cabling has, against which the rest is judged. */
#pragma once

#include "check/findings.h"

struct vb_pods {
    const struct vb_graph *graph;
    const struct vb_tiers *tiers;
    uint32_t *sets;    /* Of switches of one tier that mostly share those above. */
    uint8_t *expected; /* By switch: the uplinks that most of its tier have. */
    uint32_t *parts;
    uint32_t *tally; /* By node; all zero between uses. */
};

/* The switches above one, each once, and its cables to each. */
struct vb_bundles {
    uint32_t count;
    uint32_t total;
    uint32_t upper[VB_NODE_PORTS_MAX];
    uint8_t cables[VB_NODE_PORTS_MAX];
};

struct vb_pods vb_pods_find(const struct vb_graph *graph, const struct vb_tiers *tiers);
void vb_pods_free(struct vb_pods *pods);

void vb_find_bundles(const struct vb_pods *pods, uint32_t node, struct vb_bundles *bundles);
/* The switches that at least half of the pod of `first`, its first switch, is cabled to. */
void vb_find_spines(const struct vb_pods *pods, uint32_t first, struct vb_bundles *spines);
