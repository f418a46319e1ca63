/* A graph as a fabric file that is cabled by hand. It leaves out what the reader would assume. */
#include "model/design/builder.h"
#include "model/export/export.h"
#include "model/files/partition_draft.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* Quotes whatever some YAML reader might take for anything but text. */
static void write_text(FILE *out, const char *before, const char *text)
{
    static const char *const keywords[] = {"null", "true", "false", "yes", "no", "on", "off"};
    bool plain = isalpha((uint8_t)*text);
    for (const char *at = text; *at != '\0'; at++) {
        plain &= isalnum((uint8_t)*at) || strchr("_-./", *at) != NULL;
    }
    for (size_t i = 0; i < VB_COUNT(keywords); i++) {
        plain &= strcasecmp(text, keywords[i]) != 0;
    }
    fprintf(out, "%s%s", before, plain ? text : "'");
    for (const char *at = text; !plain && *at != '\0'; at++) {
        fprintf(out, "%s%c", *at == '\'' ? "'" : "", *at);
    }
    fputs(plain ? "" : "'", out);
}

static void write_number(FILE *out, const char *key, unsigned number, unsigned usual)
{
    if (number != usual) {
        fprintf(out, ", %s: %u", key, number);
    }
}

static void write_hex(FILE *out, const char *key, uint64_t number, uint64_t usual)
{
    if (number != usual) {
        fprintf(out, ", %s: 0x%0*" PRIx64, key, number > UINT32_MAX ? 16 : 4, number);
    }
}

static void write_flag(FILE *out, const char *key, bool flag, bool usual)
{
    if (flag != usual) {
        fprintf(out, ", %s: %s", key, flag ? "true" : "false");
    }
}

static bool same_rate(struct vb_link_rate one, struct vb_link_rate other)
{
    return one.speed == other.speed && one.lanes == other.lanes;
}

static void write_rate(FILE *out, struct vb_link_rate rate, struct vb_link_rate usual)
{
    if (!same_rate(rate, usual)) {
        fprintf(out, ", rate: %ux%s", rate.lanes, vb_speed_info(rate.speed)->name);
    }
}

static void write_mtu(FILE *out, uint8_t code, uint8_t usual)
{
    write_number(out, "mtu", 128U << code, 128U << usual);
}

static void write_identity(FILE *out, const struct vb_graph *graph, uint32_t index,
                           uint16_t device_id, struct vb_link_rate rate)
{
    const struct vb_node *node = &graph->nodes[index];
    char usual[VB_PORT_NAME_MAX];
    vb_graph_node_name(graph, index, usual);
    *strchrnul(usual, '/') = node->host != VB_NONE ? ' ' : '\0';
    if (strncmp(node->description, usual, VB_NODE_NAME_MAX) != 0) {
        write_text(out, ", description: ", node->description);
    }
    write_hex(out, "guid", node->guid, vb_usual_guid(graph, index));
    write_hex(out, "system_guid", node->system_guid, node->guid);
    write_hex(out, "vendor_id", node->vendor_id, VB_VERBS_VENDOR);
    write_hex(out, "device_id", node->device_id, device_id);
    write_number(out, "lid", graph->ports[vb_addressed_port(node)].lid, 0);
    write_number(out, "lmc", graph->ports[vb_addressed_port(node)].lmc, 0);
    write_rate(out, graph->ports[node->first_port].supported, rate);
    write_mtu(out, graph->ports[node->first_port].mtu, VB_MTU_4096);
}

static void write_functions(FILE *out, const struct vb_graph *graph, const struct vb_node *node)
{
    for (uint32_t i = 0; i < node->virtual_functions; i++) {
        const struct vb_function *function = &graph->functions[node->first_function + i];
        write_text(out, i == 0 ? ", virtual_functions: [{name: " : ", {name: ", function->name);
        write_hex(out, "guid", function->guid, vb_usual_function_guid(node->first_function + i));
        write_hex(out, "pkey", function->pkey, 0);
        fputs(i + 1 == node->virtual_functions ? "}]" : "}", out);
    }
}

