#include "compat/rdmacm/rsocket/connect.h"

#include "compat/rdmacm/rsocket/datagram.h"
#include "compat/rdmacm/rsocket/poll.h"
#include "compat/rdmacm/rsocket/stream.h"

#include <stdlib.h>

enum {
    RESOLVE_TIMEOUT_MS = 2000,
    MOST_RETRIES = 7,
};

static int cause_of(int result)
{
    return result == 0 ? 0 : errno;
}

static struct rdma_conn_param greeting_of(const struct vb_rsocket *socket)
{
    return (struct rdma_conn_param){
        .private_data = &socket->stream->own,
        .private_data_len = sizeof socket->stream->own,
        .flow_control = 1,
        .retry_count = MOST_RETRIES,
        .rnr_retry_count = MOST_RETRIES,
    };
}

/* Gives `socket` the id of a request in place of its own. */
static int answer(struct vb_rsocket *socket, struct rdma_cm_event *request)
{
    struct rdma_cm_id *unused = socket->id;
    socket->id = request->id;
    rdma_migrate_id(socket->id, unused->channel);
    rdma_destroy_id(unused);

    int cause = vb_rs_stream_create(socket);
    if (cause == 0) {
        cause = vb_rs_stream_meet(socket, &request->param.conn);
    }
    if (cause != 0) {
        return cause;
    }
    socket->state = VB_RS_ACCEPTING;
    struct rdma_conn_param own = greeting_of(socket);
    return cause_of(rdma_accept(socket->id, &own));
}

/* A caller that cannot be served is rejected as its id goes. */
static void admit(struct vb_rsocket *listener, struct rdma_cm_event *request)
{
    struct vb_rsocket *socket = vb_rs_new(listener->domain, SOCK_STREAM);
    if (socket == NULL) {
        rdma_destroy_id(request->id);
        return;
    }
    socket->options = listener->options;
    if (answer(socket, request) != 0) {
        vb_rs_discard(socket);
        return;
    }
    vb_list_append(&listener->accepted, &socket->in_accepted);
    listener->accept_room--;
}

static int call(struct vb_rsocket *socket)
{
    const int cause = vb_rs_stream_create(socket);
    if (cause != 0) {
        return cause;
    }
    struct rdma_conn_param own = greeting_of(socket);
    return cause_of(rdma_connect(socket->id, &own));
}

static int go_on_connecting(struct vb_rsocket *socket, const struct rdma_cm_event *event)
{
    switch (event->event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        return cause_of(socket->route == NULL
                            ? rdma_resolve_route(socket->id, RESOLVE_TIMEOUT_MS)
                            : rdma_set_option(socket->id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH,
                                              socket->route, socket->route_size));
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        return call(socket);
    case RDMA_CM_EVENT_ESTABLISHED:
        socket->state = VB_RS_OPEN;
        return vb_rs_stream_meet(socket, &event->param.conn);
    case RDMA_CM_EVENT_REJECTED:
        return ECONNREFUSED;
    default:
        return abs(event->status);
    }
}

static void act_on(struct vb_rsocket *socket, struct rdma_cm_event *event)
{
    if (socket->state == VB_RS_LISTENING) {
        admit(socket, event);
    } else if (socket->state == VB_RS_CONNECTING) {
        socket->error = go_on_connecting(socket, event);
        if (socket->error != 0) {
            socket->state = VB_RS_FAILED;
        }
    } else {
        socket->state = VB_RS_OPEN;
        socket->stream->peer_gone = event->event != RDMA_CM_EVENT_ESTABLISHED;
    }
}

bool vb_rs_heeds_channel(const struct vb_rsocket *socket)
{
    switch (socket->state) {
    case VB_RS_LISTENING:
        return socket->accept_room > 0;
    case VB_RS_CONNECTING:
    case VB_RS_ACCEPTING:
        return true;
    case VB_RS_OPEN:
        return socket->stream != NULL && !socket->stream->peer_gone;
    default:
        return false;
    }
}

bool vb_rs_take_events(struct vb_rsocket *socket)
{
    bool any = false;
    struct rdma_cm_event *event = NULL;
    while (vb_rs_heeds_channel(socket) && rdma_get_cm_event(socket->id->channel, &event) == 0) {
        act_on(socket, event);
        rdma_ack_cm_event(event);
        any = true;
    }
    return any;
}

VB_EXPORT int rbind(int socket, const struct sockaddr *addr, socklen_t addrlen)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    if (self == NULL) {
        return -1;
    }
    int cause = vb_rs_check_address(self, addr, addrlen);
    if (cause == 0) {
        cause = self->type == SOCK_DGRAM
                    ? vb_rs_datagrams_open(self, addr)
                    : cause_of(rdma_bind_addr(self->id, (struct sockaddr *)addr));
    }
    return vb_rs_leave(self, cause);
}

