/* What differs from a plan. Hosts, devices and switches are matched by name. */
#include "check/checks.h"
#include "model/port_names.h"

#include <stdlib.h>
#include <strings.h>

struct match {
    struct vb_checker *checker;
    const struct vb_graph *plan;
    const struct vb_graph *given;
    uint32_t *nodes;             /* By the plan's node: the fabric's, or VB_NONE. */
    uint32_t *planned;           /* By the fabric's port: the plan's, or VB_NONE. */
    bool is_seen[UINT8_MAX + 1]; /* By the plan's subnet. */
};

static uint32_t find_node(const struct match *match, const struct vb_name_index *boxes,
                          const struct vb_node *node)
{
    const struct vb_graph *given = match->given;
    const uint32_t box = vb_name_index_find(
        boxes, node->host != VB_NONE ? match->plan->hosts[node->host].name : node->name);
    if (box == VB_NONE || (box < VB_BOX_NODE) != (node->host != VB_NONE)) {
        return VB_NONE;
    }
    if (box >= VB_BOX_NODE) {
        return given->nodes[box - VB_BOX_NODE].kind == node->kind ? box - VB_BOX_NODE : VB_NONE;
    }
    const struct vb_graph_host *host = &given->hosts[box];
    for (uint32_t index = host->first_node; index < host->first_node + host->node_count; index++) {
        if (strcasecmp(given->nodes[index].name, node->name) == 0) {
            return index;
        }
    }
    return VB_NONE;
}

/* The fabric's port for one of the plan's, or VB_NONE. */
static uint32_t built_port(const struct match *match, uint32_t port)
{
    const struct vb_port *end = &match->plan->ports[port];
    const uint32_t node = match->nodes[end->node];
    return node == VB_NONE || end->number > match->given->nodes[node].port_count
               ? VB_NONE
               : match->given->nodes[node].first_port + end->number;
}

static void match_names(struct match *match)
{
    const struct vb_graph *plan = match->plan;
    struct vb_name_index boxes;
    struct vb_error error;
    if (!vb_index_boxes(&boxes, match->given, &error)) {
        vb_check_out_of_memory();
    }
    for (uint32_t node = 0; node < plan->node_count; node++) {
        match->nodes[node] = find_node(match, &boxes, &plan->nodes[node]);
    }
    vb_name_index_free(&boxes);
    for (uint32_t port = 0; port < match->given->port_count; port++) {
        match->planned[port] = VB_NONE;
    }
    for (uint32_t port = 0; port < plan->port_count; port++) {
        if (built_port(match, port) != VB_NONE && plan->ports[port].peer != VB_NONE) {
            match->planned[built_port(match, port)] = port;
            match->is_seen[plan->ports[port].subnet] = true;
        }
    }
}

/* A survey of a real fabric shows one subnet. If nothing matches at all, all is missing. */
static void note_unseen_subnets(struct match *match)
{
    const struct vb_graph *plan = match->plan;
    bool is_any_seen = false;
    for (uint32_t subnet = 0; subnet < plan->subnet_count; subnet++) {
        is_any_seen |= match->is_seen[subnet];
    }
    bool is_noted[UINT8_MAX + 1] = {false};
    for (uint32_t node = plan->adapter_count; node < plan->node_count; node++) {
        const uint8_t subnet = plan->nodes[node].subnet;
        match->is_seen[subnet] |= !is_any_seen;
        if (!match->is_seen[subnet] && !is_noted[subnet]) {
            is_noted[subnet] = true;
            json_array_append_new(
                match->checker->notes,
                json_sprintf(
                    "Nothing of the plan's subnet of %s is here, so that was not compared.",
                    plan->nodes[node].name));
        }
    }
}

/* Rates decide, as iblinkinfo names no models. It also shows an adapter only as fast as its link.
 */
static void compare_hardware(const struct match *match, uint32_t planned)
{
    const struct vb_graph *given = match->given;
    const struct vb_node *wanted = &match->plan->nodes[planned];
    const struct vb_node *found = &given->nodes[match->nodes[planned]];
    const double wanted_gbps = vb_gbps(match->plan->ports[wanted->first_port].supported);
    const double found_gbps = vb_gbps(match->checker->graph.ports[found->first_port].supported);
    if (found_gbps == wanted_gbps) {
        return;
    }
    struct vb_finding *finding =
        vb_finding(match->checker, "plan-hardware", "Hardware that differs from the plan");
    const uint32_t peer = given->ports[found->first_port + 1].peer;
    const bool is_masked = found->host != VB_NONE && peer != VB_NONE &&
                           given->ports[peer].node >= given->adapter_count &&
                           found_gbps < wanted_gbps &&
                           found_gbps == vb_gbps(given->ports[peer].supported) &&
                           found_gbps < vb_gbps(match->checker->graph.ports[peer].supported);
    if (!is_masked) {
        const char *name = VB_NODE_NAME(given, match->nodes[planned]);
        vb_advise(finding, "Fit the planned hardware in place of %s.",
                  vb_list_device(finding, name));
        vb_add_item(finding, "%s is a %s with %gG ports; the plan has a %s with %gG ports", name,
                    VB_MODEL_NAME(found), found_gbps, VB_MODEL_NAME(wanted), wanted_gbps);
        VB_EACH_PORT (port, found) {
            vb_add_port(finding, given, given->ports[port].peer != VB_NONE ? port : VB_NONE);
        }
    }
    vb_mend_model(match->checker, finding, match->nodes[planned], match->plan, planned);
}

