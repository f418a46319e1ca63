#include "model/design/builder.h"

#include "model/port_names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Under NVIDIA's OUI 00:02:c9. An adapter's has the 03:00 that ConnectX puts in the middle, and a
 * virtual function's is marked as locally administered. */
static const uint64_t first_adapter_guid = UINT64_C(0x0002c90300000001);
static const uint64_t first_box_guid = UINT64_C(0x0002c90200000001);
static const uint64_t first_function_guid = UINT64_C(0x0202c90300000001);

void vb_builder_init(struct vb_builder *builder, struct vb_graph *graph, struct vb_error *error)
{
    *graph = (struct vb_graph){0};
    *builder = (struct vb_builder){.graph = graph,
                                   .error = error,
                                   .boxes = {.name = vb_box_name, .owner = graph},
                                   .adapter = VB_NONE};
}

void vb_builder_free(struct vb_builder *builder)
{
    vb_name_index_free(&builder->boxes);
    free(builder->node_lines);
}

bool vb_grow(void *array_pointer, uint32_t count, size_t size, struct vb_error *error)
{
    /* The capacity is the next power of two, so it needs no field. */
    if ((count & (count - 1)) != 0) {
        return true;
    }
    void *array = NULL;
    memcpy(&array, array_pointer, sizeof array);
    array = reallocarray(array, vb_max(1, UINT64_C(2) * count), size);
    if (array == NULL) {
        return vb_fail_errno(error, "cannot hold the fabric");
    }
    memcpy(array_pointer, &array, sizeof array);
    return true;
}

static bool is_below(uint32_t count, uint32_t most, const char *things, struct vb_error *error)
{
    return count < most || vb_fail_usage(error, "more than %u %s", most, things);
}

bool vb_check_name(const char *name, struct vb_error *error)
{
    size_t length = 0;
    while (isalnum((uint8_t)name[length]) || name[length] == '_' ||
           (length > 0 && (name[length] == '-' || name[length] == '.'))) {
        length++;
    }
    return (length > 0 && length < VB_NODE_NAME_MAX && name[length] == '\0') ||
           vb_fail_usage(error,
                         "bad name '%.100s': a name is 1 to %d letters, digits, '_', '.' and '-', "
                         "and starts with neither of the last two",
                         name, VB_NODE_NAME_MAX - 1);
}

static bool is_new_name(const struct vb_builder *builder, const char *name)
{
    return vb_check_name(name, builder->error) &&
           (vb_name_index_find(&builder->boxes, name) == VB_NONE ||
            vb_fail_usage(builder->error, "the name '%s' is used twice", name));
}

static bool is_new_device(const struct vb_builder *builder, uint32_t host, const char *name)
{
    const struct vb_graph *graph = builder->graph;
    const struct vb_graph_host *owner = &graph->hosts[host];
    bool taken = false;
    for (uint32_t i = 0; i < owner->node_count; i++) {
        const struct vb_node *node = &graph->nodes[owner->first_node + i];
        taken |= strcasecmp(node->name, name) == 0;
        for (uint32_t j = 0; j < node->virtual_functions; j++) {
            taken |= strcasecmp(graph->functions[node->first_function + j].name, name) == 0;
        }
    }
    return vb_check_name(name, builder->error) &&
           (!taken || vb_fail_usage(builder->error, "%s has two devices '%s'", owner->name, name));
}

bool vb_add_host(struct vb_builder *builder, const char *name)
{
    struct vb_graph *graph = builder->graph;
    const uint32_t index = graph->host_count;
    if (!is_below(index, VB_GRAPH_HOSTS_MAX, "hosts", builder->error) ||
        !is_new_name(builder, name) ||
        !vb_grow(&graph->hosts, index, sizeof *graph->hosts, builder->error)) {
        return false;
    }
    struct vb_graph_host *host = &graph->hosts[graph->host_count++];
    *host = (struct vb_graph_host){
        .first_node = graph->node_count, .nvlink_domain = index, .system = VB_NO_SYSTEM};
    memcpy(host->name, name, strlen(name) + 1);
    return vb_name_index_add(&builder->boxes, index, builder->error);
}

uint64_t vb_usual_guid(const struct vb_graph *graph, uint32_t node)
{
    return node < graph->adapter_count ? first_adapter_guid + node
                                       : first_box_guid + node - graph->adapter_count;
}

