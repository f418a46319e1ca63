/* The older resolver calls, which answer with a `struct hostent`. */
#include "compat/host/next.h"
#include "compat/host/view.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

/* All that an entry points to. */
struct details {
    char *aliases[1];
    char *addresses[2];
    struct in6_addr address;
    char name[VB_HOST_NAME_MAX];
};

struct answer {
    const struct vb_host *host; /* NULL when the question is libc's. */
    int family;
    struct in6_addr address; /* An IPv4 address is at the front. */
};

static struct answer by_name(const char *name, int family)
{
    const struct vb_view *view = name != NULL ? vb_view() : NULL;
    struct answer answer = {.host = view != NULL ? vb_view_host_named(view, name) : NULL,
                            .family = family == AF_INET ? AF_INET : AF_UNSPEC};
    if (answer.host != NULL) {
        answer.address.s6_addr32[0] = answer.host->ipv4;
    }
    return answer;
}

static struct answer by_address(const void *address, socklen_t length, int family)
{
    const struct vb_view *view = address != NULL ? vb_view() : NULL;
    struct answer answer = {.family = family};
    if (view != NULL && family == AF_INET && length == sizeof(in_addr_t)) {
        memcpy(&answer.address, address, length);
        answer.host = vb_view_host_at(view, answer.address.s6_addr32[0]);
    } else if (view != NULL && family == AF_INET6 && length == sizeof answer.address) {
        memcpy(&answer.address, address, length);
        answer.host = vb_view_host_at_ipv6(view, &answer.address);
    }
    return answer;
}

static int fill(const struct answer *answer, struct hostent *entry, char *buffer, size_t size,
                struct hostent **result, int *problem)
{
    *result = NULL;
    /* A host's name stands for its IPv4 address alone. */
    if (answer->family == AF_UNSPEC) {
        *problem = NO_DATA;
        return 0;
    }
    const size_t padding = -(uintptr_t)buffer % _Alignof(struct details);
    if (size < padding + sizeof(struct details)) {
        *problem = NETDB_INTERNAL;
        errno = ERANGE;
        return ERANGE;
    }
    struct details *details = (struct details *)(buffer + padding);
    *details = (struct details){.address = answer->address};
    details->addresses[0] = (char *)&details->address;
    memcpy(details->name, answer->host->name, sizeof details->name);
    *entry = (struct hostent){
        .h_name = details->name,
        .h_aliases = details->aliases,
        .h_addrtype = answer->family,
        .h_length = answer->family == AF_INET ? sizeof(in_addr_t) : sizeof details->address,
        .h_addr_list = details->addresses,
    };
    *result = entry;
    *problem = NETDB_SUCCESS;
    return 0;
}

static struct hostent *fill_static(const struct answer *answer)
{
    static _Thread_local struct hostent entry;
    static _Thread_local struct details details;
    struct hostent *result = NULL;
    fill(answer, &entry, (char *)&details, sizeof details, &result, &h_errno);
    return result;
}

VB_EXPORT struct hostent *gethostbyname(const char *name)
{
    const struct answer answer = by_name(name, AF_INET);
    return answer.host != NULL ? fill_static(&answer) : VB_NEXT(gethostbyname)(name);
}

VB_EXPORT struct hostent *gethostbyname2(const char *name, int family)
{
    const struct answer answer = by_name(name, family);
    return answer.host != NULL ? fill_static(&answer) : VB_NEXT(gethostbyname2)(name, family);
}

VB_EXPORT struct hostent *gethostbyaddr(const void *address, socklen_t length, int family)
{
    const struct answer answer = by_address(address, length, family);
    return answer.host != NULL ? fill_static(&answer)
                               : VB_NEXT(gethostbyaddr)(address, length, family);
}

VB_EXPORT int gethostbyname_r(const char *name, struct hostent *entry, char *buffer, size_t size,
                              struct hostent **result, int *problem)
{
    const struct answer answer = by_name(name, AF_INET);
    return answer.host != NULL
               ? fill(&answer, entry, buffer, size, result, problem)
               : VB_NEXT(gethostbyname_r)(name, entry, buffer, size, result, problem);
}

VB_EXPORT int gethostbyname2_r(const char *name, int family, struct hostent *entry, char *buffer,
                               size_t size, struct hostent **result, int *problem)
{
    const struct answer answer = by_name(name, family);
    return answer.host != NULL
               ? fill(&answer, entry, buffer, size, result, problem)
               : VB_NEXT(gethostbyname2_r)(name, family, entry, buffer, size, result, problem);
}

VB_EXPORT int gethostbyaddr_r(const void *address, socklen_t length, int family,
                              struct hostent *entry, char *buffer, size_t size,
                              struct hostent **result, int *problem)
{
    const struct answer answer = by_address(address, length, family);
    return answer.host != NULL ? fill(&answer, entry, buffer, size, result, problem)
                               : VB_NEXT(gethostbyaddr_r)(address, length, family, entry, buffer,
                                                          size, result, problem);
}
