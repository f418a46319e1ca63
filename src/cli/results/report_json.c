#include "cli/results/report.h"

#include "live/fabric/address.h"
#include "routing/routing.h"

#include <inttypes.h>

enum {
    FORMAT_VERSION = 1
};

static json_t *hex_json(uint64_t value, int digits)
{
    return json_sprintf("0x%0*" PRIx64, digits, value);
}

/* One lane of SDR carries 2.5. */
static json_t *gbps_json(struct vb_link_rate rate)
{
    const uint32_t mbps = vb_link_rate_mbps(rate);
    return mbps % 1000 == 0 ? json_integer(mbps / 1000) : json_real(mbps / 1000.0);
}

static json_t *port_json(const struct vb_report *report, uint32_t port)
{
    char name[VB_PORT_NAME_MAX];
    return port == VB_NONE ? json_null()
                           : json_string(vb_graph_port_name(&report->graph, port, name));
}

static json_t *pkeys_json(const struct vb_fabric *fabric, uint32_t port)
{
    const uint16_t *table = vb_port_pkeys(fabric, port);
    uint32_t used = vb_pkey_table_length(fabric);
    while (used > 0 && table[used - 1] == 0) {
        used--;
    }
    json_t *pkeys = json_array();
    for (uint32_t i = 0; i < used; i++) {
        json_array_append_new(pkeys, hex_json(table[i], 4));
    }
    return pkeys;
}

static json_t *counters_json(const struct vb_port_counters *counters)
{
    return json_pack("{sI sI sI sI}", "sent_bytes", (json_int_t)counters->sent_bytes,
                     "sent_packets", (json_int_t)counters->sent_packets, "received_bytes",
                     (json_int_t)counters->received_bytes, "received_packets",
                     (json_int_t)counters->received_packets);
}

static json_t *adapter_json(const struct vb_report *report, uint32_t index)
{
    const struct vb_fabric *fabric = report->fabric;
    const struct vb_adapter *adapter = vb_fabric_adapter(fabric, index);
    const struct vb_port_state *state = vb_adapter_port(adapter);
    const struct vb_adapter *card =
        vb_fabric_adapter(fabric, vb_port_state(fabric, adapter->cable_port)->adapter);
    json_t *object = json_pack("{ss ss}", "name", adapter->name, "model",
                               vb_adapter_model(adapter->model)->name);
    json_object_set_new(object, "guid", hex_json(adapter->guid, 16));
    json_object_set_new(object, "function_of",
                        card != adapter ? json_string(card->name) : json_null());
    json_object_set_new(object, "peer",
                        port_json(report, report->graph.ports[adapter->cable_port].peer));
    json_object_set_new(object, "subnet_prefix", hex_json(state->subnet_prefix, 16));
    json_object_set_new(object, "lid", json_integer(state->lid));
    json_object_set_new(object, "lmc", json_integer(state->lmc));
    json_object_set_new(object, "sm_lid", json_integer(state->sm_lid));
    json_object_set_new(object, "pkeys", pkeys_json(fabric, adapter->port));
    json_object_set_new(object, "state", json_string(vb_port_state_name(state)));
    json_object_set_new(object, "rate_gbps", gbps_json(state->rate));
    json_object_set_new(object, "counters", counters_json(&report->counters[index]));
    return object;
}

static json_t *hosts_json(const struct vb_report *report)
{
    json_t *hosts = json_array();
    for (uint32_t index = 0; index < report->fabric->host_count; index++) {
        const struct vb_host *host = vb_fabric_host(report->fabric, index);
        char address[INET_ADDRSTRLEN];
        json_t *adapters = json_array();
        for (uint32_t i = 0; i < host->adapter_count; i++) {
            json_array_append_new(adapters, adapter_json(report, host->first_adapter + i));
        }
        json_array_append_new(hosts, json_pack("{ss ss so}", "name", host->name, "address",
                                               vb_report_address(host->ipv4, address), "adapters",
                                               adapters));
    }
    return hosts;
}

static json_t *nodes_json(const struct vb_report *report, enum vb_node_kind kind)
{
    json_t *nodes = json_array();
    for (uint32_t index = 0; index < report->graph.node_count; index++) {
        const struct vb_node *node = &report->graph.nodes[index];
        if (node->kind != kind) {
            continue;
        }
        json_t *object =
            json_pack("{ss so ss}", "name", node->name, "guid", hex_json(node->guid, 16), "state",
                      vb_node_state(report->fabric, index)->off ? "down" : "up");
        if (kind == VB_NODE_SWITCH) {
            json_object_set_new(object, "model", json_string(vb_switch_model(node->model)->name));
            json_object_set_new(object, "lid",
                                json_integer(vb_port_state(report->fabric, node->first_port)->lid));
        }
        json_array_append_new(nodes, object);
    }
    return nodes;
}

