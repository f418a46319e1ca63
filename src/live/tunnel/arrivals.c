#include "live/tunnel/arrivals.h"

#include "live/fabric/address.h"
#include "live/fabric/control.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

bool vb_arrivals_open(struct vb_arrivals *arrivals, const struct vb_placement *placement,
                      struct vb_arena *arena, uint32_t host)
{
    const struct vb_request request = {.kind = VB_REQUEST_TUNNEL, .subject = host};
    struct vb_reply reply;
    arrivals->fabric = placement->fabric;
    arrivals->arena = arena;
    arrivals->host = host;
    arrivals->socket = -1;
    return vb_control_ask(placement->folder, request, &reply, &arrivals->socket);
}

/* The socket's buffer stands for a switch's queue, which marks packets once it is half full. */
static bool is_congested(int socket)
{
    uint32_t memory[SK_MEMINFO_VARS];
    socklen_t size = sizeof memory;
    return getsockopt(socket, SOL_SOCKET, SO_MEMINFO, memory, &size) == 0 &&
           memory[SK_MEMINFO_RMEM_ALLOC] > memory[SK_MEMINFO_RCVBUF] / 2;
}

bool vb_arrivals_fetch(struct vb_arrivals *arrivals)
{
    /* The kernel changes only the headers that it has used. */
    const bool is_new = arrivals->messages[0].msg_hdr.msg_name == NULL;
    for (uint32_t i = 0; i < (is_new ? VB_ARRIVAL_SLOTS : arrivals->count); i++) {
        struct vb_arrival_slot *slot = &arrivals->slots[i];
        slot->part = (struct iovec){slot->bytes, sizeof slot->bytes};
        arrivals->messages[i].msg_hdr = (struct msghdr){.msg_name = &slot->from,
                                                        .msg_namelen = sizeof slot->from,
                                                        .msg_iov = &slot->part,
                                                        .msg_iovlen = 1,
                                                        .msg_control = slot->control,
                                                        .msg_controllen = sizeof slot->control};
    }
    const int saved_errno = errno;
    /* Not through libc, where a host's view would translate the addresses. */
    const long count = syscall(SYS_recvmmsg, arrivals->socket, arrivals->messages, VB_ARRIVAL_SLOTS,
                               MSG_DONTWAIT, NULL);
    arrivals->count = count > 0 ? (uint32_t)count : 0;
    arrivals->next = 0;
    arrivals->last.following = 0;
    arrivals->is_congested = count == VB_ARRIVAL_SLOTS && is_congested(arrivals->socket);
    errno = saved_errno;
    return count > 0;
}

static void read_controls(struct vb_arrivals *arrivals, struct msghdr *message)
{
    for (struct cmsghdr *control = CMSG_FIRSTHDR(message); control != NULL;
         control = CMSG_NXTHDR(message, control)) {
        int value = 0;
        if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_TOS) {
            arrivals->last.traffic_class = *CMSG_DATA(control);
            continue;
        }
        memcpy(&value, CMSG_DATA(control), sizeof value);
        if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_TTL) {
            arrivals->last.hop_limit = (uint8_t)value;
        } else if (control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO && value > 0) {
            arrivals->segment_bytes = (uint32_t)value;
        }
    }
}

static void open_message(struct vb_arrivals *arrivals)
{
    struct mmsghdr *message = &arrivals->messages[arrivals->next];
    struct vb_arrival_slot *slot = &arrivals->slots[arrivals->next++];
    const uint32_t peer = vb_host_with_ipv4(arrivals->fabric, slot->from.sin_addr.s_addr);
    arrivals->last = (struct vb_datagram){.bytes = slot->bytes,
                                          .peer = peer,
                                          .following = message->msg_len,
                                          .source_port = ntohs(slot->from.sin_port)};
    arrivals->segment_bytes = (uint32_t)vb_max(message->msg_len, 1);
    arrivals->counts_up = false;
    arrivals->has_tried_counting = false;
    read_controls(arrivals, &message->msg_hdr);
    const uint32_t datagrams =
        (uint32_t)(vb_max(message->msg_len, 1) - 1) / arrivals->segment_bytes + 1;
    if (peer == VB_NONE || !vb_fabric_host(arrivals->fabric, peer)->is_remote) {
        vb_count_datagrams(arrivals->arena, VB_TUNNEL_STRANGERS, datagrams);
        arrivals->last.following = 0;
        return;
    }
    vb_count_datagrams(arrivals->arena, VB_TUNNEL_RECEIVED, datagrams);
    vb_count_datagrams(arrivals->arena, VB_TUNNEL_MALFORMED, message->msg_len == 0);
}

bool vb_arrivals_next(struct vb_arrivals *arrivals, struct vb_datagram *datagram)
{
    struct vb_datagram *last = &arrivals->last;
    while (last->following == 0) {
        if (arrivals->next == arrivals->count) {
            return false;
        }
        open_message(arrivals);
    }
    last->bytes += last->length;
    last->length = (uint32_t)vb_min(last->following, arrivals->segment_bytes);
    last->following -= last->length;
    arrivals->identification++;
    *datagram = *last;
    return true;
}

static bool may_be_bare(uint32_t length)
{
    return length >= VB_BTH_BYTES + VB_ICRC_BYTES && length % 4 == 0 &&
           length <= VB_MAX_FRAME_BYTES - VB_BARE_OFFSET;
}

