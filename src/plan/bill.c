#include "plan/bill.h"

#include "plan/bisection.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum count {
    ADAPTERS,
    LEAVES,
    SPINES,
    CORES,
    CABLES,
    HOST_CABLES,
    LEAF_SPINE_CABLES,
    SPINE_CORE_CABLES,
    LINKS,
    TRANSCEIVERS,
    COUNTS,
};

static const char *const count_names[COUNTS] = {
    "adapters",    "leaf_switches",     "spine_switches",    "core_switches", "cables",
    "host_cables", "leaf_spine_cables", "spine_core_cables", "links",         "transceivers"};

enum section {
    COMPUTE,
    NORTH_SOUTH,
    HOSTS,
    SECTIONS,
};

static const char *const section_names[SECTIONS] = {"compute", "north-south", "hosts"};

/* Counts are fractions until the end, as two links may share a cable. */
struct bill {
    const struct vb_graph *graph;
    struct vb_tiers tiers;
    double counts[HOSTS][COUNTS];
    json_t *parts[SECTIONS]; /* From a part's name to its count. */
    uint32_t gpus;
};

json_t *vb_json_number(double value)
{
    return value == floor(value) && fabs(value) < 1e15 ? json_integer((json_int_t)value)
                                                       : json_real(value);
}

static enum section section_of(const struct bill *bill, uint8_t subnet)
{
    return bill->tiers.compute[subnet] ? COMPUTE : NORTH_SOUTH;
}

static void add_part(struct bill *bill, enum section section, const char *name, double count)
{
    json_t *parts = bill->parts[section];
    json_object_set_new(parts, name,
                        json_real(json_number_value(json_object_get(parts, name)) + count));
}

/* As in "cable-400g" and "transceiver-2x400g". */
static void add_rated_part(struct bill *bill, uint32_t port, enum count kind, unsigned links,
                           double count)
{
    const struct vb_port *end = &bill->graph->ports[port];
    const enum section section = section_of(bill, end->subnet);
    const struct vb_link_rate rate =
        kind == CABLES ? vb_graph_link(bill->graph, port).rate : end->supported;
    char several[16];
    char name[VB_NODE_NAME_MAX];
    snprintf(several, sizeof several, "%ux", links);
    snprintf(name, sizeof name, "%s-%s%gg", kind == CABLES ? "cable" : "transceiver",
             links > 1 ? several : "", vb_gbps(rate));
    add_part(bill, section, name, count);
    bill->counts[section][kind] += count;
}

static bool is_split(const struct vb_graph *graph, uint32_t port)
{
    const struct vb_node *node = &graph->nodes[graph->ports[port].node];
    return node->kind != VB_NODE_ADAPTER &&
           graph->ports[port].supported.lanes == vb_switch_model(node->model)->lanes / 2;
}

static bool has_cable(const struct vb_graph *graph, uint32_t port)
{
    const uint32_t peer = graph->ports[port].peer;
    return peer != VB_NONE && vb_starts_real_cable(graph, (uint32_t)vb_min(port, peer));
}

/* The ports of one card, which share its cage, go to different planes. */
static unsigned card_ports(const struct vb_graph *graph, const struct vb_node *adapter)
{
    const struct vb_graph_host *host = &graph->hosts[adapter->host];
    unsigned ports = 1;
    for (uint32_t node = host->first_node; node < host->first_node + host->node_count; node++) {
        ports += adapter->rail != VB_NO_RAIL && graph->nodes[node].rail == adapter->rail &&
                 graph->nodes[node].plane > 0;
    }
    return ports;
}

