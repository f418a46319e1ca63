/* Sending and receiving, in all their forms. */
#include "compat/rdmacm/rsocket/datagram.h"
#include "compat/rdmacm/rsocket/poll.h"
#include "compat/rdmacm/rsocket/stream.h"

#define IN_STREAM (-1)

static int start_cursor(struct vb_rs_cursor *cursor, const struct msghdr *message, int flags)
{
    *cursor = (struct vb_rs_cursor){.part = message->msg_iov};
    if (message->msg_iovlen > IOV_MAX) {
        return EINVAL;
    }
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        if (message->msg_iov[i].iov_len > SSIZE_MAX - cursor->left) {
            return EINVAL;
        }
        cursor->left += message->msg_iov[i].iov_len;
    }
    return (flags & MSG_OOB) != 0 ? EOPNOTSUPP : 0;
}

/* 0 when data can move, and EAGAIN when that may come. */
static int check_open(struct vb_rsocket *socket)
{
    if (socket->type == SOCK_DGRAM && socket->state == VB_RS_NEW) {
        return vb_rs_datagrams_open(socket, NULL);
    }
    vb_rs_progress(socket);
    switch (socket->state) {
    case VB_RS_OPEN:
    case VB_RS_ACCEPTING:
        return 0;
    case VB_RS_CONNECTING:
        return EAGAIN;
    default:
        return socket->error != 0 ? socket->error : ENOTCONN;
    }
}

static bool may_wait(const struct vb_rsocket *socket, int flags)
{
    return !socket->nonblocking && (flags & MSG_DONTWAIT) == 0;
}

static int send_some(struct vb_rsocket *socket, struct vb_rs_cursor *from,
                     const struct msghdr *message, off_t offset)
{
    if (socket->type == SOCK_STREAM) {
        return offset == IN_STREAM ? vb_rs_stream_write(socket, from)
                                   : vb_rs_write_mapped(socket, from, (uint64_t)offset);
    }
    const struct sockaddr *to = message->msg_name;
    const int cause = to == NULL ? 0 : vb_rs_check_address(socket, to, message->msg_namelen);
    if (cause != 0 || offset != IN_STREAM) {
        return cause != 0 ? cause : EOPNOTSUPP;
    }
    return vb_rs_datagrams_send(socket, from, to);
}

/* As with sockets, a call that has moved something reports that, and not what stopped it. */
static ssize_t finish(struct vb_rsocket *socket, size_t moved, int cause)
{
    return vb_rs_leave(socket, moved > 0 ? 0 : cause) == 0 ? (ssize_t)moved : -1;
}

static ssize_t send_all(int fd, const struct msghdr *message, int flags, off_t offset)
{
    struct vb_rsocket *socket = vb_rs_enter(fd);
    if (socket == NULL) {
        return -1;
    }
    struct vb_rs_cursor from;
    int cause = start_cursor(&from, message, flags);
    const size_t total = from.left;
    for (bool done = false; cause == 0 && !done;) {
        cause = check_open(socket);
        if (cause == 0) {
            const off_t reached =
                offset == IN_STREAM ? offset : offset + (off_t)(total - from.left);
            cause = send_some(socket, &from, message, reached);
        }
        done = cause == 0 && from.left == 0;
        if (cause == EAGAIN && may_wait(socket, flags)) {
            cause = offset == IN_STREAM ? vb_rs_await(socket, POLLOUT) : vb_rs_await_change(socket);
        }
    }
    return finish(socket, total - from.left, cause);
}

static int receive_datagram(struct vb_rsocket *socket, struct vb_rs_cursor *to,
                            struct msghdr *message, int flags, size_t *length)
{
    const size_t room = to->left;
    struct vb_rs_datagram datagram;
    const int cause = vb_rs_datagrams_receive(socket, to, (flags & MSG_PEEK) != 0, &datagram);
    if (cause == 0) {
        const union vb_cm_address source = vb_cm_address_plain((struct sockaddr *)&datagram.source);
        vb_rs_give_address(&source.any, socket->domain, message->msg_name, &message->msg_namelen);
        message->msg_flags = datagram.length > room ? MSG_TRUNC : 0;
        *length = (flags & MSG_TRUNC) != 0 ? datagram.length : room - to->left;
    }
    return cause;
}

