#include "routing/sets.h"

#include <stdlib.h>
#include <string.h>

const char *const vb_routing_engine_names[] = {"fat-tree", "up-down", "min-hop", NULL};

enum {
    /* The pool starts with two empty sets. The second marks a neighbour of the destination, whose
     * ports depend on which twin that is. */
    SET_EMPTY,
    SET_DIRECT,
    SET_FIRST,
    SET_BYTES_MAX = 257,
};

static bool is_above(const struct vb_routing *routing, uint32_t upper, uint32_t lower)
{
    return routing->paths.ranks != NULL &&
           routing->ranks.height[upper] > routing->ranks.height[lower];
}

static bool are_twins(const struct vb_routing *routing, uint32_t one, uint32_t other)
{
    const struct vb_mesh *mesh = &routing->mesh;
    const uint32_t count = mesh->first[one + 1] - mesh->first[one];
    const uint32_t *to = mesh->sorted.to + mesh->first[one];
    if (count != mesh->first[other + 1] - mesh->first[other] ||
        memcmp(to, mesh->sorted.to + mesh->first[other], count * sizeof *to) != 0) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (is_above(routing, to[i], one) != is_above(routing, to[i], other)) {
            return false;
        }
    }
    return true;
}

/* Twins are both cabled to the first neighbour of either. */
static uint32_t first_twin(const struct vb_routing *routing, uint32_t column)
{
    const struct vb_mesh *mesh = &routing->mesh;
    if (mesh->first[column] == mesh->first[column + 1]) {
        return column;
    }
    uint32_t link = mesh->first[mesh->sorted.to[mesh->first[column]]];
    while (mesh->sorted.to[link] < column && !are_twins(routing, mesh->sorted.to[link], column)) {
        link++;
    }
    return mesh->sorted.to[link];
}

/* A switch mostly has the same set for one destination as for the last, in `like`. */
static bool fill_row(struct vb_routing *routing, uint32_t target, uint32_t *row,
                     const uint32_t *like)
{
    vb_paths_find(&routing->paths, target);
    for (uint32_t column = 0; column < routing->mesh.count; column++) {
        const uint32_t hops = routing->paths.from[column].hops;
        if (hops <= 1) {
            row[column] = hops == 0 ? SET_EMPTY : SET_DIRECT;
            continue;
        }
        if (routing->pool_room - routing->pool_used < SET_BYTES_MAX) {
            uint8_t *larger = routing->pool_room < UINT32_MAX / 2
                                  ? realloc(routing->pool, routing->pool_room * 2)
                                  : NULL;
            if (larger == NULL) {
                return false;
            }
            routing->pool = larger;
            routing->pool_room *= 2;
        }
        uint8_t *set = routing->pool + routing->pool_used;
        set[0] = (uint8_t)vb_paths_next_hops(&routing->paths, column, set + 1);
        const uint8_t *known = like != NULL ? routing->pool + like[column] : routing->pool;
        if (known[0] == set[0] && memcmp(known + 1, set + 1, set[0]) == 0) {
            row[column] = (uint32_t)(known - routing->pool);
        } else {
            row[column] = (uint32_t)routing->pool_used;
            routing->pool_used += set[0] + 1;
        }
    }
    return true;
}

/* Whether the hosts of some switch could reach those of `target` only against the rule. */
static bool has_stray_hosts(const struct vb_routing *routing, uint32_t target)
{
    for (uint32_t column = 0; column < routing->mesh.count; column++) {
        if (column != target && routing->mesh.hosts[column] > 0 &&
            routing->paths.from[column].kind >= VB_PATH_STRAY) {
            return true;
        }
    }
    return false;
}

static void drop_rows(struct vb_routing *routing)
{
    for (uint32_t column = 0; routing->rows != NULL && column < routing->mesh.count; column++) {
        free(routing->rows[column]);
        routing->rows[column] = NULL;
    }
}

enum outcome {
    ROUTED,
    STRAY_HOSTS,
    NO_MEMORY,
};

