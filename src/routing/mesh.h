/* A graph's switches, and the links between them that are up. Switches are numbered by column: in
 * the order of their nodes, from 0. */
#pragma once

#include "model/graph.h"

/* Links in two parallel arrays; those of column c are from first[c] up to first[c + 1]. */
struct vb_mesh_links {
    uint32_t *to;
    uint8_t *numbers;
};

struct vb_mesh {
    struct vb_graph graph;
    uint32_t count;
    uint32_t *columns; /* By node; VB_NONE for what is no switch. */
    uint32_t *nodes;   /* By column. */
    uint8_t *hosts;    /* By column: how many hosts' and routers' ports are cabled to it. */
    uint32_t *first;
    struct vb_mesh_links sorted; /* By neighbour. */
    struct vb_mesh_links dealt;  /* One link to each neighbour, then a second, and so on. */
};

/* `link_up` is by port; NULL means all. On failure, for want of memory, it is still to be freed. */
bool vb_mesh_init(struct vb_mesh *mesh, const struct vb_graph *graph, const bool *link_up);
void vb_mesh_free(struct vb_mesh *mesh);

/* The switch at the other end of `port`'s cable, or VB_NONE. */
static inline uint32_t vb_mesh_column_beyond(const struct vb_mesh *mesh, uint32_t port)
{
    const uint32_t peer = mesh->graph.ports[port].peer;
    return peer == VB_NONE ? VB_NONE : mesh->columns[mesh->graph.ports[peer].node];
}

static inline uint32_t vb_mesh_port(const struct vb_mesh *mesh, uint32_t column, uint8_t number)
{
    return mesh->graph.nodes[mesh->nodes[column]].first_port + number;
}
