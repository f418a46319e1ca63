#include "model/files/trace_file.h"

#include "model/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NUMBER_LIMIT = 1 << 24, /* Of queue pairs, and of hosts. */
};

static const uint64_t work_limit_ns = UINT64_C(1) << 46; /* About 20 hours. */

struct reader {
    FILE *file;
    struct vb_trace *trace;
    uint32_t room;
    struct vb_trace_chunk chunk;
};

static bool read_header(struct reader *reader, uint32_t *chunks, struct vb_error *error)
{
    struct vb_trace_header header;
    const size_t length = fread(&reader->chunk, 1, sizeof reader->chunk, reader->file);
    memcpy(&header, &reader->chunk, sizeof header);
    if (length < sizeof header ||
        memcmp(header.magic, VB_TRACE_MAGIC, sizeof VB_TRACE_MAGIC) != 0) {
        return vb_fail_usage(error, "not a trace from `verbena run --record`");
    }
    if (header.version != VB_TRACE_VERSION) {
        return vb_fail_usage(error, "the trace has version %u, and this release reads version %d",
                             header.version, VB_TRACE_VERSION);
    }
    *chunks = header.chunks_taken;
    reader->trace->is_cut_short = header.threads_cut_short != 0;
    return true;
}

static bool is_sound(const struct vb_traced *traced, uint32_t chunk_number)
{
    const struct vb_trace_event *event = &traced->event;
    return traced->thread <= chunk_number && traced->host < NUMBER_LIMIT &&
           event->peer_host < NUMBER_LIMIT && event->qp < NUMBER_LIMIT &&
           event->peer_qp < NUMBER_LIMIT && event->kind < VB_TRACE_KINDS &&
           event->work_ns < work_limit_ns;
}

static bool make_room(struct reader *reader, struct vb_error *error)
{
    struct vb_trace *trace = reader->trace;
    if (trace->count == VB_TRACE_EVENTS_MAX) {
        return vb_fail_usage(error, "it has more than %d events", VB_TRACE_EVENTS_MAX);
    }
    if (trace->count == reader->room) {
        reader->room = 2 * reader->room + VB_COUNT(reader->chunk.events);
        struct vb_traced *events = reallocarray(trace->events, reader->room, sizeof *events);
        if (events == NULL) {
            return vb_fail_errno(error, "cannot hold its events");
        }
        trace->events = events;
    }
    return true;
}

static bool take_events(struct reader *reader, uint32_t number, struct vb_error *error)
{
    const struct vb_trace_chunk *chunk = &reader->chunk;
    struct vb_trace *trace = reader->trace;
    for (size_t i = 0; i < VB_COUNT(chunk->events) && chunk->events[i].kind != VB_TRACE_END; i++) {
        const struct vb_traced traced = {chunk->events[i], chunk->thread, chunk->host,
                                         trace->count};
        if (!is_sound(&traced, number)) {
            return vb_fail_usage(error, "event %zu of chunk %u is damaged", i, number);
        }
        if (!make_room(reader, error)) {
            return false;
        }
        trace->events[trace->count++] = traced;
        trace->thread_limit = number + 1;
        trace->host_limit =
            (uint32_t)vb_max(trace->host_limit, vb_max(traced.host, traced.event.peer_host) + 1);
    }
    return true;
}

/* An event's kind is its last byte, so the zeros after a cut end the chunk at a whole event. */
static bool read_chunks(struct reader *reader, uint32_t expected, struct vb_error *error)
{
    size_t length = sizeof reader->chunk;
    uint32_t number = 1;
    for (; length == sizeof reader->chunk; number++) {
        memset(&reader->chunk, 0, sizeof reader->chunk);
        length = fread(&reader->chunk, 1, sizeof reader->chunk, reader->file);
        if (!take_events(reader, number, error)) {
            return false;
        }
    }
    reader->trace->is_cut_short |= number - 1 < expected;
    return ferror(reader->file) == 0 || vb_fail_errno(error, "cannot read it");
}

static int compare_times(const void *one, const void *other)
{
    const struct vb_traced *a = one;
    const struct vb_traced *b = other;
    if (a->event.time_ns != b->event.time_ns) {
        return a->event.time_ns < b->event.time_ns ? -1 : 1;
    }
    return (a->order > b->order) - (a->order < b->order);
}

bool vb_trace_load(struct vb_trace *trace, const char *path, struct vb_error *error)
{
    *trace = (struct vb_trace){0};
    struct reader reader = {.file = fopen(path, "rbe"), .trace = trace};
    if (reader.file == NULL) {
        vb_fail_errno(error, "cannot open %s", path);
        error->status = VB_EXIT_USAGE;
        return false;
    }
    uint32_t chunks = 0;
    const bool is_read =
        read_header(&reader, &chunks, error) && read_chunks(&reader, chunks, error);
    fclose(reader.file);
    if (is_read && trace->count != 0) {
        qsort(trace->events, trace->count, sizeof *trace->events, compare_times);
    }
    return is_read || vb_fail_within(error, "%s", path);
}