static enum outcome fill_rows(struct vb_routing *routing)
{
    const struct vb_mesh *mesh = &routing->mesh;
    drop_rows(routing);
    routing->pool_used = SET_FIRST;
    for (uint32_t column = 0; column < mesh->count; column++) {
        routing->twins[column] = first_twin(routing, column);
    }
    const uint32_t *last = NULL;
    /* Switches with hosts come first, so that each of their groups is checked. */
    for (int with_hosts = 1; with_hosts >= 0; with_hosts--) {
        for (uint32_t port = 0; port < mesh->graph.port_count; port++) {
            const uint32_t column = routing->attachments[port].column;
            if (column == VB_NONE || (mesh->hosts[column] > 0) != with_hosts ||
                routing->rows[routing->twins[column]] != NULL) {
                continue;
            }
            uint32_t *row = routing->rows[routing->twins[column]] =
                calloc(mesh->count + 1, sizeof *row);
            if (row == NULL || !fill_row(routing, column, row, last)) {
                return NO_MEMORY;
            }
            if (with_hosts && has_stray_hosts(routing, column)) {
                return STRAY_HOSTS;
            }
            last = row;
        }
    }
    routing->pool_kept = routing->pool_used;
    return ROUTED;
}

/* Ranks come from the whole cabling for as long as that works, so that a fault moves none. */
static bool rank_and_fill(struct vb_routing *routing, const struct vb_mesh *whole)
{
    enum outcome outcome = STRAY_HOSTS;
    if (routing->engine == VB_ROUTING_MIN_HOP) {
        return fill_rows(routing) == ROUTED;
    }
    routing->paths.ranks = &routing->ranks;
    if (routing->engine == VB_ROUTING_FAT_TREE) {
        vb_rank_from_leaves(whole, &routing->ranks);
        outcome = fill_rows(routing);
    }
    const struct vb_mesh *const meshes[] = {whole, &routing->mesh};
    for (size_t i = 0; i < VB_COUNT(meshes) && outcome == STRAY_HOSTS; i++) {
        routing->engine = VB_ROUTING_UP_DOWN;
        vb_rank_from_root(meshes[i], &routing->ranks);
        outcome = fill_rows(routing);
    }
    return outcome == ROUTED;
}

static void attach_ends(struct vb_routing *routing, const bool *link_up)
{
    const struct vb_mesh *mesh = &routing->mesh;
    const struct vb_graph *graph = &mesh->graph;
    for (uint32_t port = 0; port < graph->port_count; port++) {
        routing->attachments[port].column = VB_NONE;
    }
    uint32_t ordinal = 0;
    for (uint32_t column = 0; column < mesh->count; column++) {
        const struct vb_node *node = &graph->nodes[mesh->nodes[column]];
        for (uint32_t number = 1; number <= node->port_count; number++) {
            const uint32_t end = graph->ports[node->first_port + number].peer;
            if (end != VB_NONE && mesh->columns[graph->ports[end].node] == VB_NONE) {
                routing->attachments[end] = (struct vb_attachment){
                    link_up == NULL || link_up[end] ? column : VB_NONE, ordinal++, (uint8_t)number};
            }
        }
    }
}

static bool allocate(struct vb_routing *routing)
{
    const size_t count = routing->mesh.count + 1;
    routing->ranks.order = calloc(count, sizeof(uint32_t));
    routing->ranks.height = calloc(count, sizeof(uint32_t));
    routing->paths.mesh = &routing->mesh;
    routing->paths.from = calloc(count, sizeof(struct vb_path));
    routing->paths.queue = calloc(count, sizeof(uint32_t));
    routing->divisors = calloc(count, sizeof(uint32_t));
    routing->attachments = calloc(routing->mesh.graph.port_count + 1, sizeof(struct vb_attachment));
    routing->twins = calloc(count, sizeof(uint32_t));
    routing->rows = calloc(count, sizeof(uint32_t *));
    routing->spare_row = calloc(count, sizeof(uint32_t));
    routing->spare_twin = VB_NONE;
    routing->pool_room = 1024;
    routing->pool = calloc(routing->pool_room, 1);
    return routing->ranks.order && routing->ranks.height && routing->paths.from &&
           routing->paths.queue && routing->divisors && routing->attachments && routing->twins &&
           routing->rows && routing->spare_row && routing->pool;
}

