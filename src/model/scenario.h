/* A scenario file: faults at set times. In the library vb_fabrics. */
#pragma once

#include "model/graph.h"

#define VB_SCENARIO_FAULTS_MAX 100000

enum vb_fault_kind {
    VB_FAULT_LINK_DOWN,
    VB_FAULT_LINK_UP,
    VB_FAULT_LINK_DEGRADE,
    VB_FAULT_LINK_DROP,
    VB_FAULT_SWITCH_DOWN,
    VB_FAULT_SWITCH_UP,
};

struct vb_fault {
    uint64_t at_ns; /* From the scenario's start. */
    enum vb_fault_kind kind;
    uint32_t target;          /* A cabled port, or for a switch its node. */
    struct vb_link_rate rate; /* What a degraded link runs at. */
    double loss;              /* The share of packets that a link drops. */
    double corruption, duplication, reordering;
    uint32_t seed;
    uint32_t line;
};

/* In order of time, and then of the file. A flap has become its downs and ups. */
struct vb_scenario {
    struct vb_fault *faults;
    uint32_t count;
};

bool vb_scenario_load(struct vb_scenario *scenario, const char *path, const struct vb_graph *graph,
                      struct vb_error *error);
void vb_scenario_free(struct vb_scenario *scenario);
