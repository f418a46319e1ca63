/* Management datagrams in a running fabric: their delivery, each node's agents, the processes that
 * have a port open, and the built-in manager's subnet administration. */
#pragma once

#include "daemon/manager/manager.h"

struct vb_agents;

/* All of it outlives the agents, which last as long as the daemon. */
struct vb_agents_setup {
    const char *folder;
    struct vb_loop *loop;
    struct vb_editor *editor;
    const struct vb_partitions *partitions;
    struct vb_manager *manager; /* The built-in one, if the fabric has it. */
};

struct vb_agents *vb_agents_start(const struct vb_agents_setup *setup, struct vb_error *error);

/* The built-in manager calls this after each sweep. */
void vb_agents_swept(struct vb_agents *agents);
