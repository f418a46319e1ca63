/* A running fabric has tables to judge. For any other, these are the routes that it would get. */
#include "check/checks.h"
#include "routing/loops.h"
#include "routing/tables.h"

#include <stdlib.h>

enum {
    /* Managers differ in which of two equal ways they take, so both count. With more destinations
     * than this, every manager takes both. */
    FEW_DESTINATIONS = 1024
};

static void report(struct vb_checker *checker, const uint32_t *ports, uint32_t length)
{
    const struct vb_graph *graph = checker->given;
    if (length == 0) {
        return;
    }
    struct vb_finding *finding =
        checker->input->live != NULL
            ? vb_finding(checker, "credit-loop", "Links in a credit loop, which can deadlock")
            : vb_finding(checker, "credit-loop",
                         "Links in a credit loop under %s routing, which can deadlock",
                         vb_routing_engine_names[checker->input->engine]);
    vb_advise(finding, "Route with up-down (in OpenSM, updn), or recable the loop as a tree.");
    for (uint32_t i = 0; i < length; i++) {
        vb_add_item(finding, "what leaves %s waits for credits of %s",
                    VB_PORT_NAME(graph, ports[i]), VB_PORT_NAME(graph, ports[(i + 1) % length]));
        vb_add_link(finding, graph, ports[i]);
    }
}

static void add_routes(const struct vb_mesh *mesh, const struct vb_routing *routing,
                       struct vb_dependencies *dependencies)
{
    const struct vb_graph *graph = &mesh->graph;
    const uint32_t variants = graph->adapter_count <= FEW_DESTINATIONS ? 2 : 1;
    uint8_t *row = vb_check_allocate(mesh->count, 1);
    for (uint32_t port = 0;
         port < graph->port_count && graph->ports[port].node < graph->adapter_count; port++) {
        for (uint32_t variant = 0; graph->ports[port].peer != VB_NONE && variant < variants;
             variant++) {
            for (uint32_t column = 0; column < mesh->count; column++) {
                const uint8_t number =
                    vb_routing_static_hop(routing, mesh->nodes[column], port, variant);
                row[column] = number != 0 ? number : VB_NO_ROUTE;
            }
            vb_dependencies_add(dependencies, row);
        }
    }
    free(row);
}

void vb_check_credit_loops(struct vb_checker *checker)
{
    const struct vb_check_live *live = checker->input->live;
    if (live != NULL) {
        report(checker, live->loop, live->loop_length);
        return;
    }
    struct vb_mesh mesh;
    struct vb_routing *routing = vb_routing_new(checker->given, checker->input->engine, NULL);
    struct vb_dependencies *dependencies =
        vb_mesh_init(&mesh, checker->given, NULL) ? vb_dependencies_new(&mesh) : NULL;
    if (routing == NULL || dependencies == NULL) {
        vb_check_out_of_memory();
    }
    add_routes(&mesh, routing, dependencies);
    const uint32_t *ports = NULL;
    const uint32_t length = vb_dependencies_find_loop(dependencies, &ports);
    report(checker, ports, length);
    vb_dependencies_free(dependencies);
    vb_mesh_free(&mesh);
    vb_routing_free(routing);
}
