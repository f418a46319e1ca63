#include "sharp/tree.h"

#include "live/shared/counters.h"
#include "sharp/health.h"
#include "transport/responder.h"
#include "wire/sizes.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

static int check_adapter(const struct vb_fabric *fabric, const struct vb_adapter *adapter)
{
    const struct vb_graph graph = vb_fabric_graph(fabric);
    const struct vb_adapter_model *model = vb_adapter_model(adapter->model);
    const uint32_t port = adapter->cable_port;
    char name[VB_PORT_NAME_MAX];
    vb_graph_port_name(&graph, port, name);
    if (graph.ports[port].peer == VB_NONE ||
        !vb_node_reduces(&graph, vb_node_beyond(&graph, port))) {
        return vb_refuse(EOPNOTSUPP,
                         "%s is not cabled to an InfiniBand switch with SHARP, such as quantum-2",
                         name);
    }
    if (!vb_adapter_streams(model)) {
        return vb_refuse(EOPNOTSUPP, "%s is a %s, and SHARP's streaming needs connectx-6 or later",
                         name, model->name);
    }
    return vb_fabric_spans_machines(fabric)
               ? vb_refuse(EOPNOTSUPP, "SHARP does not run on a fabric that spans machines")
               : 0;
}

int vb_find_reducing_adapter(const struct vb_placement *placement, const char *name,
                             uint32_t *adapter)
{
    const struct vb_host *host = vb_fabric_host(placement->fabric, placement->host);
    for (uint32_t index = 0; index < host->adapter_count; index++) {
        *adapter = host->first_adapter + index;
        const struct vb_adapter *found = vb_fabric_adapter(placement->fabric, *adapter);
        if (name == NULL || strcasecmp(name, found->name) == 0) {
            return check_adapter(placement->fabric, found);
        }
    }
    return vb_refuse(ENODEV, "%s has no adapter %s", host->name, name != NULL ? name : "at all");
}

static const struct vb_adapter *adapter_of(const struct vb_sharp_group *group, uint32_t rank)
{
    return vb_fabric_adapter(group->placement.fabric, group->board->seats[rank].adapter - 1);
}

static bool has_partner_key(const struct vb_sharp_group *group, uint32_t rank, uint16_t key)
{
    const uint16_t *keys = vb_port_pkeys(group->placement.fabric, adapter_of(group, rank)->port);
    for (uint32_t index = 0; index < VB_PKEY_TABLE_INFINIBAND; index++) {
        if (vb_pkeys_match(key, keys[index])) {
            return true;
        }
    }
    return adapter_of(group, rank) == adapter_of(group, 0);
}

/* The most members, from rank 0 on, that one of its partitions holds. */
static uint32_t members_in_partition(const struct vb_sharp_group *group)
{
    const uint16_t *keys = vb_port_pkeys(group->placement.fabric, adapter_of(group, 0)->port);
    uint32_t most = 1;
    for (uint32_t index = 0; index < VB_PKEY_TABLE_INFINIBAND && most < group->size; index++) {
        uint32_t rank = 1;
        while (rank < group->size && has_partner_key(group, rank, keys[index])) {
            rank++;
        }
        most = vb_max(most, rank);
    }
    return most;
}

/* Each edge is a reliable connection, so only a link that loses everything stops it. */
static bool port_works(const struct vb_fabric *fabric, uint32_t port)
{
    const struct vb_port_state *state = vb_port_state(fabric, port);
    return state->logical == VB_PORT_ACTIVE && state->impairment.loss < 1 &&
           state->impairment.corruption < 1;
}

static bool link_works(const struct vb_sharp_group *group, uint32_t port)
{
    const uint32_t peer = group->graph.ports[port].peer;
    return peer != VB_NONE && port_works(group->placement.fabric, port) &&
           port_works(group->placement.fabric, peer);
}

/* The lowest root will do. Groups that begin at different ports try them in different orders, which
 * spreads the rails of one job over the spines. */
static bool grow_lowest(struct vb_aggregator *aggregator, struct vb_aggregation *tree)
{
    const struct vb_graph *graph = aggregator->graph;
    const uint32_t nodes = graph->node_count - graph->adapter_count;
    for (uint32_t tier = 1, count = 1; count != 0; tier++) {
        count = 0;
        for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
            count += graph->nodes[node].tier == tier;
        }
        uint32_t skipped = count == 0 ? 0 : graph->ports[tree->ups[0]].node % count;
        for (uint32_t at = 0, tried = 0; tried < count; at++) {
            const uint32_t root = graph->adapter_count + at % nodes;
            if (graph->nodes[root].tier != tier) {
                continue;
            }
            if (skipped > 0) {
                skipped--;
            } else if (vb_aggregation_grow(aggregator, root, tree)) {
                return true;
            } else {
                tried++;
            }
        }
    }
    return false;
}

