/* The simulator's files. What is accepted is also run, at the flow level, which no size slows. */
#include "fuzz.h"

#include "../model/support.h"
#include "model/files/trace_file.h"
#include "sim/sim.h"

static struct vb_graph graph;
static enum vb_workload workload;

static void start(enum vb_workload chosen)
{
    workload = chosen;
    if (graph.node_count == 0) {
        graph = fabric_named("star:4");
    }
}

static bool run(const char *path)
{
    const struct vb_sim_request request = {
        .jobs = {{.workload = workload, .file = path, .count = 20}},
        .job_count = 1,
        .settings = {.level = VB_FLOW_LEVEL, .threads = 1, .memory_bytes = 64 << 20}};
    struct vb_sim_result result;
    struct vb_error error;
    const bool has_run = vb_sim_run(&graph, &request, &result, &error);
    if (has_run) {
        assert_true(result.counts[VB_SIM_BYTES_DELIVERED] <= result.counts[VB_SIM_BYTES_SENT]);
        vb_sim_result_free(&result);
    }
    /* A sound file may still ask for more than the simulator can hold. */
    assert_true(has_run || error.message[0] != '\0');
    return has_run;
}

static bool take_workload(const uint8_t *bytes, size_t length)
{
    return run(file_of(bytes, length));
}

static void start_flows(void)
{
    start(VB_FLOWS_FILE);
    add_text("source,destination,size,start\n0,1,2MB,1ms\n3,1,70,3us\n");
    add_text("Nodes 4\nConnections 2\nTriggers 1\n0->1 id 1 start 0 size 900 send_done_trigger 1\n"
             "1->2 trigger 1 size 10\ntrigger id 1 oneshot\n");
}

static void start_goal(void)
{
    start(VB_GOAL_FILE);
    add_text("num_ranks 2\nrank 0 {\na: calc 10 cpu 1\nb: send 90b to 1 tag 7\nb requires a\n}\n"
             "rank 1 { /* a */\na: recv 90b from 0 tag 7 // b\nb: calc 5\nb irequires a\n}\n");
}

static void start_sizes(void)
{
    start(VB_RANDOM_FLOWS);
    add_text("0 0\n100 0.5\n900 1\n");
}

/* An input is a trace without the zeros that fill up its header and its chunks. */
struct short_trace {
    struct vb_trace_header header;
    uint32_t unused;
    struct {
        uint32_t thread, pid, host, reserved;
        struct vb_trace_event events[4];
    } chunks[2];
};

static void start_trace(void)
{
    start(VB_REPLAY);
    const struct short_trace trace = {
        {VB_TRACE_MAGIC, VB_TRACE_VERSION, 2, 0},
        .chunks = {{1,
                    10,
                    0,
                    0,
                    {{10, 5, 7, 8, 0, 900, 1, .is_acknowledged = 1, .kind = VB_TRACE_SEND},
                     {20, 5, 7, 8, 1, 64, 1, .is_acknowledged = 1, .kind = VB_TRACE_READ},
                     {40, 0, 7, 8, 1, 0, 1, .kind = VB_TRACE_COMPLETED}}},
                   {2,
                    11,
                    1,
                    0,
                    {{30, 0, 8, 7, 0, 900, 0, .kind = VB_TRACE_RECEIVED},
                     {50, 9, 8, 7, 0, 8, 0, .kind = VB_TRACE_WRITE}}}}};
    add_sample(&trace, sizeof trace);
}

static const char *file_of_trace(const uint8_t *bytes, size_t length)
{
    static uint8_t file[5][VB_TRACE_CHUNK_BYTES];
    const size_t chunk_bytes = sizeof((struct short_trace){0}.chunks[0]);
    size_t count = 0;
    while (count < VB_COUNT(file) &&
           take_record(&bytes, &length, file[count],
                       count == 0 ? offsetof(struct short_trace, chunks) : chunk_bytes)) {
        count++;
    }
    return file_of(file, count == 0 ? 0 : (count - 1) * sizeof *file + chunk_bytes);
}

static bool take_trace(const uint8_t *bytes, size_t length)
{
    const char *path = file_of_trace(bytes, length);
    struct vb_trace trace;
    struct vb_error error;
    const bool is_read = vb_trace_load(&trace, path, &error);
    for (uint32_t i = 0; is_read && i < trace.count; i++) {
        const struct vb_traced *traced = &trace.events[i];
        assert_true(traced->thread < trace.thread_limit && traced->host < trace.host_limit);
        assert_true(i == 0 || traced[-1].event.time_ns <= traced->event.time_ns);
    }
    free(trace.events);
    return judge_reading(is_read, path, &error);
}

static bool take_replay(const uint8_t *bytes, size_t length)
{
    return run(file_of_trace(bytes, length));
}

const struct target workload_targets[] = {
    {"flows", start_flows, take_workload, .is_text = true, .cost = 10},
    {"goal", start_goal, take_workload, .is_text = true, .cost = 10},
    {"sizes", start_sizes, take_workload, .is_text = true, .cost = 10},
    {"trace", start_trace, take_trace, .cost = 10},
    {"replay", start_trace, take_replay, .cost = 100},
    {0},
};
