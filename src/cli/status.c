#include "cli/commands.h"
#include "cli/running.h"
#include "live/fabric/control.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

enum {
    STATUS_FORMAT_VERSION = 1
};

struct report {
    const struct vb_fabric *fabric;
    struct vb_usage usage;
    struct vb_port_counters *counters; /* By adapter. */
};

static bool gather(struct report *report, const char *folder)
{
    struct vb_reply reply;
    report->counters = calloc(report->fabric->adapter_count, sizeof *report->counters);
    if (report->counters == NULL ||
        !vb_control_ask(folder, (struct vb_request){.kind = VB_REQUEST_USAGE}, &reply, NULL)) {
        return false;
    }
    report->usage = reply.usage;
    for (uint32_t index = 0; index < report->fabric->adapter_count; index++) {
        if (!vb_control_ask(folder,
                            (struct vb_request){.kind = VB_REQUEST_COUNTERS, .subject = index},
                            &reply, NULL)) {
            return false;
        }
        report->counters[index] = reply.counters;
    }
    return true;
}

static const char *address_of(const struct vb_host *host, char text[INET_ADDRSTRLEN])
{
    return inet_ntop(AF_INET, &host->ipv4, text, INET_ADDRSTRLEN);
}

static const char *state_of(const struct vb_adapter *adapter)
{
    return vb_adapter_is_active(adapter) ? "active" : "down";
}

static json_t *adapter_json(const struct report *report, uint32_t index)
{
    const struct vb_adapter *adapter = vb_fabric_adapter(report->fabric, index);
    const struct vb_port_counters *counters = &report->counters[index];
    char guid[24];
    snprintf(guid, sizeof guid, "0x%016" PRIx64, adapter->guid);
    return json_pack("{ss ss ss si ss si s{sI sI sI sI}}", "name", adapter->name, "model",
                     vb_adapter_model(adapter->model)->name, "guid", guid, "lid",
                     vb_adapter_port(adapter)->lid, "state", state_of(adapter), "rate_gbps",
                     vb_link_rate_mbps(vb_adapter_port(adapter)->rate) / 1000, "counters",
                     "sent_bytes", (json_int_t)counters->sent_bytes, "sent_packets",
                     (json_int_t)counters->sent_packets, "received_bytes",
                     (json_int_t)counters->received_bytes, "received_packets",
                     (json_int_t)counters->received_packets);
}

static json_t *host_json(const struct report *report, const struct vb_host *host)
{
    char address[INET_ADDRSTRLEN];
    json_t *adapters = json_array();
    for (uint32_t i = 0; i < host->adapter_count; i++) {
        json_array_append_new(adapters, adapter_json(report, host->first_adapter + i));
    }
    return json_pack("{ss ss so}", "name", host->name, "address", address_of(host, address),
                     "adapters", adapters);
}

static json_t *usage_json(const struct vb_usage *usage)
{
    return json_pack("{sI sI sI sI s{sI sI sI}}", "processes", (json_int_t)usage->processes,
                     "queue_pairs", (json_int_t)usage->queue_pairs, "memory_keys",
                     (json_int_t)usage->memory_keys, "shared_bytes",
                     (json_int_t)usage->shared_bytes, "moved_bytes", "copy",
                     (json_int_t)usage->moved_bytes[VB_WAY_COPY], "helped",
                     (json_int_t)usage->moved_bytes[VB_WAY_HELPED], "mapped",
                     (json_int_t)usage->moved_bytes[VB_WAY_MAPPED]);
}

static void print_json(const struct report *report)
{
    const struct vb_fabric *fabric = report->fabric;
    json_t *hosts = json_array();
    for (uint32_t index = 0; index < fabric->host_count; index++) {
        json_array_append_new(hosts, host_json(report, vb_fabric_host(fabric, index)));
    }
    json_t *root = json_pack(
        "{si ss ss ss ss ss si so so}", "version", STATUS_FORMAT_VERSION, "name", fabric->name,
        "fabric", fabric->settings.source, "link_layer", vb_link_layer_names[fabric->link_layer],
        "switch", vb_switch_model(vb_fabric_node(fabric, fabric->node_count - 1)->model)->name,
        "memory", vb_memory_mode_names[fabric->settings.memory], "daemon_pid",
        report->usage.daemon_pid, "usage", usage_json(&report->usage), "hosts", hosts);
    json_dumpf(root, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(root);
}

static void print_table(const struct report *report)
{
    const struct vb_fabric *fabric = report->fabric;
    const struct vb_usage *usage = &report->usage;
    printf("Fabric '%s': %s, %s on one %s, memory %s\n", fabric->name, fabric->settings.source,
           vb_link_layer_names[fabric->link_layer],
           vb_switch_model(vb_fabric_node(fabric, fabric->node_count - 1)->model)->name,
           vb_memory_mode_names[fabric->settings.memory]);
    printf("In use: %" PRIu64 " processes, %" PRIu64 " queue pairs, %" PRIu64
           " memory keys, %" PRIu64 " KiB shared\n",
           usage->processes, usage->queue_pairs, usage->memory_keys, usage->shared_bytes / 1024);
    printf("Bytes moved: %" PRIu64 " copied, %" PRIu64 " helped, %" PRIu64 " mapped\n\n",
           usage->moved_bytes[VB_WAY_COPY], usage->moved_bytes[VB_WAY_HELPED],
           usage->moved_bytes[VB_WAY_MAPPED]);

    printf("%-8s %-15s %-7s %-13s %-6s %4s %4s %14s %14s\n", "HOST", "ADDRESS", "DEVICE", "MODEL",
           "STATE", "LID", "Gb/s", "BYTES SENT", "BYTES RECEIVED");
    for (uint32_t index = 0; index < fabric->adapter_count; index++) {
        const struct vb_adapter *adapter = vb_fabric_adapter(fabric, index);
        const struct vb_host *host = vb_fabric_host(fabric, adapter->host);
        char address[INET_ADDRSTRLEN];
        printf("%-8s %-15s %-7s %-13s %-6s %4u %4u %14" PRIu64 " %14" PRIu64 "\n", host->name,
               address_of(host, address), adapter->name, vb_adapter_model(adapter->model)->name,
               state_of(adapter), vb_adapter_port(adapter)->lid,
               vb_link_rate_mbps(vb_adapter_port(adapter)->rate) / 1000,
               report->counters[index].sent_bytes, report->counters[index].received_bytes);
    }
}

int vb_command_status(const struct vb_options *options)
{
    char folder[PATH_MAX];
    struct vb_error error;
    struct report report = {.fabric = vb_running_open(options, folder, &error)};
    if (report.fabric == NULL) {
        return vb_error_report(&error);
    }

    int status = VB_EXIT_OK;
    if (!gather(&report, folder)) {
        vb_fail_errno(&error, "no answer from the daemon of fabric '%s'", report.fabric->name);
        status = vb_error_report(&error);
    } else if (options->value[VB_OPTION_JSON] != NULL) {
        print_json(&report);
    } else {
        print_table(&report);
    }
    free(report.counters);
    vb_fabric_close(report.fabric);
    return status;
}
