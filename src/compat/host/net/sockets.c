/* The socket calls that take or give the address of a connection's end. */
#include "compat/host/net/translate.h"
#include "compat/host/next.h"

#include <string.h>

VB_EXPORT int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    return vb_translate_bind(socket, address.__sockaddr__, length);
}

VB_EXPORT int listen(int socket, int backlog)
{
    return vb_translate_listen(socket, backlog);
}

VB_EXPORT int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    union vb_address room;
    const struct sockaddr *real =
        vb_translate_destination(socket, address.__sockaddr__, &length, &room);
    return VB_NEXT(connect)(socket, real, length);
}

static socklen_t room_at(const struct sockaddr *address, const socklen_t *length)
{
    return address != NULL && length != NULL ? *length : 0;
}

/* Passes `result` on. An address that was cut short is left as it is. */
static int show_peer(int result, int socket, struct sockaddr *address, const socklen_t *length,
                     socklen_t room)
{
    if (result >= 0 && room > 0) {
        vb_translate_peer(socket, address, vb_min(room, *length));
    }
    return result;
}

VB_EXPORT int accept(int listener, __SOCKADDR_ARG address, socklen_t *length)
{
    const socklen_t room = room_at(address.__sockaddr__, length);
    const int accepted = VB_NEXT(accept)(listener, address, length);
    return show_peer(accepted, accepted, address.__sockaddr__, length, room);
}

VB_EXPORT int accept4(int listener, __SOCKADDR_ARG address, socklen_t *length, int flags)
{
    const socklen_t room = room_at(address.__sockaddr__, length);
    const int accepted = VB_NEXT(accept4)(listener, address, length, flags);
    return show_peer(accepted, accepted, address.__sockaddr__, length, room);
}

VB_EXPORT int getpeername(int socket, __SOCKADDR_ARG address, socklen_t *length)
{
    const socklen_t room = room_at(address.__sockaddr__, length);
    const int result = VB_NEXT(getpeername)(socket, address, length);
    return show_peer(result, socket, address.__sockaddr__, length, room);
}

VB_EXPORT int getsockname(int socket, __SOCKADDR_ARG address, socklen_t *length)
{
    const socklen_t room = room_at(address.__sockaddr__, length);
    const int result = VB_NEXT(getsockname)(socket, address, length);
    if (result == 0 && room > 0) {
        vb_translate_local(socket, address.__sockaddr__, vb_min(room, *length));
    }
    return result;
}

static bool names_net_device(const char *name, socklen_t length)
{
    return name != NULL && strnlen(name, length) == strlen(VB_NET_DEVICE) &&
           memcmp(name, VB_NET_DEVICE, strlen(VB_NET_DEVICE)) == 0;
}

VB_EXPORT int setsockopt(int socket, int level, int name, const void *value, socklen_t length)
{
    /* The net device's traffic really crosses the loopback device. */
    if (level == SOL_SOCKET && name == SO_BINDTODEVICE && names_net_device(value, length) &&
        vb_view() != NULL) {
        /* A borrowed socket is bound to it already, and only root may bind twice. */
        return vb_socket_option(socket, SOL_SOCKET, SO_BINDTOIFINDEX) == VB_LOOPBACK_INDEX
                   ? 0
                   : VB_NEXT(setsockopt)(socket, level, name, "lo", sizeof "lo");
    }
    return VB_NEXT(setsockopt)(socket, level, name, value, length);
}
