/* One multicast group: its members, and its tree in the switches' tables. */
#pragma once

#include "daemon/agents/core.h"
#include "wire/mad/sa.h"

struct vb_group_member {
    uint32_t port;
    uint8_t state; /* Bits of enum vb_join_state; never 0. */
};

struct vb_group {
    struct vb_list link; /* In the order of their LIDs. */
    uint8_t subnet;
    bool permanent;
    uint8_t record[VB_MEMBER_BYTES];
    struct vb_group_member *members;
    uint32_t member_count;
};

/* Copies `record`, and gives it the lowest free LID. NULL when there is none. */
struct vb_group *vb_group_create(struct vb_agents *agents, uint8_t subnet, const uint8_t *record);

/* 0 for a port that is no member. */
uint8_t vb_group_state_of(const struct vb_group *group, uint32_t port);
/* False for want of memory. A group that is not permanent is freed with its last full member. */
bool vb_group_set_state(struct vb_agents *agents, struct vb_group *group, uint32_t port,
                        uint8_t state);

void vb_group_route(struct vb_agents *agents, const struct vb_group *group);
