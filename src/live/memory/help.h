/* The helped way: while the peer is polling, it does part of the work. A small move travels through
 * its mailbox with no system call, and a large one is split between both ends. What the peer does
 * not take up promptly, or is stopped in the middle of, the requester takes back. */
#pragma once

#include "live/memory/move.h"

/* True when the peer has done the whole move, which is at most VB_MAILBOX_BYTES long. */
bool vb_help_with_small(const struct vb_visit *visit, const struct vb_move *move);

/* Offers the peer a move to make by system call while the caller does other work. After true, the
 * caller must call vb_help_collect, which says whether the peer made it. */
bool vb_help_offer(const struct vb_visit *visit, const struct vb_move *move);
bool vb_help_collect(const struct vb_visit *visit);

/* The poller's side. True when there was a job. */
bool vb_help_peers(void);
