/* What a fabric is made of, before it runs: hosts with one adapter each, on one switch. */
#pragma once

#include "model/catalog.h"

/* Port numbers have eight bits; 0 is the switch itself and 255 is reserved. */
#define VB_STAR_HOSTS_MAX 254

struct vb_topology {
    char preset[16];
    uint32_t host_count;
    uint32_t adapter_model;
    uint32_t switch_model;
    enum vb_link_layer link_layer;
};

/* The user's words, each NULL for its default. */
struct vb_topology_choice {
    const char *fabric;
    const char *adapter;
    const char *link_layer;
};

bool vb_topology_init(struct vb_topology *topology, const struct vb_topology_choice *choice,
                      struct vb_error *error);
