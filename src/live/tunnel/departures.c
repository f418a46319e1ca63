#include "live/tunnel/departures.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    USUAL_HOP_LIMIT = 64,
    LARGEST_SEND = UINT16_MAX - VB_IPV4_BYTES - VB_UDP_BYTES,
};

/* What one message needs beside its bytes. */
struct label {
    struct sockaddr_in to;
    uint32_t datagrams;
    _Alignas(struct cmsghdr) uint8_t control[3 * CMSG_SPACE(sizeof(int))];
};

static bool is_hosts_address(const struct vb_fabric *fabric, const union ibv_gid *gid,
                             uint32_t host)
{
    const union ibv_gid own = vb_gid_of_ipv4(vb_fabric_host(fabric, host)->ipv4);
    return memcmp(gid, &own, sizeof own) == 0;
}

struct vb_departure vb_departure_of(const struct vb_fabric *fabric, uint8_t *frame, uint32_t length,
                                    const struct vb_route_header *route, uint32_t host,
                                    uint32_t peer)
{
    const struct vb_tunnel_settings *settings = &fabric->settings.tunnel;
    struct vb_departure departure = {
        .length = length, .peer = peer, .traffic_class = route->traffic_class};
    departure.bytes = frame;
    departure.is_bare = !settings->is_vxlan && !settings->is_sealed &&
                        route->kind == VB_ROUTE_IPV4 &&
                        is_hosts_address(fabric, &route->source, host) &&
                        is_hosts_address(fabric, &route->destination, peer);
    if (departure.is_bare) {
        departure.hop_limit = route->hop_limit;
    } else {
        departure.wrapper_bytes = VB_WRAPPER_BYTES;
        vb_wrapper_write(departure.wrapper,
                         settings->is_vxlan ? VB_DATAGRAM_VXLAN : VB_DATAGRAM_WHOLE, settings->vni);
    }
    return departure;
}

static uint32_t payload_bytes(const struct vb_departure *departure)
{
    return departure->is_bare ? departure->length - VB_BARE_OFFSET
                              : departure->length + departure->wrapper_bytes;
}

/* How many can share a send with the first: all of its size, and then one that is shorter. */
static uint32_t run_length(const struct vb_departure *first, uint32_t most)
{
    const uint32_t size = payload_bytes(first);
    uint32_t count = 1;
    for (const struct vb_departure *next = first + 1;
         count < most && payload_bytes(next - 1) == size && payload_bytes(next) <= size &&
         count * size + payload_bytes(next) <= LARGEST_SEND && next->peer == first->peer &&
         next->traffic_class == first->traffic_class && next->hop_limit == first->hop_limit;
         next++) {
        count++;
    }
    return count;
}

static void add_control(struct msghdr *message, int level, int type, const void *value, size_t size)
{
    struct cmsghdr *control = (void *)((uint8_t *)message->msg_control + message->msg_controllen);
    *control = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
    memcpy(CMSG_DATA(control), value, size);
    message->msg_controllen += CMSG_SPACE(size);
}

static struct msghdr begin_message(const struct vb_fabric *fabric, const struct vb_departure *first,
                                   struct label *label, struct iovec *parts)
{
    label->to = (struct sockaddr_in){.sin_family = AF_INET,
                                     .sin_port = htons(fabric->settings.tunnel.udp_port),
                                     .sin_addr = {vb_fabric_host(fabric, first->peer)->ipv4}};
    struct msghdr message = {.msg_name = &label->to,
                             .msg_namelen = sizeof label->to,
                             .msg_iov = parts,
                             .msg_control = label->control};
    const int hop_limit = first->hop_limit != 0 ? first->hop_limit : USUAL_HOP_LIMIT;
    add_control(&message, IPPROTO_IP, IP_TOS, &(int){first->traffic_class}, sizeof(int));
    add_control(&message, IPPROTO_IP, IP_TTL, &hop_limit, sizeof hop_limit);
    if (label->datagrams > 1) {
        add_control(&message, SOL_UDP, UDP_SEGMENT, &(uint16_t){(uint16_t)payload_bytes(first)},
                    sizeof(uint16_t));
    }
    return message;
}

/* Linux gives the identification 0 to an unconnected socket's datagram that may not be fragmented,
 * and segmentation counts up from there. */
static void add_datagram(struct msghdr *message, struct vb_departure *departure, uint32_t segment,
                         uint16_t udp_port)
{
    const uint32_t skipped = departure->is_bare ? VB_BARE_OFFSET : 0;
    if (departure->is_bare) {
        vb_bare_depart(departure->bytes, departure->length, (uint16_t)segment, udp_port);
    } else if (departure->wrapper_bytes != 0) {
        message->msg_iov[message->msg_iovlen++] =
            (struct iovec){departure->wrapper, departure->wrapper_bytes};
    }
    message->msg_iov[message->msg_iovlen++] =
        (struct iovec){departure->bytes + skipped, departure->length - skipped};
}

/* What the kernel refuses is lost, as on any link. Gives how many datagrams that was. */
static uint32_t send_all(struct vb_departures *batch, struct mmsghdr *messages,
                         const struct label *labels, uint32_t count)
{
    uint32_t unsent = 0;
    for (uint32_t done = 0; done < count;) {
        /* Not through libc, where a host's view would translate the addresses. */
        const long sent = TEMP_FAILURE_RETRY(
            syscall(SYS_sendmmsg, batch->socket, messages + done, count - done, 0));
        if (sent > 0) {
            done += (uint32_t)sent;
            continue;
        }
        batch->lacks_gso |= labels[done].datagrams > 1 && errno == EIO;
        /* A socket that has stayed full would keep each of the rest waiting as long. */
        for (const uint32_t end = errno == EAGAIN ? count : done + 1; done < end; done++) {
            unsent += labels[done].datagrams;
        }
    }
    return unsent;
}

void vb_departures_flush(struct vb_departures *batch)
{
    if (batch->count == 0) {
        return;
    }
    const int saved_errno = errno;
    struct mmsghdr messages[VB_DEPARTURES_MAX];
    struct label labels[VB_DEPARTURES_MAX];
    struct iovec parts[2 * VB_DEPARTURES_MAX];
    uint32_t count = 0;
    for (uint32_t at = 0; at < batch->count; count++) {
        struct msghdr *message = &messages[count].msg_hdr;
        labels[count].datagrams =
            batch->lacks_gso ? 1 : run_length(&batch->waiting[at], batch->count - at);
        *message = begin_message(batch->fabric, &batch->waiting[at], &labels[count],
                                 &parts[2 * (size_t)at]);
        for (uint32_t segment = 0; segment < labels[count].datagrams; segment++) {
            add_datagram(message, &batch->waiting[at++], segment,
                         batch->fabric->settings.tunnel.udp_port);
        }
    }
    const uint32_t unsent = send_all(batch, messages, labels, count);
    vb_count_datagrams(batch->arena, VB_TUNNEL_SENT, batch->count - unsent);
    vb_count_datagrams(batch->arena, VB_TUNNEL_UNSENT, unsent);
    batch->count = 0;
    errno = saved_errno;
}

void vb_departures_add(struct vb_departures *batch, const struct vb_departure *departure)
{
    batch->waiting[batch->count++] = *departure;
    if (batch->count == VB_DEPARTURES_MAX) {
        vb_departures_flush(batch);
    }
}
