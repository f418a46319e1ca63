/* The socket calls that send and receive with an address. */
#include "compat/host/net/translate.h"
#include "compat/host/next.h"

/* What programs built with _FORTIFY_SOURCE call. */
ssize_t __recvfrom_chk(int socket, void *data, size_t size, size_t room, int flags,
                       struct sockaddr *address, socklen_t *length);
_Noreturn void __chk_fail(void);

VB_EXPORT ssize_t sendto(int socket, const void *data, size_t size, int flags,
                         __CONST_SOCKADDR_ARG address, socklen_t length)
{
    union vb_address room;
    const struct sockaddr *real =
        vb_translate_destination(socket, address.__sockaddr__, &length, &room);
    return VB_NEXT(sendto)(socket, data, size, flags, real, length);
}

VB_EXPORT ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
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

VB_EXPORT ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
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
