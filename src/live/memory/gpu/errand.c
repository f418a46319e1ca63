#include "live/memory/gpu/errand.h"

#include "live/process/self.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

struct socket_name {
    char text[24];
};

/* By slot, so that the dead leave no more than one each. */
static struct socket_name name_of(uint32_t owner)
{
    struct socket_name name;
    snprintf(name.text, sizeof name.text, "gpu-%u", vb_process_slot(owner));
    return name;
}

static int with_patience(int connection)
{
    static const struct timeval patience = {.tv_sec = 1};
    if (connection >= 0) {
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    }
    return connection;
}

int vb_errands_listen(void)
{
    const struct socket_name name = name_of(vb_self.id);
    char path[PATH_MAX];
    if (vb_path_join(path, vb_self.placement.folder, name.text)) {
        unlink(path);
    }
    return vb_socket_listen(vb_self.placement.folder, name.text);
}

int vb_errands_accept(int listener)
{
    return with_patience(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
}

int vb_errands_connect(uint32_t owner)
{
    return with_patience(vb_socket_connect(vb_self.placement.folder, name_of(owner).text));
}

int vb_errand_run(int connection, struct vb_errand errand, void *body)
{
    int32_t error = 0;
    if (!vb_packet_send(connection, &errand, sizeof errand, -1) ||
        (errand.kind == VB_ERRAND_WRITE && !vb_packet_send(connection, body, errand.length, -1)) ||
        !vb_packet_receive(connection, &error, sizeof error, NULL)) {
        return ESRCH;
    }
    if (error != 0 || errand.kind == VB_ERRAND_WRITE) {
        return error;
    }
    if (errand.kind == VB_ERRAND_READ) {
        return vb_packet_receive(connection, body, errand.length, NULL) ? 0 : ESRCH;
    }
    struct vb_share *share = body;
    int descriptor = -1;
    const bool received = vb_packet_receive(connection, share, sizeof *share, &descriptor);
    share->descriptor = descriptor;
    return received ? 0 : ESRCH;
}
