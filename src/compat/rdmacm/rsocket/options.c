/* Socket options and rfcntl. */
#include "compat/rdmacm/path.h"
#include "compat/rdmacm/rsocket/poll.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdlib.h>

enum {
    SMALLEST_BUFFER = 4096,
    LARGEST_BUFFER = 1 << 28,
    SHORTEST_QUEUE = 16,
    LONGEST_QUEUE = VB_MAX_QP_WR / 2,
    MOST_MAPPINGS = 1 << 15,
};

/* Values are brought into their range. Those that size the queues are fixed once these exist. The
 * options after IPV6_V6ONLY are only kept: data is never delayed, and a dead peer is noticed. */
static const struct {
    int level;
    int name;
    int usual;
    int least;
    int most;
} settings[VB_RS_SETTING_COUNT] = {
    [VB_RS_SEND_BUFFER] = {SOL_SOCKET, SO_SNDBUF, 1 << 17, SMALLEST_BUFFER, LARGEST_BUFFER},
    [VB_RS_RECEIVE_BUFFER] = {SOL_SOCKET, SO_RCVBUF, 1 << 17, SMALLEST_BUFFER, LARGEST_BUFFER},
    [VB_RS_SEND_QUEUE] = {SOL_RDMA, RDMA_SQSIZE, 384, SHORTEST_QUEUE, LONGEST_QUEUE},
    [VB_RS_RECEIVE_QUEUE] = {SOL_RDMA, RDMA_RQSIZE, 384, SHORTEST_QUEUE, LONGEST_QUEUE},
    [VB_RS_INLINE] = {SOL_RDMA, RDMA_INLINE, 64, 0, VB_MAX_INLINE_DATAGRAM},
    [VB_RS_MAPPINGS] = {SOL_RDMA, RDMA_IOMAPSIZE, 0, 0, MOST_MAPPINGS},
    [VB_RS_REUSE_ADDRESS] = {SOL_SOCKET, SO_REUSEADDR, 0, 0, 1},
    [VB_RS_IPV6_ONLY] = {IPPROTO_IPV6, IPV6_V6ONLY, 0, 0, 1},
    [VB_RS_KEEP_ALIVE] = {SOL_SOCKET, SO_KEEPALIVE, 0, 0, 1},
    [VB_RS_KEEP_IDLE] = {IPPROTO_TCP, TCP_KEEPIDLE, 7200, 1, INT16_MAX},
    [VB_RS_URGENT_INLINE] = {SOL_SOCKET, SO_OOBINLINE, 0, 0, 1},
    [VB_RS_NO_DELAY] = {IPPROTO_TCP, TCP_NODELAY, 0, 0, 1},
    [VB_RS_MAX_SEGMENT] = {IPPROTO_TCP, TCP_MAXSEG, 2048, 88, INT16_MAX},
};

struct vb_rs_options vb_rs_default_options(void)
{
    struct vb_rs_options options = {.linger = {0}};
    for (int setting = 0; setting < VB_RS_SETTING_COUNT; setting++) {
        options.settings[setting] = settings[setting].usual;
    }
    return options;
}

static enum vb_rs_setting find_setting(int level, int name)
{
    enum vb_rs_setting setting = 0;
    while (setting < VB_RS_SETTING_COUNT &&
           (settings[setting].level != level || settings[setting].name != name)) {
        setting++;
    }
    return setting;
}

static int change(struct vb_rsocket *socket, enum vb_rs_setting setting, int64_t asked)
{
    const bool buffer = setting == VB_RS_SEND_BUFFER || setting == VB_RS_RECEIVE_BUFFER;
    if (setting <= VB_RS_MAPPINGS && socket->queues.memory != NULL) {
        return buffer ? 0 : EINVAL;
    }
    /* Like Linux, double a buffer's size. */
    asked = buffer ? 2 * asked : settings[setting].most == 1 ? asked != 0 : asked;
    int value = asked < settings[setting].least  ? settings[setting].least
                : asked > settings[setting].most ? settings[setting].most
                                                 : (int)asked;
    const bool binds = setting == VB_RS_REUSE_ADDRESS || setting == VB_RS_IPV6_ONLY;
    const int id_option =
        setting == VB_RS_REUSE_ADDRESS ? RDMA_OPTION_ID_REUSEADDR : RDMA_OPTION_ID_AFONLY;
    if (binds && rdma_get_src_port(socket->id) == 0 &&
        rdma_set_option(socket->id, RDMA_OPTION_ID, id_option, &value, sizeof value) != 0) {
        return errno;
    }
    socket->options.settings[setting] = value;
    return 0;
}

