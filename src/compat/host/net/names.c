/* This host's name, and the names and addresses of the fabric's hosts. */
#include "compat/host/net/endpoint.h"
#include "compat/host/next.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* What programs built with _FORTIFY_SOURCE call. */
int __gethostname_chk(char *name, size_t size, size_t room);
_Noreturn void __chk_fail(void);

VB_EXPORT int uname(struct utsname *system)
{
    const int result = VB_NEXT(uname)(system);
    const struct vb_view *view = vb_view();
    if (result == 0 && view != NULL) {
        strncpy(system->nodename, view->host->name, sizeof system->nodename);
    }
    return result;
}

VB_EXPORT int gethostname(char *name, size_t size)
{
    const struct vb_view *view = vb_view();
    if (view == NULL) {
        return VB_NEXT(gethostname)(name, size);
    }
    const size_t needed = strlen(view->host->name) + 1;
    memcpy(name, view->host->name, vb_min(needed, size));
    if (needed > size) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return 0;
}

VB_EXPORT int __gethostname_chk(char *name, size_t size, size_t room)
{
    if (size > room) {
        __chk_fail();
    }
    return gethostname(name, size);
}

/* libc does the rest from the numeric address, so that its freeaddrinfo fits the result. */
static int resolve_host(const struct vb_host *host, const char *service,
                        const struct addrinfo *hints, struct addrinfo **found)
{
    char address[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &host->ipv4, address, sizeof address);
    struct addrinfo numeric = hints != NULL ? *hints : (struct addrinfo){0};
    /* AI_ADDRCONFIG would look at the machine's addresses, not at this host's. */
    numeric.ai_flags = (numeric.ai_flags | AI_NUMERICHOST) & ~AI_ADDRCONFIG;
    const int result = VB_NEXT(getaddrinfo)(address, service, &numeric, found);
    if (result != 0 || (*found)->ai_canonname == NULL) {
        return result;
    }
    free((*found)->ai_canonname);
    (*found)->ai_canonname = strdup(host->name);
    if ((*found)->ai_canonname == NULL) {
        freeaddrinfo(*found);
        return EAI_MEMORY;
    }
    return 0;
}

VB_EXPORT int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                          struct addrinfo **found)
{
    const struct vb_view *view = name != NULL ? vb_view() : NULL;
    if (view == NULL) {
        return VB_NEXT(getaddrinfo)(name, service, hints, found);
    }
    const struct vb_host *host = vb_view_host_named(view, name);
    if (host != NULL && (hints == NULL || (hints->ai_flags & AI_NUMERICHOST) == 0)) {
        return resolve_host(host, service, hints, found);
    }
    /* libc would ask the kernel for the index of the zone's device. */
    char numbered[INET6_ADDRSTRLEN + 16];
    const char *zone = strchr(name, '%');
    if (zone != NULL && strcmp(zone + 1, VB_NET_DEVICE) == 0 && zone - name < INET6_ADDRSTRLEN) {
        snprintf(numbered, sizeof numbered, "%.*s%%%d", (int)(zone - name), name,
                 VB_NET_DEVICE_INDEX);
        name = numbered;
    }
    return VB_NEXT(getaddrinfo)(name, service, hints, found);
}

VB_EXPORT int getnameinfo(const struct sockaddr *address, socklen_t length, char *name,
                          socklen_t name_room, char *service, socklen_t service_room, int flags)
{
    const struct vb_endpoint endpoint = vb_endpoint_read(address, length);
    const bool numeric = (flags & NI_NUMERICHOST) != 0;
    if (endpoint.place != VB_PLACE_HOST || name == NULL || name_room == 0 ||
        (numeric && !endpoint.ipv6)) {
        return VB_NEXT(getnameinfo)(address, length, name, name_room, service, service_room, flags);
    }

    char text[INET6_ADDRSTRLEN] = "";
    if (numeric) {
        inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)address)->sin6_addr, text, sizeof text);
    }
    const int needed = numeric ? snprintf(name, name_room, "%s%%%s", text, VB_NET_DEVICE)
                               : snprintf(name, name_room, "%s", endpoint.host->name);
    if ((socklen_t)needed >= name_room) {
        return EAI_OVERFLOW;
    }
    return service == NULL || service_room == 0
               ? 0
               : VB_NEXT(getnameinfo)(address, length, NULL, 0, service, service_room,
                                      flags & ~NI_NAMEREQD);
}
