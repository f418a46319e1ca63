/* Puts a graph together, for the generators and the readers. All hosts and their adapters come
 * first. Errors give the cause; the caller knows the place. */
#pragma once

#include "model/graph.h"
#include "model/name_index.h"

#define VB_GRAPH_HOSTS_MAX (1U << 18)
#define VB_GRAPH_NODES_MAX (1U << 19)
#define VB_GRAPH_PORTS_MAX (1U << 22)
#define VB_GRAPH_FUNCTIONS_MAX (1U << 18)
#define VB_HOST_ADAPTERS_MAX 64
#define VB_HOST_FUNCTIONS_MAX 1024
#define VB_ADAPTER_FUNCTIONS_MAX 127
#define VB_SUBNETS_MAX 255
#define VB_PLANES_MAX 4
#define VB_CABLE_CM 500
#define VB_GRAPH_LID_MAX 0xbfff
#define VB_GRAPH_LMC_MAX 7
#define VB_VENDOR_ID_MAX 0xffffff

struct vb_builder {
    struct vb_graph *graph;
    struct vb_error *error;
    struct vb_name_index boxes;
    /* The command line's choices, which win over a file's. */
    uint32_t adapter; /* A model, or VB_NONE. */
    bool link_layer_chosen;
    bool keeps_misfits;
    /* A reader's present line, or NULL. vb_builder_finish sets it to that of a node at fault. */
    uint32_t *line;
    uint32_t *node_lines;
};

void vb_builder_init(struct vb_builder *builder, struct vb_graph *graph, struct vb_error *error);
void vb_builder_free(struct vb_builder *builder);
/* Works out subnets and tiers, and checks that GUIDs are unique. */
bool vb_builder_finish(struct vb_builder *builder);

/* Makes room for one more item in an array that only ever grows through this function. */
bool vb_grow(void *array_pointer, uint32_t count, size_t size, struct vb_error *error);

bool vb_check_name(const char *name, struct vb_error *error);

/* Each adds to the end of its array; an adapter goes to the last host. */
bool vb_add_host(struct vb_builder *builder, const char *name);
bool vb_add_adapter(struct vb_builder *builder, const char *name, size_t model, uint32_t ports);
bool vb_add_function(struct vb_builder *builder, const char *name, uint32_t node);

struct vb_box_shape {
    enum vb_node_kind kind;
    size_t model;
    uint32_t ports; /* 0 for the model's own. */
    bool split;     /* Twice the ports, with half the lanes each. */
};

uint32_t vb_shape_ports(const struct vb_box_shape *shape);
/* Adds a node that is on no host. */
bool vb_add_box(struct vb_builder *builder, const char *name, const struct vb_box_shape *shape);

static inline struct vb_node *vb_last_node(const struct vb_builder *builder)
{
    return &builder->graph->nodes[builder->graph->node_count - 1];
}

/* The port that a node's own LID is on: a switch's port 0, or another node's first. */
static inline uint32_t vb_addressed_port(const struct vb_node *node)
{
    return node->first_port + (node->kind != VB_NODE_SWITCH);
}

/* What a description may hold, whatever the locale. */
static inline bool vb_is_printable(char letter)
{
    return letter >= ' ' && letter <= '~';
}

/* The GUIDs that a node, a port and a virtual function have unless a file gives others. */
uint64_t vb_usual_guid(const struct vb_graph *graph, uint32_t node);
uint64_t vb_usual_port_guid(const struct vb_node *node, uint32_t number);
uint64_t vb_usual_function_guid(uint32_t function);

/* Gives the node and its ports GUIDs that follow from `guid`. */
void vb_set_guid(struct vb_graph *graph, struct vb_node *node, uint64_t guid);
/* Sets what each port of the node supports. */
void vb_set_rate(struct vb_graph *graph, const struct vb_node *node, struct vb_link_rate rate);

bool vb_add_cable(struct vb_builder *builder, uint32_t port, uint32_t peer, uint32_t cable_cm);