/* Finding an identification takes a pass over the frame. Segments of one send count up, so two
 * passes do for all of them: over the first, whose identification is known, and over the last. */
static bool rest_counts_up(const struct vb_arrivals *arrivals, const struct vb_datagram *first,
                           const struct vb_frame_address *address)
{
    const uint32_t steps = (first->following + first->length - 1) / first->length;
    if (steps < 2) {
        return false;
    }
    const uint32_t length = first->following - (steps - 1) * first->length;
    uint8_t *frame = first->bytes + (size_t)steps * first->length - VB_BARE_OFFSET;
    uint8_t covered[VB_BARE_OFFSET];
    uint16_t last = 0;
    memcpy(covered, frame, sizeof covered);
    vb_frame_encode_network(address, length + VB_BARE_OFFSET, frame);
    const bool is_found =
        may_be_bare(length) && vb_bare_identify(frame, length + VB_BARE_OFFSET, &last);
    memcpy(frame, covered, sizeof covered);
    return is_found && last == (uint16_t)(arrivals->identification + steps);
}

static void restore(struct vb_arrivals *arrivals, const struct vb_datagram *datagram)
{
    const struct vb_host *near = vb_fabric_host(arrivals->fabric, arrivals->host);
    const struct vb_host *far = vb_fabric_host(arrivals->fabric, datagram->peer);
    struct vb_frame_address address = {.route = {.kind = VB_ROUTE_IPV4,
                                                 .source = vb_gid_of_ipv4(far->ipv4),
                                                 .destination = vb_gid_of_ipv4(near->ipv4),
                                                 .traffic_class = datagram->traffic_class,
                                                 .hop_limit = datagram->hop_limit},
                                       .source_port = datagram->source_port,
                                       .is_ethernet = true,
                                       .is_global = true};
    vb_adapter_mac(vb_fabric_adapter(arrivals->fabric, far->first_adapter), address.source_mac);
    vb_adapter_mac(vb_fabric_adapter(arrivals->fabric, near->first_adapter),
                   address.destination_mac);
    uint8_t *frame = datagram->bytes - VB_BARE_OFFSET;
    const uint32_t length = datagram->length + VB_BARE_OFFSET;
    const bool is_first = !arrivals->has_tried_counting;
    arrivals->has_tried_counting = true;
    vb_frame_encode_network(&address, length, frame);
    if (arrivals->counts_up || vb_bare_identify(frame, length, &arrivals->identification)) {
        vb_bare_arrive(frame, length, arrivals->identification);
        arrivals->counts_up |= is_first && rest_counts_up(arrivals, datagram, &address);
    }
}

/* Gives where the frame starts, or NULL. It ends where the datagram does. */
static uint8_t *find_frame(struct vb_arrivals *arrivals, const struct vb_datagram *datagram)
{
    const struct vb_tunnel_settings *settings = &arrivals->fabric->settings.tunnel;
    if (vb_wrapper_matches(datagram->bytes, datagram->length,
                           settings->is_vxlan ? VB_DATAGRAM_VXLAN : VB_DATAGRAM_WHOLE,
                           settings->vni)) {
        return datagram->bytes + VB_WRAPPER_BYTES;
    }
    if (settings->is_vxlan || settings->is_sealed || !may_be_bare(datagram->length) ||
        datagram->bytes[0] >= VB_DATAGRAM_GRANT) {
        return NULL;
    }
    restore(arrivals, datagram);
    return datagram->bytes - VB_BARE_OFFSET;
}

static bool is_on_host(const struct vb_fabric *fabric, uint32_t adapter, uint32_t host)
{
    return adapter != VB_NO_ADAPTER && vb_fabric_adapter(fabric, adapter)->host == host;
}

bool vb_arrivals_unpack(struct vb_arrivals *arrivals, const struct vb_datagram *datagram,
                        struct vb_incoming *incoming)
{
    const struct vb_fabric *fabric = arrivals->fabric;
    const struct vb_route_header *route = &incoming->outline.route;
    uint8_t *frame = find_frame(arrivals, datagram);
    incoming->frame = frame;
    incoming->length = frame != NULL ? (uint32_t)(datagram->bytes + datagram->length - frame) : 0;
    if (frame == NULL || !vb_outline_read(frame, incoming->length, &incoming->outline)) {
        vb_count_datagrams(arrivals->arena, VB_TUNNEL_MALFORMED, 1);
        return false;
    }
    /* A peer speaks for its own adapters only, and to this host's only. */
    incoming->source = vb_adapter_with_gid(fabric, &route->source);
    incoming->adapter = vb_adapter_with_gid(fabric, &route->destination);
    if (!is_on_host(fabric, incoming->source, datagram->peer) ||
        !(is_on_host(fabric, incoming->adapter, arrivals->host) ||
          vb_gid_is_multicast(&route->destination))) {
        vb_count_datagrams(arrivals->arena, VB_TUNNEL_MISADDRESSED, 1);
        return false;
    }
    if (arrivals->is_congested || datagram->traffic_class % 4 == VB_ECN_MARKED) {
        vb_outline_mark(frame, &incoming->outline);
        arrivals->is_congested = false;
    }
    return true;
}
