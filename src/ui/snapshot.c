#include "ui/snapshot.h"

#include "base/clock.h"
#include "live/fabric/health.h"
#include "live/shared/counters.h"

#include <sys/mman.h>
#include <unistd.h>

#define FIELD(name, meaning)                                    \
    {                                                           \
#name, meaning, offsetof(struct vb_port_counters, name) \
    }

const struct vb_counter_field vb_counter_fields[] = {
    FIELD(sent_bytes, "Bytes that the port sent, with headers."),
    FIELD(received_bytes, "Bytes that the port received, with headers."),
    FIELD(sent_packets, "Packets that the port sent."),
    FIELD(received_packets, "Packets that the port received."),
    FIELD(multicast_sent_packets, "Multicast packets that the port sent."),
    FIELD(multicast_received_packets, "Multicast packets that the port received."),
    FIELD(discarded_packets, "Packets not sent because the port was down or had no lane."),
    FIELD(unroutable_packets, "Packets that came in and had no route."),
    FIELD(receive_errors, "Packets that the port's faulty link lost."),
    {NULL, NULL, 0},
};

bool vb_snapshot_take(struct vb_snapshot *snapshot, const char *folder, struct vb_error *error)
{
    const struct vb_fabric *fabric =
        vb_directory_check_private(folder, error) ? vb_fabric_open(folder, error) : NULL;
    if (fabric == NULL) {
        return false;
    }
    struct vb_reply reply;
    int file = -1;
    void *arena = MAP_FAILED;
    if (vb_control_ask(folder, (struct vb_request){.kind = VB_REQUEST_OBSERVE}, &reply, &file)) {
        arena = mmap(NULL, sizeof(struct vb_arena), PROT_READ, MAP_SHARED | MAP_NORESERVE, file, 0);
    }
    if (arena == MAP_FAILED) {
        vb_fail_errno(error, "cannot read the counters of fabric '%s'", fabric->name);
        vb_fabric_close(fabric);
    } else {
        madvise(arena, sizeof(struct vb_arena), MADV_DONTDUMP);
        *snapshot =
            (struct vb_snapshot){fabric, vb_fabric_graph(fabric), arena, reply.usage, vb_now_ns()};
    }
    if (file >= 0) {
        close(file);
    }
    return arena != MAP_FAILED;
}

void vb_snapshot_free(struct vb_snapshot *snapshot)
{
    munmap(snapshot->arena, sizeof *snapshot->arena);
    vb_fabric_close(snapshot->fabric);
}

double vb_snapshot_capacity_bps(const struct vb_snapshot *snapshot, uint32_t port)
{
    const struct vb_fabric_settings *settings = &snapshot->fabric->settings;
    return (double)vb_link_data_bps(vb_port_state(snapshot->fabric, port)->rate) /
           (settings->paced ? settings->time_scale : 1);
}

const char *vb_snapshot_link_state(const struct vb_snapshot *snapshot, uint32_t port)
{
    const struct vb_port_state *state = vb_port_state(snapshot->fabric, port);
    const char *fault = vb_link_fault(snapshot->fabric, port);
    return fault != NULL &&
                   (state->logical == VB_PORT_ACTIVE || state->physical == VB_LINK_DISABLED)
               ? fault
               : vb_port_state_name(state);
}

uint64_t vb_snapshot_counter(const struct vb_snapshot *snapshot, uint32_t port,
                             const struct vb_counter_field *field)
{
    const struct vb_port_counters counters = vb_counters_settled(snapshot->arena, port);
    return *(const uint64_t *)((const char *)&counters + field->offset);
}
