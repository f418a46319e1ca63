#include "check/findings.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEVICES_LISTED = 4
};

void vb_check_out_of_memory(void)
{
    vb_warn("cannot hold the fabric: out of memory");
    exit(VB_EXIT_FAILED);
}

void *vb_check_allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (memory == NULL) {
        vb_check_out_of_memory();
    }
    return memory;
}

struct vb_graph vb_copy_graph(const struct vb_graph *graph)
{
    const size_t port_bytes = graph->port_count * sizeof *graph->ports;
    const size_t node_bytes = graph->node_count * sizeof *graph->nodes;
    const size_t host_bytes = graph->host_count * sizeof *graph->hosts;
    char *block = vb_check_allocate(port_bytes + node_bytes + host_bytes, 1);
    struct vb_graph copy = *graph;
    copy.ports = memcpy(block, graph->ports, port_bytes);
    copy.nodes = memcpy(block + port_bytes, graph->nodes, node_bytes);
    copy.hosts = memcpy(block + port_bytes + node_bytes, graph->hosts, host_bytes);
    return copy;
}

struct vb_finding *vb_finding(struct vb_checker *checker, const char *kind, const char *title, ...)
{
    va_list arguments;
    va_start(arguments, title);
    json_t *text = json_vsprintf(title, arguments);
    va_end(arguments);
    struct vb_finding **link = &checker->findings;
    while (*link != NULL && !json_equal(json_object_get((*link)->json, "title"), text)) {
        link = &(*link)->next;
    }
    if (*link == NULL) {
        *link = vb_check_allocate(1, sizeof **link);
        (*link)->named = json_object();
        (*link)->json = json_pack("{ss sO si sn sn s[] s[]}", "kind", kind, "title", text, "count",
                                  0, "fix", "cost", "ports", "items");
    }
    json_decref(text);
    return *link;
}

void vb_findings_free(struct vb_finding *findings)
{
    while (findings != NULL) {
        struct vb_finding *next = findings->next;
        json_decref(findings->json);
        json_decref(findings->named);
        free(findings->mends);
        free(findings);
        findings = next;
    }
}

void vb_advise(struct vb_finding *finding, const char *fix, ...)
{
    va_list arguments;
    va_start(arguments, fix);
    json_object_set_new(finding->json, "fix", json_vsprintf(fix, arguments));
    va_end(arguments);
}

static bool is_new(struct vb_finding *finding, const char *name)
{
    return json_object_get(finding->named, name) == NULL &&
           json_object_set_new(finding->named, name, json_true()) == 0;
}

const char *vb_list_device(struct vb_finding *finding, const char *name)
{
    if (!is_new(finding, name)) {
        return finding->devices;
    }
    const char *more = strstr(finding->devices, " and ");
    const size_t used = more != NULL ? (size_t)(more - finding->devices) : strlen(finding->devices);
    const size_t room = sizeof finding->devices - used;
    if (++finding->device_count <= DEVICES_LISTED) {
        snprintf(finding->devices + used, room, "%s%s", used > 0 ? ", " : "", name);
    } else {
        snprintf(finding->devices + used, room, " and %u more",
                 finding->device_count - DEVICES_LISTED);
    }
    return finding->devices;
}

void vb_add_item(struct vb_finding *finding, const char *detail, ...)
{
    json_t *items = json_object_get(finding->json, "items");
    va_list arguments;
    va_start(arguments, detail);
    json_array_append_new(
        items, json_pack("{s[] so}", "ports", "detail", json_vsprintf(detail, arguments)));
    va_end(arguments);
    json_integer_set(json_object_get(finding->json, "count"), (json_int_t)json_array_size(items));
}

void vb_add_port(struct vb_finding *finding, const struct vb_graph *graph, uint32_t port)
{
    if (port == VB_NONE) {
        return;
    }
    const json_t *items = json_object_get(finding->json, "items");
    json_t *name = json_string(VB_PORT_NAME(graph, port));
    if (is_new(finding, json_string_value(name))) {
        json_array_append(json_object_get(finding->json, "ports"), name);
    }
    json_array_append_new(
        json_object_get(json_array_get(items, json_array_size(items) - 1), "ports"), name);
}

void vb_add_link(struct vb_finding *finding, const struct vb_graph *graph, uint32_t port)
{
    vb_add_port(finding, graph, port);
    vb_add_port(finding, graph, graph->ports[port].peer);
}

const char *vb_model_name(const struct vb_node *node, char name[VB_NODE_NAME_MAX])
{
    const bool is_adapter = node->kind == VB_NODE_ADAPTER;
    if (node->device_id != (is_adapter ? vb_adapter_model(node->model)->pci_device
                                       : vb_switch_model(node->model)->device_id)) {
        snprintf(name, VB_NODE_NAME_MAX, "device 0x%04x", node->device_id);
    } else {
        snprintf(name, VB_NODE_NAME_MAX, "%s",
                 is_adapter ? vb_adapter_model(node->model)->name
                            : vb_switch_model(node->model)->name);
    }
    return name;
}