uint64_t vb_usual_port_guid(const struct vb_node *node, uint32_t number)
{
    const bool shared = node->kind == VB_NODE_SWITCH || number == 0;
    return node->guid + (shared ? 0 : (uint64_t)(number - 1) * VB_GRAPH_NODES_MAX);
}

uint64_t vb_usual_function_guid(uint32_t function)
{
    return first_function_guid + function;
}

void vb_set_guid(struct vb_graph *graph, struct vb_node *node, uint64_t guid)
{
    node->guid = node->system_guid = guid;
    for (uint32_t number = 0; number <= node->port_count; number++) {
        graph->ports[node->first_port + number].guid = vb_usual_port_guid(node, number);
    }
}

void vb_set_rate(struct vb_graph *graph, const struct vb_node *node, struct vb_link_rate rate)
{
    for (uint32_t number = 0; number <= node->port_count; number++) {
        struct vb_port *port = &graph->ports[node->first_port + number];
        port->supported = port->most = rate;
    }
}

static bool add_node(struct vb_builder *builder, const char *name, enum vb_node_kind kind,
                     uint32_t ports)
{
    struct vb_graph *graph = builder->graph;
    if (ports > VB_NODE_PORTS_MAX) {
        return vb_fail_usage(builder->error, "%s would have %u ports; a node has at most %d", name,
                             ports, VB_NODE_PORTS_MAX);
    }
    if (!is_below(graph->node_count, VB_GRAPH_NODES_MAX, "adapters and switches", builder->error) ||
        !is_below(graph->port_count + ports, VB_GRAPH_PORTS_MAX, "ports", builder->error) ||
        !vb_grow(&graph->nodes, graph->node_count, sizeof *graph->nodes, builder->error) ||
        !vb_grow(&builder->node_lines, graph->node_count, sizeof(uint32_t), builder->error)) {
        return false;
    }
    builder->node_lines[graph->node_count] = builder->line != NULL ? *builder->line : 0;
    struct vb_node *node = &graph->nodes[graph->node_count];
    *node = (struct vb_node){.kind = (uint8_t)kind,
                             .port_count = (uint8_t)ports,
                             .rail = VB_NO_RAIL,
                             .vendor_id = VB_VERBS_VENDOR,
                             .host = VB_NONE,
                             .first_port = graph->port_count};
    memcpy(node->name, name, strlen(name) + 1);
    for (uint32_t number = 0; number <= ports; number++) {
        if (!vb_grow(&graph->ports, graph->port_count, sizeof *graph->ports, builder->error)) {
            return false;
        }
        graph->ports[graph->port_count++] = (struct vb_port){.node = graph->node_count,
                                                             .peer = VB_NONE,
                                                             .mtu = VB_MTU_4096,
                                                             .number = (uint8_t)number};
    }
    graph->node_count++;
    return true;
}

static bool fit_card(struct vb_builder *builder, size_t model)
{
    const struct vb_adapter_model *card = vb_adapter_model(model);
    const enum vb_link_layer link_layer = builder->graph->link_layer;
    const bool fits = card->rate[link_layer].lanes != 0;
    if (!fits && !builder->keeps_misfits) {
        return vb_fail_usage(builder->error, "adapter %s has no %s link layer; it supports only %s",
                             card->name, vb_link_layer_names[link_layer],
                             vb_link_layer_names[card->default_link_layer]);
    }
    struct vb_node *node = vb_last_node(builder);
    node->model = (uint8_t)model;
    node->device_id = card->pci_device;
    node->pcie_generation = card->pcie_generation;
    node->pcie_lanes = card->pcie_lanes;
    vb_set_rate(builder->graph, node, card->rate[fits ? link_layer : card->default_link_layer]);
    return true;
}

bool vb_add_adapter(struct vb_builder *builder, const char *name, size_t model, uint32_t ports)
{
    struct vb_graph *graph = builder->graph;
    const uint32_t owner = graph->host_count - 1;
    struct vb_graph_host *host = &graph->hosts[owner];
    if (!is_below(host->node_count, VB_HOST_ADAPTERS_MAX, "adapters on a host", builder->error) ||
        !is_new_device(builder, owner, name) || !add_node(builder, name, VB_NODE_ADAPTER, ports)) {
        return false;
    }
    struct vb_node *node = vb_last_node(builder);
    char description[2 * VB_NODE_NAME_MAX];
    snprintf(description, sizeof description, "%s %s", host->name, name);
    memcpy(node->description, description, strnlen(description, VB_NODE_NAME_MAX));
    node->host = owner;
    host->node_count++;
    vb_set_guid(graph, node, vb_usual_guid(graph, graph->adapter_count++));
    return fit_card(builder, model);
}

