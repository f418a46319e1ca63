/* How a group breaks, and how its members wait for each other. */
#pragma once

#include "sharp/group.h"

/* How long a death or a cut may go unnoticed, in a small group. */
#define VB_WATCH_NS (10 * VB_NS_PER_MS)

/* Breaks the group for all its members, unless it is already broken. */
void vb_group_break(struct vb_sharp_group *group, enum vb_breakage breakage, uint32_t subject);
/* 0, or the errno value of what broke it. */
int vb_group_verdict(const struct vb_sharp_group *group);

static inline bool vb_group_is_broken(const struct vb_sharp_group *group)
{
    return atomic_load(&group->board->breakage) != VB_UNBROKEN;
}

int vb_take_seat(struct vb_sharp_group *group, uint32_t adapter);
/* Looks at a few more seats, if that is due. Gives a member that has gone without taking the piece
 * that this one waits for, or VB_NONE. */
uint32_t vb_find_lost_member(struct vb_sharp_group *group, uint64_t now_ns);

/* A sleeper listens, looks once more for what it wants, and then sleeps on what it heard. */
uint32_t vb_bell_listen(struct vb_board *board);
void vb_bell_sleep(struct vb_board *board, uint32_t heard, uint64_t longest_ns);
void vb_bell_ring(struct vb_board *board);