static int receive_stream(struct vb_rsocket *socket, struct vb_rs_cursor *to,
                          struct msghdr *message, int flags, size_t *length)
{
    const size_t room = to->left;
    const int cause = vb_rs_stream_read(socket, to, (flags & MSG_PEEK) != 0);
    *length += room - to->left;
    if (cause == 0) {
        vb_rs_give_address(rdma_get_peer_addr(socket->id), socket->domain, message->msg_name,
                           &message->msg_namelen);
    }
    const bool wants_more = (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && to->left > 0;
    return cause == 0 && wants_more && to->left < room ? EAGAIN : cause;
}

VB_EXPORT ssize_t rrecvmsg(int socket, struct msghdr *msg, int flags)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    if (self == NULL) {
        return -1;
    }
    msg->msg_controllen = 0;
    msg->msg_flags = 0;
    struct vb_rs_cursor to;
    size_t length = 0;
    int cause = start_cursor(&to, msg, flags);
    while (cause == 0) {
        cause = check_open(self);
        if (cause == 0) {
            cause = self->type == SOCK_STREAM ? receive_stream(self, &to, msg, flags, &length)
                                              : receive_datagram(self, &to, msg, flags, &length);
        }
        if (cause != EAGAIN || !may_wait(self, flags)) {
            break;
        }
        cause = vb_rs_await(self, POLLIN);
    }
    return finish(self, length, cause);
}

VB_EXPORT ssize_t rrecvfrom(int socket, void *buf, size_t len, int flags, struct sockaddr *src_addr,
                            socklen_t *addrlen)
{
    struct iovec part = {buf, len};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    const bool named = src_addr != NULL && addrlen != NULL;
    if (named) {
        message.msg_name = src_addr;
        message.msg_namelen = *addrlen;
    }
    const ssize_t length = rrecvmsg(socket, &message, flags);
    if (named) {
        *addrlen = message.msg_namelen;
    }
    return length;
}

VB_EXPORT ssize_t rrecv(int socket, void *buf, size_t len, int flags)
{
    return rrecvfrom(socket, buf, len, flags, NULL, NULL);
}

VB_EXPORT ssize_t rread(int socket, void *buf, size_t count)
{
    return rrecv(socket, buf, count, 0);
}

VB_EXPORT ssize_t rreadv(int socket, const struct iovec *iov, int iovcnt)
{
    struct msghdr message = {.msg_iov = (struct iovec *)iov, .msg_iovlen = (size_t)iovcnt};
    return rrecvmsg(socket, &message, 0);
}

VB_EXPORT ssize_t rsendmsg(int socket, const struct msghdr *msg, int flags)
{
    if (msg->msg_control != NULL && msg->msg_controllen > 0) {
        return vb_cm_result(EOPNOTSUPP);
    }
    return send_all(socket, msg, flags, IN_STREAM);
}

VB_EXPORT ssize_t rsendto(int socket, const void *buf, size_t len, int flags,
                          const struct sockaddr *dest_addr, socklen_t addrlen)
{
    struct iovec part = {(void *)buf, len};
    const struct msghdr message = {
        .msg_name = (void *)dest_addr, .msg_namelen = addrlen, .msg_iov = &part, .msg_iovlen = 1};
    return rsendmsg(socket, &message, flags);
}

VB_EXPORT ssize_t rsend(int socket, const void *buf, size_t len, int flags)
{
    return rsendto(socket, buf, len, flags, NULL, 0);
}

VB_EXPORT ssize_t rwrite(int socket, const void *buf, size_t count)
{
    return rsend(socket, buf, count, 0);
}

VB_EXPORT ssize_t rwritev(int socket, const struct iovec *iov, int iovcnt)
{
    const struct msghdr message = {.msg_iov = (struct iovec *)iov, .msg_iovlen = (size_t)iovcnt};
    return rsendmsg(socket, &message, 0);
}

VB_EXPORT size_t riowrite(int socket, const void *buf, size_t count, off_t offset, int flags)
{
    if (offset < 0 || count == 0) {
        return (size_t)vb_cm_result(offset < 0 ? EINVAL : 0);
    }
    struct iovec part = {(void *)buf, count};
    const struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    return (size_t)send_all(socket, &message, flags, offset);
}
