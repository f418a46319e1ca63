#include "compat/host/net/translate.h"

#include "compat/host/net/borrow.h"
#include "compat/host/net/ports.h"
#include "compat/host/next.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

/* What the program asked for. The note is kept as the socket's IP_MINTTL, where values this small
 * refuse nothing, so that it follows the socket through dup, fork, exec and accept. */
enum {
    ASKED_WILDCARD = 1,
    ASKED_LOCALHOST = 2,
    ASKED_IPV6 = 4,
    ASKED_ALL = 7,
};

static int read_note(int socket)
{
    const int note = vb_socket_option(socket, IPPROTO_IP, IP_MINTTL);
    return note > 0 && note <= ASKED_ALL ? note : 0;
}

static void write_note(int socket, int note)
{
    const int old = vb_socket_option(socket, IPPROTO_IP, IP_MINTTL);
    if (old != note && old <= ASKED_ALL) {
        vb_socket_set_option(socket, IPPROTO_IP, IP_MINTTL, note);
    }
}

/* IPPROTO_TCP or IPPROTO_UDP, or 0 for a socket that is left alone. */
static int protocol_of(int socket)
{
    const int protocol = vb_socket_option(socket, SOL_SOCKET, SO_PROTOCOL);
    if (protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP) {
        return IPPROTO_TCP;
    }
    return protocol == IPPROTO_UDP ? IPPROTO_UDP : 0;
}

static struct vb_endpoint own_endpoint(sa_family_t family, in_port_t port)
{
    return (struct vb_endpoint){
        .place = VB_PLACE_HOST, .host = vb_view()->host, .family = family, .port = port};
}

static int bind_to_own(int socket, sa_family_t family, in_port_t port)
{
    const struct vb_endpoint own = own_endpoint(family, port);
    union vb_address address;
    const socklen_t length = vb_endpoint_write(&own, &address);
    return VB_NEXT(bind)(socket, &address.any, length);
}

static bool is_dual_stack(int socket, int note)
{
    return note == ASKED_WILDCARD && vb_socket_option(socket, SOL_SOCKET, SO_DOMAIN) == AF_INET6;
}

/* Whether a real host would let both have the same port. */
static bool are_disjoint(int one, int other)
{
    const int note = read_note(one);
    const int other_note = read_note(other);
    if (is_dual_stack(one, note) || is_dual_stack(other, other_note)) {
        return false;
    }
    return ((note ^ other_note) & ASKED_IPV6) != 0 ||
           (((note | other_note) & ASKED_WILDCARD) == 0 && note != other_note);
}

/* A server may bind one port twice, as on 0.0.0.0 and on ::, and here both are one address. Lets
 * `socket` share the port with this process's other sockets, if that is the only conflict. */
static bool share_port(int socket, in_port_t port)
{
    int holders[8];
    size_t count = 0;
    bool disjoint = true;
    const int protocol = protocol_of(socket);
    DIR *listing = opendir("/proc/self/fd");
    for (const struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;) {
        const int other = entry->d_name[0] == '.' ? socket : (int)strtol(entry->d_name, NULL, 10);
        const struct vb_endpoint local = vb_endpoint_local(other);
        if (other != socket && vb_endpoint_is_own(&local) && local.port == port &&
            protocol_of(other) == protocol && vb_endpoint_peer(other).port == 0 &&
            count < VB_COUNT(holders) - 1) {
            disjoint &= are_disjoint(socket, other);
            holders[count++] = other;
        }
    }
    if (listing != NULL) {
        closedir(listing);
    }
    errno = EADDRINUSE;
    if (count == 0 || !disjoint) {
        return false;
    }
    holders[count++] = socket;
    for (size_t i = 0; i < count; i++) {
        vb_socket_set_option(holders[i], SOL_SOCKET, SO_REUSEPORT, 1);
    }
    return true;
}

int vb_translate_bind(int socket, const struct sockaddr *address, socklen_t length)
{
    const int saved_errno = errno;
    const struct vb_endpoint asked = vb_endpoint_read(address, length);
    if (asked.place == VB_PLACE_OUTSIDE || protocol_of(socket) == 0) {
        errno = saved_errno;
        return VB_NEXT(bind)(socket, address, length);
    }
    if (asked.place == VB_PLACE_HOST && !vb_endpoint_is_own(&asked)) {
        errno = EADDRNOTAVAIL;
        return -1;
    }

    vb_borrow_socket(socket, protocol_of(socket));

    const bool only_ipv6 = asked.ipv6 && vb_socket_option(socket, IPPROTO_IPV6, IPV6_V6ONLY) == 1;
    const int old_note = read_note(socket);
    int note = asked.ipv6 ? ASKED_IPV6 : 0;
    if (asked.place == VB_PLACE_WILDCARD) {
        note = ASKED_WILDCARD | (only_ipv6 ? ASKED_IPV6 : 0);
    } else if (asked.place == VB_PLACE_LOCALHOST) {
        note |= ASKED_LOCALHOST;
    }
    write_note(socket, note);
    if (only_ipv6) {
        vb_socket_set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }

    int result = bind_to_own(socket, asked.family, asked.port);
    if (result != 0 && errno == EADDRINUSE && share_port(socket, asked.port)) {
        result = bind_to_own(socket, asked.family, asked.port);
    }
    const int cause = result == 0 ? saved_errno : errno;
    if (result != 0) {
        write_note(socket, old_note);
        if (only_ipv6) {
            vb_socket_set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 1);
        }
    }
    errno = cause;
    return result;
}

