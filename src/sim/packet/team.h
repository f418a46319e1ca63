/* The threads and processes of a run, which meet after each window to pass on what crossed between
 * their parts. */
#pragma once

#include "sim/packet/state.h"

#include <stdatomic.h>

struct vb_team {
    const struct vb_network *network;
    struct vb_part **parts;
    struct vb_posted_status {
        _Alignas(VB_CACHE_LINE) struct vb_status by_turn[2];
    } * statuses;

    /* The first thread's dealings with other processes. */
    struct vb_status all;
    struct vb_mailbox packed, received;
    struct vb_letter_head *heads;
    int *counts;

    _Alignas(VB_CACHE_LINE) atomic_uint arrived;
    atomic_uint round;
};

void vb_team_init(struct vb_team *team, const struct vb_network *network);
void vb_team_free(struct vb_team *team);

/* Delivers the mail of the window that ended, and gives the status of the whole run. `turn` is 0
 * and 1 by turns. */
struct vb_status vb_team_meet(struct vb_team *team, struct vb_part *part, unsigned turn);