static int start_listening(struct vb_rsocket *socket, int backlog)
{
    if (socket->type != SOCK_STREAM) {
        return EOPNOTSUPP;
    }
    if (socket->state != VB_RS_NEW) {
        return socket->state == VB_RS_LISTENING ? 0 : EINVAL;
    }
    if (rdma_listen(socket->id, backlog) != 0) {
        return errno;
    }
    socket->accept_room = backlog < 0 || backlog > SOMAXCONN ? SOMAXCONN : backlog + 1;
    socket->state = VB_RS_LISTENING;
    socket->has_listened = true;
    vb_rs_wake_sleepers(socket);
    return 0;
}

VB_EXPORT int rlisten(int socket, int backlog)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    return self == NULL ? -1 : vb_rs_leave(self, start_listening(self, backlog));
}

static int await_caller(struct vb_rsocket *listener)
{
    vb_rs_progress(listener);
    int cause = 0;
    while (cause == 0 && listener->state == VB_RS_LISTENING) {
        if (!vb_list_is_empty(&listener->accepted)) {
            return 0;
        }
        cause = listener->nonblocking ? EAGAIN : vb_rs_await(listener, POLLIN);
    }
    return cause != 0 ? cause : EINVAL;
}

VB_EXPORT int raccept(int socket, struct sockaddr *addr, socklen_t *addrlen)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    if (self == NULL) {
        return -1;
    }
    int cause = await_caller(self);
    int fd = -1;
    if (cause == 0) {
        struct vb_rsocket *caller =
            VB_CONTAINER(self->accepted.next, struct vb_rsocket, in_accepted);
        vb_rs_give_address(rdma_get_peer_addr(caller->id), self->domain, addr, addrlen);
        fd = caller->fd;
        cause = vb_rs_register(caller);
    }
    if (cause == 0) {
        vb_list_remove(self->accepted.next);
        self->accept_room++;
        vb_rs_wake_sleepers(self);
    }
    return vb_rs_leave(self, cause) == 0 ? fd : -1;
}

static int connect_stream(struct vb_rsocket *socket, const struct sockaddr *peer)
{
    const bool begins = socket->state == VB_RS_NEW;
    const bool under_way = socket->state == VB_RS_CONNECTING;
    if (begins) {
        if (rdma_resolve_addr(socket->id, NULL, (struct sockaddr *)peer, RESOLVE_TIMEOUT_MS) != 0) {
            return errno;
        }
        socket->state = VB_RS_CONNECTING;
    }
    vb_rs_progress(socket);
    if (begins && socket->nonblocking) {
        return EINPROGRESS;
    }
    while (socket->state == VB_RS_CONNECTING) {
        const int cause = socket->nonblocking ? EALREADY : vb_rs_await_connection(socket);
        if (cause != 0) {
            return cause;
        }
    }
    if (socket->state == VB_RS_FAILED) {
        const int cause = socket->error == 0 ? ECONNABORTED : socket->error;
        socket->error = 0;
        return cause;
    }
    return begins || under_way ? 0 : EISCONN;
}

VB_EXPORT int rconnect(int socket, const struct sockaddr *addr, socklen_t addrlen)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    if (self == NULL) {
        return -1;
    }
    int cause = vb_rs_check_address(self, addr, addrlen);
    if (cause == 0 && self->type == SOCK_STREAM) {
        return vb_rs_leave(self, connect_stream(self, addr));
    }
    if (cause == 0 && self->state != VB_RS_OPEN) {
        cause = vb_rs_datagrams_open(self, NULL);
    }
    return vb_rs_leave(self, cause != 0 ? cause : vb_rs_datagrams_connect(self, addr));
}

static int shut(struct vb_rsocket *socket, int how)
{
    if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR) {
        return EINVAL;
    }
    if (socket->stream == NULL ||
        (socket->state != VB_RS_OPEN && socket->state != VB_RS_ACCEPTING)) {
        return ENOTCONN;
    }
    socket->stream->read_shut |= how != SHUT_WR;
    socket->stream->write_shut |= how != SHUT_RD;
    vb_rs_progress(socket);
    vb_rs_wake_sleepers(socket);
    /* No thread of ours would send the end later. */
    int cause = 0;
    while (cause == 0 && how != SHUT_RD && !socket->stream->end_sent &&
           !socket->stream->peer_gone && !socket->stream->broken) {
        cause = vb_rs_await_change(socket);
    }
    return cause;
}

VB_EXPORT int rshutdown(int socket, int how)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    return self == NULL ? -1 : vb_rs_leave(self, shut(self, how));
}
