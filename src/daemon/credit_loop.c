#include "daemon/credit_loop.h"

#include "live/fabric/tables.h"
#include "routing/loops.h"

#include <stdlib.h>
#include <string.h>

struct search {
    const struct vb_fabric *fabric;
    struct vb_mesh mesh;
    struct vb_dependencies *dependencies;
    uint8_t *subnets; /* By column. */
    uint8_t *row;
};

static void add_row(struct search *search, uint32_t lid, uint8_t subnet)
{
    const uint8_t *stored = vb_linear_row(search->fabric, lid);
    for (uint32_t column = 0; column < search->mesh.count; column++) {
        search->row[column] =
            search->subnets[column] == subnet ? (uint8_t)~stored[column] : VB_NO_ROUTE;
    }
    vb_dependencies_add(search->dependencies, search->row);
}

/* Only management packets, which need no credits, go to switches themselves. */
static void add_destination(struct search *search, uint32_t port)
{
    const struct vb_fabric *fabric = search->fabric;
    const struct vb_port_state *state = vb_port_state(fabric, port);
    const uint32_t node = vb_fabric_port(fabric, vb_cable_port(fabric, port))->node;
    if (state->logical != VB_PORT_ACTIVE || vb_fabric_node(fabric, node)->kind == VB_NODE_SWITCH) {
        return;
    }
    if (vb_fabric_is_ethernet(fabric) && state->adapter != VB_NO_ADAPTER) {
        add_row(search, vb_ethernet_row(state->adapter), state->subnet);
    }
    const uint32_t end = (uint32_t)vb_min(state->lid + (1U << state->lmc), VB_MULTICAST_LID_FIRST);
    for (uint32_t lid = state->lid; lid != 0 && lid < end; lid++) {
        add_row(search, lid, state->subnet);
    }
}

static bool find(struct search *search, struct vb_credit_loop *loop)
{
    const struct vb_fabric *fabric = search->fabric;
    for (uint32_t column = 0; column < search->mesh.count; column++) {
        search->subnets[column] = vb_fabric_node(fabric, search->mesh.nodes[column])->subnet;
    }
    for (uint32_t port = 0; port < fabric->port_count + fabric->function_count; port++) {
        add_destination(search, port);
    }
    const uint32_t *ports = NULL;
    const uint32_t length = vb_dependencies_find_loop(search->dependencies, &ports);
    if (length > 0 && (loop->ports = malloc(length * sizeof *ports)) != NULL) {
        memcpy(loop->ports, ports, length * sizeof *ports);
        loop->length = length;
    }
    return loop->length == length;
}

bool vb_credit_loop_find(const struct vb_fabric *fabric, struct vb_credit_loop *loop)
{
    const struct vb_graph graph = vb_fabric_graph(fabric);
    struct search search = {.fabric = fabric,
                            .subnets = malloc(fabric->switch_count + 1),
                            .row = malloc(fabric->switch_count + 1)};
    *loop = (struct vb_credit_loop){0};
    const bool done = vb_mesh_init(&search.mesh, &graph, NULL) &&
                      (search.dependencies = vb_dependencies_new(&search.mesh)) != NULL &&
                      search.subnets != NULL && search.row != NULL && find(&search, loop);
    vb_dependencies_free(search.dependencies);
    vb_mesh_free(&search.mesh);
    free(search.subnets);
    free(search.row);
    return done;
}

void vb_credit_loop_print(const struct vb_fabric *fabric, const struct vb_credit_loop *loop,
                          FILE *stream)
{
    const struct vb_graph graph = vb_fabric_graph(fabric);
    for (uint32_t i = 0; i < loop->length; i++) {
        char name[VB_PORT_NAME_MAX];
        fprintf(stream, "%s%s", i > 0 ? " -> " : "",
                vb_graph_port_name(&graph, loop->ports[i], name));
    }
    fputc('\n', stream);
}
