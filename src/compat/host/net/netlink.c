#include "compat/host/net/netlink.h"

#include "compat/host/net/endpoint.h"
#include "compat/host/net/nldev.h"
#include "compat/host/net/rtnetlink.h"
#include "compat/host/next.h"

#include <errno.h>
#include <string.h>

enum {
    /* Added to a question's type. */
    DISGUISE = 0x7700,
    /* Flags that no question has. They ask for a part of a dump's answer. */
    WITHOUT_END = 0x4000,
    END_ALONE = 0x8000,
    DESCRIPTORS_MAX = 1 << 16,
};

/* Descriptors that were once routing sockets. Each is checked again when it is used. */
static atomic_bool suspects[DESCRIPTORS_MAX];

VB_EXPORT int socket(int domain, int type, int protocol)
{
    const bool ours = domain == AF_NETLINK &&
                      (protocol == NETLINK_ROUTE || protocol == NETLINK_RDMA) && vb_view() != NULL;
    /* The kernel may lack RDMA netlink. A routing socket refuses its types, which is all we need.
     */
    const int made = VB_NEXT(socket)(domain, type, ours ? NETLINK_ROUTE : protocol);
    if (ours && made >= 0 && made < DESCRIPTORS_MAX) {
        suspects[made] = true;
    }
    return made;
}

bool vb_netlink_is_routing(int socket)
{
    if (VB_LIKELY(socket < 0 || socket >= DESCRIPTORS_MAX || !suspects[socket])) {
        return false;
    }
    const int saved_errno = errno;
    const bool routing = vb_socket_option(socket, SOL_SOCKET, SO_DOMAIN) == AF_NETLINK &&
                         vb_socket_option(socket, SOL_SOCKET, SO_PROTOCOL) == NETLINK_ROUTE;
    suspects[socket] = routing;
    errno = saved_errno;
    return routing;
}

static bool is_ours(const struct vb_netlink_packet *question)
{
    return vb_rtnetlink_is_ours(vb_view(), question) || vb_nldev_is_ours(question);
}

static bool gather(const struct msghdr *message, struct vb_netlink_packet *packet)
{
    packet->length = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        const struct iovec *part = &message->msg_iov[i];
        /* The refusal, which is longer than the question, must fit in a packet too. */
        if (part->iov_len > sizeof packet->bytes / 2 - packet->length) {
            return false;
        }
        if (part->iov_len > 0) {
            memcpy(packet->bytes + packet->length, part->iov_base, part->iov_len);
        }
        packet->length += part->iov_len;
    }
    return true;
}

static size_t scatter(const struct vb_netlink_packet *packet, const struct msghdr *message)
{
    size_t done = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        const size_t size = vb_min(message->msg_iov[i].iov_len, packet->length - done);
        if (size > 0) {
            memcpy(message->msg_iov[i].iov_base, packet->bytes + done, size);
        }
        done += size;
    }
    return done;
}

/* Gives where the answer's last message starts. */
static size_t write_answer(const struct vb_netlink_packet *question, uint32_t port,
                           struct vb_netlink_packet *answer)
{
    struct vb_netlink_writer writer = {.question = question, .answer = answer, .port = port};
    answer->length = 0;
    if (vb_nldev_is_ours(question)) {
        vb_nldev_answer(vb_view(), &writer);
    } else {
        vb_rtnetlink_answer(vb_view(), &writer);
    }
    return writer.message;
}

static ssize_t send_disguised(int socket, struct msghdr message, int flags,
                              struct vb_netlink_packet *question, uint16_t part)
{
    struct nlmsghdr header;
    memcpy(&header, question->bytes, sizeof header);
    header.nlmsg_type += DISGUISE;
    header.nlmsg_flags = (header.nlmsg_flags & ~(WITHOUT_END | END_ALONE)) | part;
    struct iovec parts[] = {{&header, sizeof header},
                            {question->bytes + sizeof header, question->length - sizeof header}};
    message.msg_iov = parts;
    message.msg_iovlen = VB_COUNT(parts);
    return VB_NEXT(sendmsg)(socket, &message, flags);
}

VB_COLD ssize_t vb_netlink_send(int socket, const struct msghdr *message, int flags)
{
    struct vb_netlink_packet question = {0};
    struct vb_netlink_packet answer;
    if (!gather(message, &question) || !is_ours(&question)) {
        return VB_NEXT(sendmsg)(socket, message, flags);
    }
    /* With this option the refusal would quote the header alone. */
    if (vb_socket_option(socket, SOL_NETLINK, NETLINK_CAP_ACK) == 1) {
        vb_socket_set_option(socket, SOL_NETLINK, NETLINK_CAP_ACK, 0);
    }
    if (!vb_netlink_is_dump(&question) || write_answer(&question, 0, &answer) == 0) {
        return send_disguised(socket, *message, flags, &question, 0);
    }
    /* The kernel ends a dump in a datagram of its own, and some programs look for it only there. */
    if (send_disguised(socket, *message, flags, &question, WITHOUT_END) < 0) {
        return -1;
    }
    return send_disguised(socket, *message, flags, &question, END_ALONE);
}

static bool unwrap_question(const struct vb_netlink_packet *refusal,
                            struct vb_netlink_packet *question)
{
    const size_t start = NLMSG_HDRLEN + offsetof(struct nlmsgerr, msg);
    if (refusal->length < start + NLMSG_HDRLEN ||
        ((const struct nlmsghdr *)refusal->bytes)->nlmsg_type != NLMSG_ERROR) {
        return false;
    }
    struct nlmsghdr *header =
        memcpy(question->bytes, refusal->bytes + start, refusal->length - start);
    question->length = vb_min(header->nlmsg_len, refusal->length - start);
    header->nlmsg_type -= DISGUISE;
    return is_ours(question);
}

VB_COLD ssize_t vb_netlink_receive(int socket, struct msghdr *message, int flags)
{
    struct vb_netlink_packet packet;
    struct vb_netlink_packet question;
    const ssize_t peeked =
        VB_NEXT(recv)(socket, packet.bytes, sizeof packet.bytes, (flags & ~MSG_TRUNC) | MSG_PEEK);
    if (peeked < 0) {
        return -1;
    }
    packet.length = (size_t)peeked;
    const bool ours = unwrap_question(&packet, &question);
    /* Ours too is received, for its sender's address and to take it off the queue. */
    const ssize_t received = VB_NEXT(recvmsg)(socket, message, flags);
    if (!ours || received < 0) {
        return received;
    }
    const size_t end = write_answer(&question, vb_netlink_header(&packet)->nlmsg_pid, &packet);
    const uint16_t asked = vb_netlink_header(&question)->nlmsg_flags;
    if ((asked & WITHOUT_END) != 0) {
        packet.length = end;
    } else if ((asked & END_ALONE) != 0) {
        packet.length -= end;
        memmove(packet.bytes, packet.bytes + end, packet.length);
    }
    const size_t copied = scatter(&packet, message);
    message->msg_flags &= ~MSG_TRUNC;
    message->msg_flags |= copied < packet.length ? MSG_TRUNC : 0;
    return (ssize_t)((flags & MSG_TRUNC) != 0 ? packet.length : copied);
}
