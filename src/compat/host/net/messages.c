/* The socket calls that send and receive. */
#include "compat/host/net/netlink.h"
#include "compat/host/net/translate.h"
#include "compat/host/next.h"

/* What programs built with _FORTIFY_SOURCE call. */
ssize_t __recv_chk(int socket, void *data, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int socket, void *data, size_t size, size_t room, int flags,
                       struct sockaddr *address, socklen_t *length);
_Noreturn void __chk_fail(void);

VB_EXPORT ssize_t sendto(int socket, const void *data, size_t size, int flags,
                         __CONST_SOCKADDR_ARG address, socklen_t length)
{
    if (vb_netlink_is_routing(socket)) {
        const struct msghdr message = {.msg_name = (void *)address.__sockaddr__,
                                       .msg_namelen = length,
                                       .msg_iov = &(struct iovec){(void *)data, size},
                                       .msg_iovlen = 1};
        return vb_netlink_send(socket, &message, flags);
    }
    union vb_address room;
    const struct sockaddr *real =
        vb_translate_destination(socket, address.__sockaddr__, &length, &room);
    return VB_NEXT(sendto)(socket, data, size, flags, real, length);
}

VB_EXPORT ssize_t send(int socket, const void *data, size_t size, int flags)
{
    return vb_netlink_is_routing(socket) ? sendto(socket, data, size, flags, NULL, 0)
                                         : VB_NEXT(send)(socket, data, size, flags);
}

VB_EXPORT ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    if (message != NULL && vb_netlink_is_routing(socket)) {
        return vb_netlink_send(socket, message, flags);
    }
    if (message == NULL || message->msg_name == NULL) {
        return VB_NEXT(sendmsg)(socket, message, flags);
    }
    union vb_address room;
    struct msghdr real = *message;
    real.msg_name =
        (void *)vb_translate_destination(socket, real.msg_name, &real.msg_namelen, &room);
    return VB_NEXT(sendmsg)(socket, &real, flags);
}

static bool any_is_translated(const struct mmsghdr *messages, unsigned count)
{
    for (unsigned i = 0; messages != NULL && i < count; i++) {
        const struct msghdr *message = &messages[i].msg_hdr;
        if (vb_endpoint_read(message->msg_name, message->msg_namelen).place != VB_PLACE_OUTSIDE) {
            return true;
        }
    }
    return false;
}

VB_EXPORT int sendmmsg(int socket, struct mmsghdr *messages, unsigned count, int flags)
{
    if (!any_is_translated(messages, count)) {
        return VB_NEXT(sendmmsg)(socket, messages, count, flags);
    }
    for (unsigned i = 0; i < count; i++) {
        const ssize_t sent = sendmsg(socket, &messages[i].msg_hdr, flags);
        if (sent < 0) {
            return i > 0 ? (int)i : -1;
        }
        messages[i].msg_len = (unsigned)sent;
    }
    return (int)count;
}

VB_EXPORT ssize_t recvfrom(int socket, void *data, size_t size, int flags, __SOCKADDR_ARG address,
                           socklen_t *length)
{
    const socklen_t room = address.__sockaddr__ != NULL && length != NULL ? *length : 0;
    if (vb_netlink_is_routing(socket)) {
        struct msghdr message = {.msg_name = address.__sockaddr__,
                                 .msg_namelen = room,
                                 .msg_iov = &(struct iovec){data, size},
                                 .msg_iovlen = 1};
        const ssize_t answered = vb_netlink_receive(socket, &message, flags);
        if (answered >= 0 && room > 0) {
            *length = message.msg_namelen;
        }
        return answered;
    }
    const ssize_t received = VB_NEXT(recvfrom)(socket, data, size, flags, address, length);
    if (received >= 0 && room > 0) {
        vb_translate_peer(socket, address.__sockaddr__, vb_min(room, *length));
    }
    return received;
}

VB_EXPORT ssize_t __recvfrom_chk(int socket, void *data, size_t size, size_t room, int flags,
                                 struct sockaddr *address, socklen_t *length)
{
    if (size > room) {
        __chk_fail();
    }
    return recvfrom(socket, data, size, flags, address, length);
}

VB_EXPORT ssize_t recv(int socket, void *data, size_t size, int flags)
{
    return vb_netlink_is_routing(socket) ? recvfrom(socket, data, size, flags, NULL, NULL)
                                         : VB_NEXT(recv)(socket, data, size, flags);
}

VB_EXPORT ssize_t __recv_chk(int socket, void *data, size_t size, size_t room, int flags)
{
    if (size > room) {
        __chk_fail();
    }
    return recv(socket, data, size, flags);
}

VB_EXPORT ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
    if (message != NULL && vb_netlink_is_routing(socket)) {
        return vb_netlink_receive(socket, message, flags);
    }
    const socklen_t room = message != NULL ? message->msg_namelen : 0;
    const ssize_t received = VB_NEXT(recvmsg)(socket, message, flags);
    if (received >= 0 && room > 0) {
        vb_translate_peer(socket, message->msg_name, vb_min(room, message->msg_namelen));
    }
    return received;
}

VB_EXPORT int recvmmsg(int socket, struct mmsghdr *messages, unsigned count, int flags,
                       struct timespec *timeout)
{
    socklen_t room = sizeof(union vb_address);
    for (unsigned i = 0; messages != NULL && i < count; i++) {
        room = vb_min(room, messages[i].msg_hdr.msg_namelen);
    }
    const int received = VB_NEXT(recvmmsg)(socket, messages, count, flags, timeout);
    for (int i = 0; messages != NULL && i < received; i++) {
        const struct msghdr *message = &messages[i].msg_hdr;
        vb_translate_peer(socket, message->msg_name, vb_min(room, message->msg_namelen));
    }
    return received;
}
