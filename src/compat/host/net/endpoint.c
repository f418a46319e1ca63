#include "compat/host/net/endpoint.h"

#include "compat/host/next.h"

#include <stdlib.h>
#include <string.h>

static bool keeps_own_sockets;

__attribute__((constructor)) static void read_environment(void)
{
    const char *value = getenv(VB_ENV_OWN_SOCKETS);
    keeps_own_sockets = value != NULL && strcmp(value, "1") == 0;
}

static void place_ipv4(struct vb_endpoint *endpoint, const struct vb_view *view, in_addr_t address)
{
    if (address == htonl(INADDR_ANY)) {
        endpoint->place = VB_PLACE_WILDCARD;
    } else if (address == htonl(INADDR_LOOPBACK)) {
        endpoint->place = VB_PLACE_LOCALHOST;
    } else if ((endpoint->host = vb_view_host_at(view, address)) != NULL) {
        endpoint->place = VB_PLACE_HOST;
    }
}

static void place_ipv6(struct vb_endpoint *endpoint, const struct vb_view *view,
                       const struct in6_addr *address)
{
    endpoint->ipv6 = !IN6_IS_ADDR_V4MAPPED(address);
    if (!endpoint->ipv6) {
        place_ipv4(endpoint, view, address->s6_addr32[3]);
    } else if (IN6_IS_ADDR_UNSPECIFIED(address)) {
        endpoint->place = VB_PLACE_WILDCARD;
    } else if (IN6_IS_ADDR_LOOPBACK(address)) {
        endpoint->place = VB_PLACE_LOCALHOST;
    } else if ((endpoint->host = vb_view_host_at_ipv6(view, address)) != NULL) {
        endpoint->place = VB_PLACE_HOST;
    }
}

struct vb_endpoint vb_endpoint_read(const void *address, socklen_t length)
{
    struct vb_endpoint endpoint = {.place = VB_PLACE_OUTSIDE};
    union vb_address copy = {.v6 = {0}};
    if (address == NULL || length < sizeof copy.v4) {
        return endpoint;
    }
    memcpy(&copy, address, vb_min(length, sizeof copy));
    const bool v4 = copy.any.sa_family == AF_INET;
    const bool v6 = copy.any.sa_family == AF_INET6 && length >= sizeof copy.v6;
    const struct vb_view *view = (v4 || v6) && !keeps_own_sockets ? vb_view() : NULL;
    if (view == NULL) {
        return endpoint;
    }
    endpoint.family = copy.any.sa_family;
    endpoint.port = v4 ? copy.v4.sin_port : copy.v6.sin6_port;
    if (v4) {
        place_ipv4(&endpoint, view, copy.v4.sin_addr.s_addr);
    } else {
        place_ipv6(&endpoint, view, &copy.v6.sin6_addr);
    }
    return endpoint;
}

socklen_t vb_endpoint_write(const struct vb_endpoint *endpoint, void *address)
{
    in_addr_t ipv4 = htonl(endpoint->place == VB_PLACE_LOCALHOST ? INADDR_LOOPBACK : INADDR_ANY);
    if (endpoint->place == VB_PLACE_HOST) {
        ipv4 = endpoint->host->ipv4;
    }
    if (endpoint->family == AF_INET) {
        const struct sockaddr_in v4 = {
            .sin_family = AF_INET, .sin_port = endpoint->port, .sin_addr = {ipv4}};
        memcpy(address, &v4, sizeof v4);
        return sizeof v4;
    }

    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = endpoint->port};
    if (!endpoint->ipv6) {
        v6.sin6_addr.s6_addr32[2] = htonl(0xffff);
        v6.sin6_addr.s6_addr32[3] = ipv4;
    } else if (endpoint->place == VB_PLACE_LOCALHOST) {
        v6.sin6_addr = in6addr_loopback;
    } else if (endpoint->place == VB_PLACE_HOST) {
        v6.sin6_addr = vb_view_link_local(vb_view(), endpoint->host);
        v6.sin6_scope_id = VB_NET_DEVICE_INDEX;
    }
    memcpy(address, &v6, sizeof v6);
    return sizeof v6;
}

bool vb_endpoint_is_own(const struct vb_endpoint *endpoint)
{
    return endpoint->place == VB_PLACE_HOST && endpoint->host->ipv4 == vb_view()->host->ipv4;
}

static struct vb_endpoint ask(int socket, __typeof__(getsockname) *question)
{
    union vb_address address;
    socklen_t length = sizeof address;
    return vb_endpoint_read(question(socket, &address.any, &length) == 0 ? &address : NULL, length);
}

struct vb_endpoint vb_endpoint_local(int socket)
{
    return ask(socket, VB_NEXT(getsockname));
}

struct vb_endpoint vb_endpoint_peer(int socket)
{
    return ask(socket, VB_NEXT(getpeername));
}

int vb_socket_option(int socket, int level, int name)
{
    int value = 0;
    socklen_t length = sizeof value;
    return VB_NEXT(getsockopt)(socket, level, name, &value, &length) == 0 ? value : -1;
}

void vb_socket_set_option(int socket, int level, int name, int value)
{
    VB_NEXT(setsockopt)(socket, level, name, &value, sizeof value);
}
