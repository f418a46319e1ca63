#include "daemon/agents/sa/group.h"

#include <string.h>

struct vb_group *vb_group_create(struct vb_agents *agents, uint8_t subnet, const uint8_t *record)
{
    uint32_t taken = 0;
    struct vb_list *next = agents->groups.next;
    while (next != &agents->groups &&
           vb_field_get(VB_CONTAINER(next, struct vb_group, link)->record, VB_MEMBER_LID) ==
               VB_MULTICAST_LID_FIRST + taken) {
        next = next->next;
        taken++;
    }
    struct vb_group *group = taken < VB_MULTICAST_LID_COUNT ? calloc(1, sizeof *group) : NULL;
    if (group != NULL) {
        group->subnet = subnet;
        memcpy(group->record, record, sizeof group->record);
        vb_field_set(group->record, VB_MEMBER_LID, VB_MULTICAST_LID_FIRST + taken);
        vb_list_append(next, &group->link);
        agents->multicast_lids_used = vb_max(agents->multicast_lids_used, taken + 1);
    }
    return group;
}

/* Past the last member if it is none. */
static uint32_t index_of(const struct vb_group *group, uint32_t port)
{
    uint32_t index = 0;
    while (index < group->member_count && group->members[index].port != port) {
        index++;
    }
    return index;
}

uint8_t vb_group_state_of(const struct vb_group *group, uint32_t port)
{
    const uint32_t index = index_of(group, port);
    return index < group->member_count ? group->members[index].state : 0;
}

static bool store(struct vb_group *group, struct vb_group_member member)
{
    const uint32_t index = index_of(group, member.port);
    if (index == group->member_count) {
        struct vb_group_member *grown = reallocarray(group->members, index + 1, sizeof member);
        if (grown == NULL) {
            return false;
        }
        group->members = grown;
        group->member_count++;
    }
    group->members[index] = member;
    if (member.state == 0) {
        group->members[index] = group->members[--group->member_count];
    }
    return true;
}

bool vb_group_set_state(struct vb_agents *agents, struct vb_group *group, uint32_t port,
                        uint8_t state)
{
    const bool stored = store(group, (struct vb_group_member){.port = port, .state = state});
    bool stays = group->permanent;
    for (uint32_t i = 0; i < group->member_count && !stays; i++) {
        stays = (group->members[i].state & VB_JOIN_ANY_FULL) != 0;
    }
    group->member_count = stays ? group->member_count : 0;
    vb_group_route(agents, group);
    if (!stays) {
        vb_list_remove(&group->link);
        free(group->members);
        free(group);
    }
    return stored;
}

/* For want of memory, the tables keep the old tree. */
void vb_group_route(struct vb_agents *agents, const struct vb_group *group)
{
    struct vb_tree_member *members = calloc(group->member_count + 1, sizeof *members);
    if (members == NULL) {
        return;
    }
    for (uint32_t i = 0; i < group->member_count; i++) {
        members[i].port = group->members[i].port;
        members[i].receives = (group->members[i].state & (VB_JOIN_FULL | VB_JOIN_NON_MEMBER)) != 0;
    }
    vb_manager_route_group(agents->setup.manager, group->subnet,
                           vb_field_get(group->record, VB_MEMBER_LID), members,
                           group->member_count);
    free(members);
}
