/* The checks work on a copy of the graph, and each mends there what it finds. So later checks do
 * not report a fault's consequences, and the mended copy is what costs are measured against. */
#pragma once

#include "check/check.h"
#include "plan/tiers.h"

#define VB_DEVICE_LIST_MAX 320

/* What a mend replaced: some bytes of the copy or, with a size of 0, a port's peer. */
struct vb_mend {
    size_t place;
    uint32_t old;
    uint8_t size;
};

enum vb_effect {
    VB_MEASURABLE, /* By simulation, if it was mended. */
    VB_STOPS_JOBS,
};

/* All the faults with one title. */
struct vb_finding {
    json_t *json;
    json_t *named; /* The set of its ports and devices. */
    enum vb_effect effect;
    struct vb_mend *mends;
    uint32_t mend_count;
    uint32_t device_count;
    char devices[VB_DEVICE_LIST_MAX];
    struct vb_finding *next;
};

struct vb_checker {
    const struct vb_check_input *input;
    const struct vb_graph *given;
    struct vb_graph graph;
    struct vb_tiers tiers;
    struct vb_finding *findings;
    json_t *notes;
};

_Noreturn void vb_check_out_of_memory(void);
/* Zeroed, with room for one more. If memory runs out, the process ends. */
void *vb_check_allocate(size_t count, size_t size);

/* One allocation, which starts at `ports`. */
struct vb_graph vb_copy_graph(const struct vb_graph *graph);

/* Finds the finding with this title, or starts it. */
struct vb_finding *vb_finding(struct vb_checker *checker, const char *kind, const char *title, ...)
    VB_PRINTF(3, 4);
void vb_findings_free(struct vb_finding *findings);
/* The last fix that is given stands. */
void vb_advise(struct vb_finding *finding, const char *fix, ...) VB_PRINTF(2, 3);
/* Adds a device to those that a fix names, and gives "leaf1, leaf2, leaf3 and 5 more". */
const char *vb_list_device(struct vb_finding *finding, const char *name);

/* Adds one occurrence of the fault. */
void vb_add_item(struct vb_finding *finding, const char *detail, ...) VB_PRINTF(2, 3);
/* Adds a port to the last occurrence; VB_NONE adds nothing. */
void vb_add_port(struct vb_finding *finding, const struct vb_graph *graph, uint32_t port);
/* Both ends of its cable. */
void vb_add_link(struct vb_finding *finding, const struct vb_graph *graph, uint32_t port);

/* These last to the end of the enclosing block. */
#define VB_PORT_NAME(graph, port) vb_graph_port_name(graph, port, (char[VB_PORT_NAME_MAX]){0})
#define VB_NODE_NAME(graph, node) vb_graph_node_name(graph, node, (char[VB_PORT_NAME_MAX]){0})

/* Cables two ports together, and frees those that they went to. `peer` may be VB_NONE. */
void vb_plug(struct vb_graph *graph, uint32_t port, uint32_t peer);

/* Call this before changing a field of a node or a port, of at most four bytes. */
void vb_remember(const struct vb_checker *checker, struct vb_finding *finding, const void *field,
                 size_t size);
/* Records that, as found, the port goes to `peer`. */
void vb_remember_cable(struct vb_finding *finding, uint32_t port, uint32_t peer);
void vb_mend_cable(struct vb_checker *checker, struct vb_finding *finding, uint32_t port,
                   uint32_t peer);
void vb_mend_rate(struct vb_checker *checker, struct vb_finding *finding, uint32_t node,
                  struct vb_link_rate rate);
/* Gives a node the model, the slot and the rate of `example`, a node of `source`. */
void vb_mend_model(struct vb_checker *checker, struct vb_finding *finding, uint32_t node,
                   const struct vb_graph *source, uint32_t example);
/* Puts a finding's faults back, in a copy of the mended graph. */
void vb_undo(struct vb_graph *copy, const struct vb_finding *finding);

/* "connectx-7", or "device 0x1013" for hardware that the catalog lacks. Returns `name`. */
const char *vb_model_name(const struct vb_node *node, char name[VB_NODE_NAME_MAX]);
#define VB_MODEL_NAME(node) vb_model_name(node, (char[VB_NODE_NAME_MAX]){0})
