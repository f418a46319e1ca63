#include "daemon/accept.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

/* The folder's mode keeps others out too, but not root, whose memory members would reach. */
static bool is_own_user(int socket)
{
    struct ucred caller;
    socklen_t size = sizeof caller;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &caller, &size) == 0 &&
           caller.uid == geteuid();
}

int vb_accept_own_user(int listener)
{
    /* Given up for a moment to turn a caller away when descriptors run out. */
    static int spare = -1;
    int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0 && errno == EMFILE && spare >= 0) {
        close(spare);
        close(accept(listener, NULL, NULL));
        spare = -1;
    } else if (socket >= 0 && !is_own_user(socket)) {
        close(socket);
        socket = -1;
    }
    if (spare < 0) {
        spare = open("/", O_PATH | O_CLOEXEC);
    }
    return socket;
}
