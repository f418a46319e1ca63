#include "cli/commands/commands.h"
#include "cli/fabric/running.h"
#include "cli/results/report.h"
#include "routing/routing.h"

#include <inttypes.h>
#include <string.h>

static void print_summary(const struct vb_report *report)
{
    const struct vb_fabric *fabric = report->fabric;
    const struct vb_usage *usage = &report->usage;
    printf("Fabric '%s': %s, %s, memory %s", fabric->name, fabric->settings.source,
           vb_link_layer_names[fabric->link_layer], vb_memory_mode_names[fabric->settings.memory]);
    if (fabric->settings.paced) {
        printf(", paced at time scale %g", fabric->settings.time_scale);
    }
    printf("\nSize: hosts %u, devices %u, switches %u, subnets %u\n", fabric->host_count,
           fabric->adapter_count, fabric->switch_count, fabric->subnet_count);
    printf("Manager: %s", vb_manager_mode_names[fabric->settings.manager]);
    if (fabric->settings.manager == VB_MANAGER_BUILTIN) {
        printf(", %s routing; sweep %" PRIu64 " changed %" PRIu64 " table entries%s",
               vb_routing_engine_names[usage->routing], usage->sweeps, usage->moved_entries,
               usage->sweep_due ? ", and another is due" : "");
    }
    printf("\nIn use: %" PRIu64 " processes, %" PRIu64 " queue pairs, %" PRIu64
           " memory keys, %" PRIu64 " KiB shared\n",
           usage->processes, usage->queue_pairs, usage->memory_keys, usage->shared_bytes / 1024);
    printf("Bytes moved: %" PRIu64 " copied, %" PRIu64 " helped, %" PRIu64 " mapped, %" PRIu64
           " by GPUDirect\n",
           usage->moved_bytes[VB_WAY_COPY], usage->moved_bytes[VB_WAY_HELPED],
           usage->moved_bytes[VB_WAY_MAPPED], usage->moved_bytes[VB_WAY_GPU]);
}

static void print_tunnel(const struct vb_report *report)
{
    const struct vb_tunnel_settings *tunnel = &report->fabric->settings.tunnel;
    if (!vb_fabric_spans_machines(report->fabric)) {
        return;
    }
    printf("Between machines: %s on UDP port %u, %s%s\nDatagrams:",
           tunnel->is_vxlan ? "VXLAN" : "RoCE v2", tunnel->udp_port,
           tunnel->is_sealed ? "encrypted" : "in the clear",
           report->fabric->relay == 0 ? "; the relay has died, so restart the fabric" : "");
    for (size_t i = 0; i < VB_TUNNEL_COUNTERS; i++) {
        printf(" %" PRIu64 " %s%c", report->usage.tunnel[i], vb_tunnel_counter_names[i],
               i + 1 < VB_TUNNEL_COUNTERS ? ',' : '\n');
    }
}

static void print_faults(const struct vb_report *report)
{
    const struct vb_graph *graph = &report->graph;
    char near[VB_PORT_NAME_MAX];
    char far[VB_PORT_NAME_MAX];
    for (uint32_t node = 0; node < graph->node_count; node++) {
        if (vb_node_state(report->fabric, node)->off) {
            printf("Fault: %s is down\n", vb_graph_node_name(graph, node, near));
        }
    }
    for (uint32_t port = 0; port < graph->port_count; port++) {
        const char *fault = vb_link_fault(report->fabric, port);
        const struct vb_port_state *state = vb_port_state(report->fabric, port);
        if (fault != NULL) {
            printf("Fault: link %s - %s is %s", vb_graph_port_name(graph, port, near),
                   vb_graph_port_name(graph, graph->ports[port].peer, far), fault);
            printf(state->physical == VB_LINK_UP ? " to %g Gb/s\n" : "\n", vb_gbps(state->rate));
        }
    }
    if (report->credit_loop.length > 0) {
        printf("Credit loop: ");
        vb_credit_loop_print(report->fabric, &report->credit_loop, stdout);
    }
}

static void print_devices(const struct vb_report *report)
{
    const struct vb_fabric *fabric = report->fabric;
    int width = (int)strlen("HOST");
    for (uint32_t index = 0; index < fabric->host_count; index++) {
        width = (int)vb_max(width, strlen(vb_fabric_host(fabric, index)->name));
    }
    printf("\n%-*s %-15s %-7s %-13s %-6s %5s %4s %14s %14s\n", width, "HOST", "ADDRESS", "DEVICE",
           "MODEL", "STATE", "LID", "Gb/s", "BYTES SENT", "BYTES RECEIVED");
    for (uint32_t index = 0; index < fabric->adapter_count; index++) {
        const struct vb_adapter *adapter = vb_fabric_adapter(fabric, index);
        const struct vb_port_state *state = vb_adapter_port(adapter);
        const struct vb_host *host = vb_fabric_host(fabric, adapter->host);
        char address[INET_ADDRSTRLEN];
        printf("%-*s %-15s %-7s %-13s %-6s %5u %4g %14" PRIu64 " %14" PRIu64 "\n", width,
               host->name, vb_report_address(host->ipv4, address), adapter->name,
               vb_adapter_is_function(adapter) ? "virtual" : vb_adapter_model(adapter->model)->name,
               host->is_remote ? "remote" : vb_port_state_name(state), state->lid,
               vb_gbps(state->rate), report->counters[index].sent_bytes,
               report->counters[index].received_bytes);
    }
}

int vb_command_status(const struct vb_options *options)
{
    char folder[PATH_MAX];
    struct vb_error error;
    const struct vb_fabric *fabric = vb_running_open(options, folder, &error);
    if (fabric == NULL) {
        return vb_error_report(&error);
    }

    struct vb_report report;
    const bool gathered = vb_report_gather(&report, folder, fabric, &error);
    if (gathered && options->value[VB_OPTION_JSON] != NULL) {
        json_t *root = vb_report_json(&report);
        json_dumpf(root, stdout, JSON_INDENT(2));
        putchar('\n');
        json_decref(root);
    } else if (gathered) {
        print_summary(&report);
        print_tunnel(&report);
        print_faults(&report);
        print_devices(&report);
    }
    vb_report_free(&report);
    vb_fabric_close(fabric);
    return gathered ? VB_EXIT_OK : vb_error_report(&error);
}