static json_t *faulty_links_json(const struct vb_report *report)
{
    json_t *links = json_array();
    for (uint32_t port = 0; port < report->graph.port_count; port++) {
        const char *fault = vb_link_fault(report->fabric, port);
        if (fault != NULL) {
            json_array_append_new(links,
                                  json_pack("{so so ss so}", "from", port_json(report, port), "to",
                                            port_json(report, report->graph.ports[port].peer),
                                            "fault", fault, "rate_gbps",
                                            gbps_json(vb_port_state(report->fabric, port)->rate)));
        }
    }
    return links;
}

static json_t *manager_json(const struct vb_report *report)
{
    const struct vb_usage *usage = &report->usage;
    const enum vb_manager_mode mode = report->fabric->settings.manager;
    if (mode != VB_MANAGER_BUILTIN) {
        return json_pack("{ss}", "mode", vb_manager_mode_names[mode]);
    }
    return json_pack("{ss ss sI sI sb}", "mode", vb_manager_mode_names[mode], "routing",
                     vb_routing_engine_names[usage->routing], "sweeps", (json_int_t)usage->sweeps,
                     "moved_entries", (json_int_t)usage->moved_entries, "sweep_due",
                     usage->sweep_due);
}

static json_t *credit_loop_json(const struct vb_report *report)
{
    json_t *ports = json_array();
    for (uint32_t i = 0; i < report->credit_loop.length; i++) {
        json_array_append_new(ports, port_json(report, report->credit_loop.ports[i]));
    }
    return ports;
}

static json_t *usage_json(const struct vb_usage *usage)
{
    return json_pack("{sI sI sI sI s{sI sI sI sI}}", "processes", (json_int_t)usage->processes,
                     "queue_pairs", (json_int_t)usage->queue_pairs, "memory_keys",
                     (json_int_t)usage->memory_keys, "shared_bytes",
                     (json_int_t)usage->shared_bytes, "moved_bytes", "copy",
                     (json_int_t)usage->moved_bytes[VB_WAY_COPY], "helped",
                     (json_int_t)usage->moved_bytes[VB_WAY_HELPED], "mapped",
                     (json_int_t)usage->moved_bytes[VB_WAY_MAPPED], "gpu",
                     (json_int_t)usage->moved_bytes[VB_WAY_GPU]);
}

static json_t *tunnel_json(const struct vb_report *report)
{
    const struct vb_fabric *fabric = report->fabric;
    const struct vb_tunnel_settings *tunnel = &fabric->settings.tunnel;
    if (!vb_fabric_spans_machines(fabric)) {
        return json_null();
    }
    json_t *datagrams = json_object();
    json_t *remote = json_array();
    for (size_t i = 0; i < VB_TUNNEL_COUNTERS; i++) {
        json_object_set_new(datagrams, vb_tunnel_counter_names[i],
                            json_integer((json_int_t)report->usage.tunnel[i]));
    }
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        if (vb_fabric_host(fabric, host)->is_remote) {
            json_array_append_new(remote, json_string(vb_fabric_host(fabric, host)->name));
        }
    }
    return json_pack("{si so? sb sb so so}", "udp_port", tunnel->udp_port, "vxlan",
                     tunnel->is_vxlan ? json_integer(tunnel->vni) : NULL, "encrypted",
                     tunnel->is_sealed, "relay_runs", fabric->relay != 0, "remote_hosts", remote,
                     "datagrams", datagrams);
}

json_t *vb_report_json(const struct vb_report *report)
{
    const struct vb_fabric *fabric = report->fabric;
    const struct vb_fabric_settings *settings = &fabric->settings;
    /* A file's name that is not UTF-8 becomes null. */
    json_t *root = json_pack("{si ss so? ss ss sb sf si si}", "version", FORMAT_VERSION, "name",
                             fabric->name, "fabric", json_string(settings->source), "link_layer",
                             vb_link_layer_names[fabric->link_layer], "memory",
                             vb_memory_mode_names[settings->memory], "paced", settings->paced,
                             "time_scale", settings->time_scale, "subnets", fabric->subnet_count,
                             "daemon_pid", report->usage.daemon_pid);
    json_object_set_new(root, "usage", usage_json(&report->usage));
    json_object_set_new(root, "manager", manager_json(report));
    json_object_set_new(root, "tunnel", tunnel_json(report));
    json_object_set_new(root, "credit_loop",
                        report->loops_checked ? credit_loop_json(report) : json_null());
    json_object_set_new(root, "faulty_links", faulty_links_json(report));
    json_object_set_new(root, "switches", nodes_json(report, VB_NODE_SWITCH));
    json_object_set_new(root, "routers", nodes_json(report, VB_NODE_ROUTER));
    json_object_set_new(root, "hosts", hosts_json(report));
    return root;
}