struct vb_routing *vb_routing_new(const struct vb_graph *graph, enum vb_routing_engine engine,
                                  const bool *link_up)
{
    struct vb_routing *routing = calloc(1, sizeof *routing);
    struct vb_mesh unbroken = {0};
    bool made = routing != NULL && vb_mesh_init(&routing->mesh, graph, link_up) &&
                (link_up == NULL || vb_mesh_init(&unbroken, graph, NULL)) && allocate(routing);
    if (made) {
        const struct vb_mesh *whole = link_up == NULL ? &routing->mesh : &unbroken;
        routing->engine = engine;
        attach_ends(routing, link_up);
        vb_rank_divisors(whole, &routing->ranks, routing->divisors);
        made = rank_and_fill(routing, whole);
    }
    vb_mesh_free(&unbroken);
    if (!made) {
        vb_routing_free(routing);
        return NULL;
    }
    return routing;
}

void vb_routing_free(struct vb_routing *routing)
{
    if (routing == NULL) {
        return;
    }
    drop_rows(routing);
    vb_mesh_free(&routing->mesh);
    free(routing->ranks.order);
    free(routing->ranks.height);
    free(routing->paths.from);
    free(routing->paths.queue);
    free(routing->divisors);
    free(routing->attachments);
    free(routing->twins);
    free((void *)routing->rows);
    free(routing->spare_row);
    free(routing->pool);
    free(routing);
}

static struct vb_next_hops links_between(const struct vb_mesh *mesh, uint32_t column,
                                         uint32_t target)
{
    const uint32_t end = mesh->first[column + 1];
    uint32_t low = mesh->first[column];
    for (uint32_t high = end; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (mesh->sorted.to[middle] < target) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    uint32_t count = 0;
    while (low + count < end && mesh->sorted.to[low + count] == target) {
        count++;
    }
    return (struct vb_next_hops){mesh->sorted.numbers + low, count};
}

static struct vb_next_hops set_in(const struct vb_routing *routing, const uint32_t *row,
                                  uint32_t column, uint32_t target)
{
    const uint8_t *set = routing->pool + row[column];
    return row[column] == SET_DIRECT ? links_between(&routing->mesh, column, target)
                                     : (struct vb_next_hops){set + 1, set[0]};
}

struct vb_next_hops vb_routing_next_hops(const struct vb_routing *routing, uint32_t node,
                                         uint32_t destination)
{
    const struct vb_attachment *end = &routing->attachments[destination];
    const uint32_t column = routing->mesh.columns[node];
    if (end->column == VB_NONE || end->column == column) {
        return (struct vb_next_hops){&end->number, end->column == column};
    }
    return set_in(routing, routing->rows[routing->twins[end->column]], column, end->column);
}

uint8_t vb_routing_static_hop(const struct vb_routing *routing, uint32_t node, uint32_t destination,
                              uint32_t variant)
{
    const struct vb_next_hops hops = vb_routing_next_hops(routing, node, destination);
    const uint32_t ordinal = routing->attachments[destination].ordinal + variant;
    return hops.count == 0 ? 0
                           : hops.numbers[vb_routing_pick(routing, routing->mesh.columns[node],
                                                          ordinal, hops.count)];
}

bool vb_routing_aim(struct vb_routing *routing, uint32_t target, struct vb_next_hops *by_column)
{
    const uint32_t twin = routing->twins[target];
    const uint32_t *row = routing->rows[twin] != NULL ? routing->rows[twin] : routing->spare_row;
    if (row == routing->spare_row && routing->spare_twin != twin) {
        routing->pool_used = routing->pool_kept;
        routing->spare_twin = VB_NONE;
        if (!fill_row(routing, target, routing->spare_row, NULL)) {
            return false;
        }
        routing->spare_twin = twin;
    }
    for (uint32_t column = 0; column < routing->mesh.count; column++) {
        by_column[column] = set_in(routing, row, column, target);
    }
    return true;
}
