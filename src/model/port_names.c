#include "model/port_names.h"

#include "model/words.h"

#include <stdio.h>
#include <string.h>

const char *vb_box_name(const void *graph, size_t box)
{
    const struct vb_graph *in = graph;
    return (box & VB_BOX_NODE) != 0 ? in->nodes[box - VB_BOX_NODE].name : in->hosts[box].name;
}

static uint32_t nth_box(const struct vb_graph *graph, size_t index)
{
    return index < graph->host_count
               ? (uint32_t)index
               : VB_BOX_NODE + graph->adapter_count + (uint32_t)(index - graph->host_count);
}

static const char *nth_box_name(const void *choices, size_t index)
{
    const struct vb_graph *graph = choices;
    const size_t count = (size_t)graph->host_count + graph->node_count - graph->adapter_count;
    return index < count ? vb_box_name(graph, nth_box(graph, index)) : NULL;
}

bool vb_index_boxes(struct vb_name_index *boxes, const struct vb_graph *graph,
                    struct vb_error *error)
{
    *boxes = (struct vb_name_index){.name = vb_box_name, .owner = graph};
    bool added = true;
    for (size_t index = 0; added && nth_box_name(graph, index) != NULL; index++) {
        added = vb_name_index_add(boxes, nth_box(graph, index), error);
    }
    return added;
}

bool vb_find_box(const struct vb_graph *graph, const struct vb_name_index *boxes, const char *name,
                 uint32_t *box, struct vb_error *error)
{
    *box = boxes != NULL ? vb_name_index_find(boxes, name) : VB_NONE;
    size_t index = 0;
    if (*box == VB_NONE && vb_pick("host or switch", name, nth_box_name, graph, &index, error)) {
        *box = nth_box(graph, index);
    }
    return *box != VB_NONE;
}

struct devices {
    const struct vb_node *nodes;
    uint32_t count;
};

static const char *device_name(const void *choices, size_t index)
{
    const struct devices *devices = choices;
    return index < devices->count ? devices->nodes[index].name : NULL;
}

static bool find_device(const struct vb_graph *graph, const struct vb_graph_host *host,
                        const char *name, uint32_t *node, struct vb_error *error)
{
    const struct devices devices = {&graph->nodes[host->first_node], host->node_count};
    char what[VB_NODE_NAME_MAX + 16];
    size_t index = 0;
    snprintf(what, sizeof what, "adapter of %s", host->name);
    const bool found = vb_pick(what, name, device_name, &devices, &index, error);
    *node = host->first_node + (uint32_t)index;
    return found;
}

bool vb_find_port(const struct vb_graph *graph, const struct vb_name_index *boxes, const char *name,
                  uint32_t *port, struct vb_error *error)
{
    char copy[VB_PORT_NAME_MAX];
    char *rest = copy;
    if (snprintf(copy, sizeof copy, "%s", name) >= (int)sizeof copy || strchr(name, '/') == NULL) {
        return vb_fail_usage(error, "'%.140s' is not a port; write node1/mlx5_0 or leaf1/7", name);
    }
    uint32_t box = 0;
    if (!vb_find_box(graph, boxes, strsep(&rest, "/"), &box, error)) {
        return false;
    }
    uint32_t node = box - VB_BOX_NODE;
    if (box < VB_BOX_NODE &&
        !find_device(graph, &graph->hosts[box], strsep(&rest, "/"), &node, error)) {
        return false;
    }

    const struct vb_node *owner = &graph->nodes[node];
    uint32_t number = 1;
    if (rest != NULL && (!vb_parse_count(rest, owner->port_count, &number) || number == 0)) {
        return vb_fail_usage(error, "no port '%s': %s has ports 1 to %u", name, owner->name,
                             owner->port_count);
    }
    *port = owner->first_port + number;
    return true;
}
