/* The table of rsockets, and their beginning and end. */
#include "compat/rdmacm/rsocket/socket.h"

#include "compat/rdmacm/rsocket/datagram.h"
#include "compat/rdmacm/rsocket/poll.h"
#include "compat/rdmacm/rsocket/queues.h"
#include "compat/rdmacm/rsocket/stream.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct vb_rsocket **table; /* By descriptor. */
static size_t table_size;

struct vb_rsocket *vb_rs_new(int domain, int type)
{
    struct vb_rsocket *socket = malloc(sizeof *socket);
    struct rdma_event_channel *channel = socket == NULL ? NULL : rdma_create_event_channel();
    if (channel == NULL) {
        free(socket);
        return NULL;
    }
    *socket = (struct vb_rsocket){
        .fd = channel->fd,
        .domain = domain,
        .type = type,
        .references = 1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .options = vb_rs_default_options(),
    };
    vb_list_init(&socket->sleepers);
    vb_list_init(&socket->accepted);
    fcntl(channel->fd, F_SETFL, O_NONBLOCK);
    if (rdma_create_id(channel, &socket->id, NULL,
                       type == SOCK_STREAM ? RDMA_PS_TCP : RDMA_PS_UDP) != 0) {
        rdma_destroy_event_channel(channel);
        free(socket);
        return NULL;
    }
    return socket;
}

static void grow_table(size_t size)
{
    struct vb_rsocket **larger = reallocarray(table, size, sizeof(struct vb_rsocket *));
    if (larger != NULL) {
        table = larger;
        while (table_size < size) {
            table[table_size++] = NULL;
        }
    }
}

int vb_rs_register(struct vb_rsocket *socket)
{
    const size_t fd = (size_t)socket->fd;
    pthread_mutex_lock(&table_lock);
    if (fd >= table_size) {
        grow_table(2 * (fd + 1));
    }
    const bool fits = fd < table_size;
    if (fits) {
        table[fd] = socket;
    }
    pthread_mutex_unlock(&table_lock);
    return fits ? 0 : ENOMEM;
}

/* Taking a socket out of the table hands over the table's reference. */
static struct vb_rsocket *look_up(int fd, bool take_out)
{
    pthread_mutex_lock(&table_lock);
    struct vb_rsocket *socket = fd >= 0 && (size_t)fd < table_size ? table[fd] : NULL;
    if (socket != NULL && take_out) {
        table[fd] = NULL;
    } else if (socket != NULL) {
        socket->references++;
    }
    pthread_mutex_unlock(&table_lock);
    return socket;
}

struct vb_rsocket *vb_rs_find(int fd)
{
    return look_up(fd, false);
}

size_t vb_rs_listeners(int *fds, size_t room)
{
    size_t count = 0;
    pthread_mutex_lock(&table_lock);
    for (size_t fd = 0; fd < table_size && count < room; fd++) {
        if (table[fd] != NULL && table[fd]->has_listened) {
            fds[count++] = (int)fd;
        }
    }
    pthread_mutex_unlock(&table_lock);
    return count;
}

void vb_rs_release(struct vb_rsocket *socket)
{
    if (--socket->references == 0) {
        free(socket);
    }
}

void vb_rs_lock(struct vb_rsocket *socket)
{
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&socket->lock);
    socket->cancel_state = cancel_state;
}

void vb_rs_unlock(struct vb_rsocket *socket)
{
    const int cancel_state = socket->cancel_state;
    pthread_mutex_unlock(&socket->lock);
    pthread_setcancelstate(cancel_state, NULL);
}

struct vb_rsocket *vb_rs_enter(int fd)
{
    struct vb_rsocket *socket = vb_rs_find(fd);
    if (socket == NULL) {
        errno = EBADF;
        return NULL;
    }
    vb_rs_lock(socket);
    if (socket->state == VB_RS_CLOSED) {
        vb_rs_leave(socket, EBADF);
        return NULL;
    }
    return socket;
}

int vb_rs_leave(struct vb_rsocket *socket, int cause)
{
    vb_rs_unlock(socket);
    vb_rs_release(socket);
    return vb_cm_result(cause);
}

