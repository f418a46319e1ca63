/* From this machine's members to other machines. */
#include "live/fabric/address.h"
#include "live/process/waking.h"
#include "relay/parts.h"

#include <sys/syscall.h>
#include <unistd.h>

static struct vb_departures departures;
static uint8_t payloads[VB_DEPARTURES_MAX][VB_SEAL_BYTES + VB_WRAPPER_BYTES + VB_MAX_FRAME_BYTES];

void vb_relay_flush(void)
{
    vb_departures_flush(&departures);
}

/* Gives room for the next payload. */
static uint8_t *depart_from(const struct vb_terminal *terminal)
{
    if (departures.socket != terminal->arrivals.socket) {
        vb_relay_flush();
    }
    departures.fabric = vb_self.fabric;
    departures.arena = vb_self.arena;
    departures.socket = terminal->arrivals.socket;
    return payloads[departures.count];
}

void vb_relay_send_payload(const struct vb_terminal *terminal, uint32_t peer, const uint8_t *bytes,
                           uint32_t length)
{
    const struct vb_departure departure = {
        .bytes = memcpy(depart_from(terminal), bytes, length), .length = length, .peer = peer};
    vb_departures_add(&departures, &departure);
}

static void send_to(uint32_t host, uint32_t peer, uint8_t *frame, uint32_t length,
                    const struct vb_route_header *route)
{
    const struct vb_terminal *terminal = vb_relay.terminals[host];
    uint8_t *room = depart_from(terminal);
    struct vb_departure departure =
        vb_departure_of(vb_self.fabric, frame, length, route, host, peer);
    if (terminal->ciphers != NULL) {
        const struct iovec parts[] = {{departure.wrapper, departure.wrapper_bytes},
                                      {frame, length}};
        departure.length = vb_cipher_seal(terminal->ciphers[peer], parts, VB_COUNT(parts), room);
        departure.bytes = room;
        departure.wrapper_bytes = 0;
    }
    if (departure.length != 0) {
        vb_departures_add(&departures, &departure);
    }
}

void vb_relay_send_frame(uint8_t *frame, uint32_t length)
{
    const struct vb_fabric *fabric = vb_self.fabric;
    struct vb_outline outline;
    if (!vb_outline_read(frame, length, &outline)) {
        return;
    }
    const uint32_t source = vb_adapter_with_gid(fabric, &outline.route.source);
    const uint32_t target = vb_adapter_with_gid(fabric, &outline.route.destination);
    if (source == VB_NO_ADAPTER || vb_adapter_is_remote(fabric, source)) {
        return;
    }
    const struct vb_adapter *sender = vb_fabric_adapter(fabric, source);
    if (vb_adapter_is_remote(fabric, target)) {
        send_to(sender->host, vb_fabric_adapter(fabric, target)->host, frame, length,
                &outline.route);
    } else if (vb_gid_is_multicast(&outline.route.destination) && vb_adapter_is_active(sender)) {
        for (uint32_t peer = 0; peer < fabric->host_count; peer++) {
            if (vb_fabric_host(fabric, peer)->is_remote) {
                send_to(sender->host, peer, frame, length, &outline.route);
            }
        }
    }
}

static void take(const struct vb_parcel *parcel)
{
    const uint32_t adapter = parcel->envelope.adapter;
    if (adapter == VB_NO_ADAPTER || vb_adapter_is_remote(vb_self.fabric, adapter)) {
        vb_relay_send_frame((uint8_t *)parcel->bytes, parcel->length);
        return;
    }
    /* It has come from another machine, for the connection manager. */
    struct iovec parts[] = {{(void *)&adapter, sizeof adapter},
                            {(void *)parcel->bytes, parcel->length}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = VB_COUNT(parts)};
    if (sendmsg(vb_relay.daemon, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        vb_count_datagrams(vb_self.arena, VB_TUNNEL_OVERFLOWED, 1);
    }
}

/* True when frames are left. */
static bool serve_lanes(void)
{
    static struct vb_lane *lanes[VB_PROCESS_SLOTS];
    pthread_mutex_lock(&vb_relay.lock);
    const uint32_t count = vb_lanes_rung(lanes);
    for (uint32_t i = 0; i < count; i++) {
        struct vb_parcel parcel;
        vb_lane_look(lanes[i]);
        for (uint32_t taken = 0; taken < VB_DEPARTURES_MAX && vb_lane_take(lanes[i], &parcel);
             taken++) {
            take(&parcel);
        }
        vb_relay_flush();
        vb_lane_release(lanes[i]);
    }
    const bool has_more = vb_lanes_have_more();
    pthread_mutex_unlock(&vb_relay.lock);
    return has_more;
}

void *vb_relay_read_lanes(VB_UNUSED void *unused)
{
    struct vb_process_record *record = vb_self.record;
    vb_ask_for_prompt_wakings();
    for (;;) {
        atomic_store(&record->attention, 0);
        if (!serve_lanes()) {
            atomic_store(&record->asleep, true);
            syscall(SYS_futex, &record->attention, FUTEX_WAIT, 0, NULL, NULL, 0);
            atomic_store(&record->asleep, false);
        }
    }
    return NULL;
}
