#include "sim/report/timeline.h"

#include "sim/core/memory.h"
#include "sim/report/report.h"

#include <stdlib.h>

struct timeline {
    FILE *stream;
    const struct vb_graph *graph;
    bool *is_named; /* By process. */
    const char *separator;
};

/* One at a time, since there may be millions. It takes over `event`. */
static void print_event(struct timeline *timeline, json_t *event)
{
    fputs(timeline->separator, timeline->stream);
    json_dumpf(event, timeline->stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
    timeline->separator = ",\n";
}

/* Each adapter or switch is shown as a process. */
static json_int_t process_of(struct timeline *timeline, uint32_t node)
{
    const json_int_t process = (json_int_t)node + 1;
    char name[VB_PORT_NAME_MAX];
    if (!timeline->is_named[node]) {
        timeline->is_named[node] = true;
        print_event(timeline,
                    json_pack("{ss ss sI s{ss}}", "ph", "M", "name", "process_name", "pid", process,
                              "args", "name", vb_graph_node_name(timeline->graph, node, name)));
    }
    return process;
}

/* Tasks overlap, so each is an asynchronous slice, and those of one name share a track. */
static void print_task(struct timeline *timeline, uint32_t index, const struct vb_task *task,
                       struct vb_task_times times)
{
    char port[VB_PORT_NAME_MAX];
    const bool is_copy = task->kind == VB_LOCAL && task->to != VB_NONE;
    const bool moves = is_copy || task->kind == VB_TRANSFER;
    json_t *name = task->kind == VB_TRANSFER
                       ? json_sprintf("to %s", vb_graph_port_name(timeline->graph, task->to, port))
                       : json_string(is_copy ? "NVLink" : "compute");
    const json_int_t process = process_of(timeline, task->node);
    for (int end = 0; end < 2; end++) {
        print_event(
            timeline,
            json_pack("{ss ss sO sI sI sf so*}", "ph", end ? "e" : "b", "cat", "task", "name", name,
                      "id", (json_int_t)index, "pid", process, "ts",
                      vb_us(end ? times.end_ps : times.start_ps), "args",
                      moves && !end ? json_pack("{sI}", "bytes", (json_int_t)task->bytes) : NULL));
    }
    json_decref(name);
}

void vb_print_timeline(FILE *stream, const struct vb_program *program,
                       const struct vb_outcome *outcome)
{
    const struct vb_graph *graph = program->cluster->graph;
    struct timeline timeline = {stream, graph, vb_allocate(graph->node_count, sizeof(bool)), "\n"};
    fprintf(stream, "{\"version\":%d,\"displayTimeUnit\":\"ns\",\"traceEvents\":[",
            VB_SIM_FORMAT_VERSION);
    for (uint32_t index = 0; index < program->task_count; index++) {
        const struct vb_task_times times = outcome->times[index];
        if (program->tasks[index].kind != VB_JOIN && times.end_ps > times.start_ps) {
            print_task(&timeline, index, &program->tasks[index], times);
        }
    }
    fputs("\n]}\n", stream);
    free(timeline.is_named);
}
