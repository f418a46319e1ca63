#include "live/shared/counters.h"
#include "ui/answers.h"
#include "ui/page.h"

#include <inttypes.h>
#include <stdlib.h>

static void print_family(FILE *stream, const char *name, const char *type, const char *meaning)
{
    fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", name, meaning, name, type);
}

/* `lead` is what comes before the label's '='. */
static void print_label(FILE *stream, const char *lead, const char *value)
{
    fprintf(stream, "%s=\"", lead);
    for (; *value != '\0'; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n') {
            putc_unlocked('\\', stream);
        }
        putc_unlocked(*value == '\n' ? 'n' : *value, stream);
    }
    putc_unlocked('"', stream);
}

static void print_fabric(FILE *stream, const struct vb_snapshot *snapshot)
{
    const struct vb_fabric *fabric = snapshot->fabric;
    const struct vb_usage *usage = &snapshot->usage;
    json_t *source = vb_text_json(fabric->settings.source);
    print_family(stream, "verbena_fabric_info", "gauge", "What the fabric is.");
    print_label(stream, "verbena_fabric_info{name", fabric->name);
    print_label(stream, ",source", json_string_value(source));
    print_label(stream, ",link_layer", vb_link_layer_names[fabric->link_layer]);
    fputs("} 1\n", stream);
    json_decref(source);

    const struct {
        const char *name, *type, *meaning;
        uint64_t value;
    } totals[] = {
        {"verbena_processes", "gauge", "Processes that use the fabric.", usage->processes},
        {"verbena_queue_pairs", "gauge", "Queue pairs.", usage->queue_pairs},
        {"verbena_memory_keys", "gauge", "Memory regions and bound windows.", usage->memory_keys},
        {"verbena_shared_memory_bytes", "gauge", "Shared memory in use.", usage->shared_bytes},
        {"verbena_sweeps_total", "counter", "Sweeps of the built-in subnet manager.",
         usage->sweeps},
    };
    for (size_t i = 0; i < VB_COUNT(totals); i++) {
        print_family(stream, totals[i].name, totals[i].type, totals[i].meaning);
        fprintf(stream, "%s %" PRIu64 "\n", totals[i].name, totals[i].value);
    }
}

typedef uint64_t port_reading(const struct vb_snapshot *snapshot, uint32_t port,
                              const struct vb_counter_field *field);

static uint64_t is_active(const struct vb_snapshot *snapshot, uint32_t port,
                          VB_UNUSED const struct vb_counter_field *field)
{
    return vb_port_state(snapshot->fabric, port)->logical == VB_PORT_ACTIVE;
}

static uint64_t capacity(const struct vb_snapshot *snapshot, uint32_t port,
                         VB_UNUSED const struct vb_counter_field *field)
{
    return (uint64_t)(vb_snapshot_capacity_bps(snapshot, port) / 8);
}

/* The labels of the cabled ports, in order, each ending with a zero byte. Every family has them. */
static char *make_port_labels(const struct vb_graph *graph)
{
    char name[VB_PORT_NAME_MAX];
    char *labels = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&labels, &length);
    if (stream == NULL) {
        return NULL;
    }
    for (uint32_t port = 0; port < graph->port_count; port++) {
        if (graph->ports[port].peer != VB_NONE) {
            print_label(stream, "port", vb_graph_port_name(graph, port, name));
            print_label(stream, ",peer", vb_graph_port_name(graph, graph->ports[port].peer, name));
            fputc('\0', stream);
        }
    }
    const bool is_whole = !ferror(stream);
    if (fclose(stream) != 0 || !is_whole) {
        free(labels);
        return NULL;
    }
    return labels;
}

static void print_ports(FILE *stream, const struct vb_snapshot *snapshot, const char *labels,
                        const char *type, const struct vb_counter_field *field, port_reading *read)
{
    const struct vb_graph *graph = &snapshot->graph;
    char family[80];
    snprintf(family, sizeof family, "verbena_port_%s%s", field->name,
             strcmp(type, "counter") == 0 ? "_total" : "");
    print_family(stream, family, type, field->meaning);
    for (uint32_t port = 0; port < graph->port_count; port++) {
        if (graph->ports[port].peer != VB_NONE) {
            fprintf(stream, "%s{%s} %" PRIu64 "\n", family, labels, read(snapshot, port, field));
            labels += strlen(labels) + 1;
        }
    }
}

static void print_adapters(FILE *stream, const struct vb_snapshot *snapshot)
{
    const struct vb_fabric *fabric = snapshot->fabric;
    print_family(stream, "verbena_adapter_events_total", "counter",
                 "The adapter's hw_counters, of which those at zero are left out.");
    for (uint32_t index = 0; index < fabric->adapter_count; index++) {
        const struct vb_adapter *adapter = vb_fabric_adapter(fabric, index);
        uint64_t counts[VB_TRANSPORT_COUNTERS];
        vb_hw_counters_read(snapshot->arena, index, counts);
        for (unsigned event = 0; event < VB_TRANSPORT_COUNTERS; event++) {
            if (counts[event] != 0) {
                print_label(stream, "verbena_adapter_events_total{host",
                            vb_fabric_host(fabric, adapter->host)->name);
                print_label(stream, ",device", adapter->name);
                print_label(stream, ",event", vb_transport_counter_name(event));
                fprintf(stream, "} %" PRIu64 "\n", counts[event]);
            }
        }
    }
}

bool vb_metrics_print(FILE *stream, const struct vb_snapshot *snapshot)
{
    static const struct vb_counter_field active = {"active", "Whether the port is active.", 0};
    static const struct vb_counter_field rate = {
        "capacity_bytes_per_second", "What the link carries one way when it is full.", 0};
    char *labels = make_port_labels(&snapshot->graph);
    if (labels == NULL) {
        return false;
    }
    print_fabric(stream, snapshot);
    print_ports(stream, snapshot, labels, "gauge", &active, is_active);
    print_ports(stream, snapshot, labels, "gauge", &rate, capacity);
    for (const struct vb_counter_field *field = vb_counter_fields; field->name != NULL; field++) {
        print_ports(stream, snapshot, labels, "counter", field, vb_snapshot_counter);
    }
    print_adapters(stream, snapshot);
    free(labels);
    return true;
}
