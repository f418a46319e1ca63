#include "ui/traffic.h"

#include "sim/core/memory.h"
#include "sim/report/report.h"
#include "ui/page.h"

#include <stdlib.h>

#define POINTS_MAX 120
#define PS_PER_US 1000000
/* By each of load, queue and pauses, this many ports have series of their own. */
#define FOLLOWED_MAX 16

struct ranked {
    double key;
    uint32_t port;
};

uint64_t vb_traffic_interval_ps(uint64_t time_ps)
{
    return vb_max(vb_divide_up(time_ps, (uint64_t)POINTS_MAX * PS_PER_US), 1) * PS_PER_US;
}

static int compare_ranked(const void *one, const void *other)
{
    const struct ranked *a = one;
    const struct ranked *b = other;
    return a->key != b->key ? (a->key < b->key) - (a->key > b->key)
                            : (a->port > b->port) - (a->port < b->port);
}

/* A point of a chart is a whole number of samples. */
static uint64_t point_ps(const struct vb_sim_result *result)
{
    const uint64_t sample_ps = result->settings.sample_ps;
    return vb_divide_up(vb_traffic_interval_ps(result->time_ps), sample_ps) * sample_ps;
}

static size_t count_points(const struct vb_sim_result *result)
{
    return vb_max(vb_divide_up(result->time_ps, point_ps(result)), 1);
}

static void append_point(json_t *series, const struct vb_port_use *use, uint64_t length_ps)
{
    const struct {
        const char *name;
        double value;
    } columns[] = {
        {"bps", 8e12 * (double)use->wire_bytes / (double)length_ps},
        {"queue_bytes", (double)use->peak_queue_bytes},
        {"paused_ports", (double)use->paused_ps / (double)length_ps},
        {"pauses", (double)use->pauses},
        {"marks", (double)use->marks},
        {"drops", (double)use->drops},
    };
    for (size_t i = 0; i < VB_COUNT(columns); i++) {
        if (json_object_get(series, columns[i].name) == NULL) {
            json_object_set_new(series, columns[i].name, json_array());
        }
        json_array_append_new(json_object_get(series, columns[i].name),
                              json_real(columns[i].value));
    }
}

/* Of one port; or with VB_NONE of all, whose bytes count only as they leave a host. */
static json_t *series_json(const struct vb_graph *graph, const struct vb_sim_result *result,
                           uint32_t port)
{
    struct vb_port_use points[POINTS_MAX] = {0};
    const size_t count = count_points(result);
    const uint64_t length_ps = point_ps(result);
    for (size_t i = 0; i < result->sample_count; i++) {
        const struct vb_sim_sample *sample = &result->samples[i];
        if (port != VB_NONE && sample->port != port) {
            continue;
        }
        const struct vb_port *end = &graph->ports[sample->port];
        const bool counts =
            port != VB_NONE || (end->node < graph->adapter_count && end->peer != VB_NONE);
        struct vb_port_use *point = &points[vb_min((sample->end_ps - 1) / length_ps, count - 1)];
        point->wire_bytes += counts ? sample->use.wire_bytes : 0;
        point->peak_queue_bytes = vb_max(point->peak_queue_bytes, sample->use.peak_queue_bytes);
        point->paused_ps += sample->use.paused_ps;
        point->pauses += sample->use.pauses;
        point->marks += sample->use.marks;
        point->drops += sample->use.drops;
    }
    json_t *series = json_object();
    for (size_t i = 0; i < count; i++) {
        append_point(series, &points[i], length_ps);
    }
    return series;
}

static void follow_first(json_t *followed, const struct vb_graph *graph,
                         const struct vb_sim_result *result, const struct ranked *ports,
                         size_t count)
{
    for (size_t i = 0; i < vb_min(count, FOLLOWED_MAX) && ports[i].key > 0; i++) {
        char name[VB_PORT_NAME_MAX];
        json_object_set_new(followed, vb_graph_port_name(graph, ports[i].port, name),
                            series_json(graph, result, ports[i].port));
    }
}

/* `ports` come in order of load, and are reordered. */
static void add_series(json_t *traffic, const struct vb_graph *graph,
                       const struct vb_sim_result *result, struct ranked *ports, size_t count)
{
    json_t *times = json_array();
    json_t *followed = json_object();
    for (size_t point = 1; point <= count_points(result); point++) {
        json_array_append_new(times, json_real(vb_us(point * point_ps(result))));
    }
    follow_first(followed, graph, result, ports, count);
    for (int by_queue = 0; by_queue <= 1; by_queue++) {
        for (size_t i = 0; i < count; i++) {
            const struct vb_port_use *use = &result->ports[ports[i].port];
            ports[i].key = (double)(by_queue ? use->peak_queue_bytes : use->paused_ps);
        }
        qsort(ports, count, sizeof *ports, compare_ranked);
        follow_first(followed, graph, result, ports, count);
    }
    json_object_set_new(traffic, "time_us", times);
    json_object_set_new(traffic, "fabric", series_json(graph, result, VB_NONE));
    json_object_set_new(traffic, "series", followed);
}

json_t *vb_traffic_json(const struct vb_graph *graph, const struct vb_sim_result *result)
{
    struct ranked *ports = vb_allocate(graph->port_count, sizeof *ports);
    size_t count = 0;
    for (uint32_t port = 0; port < graph->port_count; port++) {
        const struct vb_port_use *use = &result->ports[port];
        const double room_bytes =
            (double)vb_graph_link(graph, port).data_bps / 8e12 * (double)result->time_ps;
        if (room_bytes > 0 && (use->wire_bytes != 0 || use->peak_queue_bytes != 0)) {
            ports[count++] = (struct ranked){(double)use->wire_bytes / room_bytes, port};
        }
    }
    qsort(ports, count, sizeof *ports, compare_ranked);
    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct vb_port_use *use = &result->ports[ports[i].port];
        json_array_append_new(
            rows, json_pack("[o f I I f I]", vb_port_name_json(graph, ports[i].port), ports[i].key,
                            (json_int_t)use->wire_bytes, (json_int_t)use->peak_queue_bytes,
                            vb_us(use->paused_ps), (json_int_t)use->drops));
    }
    json_t *traffic = json_pack("{so}", "ports", rows);
    if (result->settings.sample_ps != 0) {
        add_series(traffic, graph, result, ports, count);
    }
    free(ports);
    return traffic;
}