static void count_adapter(struct bill *bill, const struct vb_node *adapter)
{
    const struct vb_graph *graph = bill->graph;
    if (graph->hosts[adapter->host].system == VB_NO_SYSTEM) {
        add_part(bill, HOSTS, vb_adapter_model(adapter->model)->name, 1);
    }
    bool is_cabled = false;
    VB_EACH_PORT (port, adapter) {
        is_cabled |= has_cable(graph, port);
        if (has_cable(graph, port) && (adapter->plane == 0 || adapter->rail == VB_NO_RAIL)) {
            add_rated_part(bill, port, TRANSCEIVERS, card_ports(graph, adapter), 1);
        }
    }
    bill->counts[section_of(bill, adapter->subnet)][ADAPTERS] += is_cabled;
}

/* From NDR on, an InfiniBand switch has two ports in each cage. */
static void count_switch(struct bill *bill, uint32_t index)
{
    const struct vb_graph *graph = bill->graph;
    const struct vb_node *node = &graph->nodes[index];
    const enum section section = section_of(bill, node->subnet);
    const bool has_twins = graph->link_layer == VB_INFINIBAND &&
                           graph->ports[node->first_port].supported.speed >= VB_NDR;
    const unsigned cage_ports = (has_twins ? 2U : 1U) << is_split(graph, node->first_port);
    uint32_t last_cage = VB_NONE;
    add_part(bill, section,
             node->kind == VB_NODE_ROUTER ? "router" : vb_switch_model(node->model)->name, 1);
    if (node->kind == VB_NODE_SWITCH) {
        bill->counts[section][vb_min(LEAVES + bill->tiers.of[index] - 1, CORES)]++;
    }
    VB_EACH_PORT (port, node) {
        const uint32_t cage = (graph->ports[port].number - 1U) / cage_ports;
        if (has_cable(graph, port) && cage != last_cage) {
            add_rated_part(bill, port, TRANSCEIVERS, cage_ports, 1);
            last_cage = cage;
        }
    }
}

static void count_link(struct bill *bill, uint32_t port)
{
    const struct vb_graph *graph = bill->graph;
    const struct vb_port *end = &graph->ports[port];
    const unsigned sharing = is_split(graph, port) || is_split(graph, end->peer) ? 2 : 1;
    const uint64_t lower =
        vb_min(bill->tiers.of[end->node], vb_tier_beyond(&bill->tiers, graph, port));
    double *counts = bill->counts[section_of(bill, end->subnet)];
    counts[LINKS]++;
    counts[vb_min(HOST_CABLES + lower, SPINE_CORE_CABLES)] += 1.0 / sharing;
    add_rated_part(bill, port, CABLES, sharing, 1.0 / sharing);
}

static void count_all(struct bill *bill)
{
    const struct vb_graph *graph = bill->graph;
    for (uint32_t index = 0; index < graph->host_count; index++) {
        const struct vb_system_model *system = vb_system_model(graph->hosts[index].system);
        if (system != NULL) {
            bill->gpus += system->gpus;
            add_part(bill, HOSTS, system->name,
                     graph->hosts[index].nvlink_domain == index || system->domain_hosts == 1);
        }
    }
    for (uint32_t index = graph->adapter_count; index < graph->node_count; index++) {
        if (graph->nodes[index].kind != VB_NODE_ADAPTER) {
            count_switch(bill, index);
        }
    }
    for (uint32_t index = 0; index < graph->adapter_count; index++) {
        count_adapter(bill, &graph->nodes[index]);
    }
    for (uint32_t port = 0; port < graph->port_count; port++) {
        if (vb_starts_real_cable(graph, port)) {
            count_link(bill, port);
        }
    }
}

static bool describe_plane(const struct bill *bill, enum section section, json_t *object,
                           struct vb_error *error)
{
    double bps = 0;
    for (size_t i = 0; i < COUNTS; i++) {
        json_object_set_new(object, count_names[i], vb_json_number(ceil(bill->counts[section][i])));
    }
    const bool found = vb_bisection(bill->graph, &bill->tiers, section == COMPUTE, &bps, error);
    json_object_set_new(object, "bisection_Gbps",
                        isnan(bps) ? json_null() : vb_json_number(round(bps / 1e9)));
    return found;
}