bool vb_add_function(struct vb_builder *builder, const char *name, uint32_t node)
{
    struct vb_graph *graph = builder->graph;
    struct vb_node *adapter = &graph->nodes[node];
    const uint32_t index = graph->function_count;
    uint32_t on_host = 0;
    for (uint32_t i = graph->hosts[adapter->host].first_node; i <= node; i++) {
        on_host += graph->nodes[i].virtual_functions;
    }
    if (!is_below(index, VB_GRAPH_FUNCTIONS_MAX, "virtual functions", builder->error) ||
        !is_below(on_host, VB_HOST_FUNCTIONS_MAX, "virtual functions on a host", builder->error) ||
        !is_below(adapter->virtual_functions, VB_ADAPTER_FUNCTIONS_MAX,
                  "virtual functions on an adapter", builder->error) ||
        !is_new_device(builder, adapter->host, name) ||
        !vb_grow(&graph->functions, index, sizeof *graph->functions, builder->error)) {
        return false;
    }
    struct vb_function *function = &graph->functions[graph->function_count++];
    *function = (struct vb_function){.guid = vb_usual_function_guid(index), .node = node};
    memcpy(function->name, name, strlen(name) + 1);
    adapter->first_function = index - adapter->virtual_functions++;
    return true;
}

uint32_t vb_shape_ports(const struct vb_box_shape *shape)
{
    return shape->ports != 0 ? shape->ports
                             : vb_switch_model(shape->model)->ports * (shape->split ? 2U : 1U);
}

static bool fit_switch(struct vb_builder *builder, const struct vb_box_shape *shape)
{
    const struct vb_switch_model *model = vb_switch_model(shape->model);
    struct vb_node *node = vb_last_node(builder);
    if (model->link_layer != builder->graph->link_layer) {
        return vb_fail_usage(builder->error, "switch model %s is for %s, but the link layer is %s",
                             model->name, vb_link_layer_names[model->link_layer],
                             vb_link_layer_names[builder->graph->link_layer]);
    }
    node->model = (uint8_t)shape->model;
    node->device_id = model->device_id;
    node->enhanced_port0 = shape->kind == VB_NODE_SWITCH;
    node->latency_ns = model->latency_ns;
    node->port_buffer_bytes = model->port_buffer_bytes >> shape->split;
    vb_set_rate(builder->graph, node,
                (struct vb_link_rate){model->fastest, (uint8_t)(model->lanes >> shape->split)});
    return true;
}

bool vb_add_box(struct vb_builder *builder, const char *name, const struct vb_box_shape *shape)
{
    struct vb_graph *graph = builder->graph;
    const uint32_t index = graph->node_count;
    if (!is_new_name(builder, name) ||
        !add_node(builder, name, shape->kind, vb_shape_ports(shape))) {
        return false;
    }
    struct vb_node *node = vb_last_node(builder);
    memcpy(node->description, node->name, sizeof node->name);
    vb_set_guid(graph, node, vb_usual_guid(graph, index));
    return (shape->kind == VB_NODE_ADAPTER ? fit_card(builder, shape->model)
                                           : fit_switch(builder, shape)) &&
           vb_name_index_add(&builder->boxes, VB_BOX_NODE + index, builder->error);
}

static bool is_free(const struct vb_builder *builder, uint32_t port)
{
    const struct vb_graph *graph = builder->graph;
    char name[VB_PORT_NAME_MAX];
    char peer[VB_PORT_NAME_MAX];
    return graph->ports[port].peer == VB_NONE ||
           vb_fail_usage(builder->error, "port %s is cabled twice: it already goes to %s",
                         vb_graph_port_name(graph, port, name),
                         vb_graph_port_name(graph, graph->ports[port].peer, peer));
}

bool vb_add_cable(struct vb_builder *builder, uint32_t port, uint32_t peer, uint32_t cable_cm)
{
    struct vb_port *ports = builder->graph->ports;
    if (port == peer) {
        char name[VB_PORT_NAME_MAX];
        return vb_fail_usage(builder->error, "port %s is cabled to itself",
                             vb_graph_port_name(builder->graph, port, name));
    }
    if (!is_free(builder, port) || !is_free(builder, peer)) {
        return false;
    }
    ports[port].peer = peer;
    ports[peer].peer = port;
    ports[port].cable_cm = ports[peer].cable_cm = cable_cm;
    return true;
}
