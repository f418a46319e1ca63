#include "compat/host/view.h"

#include "live/fabric/address.h"
#include "live/fabric/grant.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_once_t environment_once = PTHREAD_ONCE_INIT;
static char folder[PATH_MAX];
static char host_name[VB_HOST_NAME_MAX];
static char tree[PATH_MAX];

static pthread_once_t view_once = PTHREAD_ONCE_INIT;
static struct vb_view own_view;
static struct vb_host own_host;

static void read_environment(void)
{
    const char *fabric = getenv(VB_ENV_FABRIC);
    const char *host = getenv(VB_ENV_HOST);
    const char *given = getenv(VB_ENV_DEVICE);
    const char *device = given != NULL ? given : "";
    if (fabric == NULL || host == NULL ||
        snprintf(tree, sizeof tree, "%s/" VB_HOST_TREE_PREFIX "%s%s%.*s", fabric, host,
                 *device != '\0' ? "+" : "", (int)strcspn(device, "/"),
                 device) >= (int)sizeof tree) {
        tree[0] = '\0';
        return;
    }
    snprintf(folder, sizeof folder, "%s", fabric);
    snprintf(host_name, sizeof host_name, "%s", host);
}

const char *vb_view_tree(void)
{
    pthread_once(&environment_once, read_environment);
    return tree[0] != '\0' ? tree : NULL;
}

/* A program may clear its environment before it first needs its host. */
__attribute__((constructor)) static void keep_environment(void)
{
    vb_view_tree();
}

static void open_view(void)
{
    const int saved_errno = errno;
    struct vb_error error;
    uint32_t index = 0;
    const struct vb_fabric *fabric = vb_fabric_open(folder, &error);
    if (fabric != NULL && vb_fabric_find_host(fabric, host_name, &index, &error)) {
        own_host = vb_host_as_granted(fabric, index);
        own_view = (struct vb_view){folder, fabric, &own_host};
    } else {
        vb_warn("%s; %s sees the real machine", error.message, program_invocation_short_name);
    }
    errno = saved_errno;
}

const struct vb_view *vb_view(void)
{
    if (vb_view_tree() == NULL) {
        return NULL;
    }
    pthread_once(&view_once, open_view);
    return own_view.fabric != NULL ? &own_view : NULL;
}

const struct vb_adapter *vb_view_net_adapter(const struct vb_view *view)
{
    return vb_fabric_adapter(view->fabric, view->host->first_adapter);
}

struct in6_addr vb_view_link_local(const struct vb_view *view, const struct vb_host *host)
{
    const union ibv_gid gid = vb_adapter_link_local(view->fabric, host->first_adapter);
    struct in6_addr address;
    memcpy(&address, gid.raw, sizeof address);
    return address;
}

const struct vb_host *vb_view_host_named(const struct vb_view *view, const char *name)
{
    const uint32_t index = vb_host_named(view->fabric, name);
    return index == VB_NONE ? NULL : vb_fabric_host(view->fabric, index);
}

const struct vb_host *vb_view_host_at(const struct vb_view *view, in_addr_t address)
{
    const uint32_t index = vb_host_with_ipv4(view->fabric, address);
    return index == VB_NONE ? NULL : vb_fabric_host(view->fabric, index);
}

const struct vb_host *vb_view_host_at_ipv6(const struct vb_view *view,
                                           const struct in6_addr *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address)) {
        return vb_view_host_at(view, address->s6_addr32[3]);
    }
    if (!IN6_IS_ADDR_LINKLOCAL(address)) {
        return NULL;
    }
    union ibv_gid gid;
    memcpy(gid.raw, address, sizeof gid.raw);
    const uint32_t adapter = vb_adapter_with_gid(view->fabric, &gid);
    return adapter == VB_NO_ADAPTER
               ? NULL
               : vb_fabric_host(view->fabric, vb_fabric_adapter(view->fabric, adapter)->host);
}