static json_t *list_parts(const struct bill *bill, const json_t *prices)
{
    json_t *list = json_array();
    for (size_t section = 0; section < SECTIONS; section++) {
        const char *name = NULL;
        json_t *count = NULL;
        json_object_foreach (bill->parts[section], name, count) {
            const json_t *entry = json_object_get(json_object_get(prices, "parts"), name);
            json_array_append_new(list, json_pack("{ss ss so sO? sO?}", "part", name, "plane",
                                                  section_names[section], "count",
                                                  vb_json_number(ceil(json_number_value(count))),
                                                  "price", json_object_get(entry, "price"), "watts",
                                                  json_object_get(entry, "watts")));
        }
    }
    return list;
}

/* What the list lacks is named, and not guessed. */
static json_t *add_up(const json_t *parts, const char *key)
{
    json_t *missing = json_array();
    json_t *named = json_object();
    double total = 0;
    size_t index = 0;
    json_t *part = NULL;
    json_array_foreach (parts, index, part) {
        json_t *name = json_object_get(part, "part");
        const json_t *amount = json_object_get(part, key);
        total += json_number_value(amount) * json_number_value(json_object_get(part, "count"));
        if (json_is_null(amount) && json_object_get(named, json_string_value(name)) == NULL) {
            json_object_set(named, json_string_value(name), name);
            json_array_append(missing, name);
        }
    }
    json_decref(named);
    return json_pack("{so so}", "total", vb_json_number(round(total * 100) / 100), "missing",
                     missing);
}

static json_t *describe(const struct bill *bill, const json_t *prices, struct vb_error *error)
{
    json_t *object =
        json_pack("{ss si si}", "link_layer", vb_link_layer_names[bill->graph->link_layer], "hosts",
                  (int)bill->graph->host_count, "gpus", (int)bill->gpus);
    json_t *north_south = json_object();
    json_t *parts = list_parts(bill, prices);
    json_t *cost = prices != NULL ? add_up(parts, "price") : json_null();
    json_object_set(cost, "currency", json_object_get(prices, "currency"));
    const bool described = describe_plane(bill, COMPUTE, object, error) &&
                           describe_plane(bill, NORTH_SOUTH, north_south, error);
    json_object_set_new(object, "north_south", north_south);
    json_object_set_new(object, "parts", parts);
    json_object_set_new(object, "cost", cost);
    json_object_set_new(object, "power", prices != NULL ? add_up(parts, "watts") : json_null());
    if (!described) {
        json_decref(object);
        return NULL;
    }
    return object;
}

json_t *vb_bill_json(const struct vb_graph *graph, const json_t *prices, struct vb_error *error)
{
    struct bill bill = {.graph = graph, .parts = {json_object(), json_object(), json_object()}};
    json_t *object = NULL;
    if (vb_tiers_find(&bill.tiers, graph, error)) {
        count_all(&bill);
        object = describe(&bill, prices, error);
    }
    for (size_t section = 0; section < SECTIONS; section++) {
        json_decref(bill.parts[section]);
    }
    free(bill.tiers.of);
    return object;
}

const char *vb_amount_text(const json_t *amount, char text[VB_AMOUNT_TEXT_MAX])
{
    const json_t *number = json_is_object(amount) ? json_object_get(amount, "total") : amount;
    const char *currency = json_string_value(json_object_get(amount, "currency"));
    const double value = json_number_value(number);
    char digits[32];
    snprintf(digits, sizeof digits, "%.*f", value == floor(value) ? 0 : 2, value);
    const size_t whole = strcspn(digits, ".");
    size_t used = 0;
    for (size_t i = 0; digits[i] != '\0'; i++) {
        if (i > 0 && i < whole && (whole - i) % 3 == 0) {
            text[used++] = ',';
        }
        text[used++] = digits[i];
    }
    snprintf(text + used, VB_AMOUNT_TEXT_MAX - used, "%s%s", currency && *currency ? " " : "",
             currency != NULL ? currency : "");
    return json_is_number(number) ? text : "-";
}
