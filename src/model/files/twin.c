/* From a survey of a real fabric to a graph. */
#include "model/design/design.h"
#include "model/files/twin_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* What is worked out about a node of the survey. */
struct finding {
    char host[VB_NODE_NAME_MAX]; /* "" unless its description names one. */
    char device[VB_NODE_NAME_MAX];
    struct vb_link_rate fastest; /* The most lanes and the highest speed among its links. */
    bool two_lanes;
    bool follows;     /* It is on the host of an earlier adapter. */
    uint32_t sibling; /* The host's next adapter, in the order of their names; or VB_NONE. */
    uint32_t first;   /* For an adapter that does not follow: the head of that chain. */
    uint32_t node;    /* In the graph. */
};

struct twin {
    struct vb_builder *builder;
    const struct vb_survey *survey;
    struct vb_source *source;
    struct finding *findings;
    struct vb_name_index ids;
    struct vb_name_index hosts;
};

static const char *id_of(const void *survey, size_t index)
{
    return ((const struct vb_survey *)survey)->nodes[index].id;
}

static const char *host_of(const void *findings, size_t index)
{
    return ((const struct finding *)findings)[index].host;
}

static bool is_on_host(const struct vb_seen_node *seen)
{
    return seen->kind == VB_NODE_ADAPTER && !vb_is_aggregation_node(seen);
}

/* Two machines that both kept an installer's host name show up as one with a device twice. The
 * second then gets a host of its own. */
static void join_host(struct twin *twin, uint32_t owner, uint32_t index)
{
    struct finding *findings = twin->findings;
    uint32_t *slot = &findings[owner].first;
    uint32_t count = 0;
    for (uint32_t at = *slot; at != VB_NONE; at = findings[at].sibling) {
        if (strcasecmp(findings[at].device, findings[index].device) == 0 ||
            ++count == VB_HOST_ADAPTERS_MAX) {
            return;
        }
    }
    while (*slot != VB_NONE && strverscmp(findings[*slot].device, findings[index].device) < 0) {
        slot = &findings[*slot].sibling;
    }
    findings[index].follows = true;
    findings[index].sibling = *slot;
    *slot = index;
}

static bool study_node(struct twin *twin, uint32_t index)
{
    const struct vb_seen_node *seen = &twin->survey->nodes[index];
    struct finding *finding = &twin->findings[index];
    struct vb_error *error = twin->builder->error;
    const uint32_t namesake = vb_name_index_find(&twin->ids, seen->id);
    twin->source->line = seen->line;
    if (namesake != VB_NONE) {
        return vb_fail_usage(error, "node \"%.100s\" is already on line %u", seen->id,
                             twin->survey->nodes[namesake].line);
    }
    finding->first = index;
    finding->sibling = VB_NONE;
    if (!is_on_host(seen) ||
        !vb_described_host(seen->description, finding->host, finding->device)) {
        *finding->host = '\0';
        snprintf(finding->device, sizeof finding->device, "mlx5_0");
    } else if (vb_name_index_find(&twin->hosts, finding->host) != VB_NONE) {
        join_host(twin, vb_name_index_find(&twin->hosts, finding->host), index);
    } else if (!vb_name_index_add(&twin->hosts, index, error)) {
        return false;
    }
    return vb_name_index_add(&twin->ids, index, error);
}

static bool study_end(struct twin *twin, uint32_t index, uint8_t number, struct vb_link_rate rate)
{
    const struct vb_seen_node *seen = &twin->survey->nodes[index];
    struct finding *finding = &twin->findings[index];
    finding->fastest.speed = (uint8_t)vb_max(finding->fastest.speed, rate.speed);
    finding->fastest.lanes = (uint8_t)vb_max(finding->fastest.lanes, rate.lanes);
    finding->two_lanes |= rate.lanes == 2;
    return number <= seen->port_count ||
           vb_fail_usage(twin->builder->error, "no port %u: \"%.100s\" has ports 1 to %u", number,
                         seen->id, seen->port_count);
}

static bool study_port(struct twin *twin, const struct vb_seen_port *port)
{
    const uint32_t peer = vb_name_index_find(&twin->ids, port->peer_id);
    twin->source->line = port->line;
    if (peer == VB_NONE) {
        return vb_fail_usage(twin->builder->error,
                             "the cable goes to \"%.100s\", which the file does not describe",
                             port->peer_id);
    }
    return study_end(twin, port->node, port->number, port->rate) &&
           study_end(twin, peer, port->peer_number, port->rate);
}

