#include "daemon/lender.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

static int make_socket(enum vb_socket_kind kind, int *made)
{
    const bool ipv6 = kind == VB_SOCKET_TCP6 || kind == VB_SOCKET_UDP6;
    const bool tcp = kind == VB_SOCKET_TCP || kind == VB_SOCKET_TCP6;
    *made = socket(ipv6 ? AF_INET6 : AF_INET, (tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_CLOEXEC, 0);
    /* The borrower cannot undo this, so it gains no way out to the daemon's other networks. */
    return *made >= 0 && setsockopt(*made, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") == 0
               ? 0
               : errno;
}

int vb_lend(const struct vb_request *request, int *descriptor)
{
    if (request->subject >= VB_SOCKET_KINDS) {
        return EINVAL;
    }
    if (request->kind == VB_REQUEST_SOCKET) {
        return make_socket(request->subject, descriptor);
    }
    *descriptor = open(vb_socket_table(request->subject), O_RDONLY | O_CLOEXEC);
    return *descriptor >= 0 ? 0 : errno;
}