int vb_translate_listen(int socket, int backlog)
{
    const int saved_errno = errno;
    const struct vb_endpoint local = vb_endpoint_local(socket);
    /* The kernel would bind an unbound socket to the machine's wildcard. */
    if (local.place == VB_PLACE_WILDCARD && local.port == 0) {
        union vb_address wildcard;
        const socklen_t length = vb_endpoint_write(&local, &wildcard);
        vb_translate_bind(socket, &wildcard.any, length);
    }
    /* With SO_REUSEADDR, a conflict shows here and not in bind. */
    int result = VB_NEXT(listen)(socket, backlog);
    if (result != 0 && errno == EADDRINUSE && vb_endpoint_is_own(&local) &&
        share_port(socket, local.port)) {
        result = VB_NEXT(listen)(socket, backlog);
    }
    if (result == 0) {
        errno = saved_errno;
    }
    return result;
}

/* Gives an unbound socket its source, and notes how its answers should be shown. Connections to
 * localhost keep the kernel's source, 127.0.0.1, by which their servers know them. */
static void prepare_source(int socket, int protocol, const struct vb_endpoint *local,
                           const struct vb_endpoint *asked)
{
    const bool to_localhost = asked->place != VB_PLACE_HOST;
    int note = read_note(socket);
    if (local->place == VB_PLACE_WILDCARD && local->port == 0) {
        vb_borrow_socket(socket, protocol);
        if (asked->ipv6) {
            vb_socket_set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
        }
        if (!to_localhost) {
            /* Lets TCP use one port for many peers, as it does without a bind. */
            vb_socket_set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT,
                                 protocol == IPPROTO_TCP);
            bind_to_own(socket, local->family, 0);
        }
        note = protocol == IPPROTO_UDP ? ASKED_WILDCARD : 0;
    } else if ((note & ASKED_WILDCARD) == 0) {
        return;
    }
    write_note(socket, (note & ASKED_WILDCARD) | (to_localhost ? ASKED_LOCALHOST : 0) |
                           (asked->ipv6 ? ASKED_IPV6 : 0));
}

static bool find_destination(int socket, const struct vb_endpoint *asked, struct vb_endpoint *real)
{
    const int protocol = protocol_of(socket);
    if (protocol == 0) {
        return false;
    }
    const struct vb_endpoint local = vb_endpoint_local(socket);
    *real = *asked;
    real->ipv6 = false;
    if (asked->place != VB_PLACE_HOST) {
        if (!vb_port_is_served(protocol, asked->port)) {
            /* The machine's own localhost, which our sockets reach by IPv4 alone. */
            real->place = VB_PLACE_LOCALHOST;
            return vb_endpoint_is_own(&local);
        }
        *real = own_endpoint(asked->family, asked->port);
    }
    prepare_source(socket, protocol, &local, asked);
    return true;
}

const struct sockaddr *vb_translate_destination(int socket, const struct sockaddr *address,
                                                socklen_t *length, union vb_address *room)
{
    const struct vb_endpoint asked = vb_endpoint_read(address, *length);
    if (asked.place == VB_PLACE_OUTSIDE) {
        return address;
    }
    const int saved_errno = errno;
    struct vb_endpoint real;
    if (find_destination(socket, &asked, &real)) {
        *length = vb_endpoint_write(&real, room);
        address = &room->any;
    }
    errno = saved_errno;
    return address;
}

static void show(struct vb_endpoint endpoint, int note, void *address)
{
    if (vb_endpoint_is_own(&endpoint) && (note & ASKED_LOCALHOST) != 0) {
        endpoint.place = VB_PLACE_LOCALHOST;
    }
    endpoint.ipv6 |= (note & ASKED_IPV6) != 0;
    vb_endpoint_write(&endpoint, address);
}

void vb_translate_local(int socket, void *address, socklen_t length)
{
    struct vb_endpoint local = vb_endpoint_read(address, length);
    if (local.place != VB_PLACE_LOCALHOST && !vb_endpoint_is_own(&local)) {
        return;
    }
    const int saved_errno = errno;
    const struct vb_endpoint peer = vb_endpoint_peer(socket);
    const int note = read_note(socket);
    if (peer.port == 0 && (note & ASKED_WILDCARD) != 0) {
        local.place = VB_PLACE_WILDCARD;
        local.ipv6 = true;
    }
    show(local, note | (peer.place == VB_PLACE_LOCALHOST ? ASKED_LOCALHOST : 0), address);
    errno = saved_errno;
}

void vb_translate_peer(int socket, void *address, socklen_t length)
{
    const struct vb_endpoint peer = vb_endpoint_read(address, length);
    if (peer.place == VB_PLACE_HOST || peer.place == VB_PLACE_LOCALHOST) {
        const int saved_errno = errno;
        show(peer, read_note(socket), address);
        errno = saved_errno;
    }
}