static void write_adapter(FILE *out, const struct vb_graph *graph, uint32_t index)
{
    const struct vb_node *node = &graph->nodes[index];
    const struct vb_adapter_model *model = vb_adapter_model(node->model);
    write_text(out, node->host != VB_NONE ? "      - {name: " : "  - {name: ", node->name);
    fprintf(out, ", model: %s", model->name);
    write_number(out, "ports", node->port_count, 1);
    write_number(out, "rail", node->rail, VB_NO_RAIL);
    write_number(out, "plane", node->plane, 0);
    write_flag(out, "storage", node->north_south, false);
    write_number(out, "pcie_generation", node->pcie_generation, model->pcie_generation);
    write_number(out, "pcie_lanes", node->pcie_lanes, model->pcie_lanes);
    write_identity(out, graph, index, model->pci_device, model->rate[graph->link_layer]);
    write_functions(out, graph, node);
    fputs("}\n", out);
}

static void write_switch(FILE *out, const struct vb_graph *graph, uint32_t index)
{
    const struct vb_node *node = &graph->nodes[index];
    const struct vb_switch_model *model = vb_switch_model(node->model);
    const bool split = graph->ports[node->first_port].supported.lanes == model->lanes / 2;
    write_text(out, "  - {name: ", node->name);
    fprintf(out, ", model: %s", model->name);
    write_flag(out, "split", split, false);
    /* Always, so that the file still loads when someone tries a smaller model in it. */
    write_number(out, "ports", node->port_count, 0);
    if (node->latency_ns != model->latency_ns) {
        fprintf(out, ", latency: %uns", node->latency_ns);
    }
    write_number(out, "buffer", node->port_buffer_bytes, model->port_buffer_bytes >> split);
    write_flag(out, "enhanced_port0", node->enhanced_port0, node->kind == VB_NODE_SWITCH);
    write_identity(out, graph, index, model->device_id,
                   (struct vb_link_rate){model->fastest, (uint8_t)(model->lanes >> split)});
    fputs("}\n", out);
}

static void write_host(FILE *out, const struct vb_graph *graph, uint32_t index)
{
    const struct vb_graph_host *host = &graph->hosts[index];
    const struct vb_system_model *system = vb_system_model(host->system);
    write_text(out, "  - name: ", host->name);
    if (host->address != 0) {
        fprintf(out, "\n    address: %u.%u.%u.%u", host->address >> 24, host->address >> 16 & 0xff,
                host->address >> 8 & 0xff, host->address & 0xff);
    }
    if (system != NULL) {
        fprintf(out, "\n    system: %s", system->name);
    }
    if (host->nvlink_domain != index || (system != NULL && system->domain_hosts > 1)) {
        write_text(out, "\n    nvlink_domain: ", graph->hosts[host->nvlink_domain].name);
    }
    fputs("\n    adapters:\n", out);
    for (uint32_t i = 0; i < host->node_count; i++) {
        write_adapter(out, graph, host->first_node + i);
    }
}

/* Each kind's nodes are consecutive. */
static void write_boxes(FILE *out, const struct vb_graph *graph)
{
    static const char *const headings[] = {[VB_NODE_ADAPTER] = "aggregation_nodes:\n",
                                           [VB_NODE_SWITCH] = "switches:\n",
                                           [VB_NODE_ROUTER] = "routers:\n"};
    for (uint32_t i = graph->adapter_count; i < graph->node_count; i++) {
        const uint8_t kind = graph->nodes[i].kind;
        if (i == graph->adapter_count || kind != graph->nodes[i - 1].kind) {
            fputs(headings[kind], out);
        }
        (kind == VB_NODE_ADAPTER ? write_adapter : write_switch)(out, graph, i);
    }
}

/* A limit that both ends have goes on the link's line. */
static bool shares_rate(const struct vb_graph *graph, const struct vb_port *port)
{
    return port->peer != VB_NONE && same_rate(port->most, graph->ports[port->peer].most);
}

