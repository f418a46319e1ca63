#include "daemon/tunnel.h"

#include "live/fabric/index.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/udp.h>
#include <stdlib.h>

enum {
    BUFFER_BYTES = 4 << 20, /* The kernel grants what net.core.rmem_max and wmem_max allow. */
    SEND_PATIENCE_US = 20000,
};

static bool set_option(int socket, int level, int name, int value)
{
    return setsockopt(socket, level, name, &value, sizeof value) == 0;
}

static bool configure(int socket, struct vb_fabric *fabric)
{
    const struct timeval patience = {.tv_usec = SEND_PATIENCE_US};
    socklen_t size = sizeof fabric->tunnel_buffer_bytes;
    set_option(socket, SOL_UDP, UDP_GRO, 1); /* Kernels before 5.0 do without. */
    /* RoCE has no fragments. This also fixes the identification, which the ICRC covers. */
    return set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO) &&
           set_option(socket, IPPROTO_IP, IP_RECVTOS, 1) &&
           set_option(socket, IPPROTO_IP, IP_RECVTTL, 1) &&
           set_option(socket, SOL_SOCKET, SO_SNDBUF, BUFFER_BYTES) &&
           set_option(socket, SOL_SOCKET, SO_RCVBUF, BUFFER_BYTES) &&
           setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
           getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &fabric->tunnel_buffer_bytes, &size) == 0;
}

static bool open_socket(struct vb_fabric *fabric, const struct vb_host *host, int *opened,
                        struct vb_error *error)
{
    const uint16_t port = fabric->settings.tunnel.udp_port;
    const struct sockaddr_in own = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {host->ipv4}};
    *opened = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (*opened >= 0 && configure(*opened, fabric) &&
        bind(*opened, (const struct sockaddr *)&own, sizeof own) == 0) {
        return true;
    }
    if (errno == EADDRNOTAVAIL) {
        return vb_fail_usage(error, "--hosts names %s, but this machine lacks its address, %s",
                             host->name, inet_ntoa(own.sin_addr));
    }
    return vb_fail_errno(error, "%s cannot listen on UDP %s:%u", host->name,
                         inet_ntoa(own.sin_addr), port);
}

static bool check_addresses(const struct vb_fabric *fabric, struct vb_error *error)
{
    for (uint32_t index = 0; index < fabric->adapter_count; index++) {
        const struct vb_adapter *adapter = vb_fabric_adapter(fabric, index);
        const struct vb_adapter *holder =
            vb_fabric_adapter(fabric, vb_adapter_with_ipv4(fabric, adapter->ipv4));
        if (holder != adapter) {
            return vb_fail_usage(error, "%s: %s and %s both have the address %s",
                                 fabric->settings.source,
                                 vb_fabric_host(fabric, adapter->host)->name,
                                 vb_fabric_host(fabric, holder->host)->name,
                                 inet_ntoa((struct in_addr){adapter->ipv4}));
        }
    }
    return true;
}

int *vb_tunnel_open(struct vb_fabric *fabric, struct vb_error *error)
{
    int *sockets = malloc(fabric->host_count * sizeof *sockets);
    if (sockets == NULL) {
        vb_fail_errno(error, "cannot open the hosts' sockets");
        return NULL;
    }
    bool opened = check_addresses(fabric, error);
    for (uint32_t index = 0; opened && index < fabric->host_count; index++) {
        const struct vb_host *host = vb_fabric_host(fabric, index);
        sockets[index] = -1;
        opened = host->is_remote || open_socket(fabric, host, &sockets[index], error);
    }
    if (!opened) {
        free(sockets);
        return NULL;
    }
    return sockets;
}
