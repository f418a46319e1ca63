#include "member.h"

#include <err.h>

struct vb_placement placement;
struct vb_arena *arena;
int arena_file = -1;

struct vb_reply ask(int socket, struct vb_request request, int *descriptor)
{
    struct vb_reply reply;
    if (!vb_control_exchange(socket, request, &reply, descriptor)) {
        err(1, "the daemon did not carry out a request of kind %u", request.kind);
    }
    return reply;
}

uint32_t join(int *socket)
{
    *socket = vb_socket_connect(placement.folder, VB_CONTROL_SOCKET);
    return ask(*socket, (struct vb_request){.kind = VB_REQUEST_JOIN}, NULL).process;
}

int observe(void)
{
    struct vb_error error;
    if (!vb_placement_from_environment(&placement, &error)) {
        errx(1, "%s", error.message);
    }
    const int socket = vb_socket_connect(placement.folder, VB_CONTROL_SOCKET);
    ask(socket, (struct vb_request){.kind = VB_REQUEST_OBSERVE}, &arena_file);
    if ((arena = vb_arena_map(arena_file)) == NULL) {
        err(1, "cannot map the arena");
    }
    return socket;
}