/* For a group that has no tree. */
static uint32_t first_out_of_reach(struct vb_aggregator *aggregator, struct vb_aggregation whole,
                                   const struct vb_sharp_group *group)
{
    uint32_t reached = 0;
    while (whole.members - reached > 1) {
        struct vb_aggregation some = {whole.ups, .members = (reached + whole.members) / 2};
        for (uint32_t rank = 0; rank < some.members; rank++) {
            some.ups[rank] = adapter_of(group, rank)->cable_port;
        }
        *(grow_lowest(aggregator, &some) ? &reached : &whole.members) = some.members;
    }
    return reached;
}

static bool plant(struct vb_sharp_group *group, struct vb_aggregator *aggregator)
{
    struct vb_aggregation tree = {group->ups, .members = group->size};
    for (uint32_t port = 0; port < group->graph.port_count; port++) {
        aggregator->is_taken[port] =
            group->graph.ports[port].number != 0 && !link_works(group, port);
    }
    for (uint32_t rank = 0; rank < group->size; rank++) {
        tree.ups[rank] = adapter_of(group, rank)->cable_port;
        if (!vb_aggregator_admits(aggregator, tree.ups[rank])) {
            vb_group_break(group, VB_BROKEN_BY_DISTANCE, rank);
            return true;
        }
    }
    const uint32_t insiders = members_in_partition(group);
    if (insiders < group->size) {
        vb_group_break(group, VB_BROKEN_BY_PARTITION, insiders);
        return true;
    }
    if (!grow_lowest(aggregator, &tree)) {
        vb_group_break(group, VB_BROKEN_BY_DISTANCE, first_out_of_reach(aggregator, tree, group));
        return true;
    }
    if (!vb_aggregation_order(aggregator, &tree, group->merges)) {
        return false;
    }
    /* Members behind one port combine their data before it, so the link carries one stream. */
    for (uint32_t rank = 0; rank < group->size; rank++) {
        const bool is_repeated = aggregator->is_taken[tree.ups[rank]];
        aggregator->is_taken[tree.ups[rank]] = true;
        tree.ups[rank] = is_repeated ? 0 : tree.ups[rank];
    }
    atomic_store(&group->board->edges, tree.count);
    vb_bell_ring(group->board);
    return true;
}

int vb_tree_form(struct vb_sharp_group *group)
{
    struct vb_aggregator aggregator;
    const bool had_memory =
        vb_aggregator_init(&aggregator, &group->graph) && plant(group, &aggregator);
    vb_aggregator_free(&aggregator);
    return had_memory ? 0 : vb_refuse(ENOMEM, "there is no memory for an aggregation tree");
}

void vb_tree_inspect(struct vb_sharp_group *group)
{
    const uint32_t epoch = atomic_load(&group->placement.fabric->epoch);
    if (epoch == group->epoch) {
        return;
    }
    group->epoch = epoch;
    for (const uint32_t *up = group->ups; up < group->ups + group->board->edges; up++) {
        if (*up != 0 && !link_works(group, *up)) {
            vb_group_break(group, VB_BROKEN_BY_CUT, *up);
        }
    }
}

static void count_hop(const struct vb_sharp_group *group, uint32_t port, uint32_t length)
{
    const struct vb_fabric *fabric = group->placement.fabric;
    const uint32_t packets = vb_packet_count(length, vb_port_state(fabric, port)->mtu);
    const uint64_t bytes = vb_round_up(length, 4) + packets * vb_packet_overhead(false, false);
    vb_count_hop(group->arena, fabric, port, (struct vb_traffic){bytes, packets, false});
}

/* Whether `up` is on the way from a member to the root. */
static bool carries(const struct vb_sharp_group *group, uint32_t up, uint32_t rank)
{
    const uint32_t *end = group->ups + group->board->edges;
    uint32_t port = adapter_of(group, rank)->cable_port;
    while (port != up) {
        const uint32_t node = vb_node_beyond(&group->graph, port);
        const uint32_t *next = group->ups + group->size;
        while (next < end && group->graph.ports[*next].node != node) {
            next++;
        }
        if (next == end) {
            return false;
        }
        port = *next;
    }
    return true;
}

void vb_tree_count(const struct vb_sharp_group *group, const struct vb_part *piece)
{
    for (const uint32_t *up = group->ups; up < group->ups + group->board->edges; up++) {
        if (*up != 0) {
            const bool has_data =
                piece->call.kind != VB_BROADCAST || carries(group, *up, piece->call.root);
            count_hop(group, *up, has_data ? piece->length : 0);
            count_hop(group, group->graph.ports[*up].peer, piece->length);
        }
    }
}
