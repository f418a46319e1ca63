#include "channel.h"

#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

static const int yes = 1;

int channel_accept(unsigned port)
{
    const struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        bind(listener, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0) {
        err(1, "cannot listen on port %u", port);
    }
    const int channel = accept(listener, NULL, NULL);
    if (channel < 0 || setsockopt(channel, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes) != 0) {
        err(1, "accept");
    }
    close(listener);
    return channel;
}

int channel_connect(const char *host, unsigned port)
{
    const struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *address = NULL;
    char service[16];
    snprintf(service, sizeof service, "%u", port);
    const int error = getaddrinfo(host, service, &hints, &address);
    if (error != 0) {
        errx(2, "%s: %s", host, gai_strerror(error));
    }
    /* The other side may not have started yet. */
    for (int tries_left = 600;; tries_left--) {
        const int channel = socket(AF_INET, SOCK_STREAM, 0);
        if (channel >= 0 && connect(channel, address->ai_addr, address->ai_addrlen) == 0) {
            freeaddrinfo(address);
            return channel;
        }
        if (channel < 0 || errno != ECONNREFUSED || tries_left == 0) {
            err(1, "cannot connect to %s:%u", host, port);
        }
        close(channel);
        usleep(100 * 1000);
    }
}

void channel_send(int channel, const void *bytes, size_t size)
{
    if (send(channel, bytes, size, MSG_NOSIGNAL) != (ssize_t)size) {
        errx(1, "the other side has gone");
    }
}

void channel_receive(int channel, void *bytes, size_t size)
{
    if (recv(channel, bytes, size, MSG_WAITALL) != (ssize_t)size) {
        errx(1, "the other side has gone");
    }
}