static int keep_route(struct vb_rsocket *socket, const void *route, socklen_t size)
{
    if (socket->state != VB_RS_NEW || size == 0 || size % sizeof(struct ibv_path_data) != 0) {
        return EINVAL;
    }
    void *kept = realloc(socket->route, size);
    if (kept == NULL) {
        return ENOMEM;
    }
    socket->route = memcpy(kept, route, size);
    socket->route_size = size;
    return 0;
}

static int set_option(struct vb_rsocket *socket, int level, int name, const void *value,
                      socklen_t size)
{
    if (level == SOL_RDMA && name == RDMA_ROUTE) {
        return keep_route(socket, value, size);
    }
    if (level == SOL_SOCKET && name == SO_LINGER) {
        if (size < sizeof socket->options.linger) {
            return EINVAL;
        }
        memcpy(&socket->options.linger, value, sizeof socket->options.linger);
        return 0;
    }
    const enum vb_rs_setting setting = find_setting(level, name);
    if (setting == VB_RS_SETTING_COUNT) {
        return EOPNOTSUPP;
    }
    return size < sizeof(int) ? EINVAL : change(socket, setting, *(const int *)value);
}

VB_EXPORT int rsetsockopt(int socket, int level, int optname, const void *optval, socklen_t optlen)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    if (self == NULL) {
        return -1;
    }
    return vb_rs_leave(self,
                       optval == NULL ? EFAULT : set_option(self, level, optname, optval, optlen));
}

static int give(const void *value, size_t size, void *place, socklen_t *room)
{
    *room = (socklen_t)vb_min(size, *room);
    if (*room > 0) {
        memcpy(place, value, *room);
    }
    return 0;
}

static int give_route(const struct vb_rsocket *socket, void *place, socklen_t *room)
{
    const struct ibv_sa_path_rec *path = socket->id->route.path_rec;
    if (path == NULL) {
        return give(socket->route, socket->route_size, place, room);
    }
    const struct ibv_path_data packed = vb_cm_path_pack(path);
    return give(&packed, sizeof packed, place, room);
}

static int get_option(struct vb_rsocket *socket, int level, int name, void *place, socklen_t *room)
{
    if (level == SOL_RDMA && name == RDMA_ROUTE) {
        return give_route(socket, place, room);
    }
    if (level == SOL_SOCKET && name == SO_LINGER) {
        return give(&socket->options.linger, sizeof socket->options.linger, place, room);
    }
    if (level == SOL_SOCKET && name == SO_TYPE) {
        return give(&socket->type, sizeof(int), place, room);
    }
    if (level == SOL_SOCKET && name == SO_ERROR) {
        vb_rs_progress(socket);
        give(&socket->error, sizeof(int), place, room);
        socket->error = 0;
        return 0;
    }
    const enum vb_rs_setting setting = find_setting(level, name);
    return setting == VB_RS_SETTING_COUNT
               ? EOPNOTSUPP
               : give(&socket->options.settings[setting], sizeof(int), place, room);
}

VB_EXPORT int rgetsockopt(int socket, int level, int optname, void *optval, socklen_t *optlen)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    if (self == NULL) {
        return -1;
    }
    const bool given = optval != NULL && optlen != NULL;
    return vb_rs_leave(self, given ? get_option(self, level, optname, optval, optlen) : EFAULT);
}

VB_EXPORT int rfcntl(int socket, int cmd, ...)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    if (self == NULL) {
        return -1;
    }
    if (cmd == F_SETFL) {
        va_list arguments;
        va_start(arguments, cmd);
        self->nonblocking = (va_arg(arguments, int) & O_NONBLOCK) != 0;
        va_end(arguments);
    }
    const int flags = cmd != F_GETFL ? 0 : O_RDWR | (self->nonblocking ? O_NONBLOCK : 0);
    return vb_rs_leave(self, cmd == F_GETFL || cmd == F_SETFL ? 0 : EOPNOTSUPP) == 0 ? flags : -1;
}
