/* Changes to the checker's graph, and the way back from them. */
#include "check/findings.h"
#include "model/design/builder.h"

#include <stdlib.h>
#include <string.h>

static void record(struct vb_finding *finding, struct vb_mend mend)
{
    struct vb_error error;
    if (!vb_grow(&finding->mends, finding->mend_count, sizeof mend, &error)) {
        vb_check_out_of_memory();
    }
    finding->mends[finding->mend_count++] = mend;
}

static void unplug(struct vb_port *ports, uint32_t port)
{
    if (ports[port].peer != VB_NONE) {
        ports[ports[port].peer].peer = VB_NONE;
        ports[port].peer = VB_NONE;
    }
}

void vb_plug(struct vb_graph *graph, uint32_t port, uint32_t peer)
{
    struct vb_port *ports = graph->ports;
    unplug(ports, port);
    if (peer != VB_NONE) {
        unplug(ports, peer);
        ports[port].peer = peer;
        ports[peer].peer = port;
        ports[port].cable_cm = ports[port].cable_cm != 0 ? ports[port].cable_cm : VB_CABLE_CM;
        ports[peer].cable_cm = ports[port].cable_cm;
    }
}

void vb_remember(const struct vb_checker *checker, struct vb_finding *finding, const void *field,
                 size_t size)
{
    struct vb_mend mend = {.place =
                               (size_t)((const char *)field - (const char *)checker->graph.ports),
                           .size = (uint8_t)size};
    memcpy(&mend.old, field, size);
    record(finding, mend);
}

void vb_remember_cable(struct vb_finding *finding, uint32_t port, uint32_t peer)
{
    record(finding, (struct vb_mend){.place = port, .old = peer});
}

void vb_mend_cable(struct vb_checker *checker, struct vb_finding *finding, uint32_t port,
                   uint32_t peer)
{
    vb_remember_cable(finding, peer, checker->graph.ports[peer].peer);
    vb_remember_cable(finding, port, checker->graph.ports[port].peer);
    vb_plug(&checker->graph, port, peer);
}

void vb_mend_rate(struct vb_checker *checker, struct vb_finding *finding, uint32_t node,
                  struct vb_link_rate rate)
{
    struct vb_graph *graph = &checker->graph;
    VB_EACH_PORT (port, &graph->nodes[node]) {
        vb_remember(checker, finding, &graph->ports[port].most, sizeof rate);
    }
    vb_set_rate(graph, &graph->nodes[node], rate);
}

void vb_mend_model(struct vb_checker *checker, struct vb_finding *finding, uint32_t node,
                   const struct vb_graph *source, uint32_t example)
{
    struct vb_node *own = &checker->graph.nodes[node];
    const struct vb_node *other = &source->nodes[example];
    vb_remember(checker, finding, &own->model, sizeof own->model);
    vb_remember(checker, finding, &own->pcie_generation, sizeof own->pcie_generation);
    own->model = other->model;
    own->device_id = other->device_id;
    own->pcie_generation = other->pcie_generation;
    vb_mend_rate(checker, finding, node, source->ports[other->first_port].supported);
}

void vb_undo(struct vb_graph *copy, const struct vb_finding *finding)
{
    for (uint32_t index = finding->mend_count; index-- > 0;) {
        const struct vb_mend *mend = &finding->mends[index];
        if (mend->size == 0) {
            vb_plug(copy, (uint32_t)mend->place, mend->old);
        } else {
            memcpy((char *)copy->ports + mend->place, &mend->old, mend->size);
        }
    }
}
