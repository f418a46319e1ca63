/* The built-in manager's multicast groups. InfiniBand vol. 1, 15.2.5.17. */
#pragma once

#include "daemon/agents/sa/query.h"

/* Makes the broadcast group of each partition that has IPoIB. */
void vb_groups_init(struct vb_agents *agents);

vb_sa_handler vb_find_members, vb_join_group, vb_leave_group;

/* The MCMemberRecord, without a member, of the group with the GID at `gid`, or NULL. */
const uint8_t *vb_group_record(const struct vb_query *query, const uint8_t *gid);

/* Builds every group's tree again, for the links that are now up. */
void vb_groups_reroute(struct vb_agents *agents);
