/* The virtual host that this process runs on. Nothing here changes errno. */
#pragma once

#include "live/fabric/state.h"

#include <netinet/in.h>

/* Each host's address lies in a network of this size, which its fabric has to itself. */

struct vb_view {
    const char *folder;
    const struct vb_fabric *fabric;
    const struct vb_host *host;
};

/* Maps the fabric's state on first use. NULL outside a fabric: everything then passes through. */
const struct vb_view *vb_view(void);

/* Where this host's files are or will be kept, without opening the fabric. NULL outside one. */
const char *vb_view_tree(void);

/* The first adapter, which carries the net device. */
const struct vb_adapter *vb_view_net_adapter(const struct vb_view *view);
struct in6_addr vb_view_link_local(const struct vb_view *view, const struct vb_host *host);

/* Each gives NULL when no host of the fabric matches. */
const struct vb_host *vb_view_host_named(const struct vb_view *view, const char *name);
const struct vb_host *vb_view_host_at(const struct vb_view *view, in_addr_t address);
const struct vb_host *vb_view_host_at_ipv6(const struct vb_view *view,
                                           const struct in6_addr *address);