void vb_rs_wake_sleepers(struct vb_rsocket *socket)
{
    VB_LIST_EACH (link, &socket->sleepers) {
        eventfd_write(VB_CONTAINER(link, struct vb_rs_sleeper, link)->alarm, 1);
    }
}

static void dismantle(struct vb_rsocket *socket)
{
    socket->state = VB_RS_CLOSED;
    vb_rs_wake_sleepers(socket);
    vb_rs_queues_destroy(socket);
    vb_rs_stream_destroy(socket);
    vb_rs_datagrams_destroy(socket);
    struct rdma_event_channel *channel = socket->id->channel;
    rdma_destroy_id(socket->id);
    rdma_destroy_event_channel(channel);
    free(socket->route);
}

void vb_rs_discard(struct vb_rsocket *socket)
{
    const int cause = errno;
    dismantle(socket);
    vb_rs_release(socket);
    errno = cause;
}

VB_EXPORT int rsocket(int domain, int type, int protocol)
{
    const int kind = type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    const int usual = kind == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
    const bool known =
        domain == AF_INET || domain == AF_INET6 || (domain == AF_IB && kind == SOCK_STREAM);
    if (!known || (kind != SOCK_STREAM && kind != SOCK_DGRAM) ||
        (protocol != 0 && protocol != usual)) {
        return vb_cm_result(EOPNOTSUPP);
    }
    struct vb_rsocket *socket = vb_rs_new(domain, kind);
    if (socket == NULL) {
        return -1;
    }
    socket->nonblocking = (type & SOCK_NONBLOCK) != 0;
    if (vb_cm_result(vb_rs_register(socket)) != 0) {
        vb_rs_discard(socket);
        return -1;
    }
    return socket->fd;
}

VB_EXPORT int rclose(int socket)
{
    const bool was_epoll = vb_rs_epoll_forget(socket);
    struct vb_rsocket *self = look_up(socket, true);
    if (self == NULL) {
        return was_epoll ? close(socket) : vb_cm_result(EBADF);
    }
    vb_rs_lock(self);
    const bool abrupt = self->options.linger.l_onoff != 0 && self->options.linger.l_linger == 0;
    if (self->state == VB_RS_OPEN && !abrupt) {
        vb_rs_drain(self);
    }
    VB_LIST_EACH (link, &self->accepted) {
        vb_rs_discard(VB_CONTAINER(link, struct vb_rsocket, in_accepted));
    }
    dismantle(self);
    return vb_rs_leave(self, 0);
}

int vb_rs_check_address(const struct vb_rsocket *socket, const struct sockaddr *address,
                        socklen_t length)
{
    if (address == NULL || length < sizeof address->sa_family) {
        return EINVAL;
    }
    if (address->sa_family != socket->domain) {
        return EAFNOSUPPORT;
    }
    return length < vb_cm_address_length(address) ? EINVAL : 0;
}

void vb_rs_give_address(const struct sockaddr *address, int domain, struct sockaddr *place,
                        socklen_t *length)
{
    if (place == NULL || length == NULL) {
        return;
    }
    union vb_cm_address given = vb_cm_address_in_domain(address, domain);
    if (given.any.sa_family == AF_UNSPEC) {
        given.any.sa_family = (sa_family_t)domain;
    }
    const socklen_t size = vb_cm_address_length(&given.any);
    memcpy(place, &given, vb_min(size, *length));
    *length = size;
}

VB_EXPORT int rgetsockname(int socket, struct sockaddr *addr, socklen_t *addrlen)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    if (self == NULL) {
        return -1;
    }
    vb_rs_give_address(rdma_get_local_addr(self->id), self->domain, addr, addrlen);
    return vb_rs_leave(self, 0);
}

VB_EXPORT int rgetpeername(int socket, struct sockaddr *addr, socklen_t *addrlen)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    if (self == NULL) {
        return -1;
    }
    const struct sockaddr *peer = NULL;
    if (self->state == VB_RS_OPEN || self->state == VB_RS_ACCEPTING) {
        peer =
            self->type == SOCK_STREAM ? rdma_get_peer_addr(self->id) : vb_rs_datagrams_peer(self);
    }
    if (peer != NULL) {
        vb_rs_give_address(peer, self->domain, addr, addrlen);
    }
    return vb_rs_leave(self, peer == NULL ? ENOTCONN : 0);
}
