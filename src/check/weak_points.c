/* Single points of failure: a cable or a switch without which the hosts of some switches could not
 * reach those of others. That a host depends on its own leaf is no finding. Tarjan's search. */
#include "check/checks.h"

#include <stdlib.h>

struct visit {
    uint32_t order; /* From 1; 0 until the search comes to it. */
    uint32_t low;   /* The earliest that its subtree has another cable to. */
    uint32_t entry; /* Its port toward its parent, or VB_NONE. */
    uint32_t root;
    uint32_t next_port;
    uint32_t hosts;      /* Its own. */
    uint32_t below;      /* Those of its subtree, with its own. */
    uint32_t hanging;    /* Those of the subtrees that have no way around it. */
    uint32_t pieces;     /* How many such subtrees have hosts. */
    bool has_lone_cable; /* One of its cables is a finding itself. */
};

static bool forwards(const struct vb_graph *graph, uint32_t node)
{
    return node != VB_NONE && graph->nodes[node].kind != VB_NODE_ADAPTER;
}

static void enter(const struct vb_graph *graph, struct visit *visits, uint32_t node,
                  struct visit start)
{
    start.low = start.order;
    start.next_port = graph->nodes[node].first_port + 1;
    start.hosts = start.below = vb_hosts_on(graph, node);
    visits[node] = start;
}

static void leave(const struct visit *child, struct visit *parent)
{
    parent->low = (uint32_t)vb_min(parent->low, child->low);
    parent->below += child->below;
    if (child->low >= parent->order && child->below > 0) {
        parent->hanging += child->below;
        parent->pieces++;
    }
}

static void search(const struct vb_graph *graph, struct visit *visits, uint32_t root)
{
    uint32_t order = 1;
    enter(graph, visits, root, (struct visit){.order = order, .entry = VB_NONE, .root = root});
    for (uint32_t node = root;;) {
        struct visit *visit = &visits[node];
        const uint32_t port = visit->next_port++;
        if (port > graph->nodes[node].first_port + graph->nodes[node].port_count) {
            if (node == root) {
                return;
            }
            node = vb_node_beyond(graph, visit->entry);
            leave(visit, &visits[node]);
            continue;
        }
        const uint32_t next = vb_node_beyond(graph, port);
        if (!forwards(graph, next) || port == visit->entry) {
            continue;
        }
        if (visits[next].order != 0) {
            visit->low = (uint32_t)vb_min(visit->low, visits[next].order);
        } else {
            enter(graph, visits, next,
                  (struct visit){.order = ++order, .entry = graph->ports[port].peer, .root = root});
            node = next;
        }
    }
}

static void check_cable(struct vb_checker *checker, struct visit *visits, struct visit *visit)
{
    const struct vb_graph *graph = &checker->graph;
    const uint32_t others = visits[visit->root].below - visit->below;
    if (visit->entry == VB_NONE || visit->low < visit->order || visit->below == 0 || others == 0) {
        return;
    }
    struct vb_finding *finding =
        vb_finding(checker, "single-point-of-failure", "Cables that are single points of failure");
    vb_advise(finding, "Add a second cable beside each, or better one to another switch.");
    vb_add_item(finding, "%s to %s is the only way between %u host ports and the other %u",
                VB_PORT_NAME(graph, visit->entry),
                VB_PORT_NAME(graph, graph->ports[visit->entry].peer), visit->below, others);
    vb_add_link(finding, graph, visit->entry);
    visit->has_lone_cable = visits[vb_node_beyond(graph, visit->entry)].has_lone_cable = true;
}

static void check_switch(struct vb_checker *checker, const struct visit *visits, uint32_t node)
{
    const struct vb_graph *graph = &checker->graph;
    const struct visit *visit = &visits[node];
    const uint32_t pieces =
        visit->pieces + (visits[visit->root].below > visit->hanging + visit->hosts);
    if (pieces < 2U + visit->has_lone_cable) {
        return;
    }
    struct vb_finding *finding = vb_finding(checker, "single-point-of-failure",
                                            "Switches that are single points of failure");
    vb_advise(finding, "Add a second switch beside %s, and divide the cables between them.",
              vb_list_device(finding, graph->nodes[node].name));
    vb_add_item(finding, "without %s, the other switches' hosts fall into %u parts",
                graph->nodes[node].name, pieces);
    VB_EACH_PORT (port, &graph->nodes[node]) {
        vb_add_port(finding, graph, forwards(graph, vb_node_beyond(graph, port)) ? port : VB_NONE);
    }
}

void vb_check_weak_points(struct vb_checker *checker)
{
    const struct vb_graph *graph = &checker->graph;
    struct visit *visits = vb_check_allocate(graph->node_count, sizeof *visits);
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        if (forwards(graph, node) && visits[node].order == 0) {
            search(graph, visits, node);
        }
    }
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        if (forwards(graph, node)) {
            check_cable(checker, visits, &visits[node]);
        }
    }
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        if (forwards(graph, node)) {
            check_switch(checker, visits, node);
        }
    }
    free(visits);
}