static uint32_t peer_as_given(const struct match *match, uint32_t port)
{
    return port == VB_NONE ? VB_NONE : match->given->ports[port].peer;
}

static void report_misplaced(const struct match *match, struct vb_finding *finding, uint32_t port,
                             uint32_t wanted)
{
    const struct vb_graph *plan = match->plan;
    const uint32_t peer = match->given->ports[port].peer;
    const uint32_t owner =
        match->planned[peer] == VB_NONE ? VB_NONE : vb_node_beyond(plan, match->planned[peer]);
    const uint8_t own_rail = plan->nodes[vb_node_beyond(plan, wanted)].rail;
    const bool is_off_rail = owner != VB_NONE && own_rail != VB_NO_RAIL &&
                             plan->nodes[owner].rail != VB_NO_RAIL &&
                             plan->nodes[owner].rail != own_rail;
    vb_advise(finding, "Move each cable to where the plan has it.");
    vb_add_item(finding, "%s goes to %s%s; the plan has %s", VB_PORT_NAME(match->given, port),
                VB_PORT_NAME(match->given, peer), is_off_rail ? ", on the wrong rail" : "",
                VB_PORT_NAME(plan, wanted));
    vb_add_link(finding, match->given, port);
}

static void compare_cable(const struct match *match, uint32_t port)
{
    const uint32_t wanted[] = {port, match->plan->ports[port].peer};
    const uint32_t ends[] = {built_port(match, wanted[0]), built_port(match, wanted[1])};
    if (ends[1] != VB_NONE && peer_as_given(match, ends[0]) == ends[1]) {
        return;
    }
    struct vb_finding *finding = NULL;
    /* Where only the far end has a cable, some other line may already tell of it. */
    const uint32_t intruder = peer_as_given(match, ends[1]);
    if (peer_as_given(match, ends[0]) != VB_NONE) {
        finding = vb_finding(match->checker, "plan-cable", "Cables that differ from the plan");
        report_misplaced(match, finding, ends[0], wanted[1]);
    } else if (intruder != VB_NONE && match->planned[intruder] == VB_NONE) {
        finding = vb_finding(match->checker, "plan-cable", "Cables that differ from the plan");
        report_misplaced(match, finding, ends[1], wanted[0]);
    } else {
        finding =
            vb_finding(match->checker, "plan-missing-cable", "Planned cables that are missing");
        vb_advise(finding, "Lay or mend each, and check that both ends have power.");
        vb_add_item(finding, "%s to %s%s", VB_PORT_NAME(match->plan, wanted[0]),
                    VB_PORT_NAME(match->plan, wanted[1]),
                    ends[0] == VB_NONE || ends[1] == VB_NONE ? "; an end is not in the fabric"
                                                             : "");
        vb_add_link(finding, match->plan, port);
    }
    if (ends[0] != VB_NONE && ends[1] != VB_NONE) {
        vb_mend_cable(match->checker, finding, ends[0], ends[1]);
    }
}

/* Whether compare_cable has told of the cable at this port of the fabric. */
static bool is_told(const struct match *match, uint32_t port)
{
    const uint32_t planned = match->planned[port];
    return planned != VB_NONE &&
           (vb_starts_cable(match->plan, planned) ||
            (peer_as_given(match, built_port(match, match->plan->ports[planned].peer)) == VB_NONE &&
             match->planned[match->given->ports[port].peer] == VB_NONE));
}

static void find_unplanned(const struct match *match)
{
    const struct vb_graph *given = match->given;
    for (uint32_t port = 0; port < given->port_count; port++) {
        const uint32_t peer = given->ports[port].peer;
        if (vb_starts_real_cable(given, port) && !is_told(match, port) && !is_told(match, peer)) {
            struct vb_finding *finding =
                vb_finding(match->checker, "plan-extra-cable", "Cables that are not in the plan");
            vb_advise(finding, "Remove each, or add it to the plan.");
            vb_add_item(finding, "%s to %s", VB_PORT_NAME(given, port), VB_PORT_NAME(given, peer));
            vb_add_link(finding, given, port);
        }
    }
}

void vb_check_against_plan(struct vb_checker *checker)
{
    const struct vb_graph *plan = checker->input->plan;
    if (plan == NULL) {
        return;
    }
    struct match match = {.checker = checker,
                          .plan = plan,
                          .given = checker->given,
                          .nodes = vb_check_allocate(plan->node_count, sizeof(uint32_t)),
                          .planned =
                              vb_check_allocate(checker->given->port_count, sizeof(uint32_t))};
    match_names(&match);
    note_unseen_subnets(&match);
    /* Switches first, as a slow one explains its adapters. */
    for (uint32_t turn = 0; turn < plan->node_count; turn++) {
        const uint32_t node = (plan->adapter_count + turn) % plan->node_count;
        if (match.nodes[node] != VB_NONE) {
            compare_hardware(&match, node);
        }
    }
    for (uint32_t port = 0; port < plan->port_count; port++) {
        if (vb_starts_real_cable(plan, port) && match.is_seen[plan->ports[port].subnet]) {
            compare_cable(&match, port);
        }
    }
    find_unplanned(&match);
    free(match.planned);
    free(match.nodes);
}