/* The model with its device id or, for other hardware, the first that keeps up with it. */
static size_t model_of(const struct twin *twin, uint32_t index, bool *known)
{
    const struct vb_seen_node *seen = &twin->survey->nodes[index];
    const struct vb_link_rate fastest = twin->findings[index].fastest;
    const bool is_adapter = seen->kind == VB_NODE_ADAPTER;
    *known = true;
    if (is_on_host(seen) && twin->builder->adapter != VB_NONE) {
        return twin->builder->adapter;
    }
    for (size_t i = 0; !is_adapter && vb_switch_model(i) != NULL; i++) {
        if (vb_switch_model(i)->device_id == seen->device_id &&
            vb_switch_model(i)->link_layer == VB_INFINIBAND) {
            return i;
        }
    }
    size_t nearest = VB_NONE;
    for (size_t i = 0; is_adapter && vb_adapter_model(i) != NULL; i++) {
        const struct vb_link_rate rate = vb_adapter_model(i)->rate[VB_INFINIBAND];
        if (rate.lanes != 0 && vb_adapter_model(i)->pci_device == seen->device_id) {
            return i;
        }
        nearest =
            nearest == VB_NONE && rate.lanes != 0 && rate.speed >= fastest.speed ? i : nearest;
    }
    *known = false;
    if (!is_adapter) {
        return vb_switch_model_for(VB_INFINIBAND, fastest.speed);
    }
    return fastest.lanes != 0 ? nearest : vb_adapter_or(twin->builder, VB_DEFAULT_ADAPTER);
}

static void fit_rate(const struct twin *twin, const struct finding *finding, bool known)
{
    const struct vb_node *node = vb_last_node(twin->builder);
    struct vb_link_rate rate = twin->builder->graph->ports[node->first_port].supported;
    if (finding->fastest.lanes != 0) {
        rate.speed = (uint8_t)vb_max(finding->fastest.speed, known ? rate.speed : VB_SDR);
        rate.speed = (uint8_t)vb_max(rate.speed, finding->two_lanes ? VB_HDR : VB_SDR);
        rate.lanes = (uint8_t)vb_max(rate.lanes, finding->fastest.lanes);
        vb_set_rate(twin->builder->graph, node, rate);
    }
}

static void copy_identity(struct vb_graph *graph, struct vb_node *node,
                          const struct vb_seen_node *seen)
{
    memset(node->description, 0, sizeof node->description);
    for (size_t i = 0; i < VB_NODE_NAME_MAX && seen->description[i] != '\0'; i++) {
        node->description[i] = vb_is_printable(seen->description[i]) ? seen->description[i] : ' ';
    }
    if (seen->guid != 0) {
        vb_set_guid(graph, node, seen->guid);
    }
    node->system_guid = seen->system_guid != 0 ? seen->system_guid : node->guid;
    node->vendor_id = seen->vendor_id;
    if (node->kind == VB_NODE_SWITCH) {
        node->enhanced_port0 = seen->enhanced_port0;
        graph->ports[node->first_port].lid = seen->lid;
        graph->ports[node->first_port].lmc = seen->lmc;
    }
}

static bool add_node(struct twin *twin, uint32_t index)
{
    struct vb_builder *builder = twin->builder;
    const struct vb_seen_node *seen = &twin->survey->nodes[index];
    struct finding *finding = &twin->findings[index];
    bool known = false;
    const struct vb_box_shape shape = {.kind = (enum vb_node_kind)seen->kind,
                                       .model = model_of(twin, index, &known),
                                       .ports = seen->port_count};
    twin->source->line = seen->line;
    finding->node = builder->graph->node_count;
    if (!is_on_host(seen)) {
        vb_described_switch(seen->description, finding->device);
        vb_make_name_free(builder, seen, finding->device);
    }
    if (!(is_on_host(seen) ? vb_add_adapter(builder, finding->device, shape.model, shape.ports)
                           : vb_add_box(builder, finding->device, &shape))) {
        return false;
    }
    struct vb_node *node = vb_last_node(builder);
    copy_identity(builder->graph, node, seen);
    if (!is_on_host(seen) || builder->adapter == VB_NONE) {
        node->device_id = seen->device_id != 0 ? seen->device_id : node->device_id;
        fit_rate(twin, finding, known);
    }
    return true;
}

