#include "routing/tables.h"

#include "routing/sets.h"

#include <stdlib.h>
#include <string.h>

struct vb_tables {
    enum vb_routing_engine engine;
    struct vb_routing *whole;
    struct vb_routing *live; /* The same as `whole` while all links are up. */
    uint32_t target;         /* The switch that the next hops lead to, or VB_NONE. */
    /* By column. */
    struct vb_next_hops *home_hops;
    struct vb_next_hops *live_hops;
    bool *intact; /* The two sets are the same. */
    uint8_t *subnets;
    uint32_t *turns;
};

struct vb_tables *vb_tables_new(const struct vb_graph *graph, enum vb_routing_engine engine)
{
    struct vb_tables *tables = calloc(1, sizeof *tables);
    if (tables == NULL || (tables->whole = vb_routing_new(graph, engine, NULL)) == NULL) {
        free(tables);
        return NULL;
    }
    const struct vb_mesh *mesh = &tables->whole->mesh;
    tables->engine = engine;
    tables->live = tables->whole;
    tables->target = VB_NONE;
    tables->home_hops = calloc(mesh->count + 1, sizeof *tables->home_hops);
    tables->live_hops = calloc(mesh->count + 1, sizeof *tables->live_hops);
    tables->intact = calloc(mesh->count + 1, sizeof *tables->intact);
    tables->subnets = calloc(mesh->count + 1, sizeof *tables->subnets);
    tables->turns = calloc(mesh->count + 1, sizeof *tables->turns);
    if (!tables->home_hops || !tables->live_hops || !tables->intact || !tables->subnets ||
        !tables->turns) {
        vb_tables_free(tables);
        return NULL;
    }
    for (uint32_t column = 0; column < mesh->count; column++) {
        tables->subnets[column] = graph->nodes[mesh->nodes[column]].subnet;
    }
    return tables;
}

static void replace_live(struct vb_tables *tables, struct vb_routing *live)
{
    if (tables->live != tables->whole) {
        vb_routing_free(tables->live);
    }
    tables->live = live;
    tables->target = VB_NONE;
}

void vb_tables_free(struct vb_tables *tables)
{
    if (tables == NULL) {
        return;
    }
    replace_live(tables, NULL);
    vb_routing_free(tables->whole);
    free(tables->home_hops);
    free(tables->live_hops);
    free(tables->intact);
    free(tables->subnets);
    free(tables->turns);
    free(tables);
}

bool vb_tables_relink(struct vb_tables *tables, const bool *link_up)
{
    const struct vb_graph *graph = &tables->whole->mesh.graph;
    bool all_up = true;
    for (uint32_t port = 0; port < graph->port_count; port++) {
        all_up &= graph->ports[port].peer == VB_NONE || link_up[port];
    }
    struct vb_routing *live =
        all_up ? tables->whole : vb_routing_new(graph, tables->engine, link_up);
    if (live != NULL) {
        replace_live(tables, live);
    }
    return live != NULL;
}

enum vb_routing_engine vb_tables_engine(const struct vb_tables *tables)
{
    return tables->live->engine;
}

const struct vb_mesh *vb_tables_mesh(const struct vb_tables *tables)
{
    return &tables->live->mesh;
}

static bool aim(struct vb_tables *tables, uint32_t target)
{
    const bool broken = tables->live != tables->whole;
    tables->target = VB_NONE;
    if (!vb_routing_aim(tables->whole, target, tables->home_hops) ||
        (broken && !vb_routing_aim(tables->live, target, tables->live_hops))) {
        return false;
    }
    for (uint32_t column = 0; column < tables->whole->mesh.count; column++) {
        const struct vb_next_hops home = tables->home_hops[column];
        const struct vb_next_hops live = tables->live_hops[column];
        tables->intact[column] = !broken || (home.count == live.count &&
                                             memcmp(home.numbers, live.numbers, home.count) == 0);
    }
    tables->target = target;
    return true;
}

static uint8_t choose(struct vb_tables *tables, uint32_t column, uint32_t ordinal, uint8_t present)
{
    const struct vb_next_hops homes = tables->home_hops[column];
    if (homes.count == 0) {
        return VB_NO_ROUTE;
    }
    const uint8_t home =
        homes.numbers[vb_routing_pick(tables->whole, column, ordinal, homes.count)];
    if (tables->intact[column]) {
        return home;
    }
    const struct vb_next_hops live = tables->live_hops[column];
    if (live.count == 0) {
        return VB_NO_ROUTE;
    }
    if (memchr(live.numbers, home, live.count) != NULL) {
        return home;
    }
    return memchr(live.numbers, present, live.count) != NULL
               ? present
               : live.numbers[tables->turns[column]++ % live.count];
}

bool vb_tables_route(struct vb_tables *tables, uint32_t destination, uint32_t variant, uint8_t *row)
{
    const struct vb_mesh *mesh = &tables->whole->mesh;
    const uint32_t own = mesh->columns[mesh->graph.ports[destination].node];
    const struct vb_attachment end = own != VB_NONE ? (struct vb_attachment){own, own, 0}
                                                    : tables->whole->attachments[destination];
    if (end.column == VB_NONE) {
        return true;
    }
    const bool linked = own != VB_NONE || tables->live->attachments[destination].column != VB_NONE;
    if (linked && tables->target != end.column && !aim(tables, end.column)) {
        return false;
    }
    const uint8_t subnet = tables->subnets[end.column];
    for (uint32_t column = 0; column < mesh->count; column++) {
        if (tables->subnets[column] == subnet) {
            row[column] = !linked ? VB_NO_ROUTE
                          : column == end.column
                              ? end.number
                              : choose(tables, column, end.ordinal + variant, row[column]);
        }
    }
    return true;
}
