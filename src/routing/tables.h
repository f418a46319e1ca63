/* Forwarding tables, a destination at a time, that move as little as they can when links change.
 *
 * Each entry has a home: the port that it has when all links are up. An entry goes home whenever
 * that port is on a best route. Otherwise it stays where it is, if that is; only otherwise does it
 * move, and a switch deals such entries out evenly. */
#pragma once

#include "routing/mesh.h"
#include "routing/routing.h"

#define VB_NO_ROUTE 0xff

struct vb_tables;

/* With all links up at first. NULL when memory runs out; the others then give false. */
struct vb_tables *vb_tables_new(const struct vb_graph *graph, enum vb_routing_engine engine);
void vb_tables_free(struct vb_tables *tables);
bool vb_tables_relink(struct vb_tables *tables, const bool *link_up);

enum vb_routing_engine vb_tables_engine(const struct vb_tables *tables);
const struct vb_mesh *vb_tables_mesh(const struct vb_tables *tables);

/* Updates `row`, which has each switch's port number by column, for an adapter's or router's port
 * or a switch's port 0. Other subnets' switches are left alone. `variant` tells a port's several
 * LIDs apart. It is quickest when the destinations come switch by switch. */
bool vb_tables_route(struct vb_tables *tables, uint32_t destination, uint32_t variant,
                     uint8_t *row);
