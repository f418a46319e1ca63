/* The links' condition as a scenario plays out, and the routes that follow it after a delay. */
#pragma once

#include "sim/core/cluster.h"

struct vb_link_condition {
    uint64_t bps;
    double loss; /* 1 while it is down. */
};

struct vb_faults {
    const struct vb_cluster *cluster;
    const struct vb_routing *routing; /* The routes in force. */
    uint32_t happened;                /* How many faults have, */
    uint32_t routed;                  /* and how many of them the routes know. */
    struct vb_damage {
        bool *is_cut;  /* By port. */
        bool *is_dead; /* By node. */
    } actual, known;
    struct vb_link_condition *changed; /* By port; a rate of 0 is the link's own. */
    struct vb_routing *own_routing;
};

void vb_faults_init(struct vb_faults *faults, const struct vb_cluster *cluster);
void vb_faults_free(struct vb_faults *faults);

/* When something next changes, or VB_NEVER. */
uint64_t vb_faults_due_ps(const struct vb_faults *faults);
void vb_faults_advance(struct vb_faults *faults, uint64_t now_ps);
/* For a cabled port. */
struct vb_link_condition vb_faults_link(const struct vb_faults *faults, uint32_t port);
