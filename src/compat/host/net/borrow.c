#include "compat/host/net/borrow.h"

#include "compat/host/net/endpoint.h"
#include "compat/host/next.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

/* What programs set before they bind or connect. */
static const struct {
    int level;
    int name;
} carried_options[] = {
    {SOL_SOCKET, SO_REUSEADDR},      {SOL_SOCKET, SO_REUSEPORT},
    {SOL_SOCKET, SO_KEEPALIVE},      {SOL_SOCKET, SO_LINGER},
    {SOL_SOCKET, SO_RCVTIMEO},       {SOL_SOCKET, SO_SNDTIMEO},
    {SOL_SOCKET, SO_RCVBUF},         {SOL_SOCKET, SO_SNDBUF},
    {SOL_SOCKET, SO_RCVLOWAT},       {SOL_SOCKET, SO_BROADCAST},
    {SOL_SOCKET, SO_OOBINLINE},      {SOL_SOCKET, SO_TIMESTAMP},
    {IPPROTO_TCP, TCP_NODELAY},      {IPPROTO_TCP, TCP_KEEPIDLE},
    {IPPROTO_TCP, TCP_KEEPINTVL},    {IPPROTO_TCP, TCP_KEEPCNT},
    {IPPROTO_TCP, TCP_USER_TIMEOUT}, {IPPROTO_TCP, TCP_SYNCNT},
    {IPPROTO_TCP, TCP_DEFER_ACCEPT}, {IPPROTO_IP, IP_TOS},
    {IPPROTO_IP, IP_PKTINFO},        {IPPROTO_IP, IP_RECVERR},
    {IPPROTO_IPV6, IPV6_V6ONLY},     {IPPROTO_IPV6, IPV6_RECVPKTINFO},
};

static bool is_elsewhere(void)
{
    const struct vb_fabric *fabric = vb_view()->fabric;
    const uint64_t own = vb_network_namespace();
    /* Across machines the addresses are real ones, on devices that are not lent. */
    return own != 0 && own != fabric->network_namespace && !vb_fabric_spans_machines(fabric);
}

static int ask_for(enum vb_request_kind request, enum vb_socket_kind kind)
{
    struct vb_reply reply;
    int lent = -1;
    return vb_control_ask(vb_view()->folder, (struct vb_request){.kind = request, .subject = kind},
                          &reply, &lent)
               ? lent
               : -1;
}

int vb_open_socket_table(enum vb_socket_kind kind)
{
    return is_elsewhere() ? ask_for(VB_REQUEST_SOCKET_TABLE, kind)
                          : VB_NEXT(open)(vb_socket_table(kind), O_RDONLY | O_CLOEXEC);
}

/* Only what differs is set: setting a buffer's size, even to its default, ends its tuning. */
static void carry_option(int from, int to, int level, int name)
{
    int wanted[4] = {0};
    int present[4] = {0};
    socklen_t length = sizeof wanted;
    if (VB_NEXT(getsockopt)(from, level, name, wanted, &length) != 0 ||
        VB_NEXT(getsockopt)(to, level, name, present, &length) != 0 ||
        memcmp(wanted, present, sizeof wanted) == 0) {
        return;
    }
    if (level == SOL_SOCKET && (name == SO_RCVBUF || name == SO_SNDBUF)) {
        wanted[0] /= 2; /* The kernel doubles what it is given. */
    }
    VB_NEXT(setsockopt)(to, level, name, wanted, length);
}

/* Some event loops register a socket as they make it, and epoll follows the file, not its number.
 */
struct registrations {
    size_t count;
    int loops[8];
    struct epoll_event events[8];
};

/* fdinfo has a line "tfd: SOCKET events: HEX data: HEX ..." for each member of an epoll set. */
static bool find_registration(int loop, int socket, struct epoll_event *event)
{
    char line[160];
    snprintf(line, sizeof line, "/proc/self/fdinfo/%d", loop);
    FILE *members = VB_NEXT(fopen)(line, "re");
    bool found = false;
    while (members != NULL && !found && fgets(line, sizeof line, members) != NULL) {
        const char *events = strstr(line, "events:");
        const char *data = strstr(line, "data:");
        found = events != NULL && data != NULL && strtol(line + strlen("tfd:"), NULL, 10) == socket;
        if (found) {
            event->events = (uint32_t)strtoul(events + strlen("events:"), NULL, 16);
            event->data.u64 = strtoull(data + strlen("data:"), NULL, 16);
        }
    }
    if (members != NULL) {
        fclose(members);
    }
    return found;
}

static struct registrations registrations_of(int socket)
{
    static const char epoll_link[] = "anon_inode:[eventpoll]";
    struct registrations found = {0};
    DIR *listing = opendir("/proc/self/fd");
    if (listing == NULL) {
        return found;
    }
    for (const struct dirent *entry;
         found.count < VB_COUNT(found.loops) && (entry = readdir(listing)) != NULL;) {
        char link[sizeof epoll_link] = "";
        const int loop = (int)strtol(entry->d_name, NULL, 10);
        if (VB_NEXT(readlinkat)(dirfd(listing), entry->d_name, link, sizeof link - 1) > 0 &&
            strcmp(link, epoll_link) == 0 &&
            find_registration(loop, socket, &found.events[found.count])) {
            found.loops[found.count++] = loop;
        }
    }
    closedir(listing);
    return found;
}

static void replace(int socket, int lent)
{
    for (size_t i = 0; i < VB_COUNT(carried_options); i++) {
        carry_option(socket, lent, carried_options[i].level, carried_options[i].name);
    }
    fcntl(lent, F_SETFL, fcntl(socket, F_GETFL));
    struct registrations registrations = registrations_of(socket);
    dup3(lent, socket, (fcntl(socket, F_GETFD) & FD_CLOEXEC) != 0 ? O_CLOEXEC : 0);
    for (size_t i = 0; i < registrations.count; i++) {
        epoll_ctl(registrations.loops[i], EPOLL_CTL_ADD, socket, &registrations.events[i]);
    }
}

void vb_borrow_socket(int socket, int protocol)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (!is_elsewhere()) {
        return;
    }
    const struct vb_endpoint local = vb_endpoint_local(socket);
    if (local.place != VB_PLACE_WILDCARD || local.port != 0) {
        return;
    }
    const enum vb_socket_kind tcp = local.family == AF_INET6 ? VB_SOCKET_TCP6 : VB_SOCKET_TCP;
    const enum vb_socket_kind udp = local.family == AF_INET6 ? VB_SOCKET_UDP6 : VB_SOCKET_UDP;
    const int lent = ask_for(VB_REQUEST_SOCKET, protocol == IPPROTO_TCP ? tcp : udp);
    if (lent >= 0) {
        replace(socket, lent);
        close(lent);
    } else if (!atomic_flag_test_and_set(&warned)) {
        vb_warn("the daemon lent no socket (%s), so TCP and UDP stay in this network namespace",
                strerror(errno));
    }
}
