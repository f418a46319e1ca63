/* Answers about links, ports and paths. */
#include "base/clock.h"
#include "live/fabric/health.h"
#include "live/shared/counters.h"
#include "plan/tiers.h"
#include "ui/answers.h"
#include "ui/page.h"

#include <inttypes.h>

static json_t *identity_json(const struct vb_fabric *fabric)
{
    return json_sprintf("%016" PRIx64, fabric->nonce);
}

json_t *vb_summary_json(const struct vb_snapshot *snapshot)
{
    const struct vb_fabric *fabric = snapshot->fabric;
    return json_pack("{so ss so ss sf}", "id", identity_json(fabric), "name", fabric->name,
                     "fabric", vb_text_json(fabric->settings.source), "link_layer",
                     vb_link_layer_names[fabric->link_layer], "time_scale",
                     fabric->settings.paced ? fabric->settings.time_scale : 1);
}

static void append_end(json_t *ends, const struct vb_snapshot *snapshot, uint32_t port)
{
    const struct vb_port_counters counters = vb_counters_settled(snapshot->arena, port);
    json_array_append_new(ends, vb_count_json(counters.sent_bytes));
    json_array_append_new(ends, vb_count_json(counters.received_bytes));
    json_array_append_new(ends, vb_count_json(counters.sent_packets));
    json_array_append_new(ends, vb_count_json(vb_lost_packets(&counters)));
}

/* It is asked for each second, so it is flat: four counts for each end of each cable, and only the
 * links that are not as they should be. */
json_t *vb_frame_json(const struct vb_snapshot *snapshot)
{
    const struct vb_graph *graph = &snapshot->graph;
    json_t *ends = json_array();
    json_t *faults = json_array();
    int link = 0;
    for (uint32_t port = 0; port < graph->port_count; port++) {
        if (!vb_starts_cable(graph, port)) {
            continue;
        }
        append_end(ends, snapshot, port);
        append_end(ends, snapshot, graph->ports[port].peer);
        const char *state = vb_snapshot_link_state(snapshot, port);
        if (strcmp(state, "active") != 0) {
            const uint32_t mbps = vb_link_rate_mbps(vb_port_state(snapshot->fabric, port)->rate);
            json_array_append_new(faults, json_pack("{si ss sf}", "link", link, "state", state,
                                                    "gbps", mbps / 1000.0));
        }
        link++;
    }
    return json_pack("{si so sf so so so so so}", "version", VB_PAGE_VERSION, "id",
                     identity_json(snapshot->fabric), "time_s",
                     (double)snapshot->time_ns / VB_NS_PER_S, "processes",
                     vb_count_json(snapshot->usage.processes), "queue_pairs",
                     vb_count_json(snapshot->usage.queue_pairs), "memory_keys",
                     vb_count_json(snapshot->usage.memory_keys), "faults", faults, "ends", ends);
}

static void add_hw_counters(json_t *counters, const struct vb_snapshot *snapshot, uint32_t adapter)
{
    uint64_t counts[VB_TRANSPORT_COUNTERS];
    vb_hw_counters_read(snapshot->arena, adapter, counts);
    for (unsigned counter = 0; counter < VB_TRANSPORT_COUNTERS; counter++) {
        if (counts[counter] != 0) {
            json_object_set_new(counters, vb_transport_counter_name(counter),
                                vb_count_json(counts[counter]));
        }
    }
}

json_t *vb_port_json(const struct vb_snapshot *snapshot, const char *name, struct vb_error *error)
{
    uint32_t port = 0;
    if (!vb_graph_find_port(&snapshot->graph, name, &port, error)) {
        return NULL;
    }
    const struct vb_port_state *state = vb_port_state(snapshot->fabric, port);
    json_t *counters = json_object();
    for (const struct vb_counter_field *field = vb_counter_fields; field->name != NULL; field++) {
        json_object_set_new(counters, field->name,
                            vb_count_json(vb_snapshot_counter(snapshot, port, field)));
    }
    json_object_set_new(counters, "link_downed", json_integer(state->changes[VB_CHANGE_LINK_DOWN]));
    if (state->adapter != VB_NO_ADAPTER) {
        add_hw_counters(counters, snapshot, state->adapter);
    }
    return json_pack("{so ss si so}", "name", vb_port_name_json(&snapshot->graph, port), "state",
                     vb_port_state_name(state), "lid", state->lid, "counters", counters);
}

/* A host stands for its first adapter. */
static bool find_adapter_port(const struct vb_snapshot *snapshot, const char *name, uint32_t *port,
                              struct vb_error *error)
{
    const struct vb_fabric *fabric = snapshot->fabric;
    uint32_t host = 0;
    if (strchr(name, '/') != NULL) {
        return vb_graph_find_port(&snapshot->graph, name, port, error) &&
               (vb_port_state(fabric, *port)->adapter != VB_NO_ADAPTER ||
                vb_fail_usage(error, "%s is not an adapter's port", name));
    }
    if (!vb_fabric_find_host(fabric, name, &host, error)) {
        return false;
    }
    *port = vb_fabric_adapter(fabric, vb_fabric_host(fabric, host)->first_adapter)->port;
    return true;
}

json_t *vb_path_json(const struct vb_snapshot *snapshot, const char *from, const char *to,
                     struct vb_error *error)
{
    static const char *const endings[] = {
        [VB_ROUTE_DELIVERED] = "delivered",
        [VB_ROUTE_PORT_DOWN] = "the port is not active",
        [VB_ROUTE_NO_LANE] = "the port has no lane for the service level",
        [VB_ROUTE_NO_ENTRY] = "there is no route on",
        [VB_ROUTE_WRONG_ADDRESS] = "the port has another address",
        [VB_ROUTE_LOOP] = "the route is a loop",
    };
    uint32_t source = 0;
    uint32_t target = 0;
    if (!find_adapter_port(snapshot, from, &source, error) ||
        !find_adapter_port(snapshot, to, &target, error)) {
        return NULL;
    }
    struct vb_route route;
    const bool delivered = vb_route_between(snapshot->fabric, source, target, &route);
    json_t *hops = json_array();
    for (uint32_t hop = 0; hop < route.hop_count; hop++) {
        json_array_append_new(hops, vb_port_name_json(&snapshot->graph, route.hops[hop]));
    }
    return json_pack(
        "{sb ss so so sf sf}", "delivered", delivered, "ending", endings[route.end], "last",
        vb_port_name_json(&snapshot->graph, vb_cable_port(snapshot->fabric, route.port)), "hops",
        hops, "gbps", vb_gbps(route.rate), "metres", (double)route.cable_cm / 100);
}