static bool add_host(struct twin *twin, uint32_t index)
{
    char name[VB_NODE_NAME_MAX];
    memcpy(name, twin->findings[index].host, sizeof name);
    vb_make_name_free(twin->builder, &twin->survey->nodes[index], name);
    bool added = vb_add_host(twin->builder, name);
    for (uint32_t at = twin->findings[index].first; added && at != VB_NONE;
         at = twin->findings[at].sibling) {
        added = add_node(twin, at);
    }
    return added;
}

static bool add_nodes(struct twin *twin)
{
    static const uint8_t box_order[] = {VB_NODE_SWITCH, VB_NODE_ROUTER, VB_NODE_ADAPTER};
    const struct vb_survey *survey = twin->survey;
    bool added = true;
    for (uint32_t i = 0; added && i < survey->node_count; i++) {
        added = !is_on_host(&survey->nodes[i]) || twin->findings[i].follows || add_host(twin, i);
    }
    for (size_t turn = 0; turn < VB_COUNT(box_order); turn++) {
        for (uint32_t i = 0; added && i < survey->node_count; i++) {
            added = survey->nodes[i].kind != box_order[turn] || is_on_host(&survey->nodes[i]) ||
                    add_node(twin, i);
        }
    }
    return added;
}

static bool add_cable(struct twin *twin, const struct vb_seen_port *seen)
{
    struct vb_graph *graph = twin->builder->graph;
    const uint32_t peer_node = twin->findings[vb_name_index_find(&twin->ids, seen->peer_id)].node;
    const struct vb_node *node = &graph->nodes[twin->findings[seen->node].node];
    const uint32_t ends[] = {node->first_port + seen->number,
                             graph->nodes[peer_node].first_port + seen->peer_number};
    struct vb_port *port = &graph->ports[ends[0]];
    twin->source->line = seen->line;
    if (node->kind != VB_NODE_SWITCH) {
        port->guid = seen->guid != 0 ? seen->guid : port->guid;
        port->lid = seen->lid;
        port->lmc = seen->lmc;
    }
    for (size_t i = 0; i < VB_COUNT(ends); i++) {
        struct vb_link_rate *most = &graph->ports[ends[i]].most;
        most->speed = (uint8_t)vb_min(most->speed, seen->most.speed);
        most->lanes = (uint8_t)vb_min(most->lanes, seen->most.lanes);
    }
    return port->peer == ends[1] || vb_add_cable(twin->builder, ends[0], ends[1], VB_CABLE_CM);
}

static bool build(struct twin *twin)
{
    const struct vb_survey *survey = twin->survey;
    bool built = true;
    for (uint32_t i = 0; built && i < survey->node_count; i++) {
        built = study_node(twin, i);
    }
    for (uint32_t i = 0; built && i < survey->port_count; i++) {
        built = study_port(twin, &survey->ports[i]);
    }
    built = built && add_nodes(twin);
    for (uint32_t i = 0; built && i < survey->port_count; i++) {
        built = add_cable(twin, &survey->ports[i]);
    }
    return built;
}

bool vb_build_twin(struct vb_builder *builder, const struct vb_survey *survey,
                   struct vb_source *source)
{
    source->line = 0;
    if (builder->graph->link_layer != VB_INFINIBAND) {
        return vb_fail_usage(builder->error, "it describes InfiniBand, so it cannot be Ethernet");
    }
    struct finding *findings = calloc(survey->node_count + 1, sizeof *findings);
    if (findings == NULL) {
        return vb_fail_errno(builder->error, "cannot hold the fabric");
    }
    struct twin twin = {.builder = builder,
                        .survey = survey,
                        .source = source,
                        .findings = findings,
                        .ids = {.name = id_of, .owner = survey},
                        .hosts = {.name = host_of, .owner = findings}};
    const bool built = build(&twin);
    vb_name_index_free(&twin.ids);
    vb_name_index_free(&twin.hosts);
    free(findings);
    return built;
}