static void write_links(FILE *out, const struct vb_graph *graph)
{
    fputs("links:\n", out);
    for (uint32_t i = 0; i < graph->port_count; i++) {
        const struct vb_port *port = &graph->ports[i];
        char name[VB_PORT_NAME_MAX];
        if (port->peer == VB_NONE || port->peer < i) {
            continue;
        }
        write_text(out, "  - {from: ", vb_graph_port_name(graph, i, name));
        write_text(out, ", to: ", vb_graph_port_name(graph, port->peer, name));
        if (port->cable_cm != VB_CABLE_CM) {
            fprintf(out, ", length: %.12gm", port->cable_cm / 100.0);
        }
        if (shares_rate(graph, port)) {
            const struct vb_port *limited =
                same_rate(port->most, port->supported) ? &graph->ports[port->peer] : port;
            write_rate(out, limited->most, limited->supported);
        }
        fputs("}\n", out);
    }
}

static void write_ports(FILE *out, const struct vb_graph *graph)
{
    const char *heading = "ports:\n";
    for (uint32_t i = 0; i < graph->port_count; i++) {
        const struct vb_port *port = &graph->ports[i];
        const struct vb_node *node = &graph->nodes[port->node];
        const uint64_t guid = vb_usual_port_guid(node, port->number);
        const uint8_t mtu = graph->ports[node->first_port].mtu;
        const bool own_rate = !shares_rate(graph, port) && !same_rate(port->most, port->supported);
        const bool own_address = i != vb_addressed_port(node) && (port->lid | port->lmc) != 0;
        char name[VB_PORT_NAME_MAX];
        if (port->guid == guid && port->mtu == mtu && !own_rate && !own_address) {
            continue;
        }
        fputs(heading, out);
        heading = "";
        write_text(out, "  - {port: ", vb_graph_port_name(graph, i, name));
        write_hex(out, "guid", port->guid, guid);
        write_number(out, "lid", own_address ? port->lid : 0, 0);
        write_number(out, "lmc", own_address ? port->lmc : 0, 0);
        write_rate(out, port->most, own_rate ? port->supported : port->most);
        write_mtu(out, port->mtu, mtu);
        fputs("}\n", out);
    }
}

static void write_members(FILE *out, const struct vb_partitions *partitions, uint32_t index,
                          enum vb_membership membership)
{
    char opening[16];
    snprintf(opening, sizeof opening, ", %s: [", vb_membership_names[membership - 1]);
    const char *before = opening;
    for (size_t group = 0; group < VB_GROUP_COUNT; group++) {
        if (partitions->list[index].groups[group] == membership) {
            fprintf(out, "%s%s", before, vb_group_names[group]);
            before = ", ";
        }
    }
    for (uint32_t i = 0; i < partitions->member_count; i++) {
        const struct vb_member *member = &partitions->members[i];
        if (member->partition == index && member->membership == membership) {
            fprintf(out, "%s0x%016" PRIx64, before, member->guid);
            before = ", ";
        }
    }
    fputs(before == opening ? "" : "]", out);
}

static void write_partitions(FILE *out, const struct vb_partitions *partitions)
{
    for (uint32_t i = 0; i < partitions->count; i++) {
        const struct vb_partition *partition = &partitions->list[i];
        write_text(out, i == 0 ? "partitions:\n  - {name: " : "  - {name: ", partition->name);
        write_hex(out, "pkey", partition->pkey, 0);
        write_flag(out, "index0", partition->index0, false);
        write_flag(out, "ipoib", partition->ipoib, false);
        write_number(out, "service_level", partition->service_level, 0);
        write_mtu(out, partition->mtu, VB_GROUP_MTU_DEFAULT);
        write_number(out, "rate_code", partition->rate, VB_GROUP_RATE_DEFAULT);
        for (enum vb_membership kind = VB_MEMBER_LIMITED; kind <= VB_MEMBER_BOTH; kind++) {
            write_members(out, partitions, i, kind);
        }
        fputs("}\n", out);
    }
}

void vb_write_yaml(FILE *out, const struct vb_graph *graph)
{
    fprintf(out, "version: 1\nlink_layer: %s\nhosts:\n", vb_link_layer_names[graph->link_layer]);
    for (uint32_t i = 0; i < graph->host_count; i++) {
        write_host(out, graph, i);
    }
    write_boxes(out, graph);
    write_links(out, graph);
    write_ports(out, graph);
    write_partitions(out, &graph->partitions);
}
