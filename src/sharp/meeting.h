/* How members find each other. Rank 0 hands out the board's file at a socket in the fabric's
 * folder, which only the fabric's user can enter. */
#pragma once

#include "sharp/group.h"

struct vb_meeting {
    const char *folder;
    const char *name;
    uint32_t size;
    int socket; /* Rank 0's, or -1. */
};

int vb_meeting_open(struct vb_meeting *meeting);
/* Gives `file` to one who asks, waiting a moment for one. */
int vb_meeting_serve(struct vb_meeting *meeting, int file);
void vb_meeting_close(struct vb_meeting *meeting);

/* For the other ranks. */
int vb_meeting_attend(const struct vb_meeting *meeting, uint64_t timeout_ns, int *file);
