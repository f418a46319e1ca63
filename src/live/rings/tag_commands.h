/* Operations on a tag list, which a program posts to any RC queue pair of the list's queue. */
#pragma once

#include "live/adapter/tags.h"
#include "live/rings/wqe.h"

/* A program numbers its tags itself. Each one that it appends names the index of the next. */
struct vb_tag_indexes {
    uint8_t next;
    uint8_t handles[VB_MAX_TAGS + 1]; /* By index. */
    uint8_t indexes[VB_MAX_TAGS];     /* By handle, plus one; 0 for none. */
};

/* Gives 0, ENOMEM when it is to be tried again, or EINVAL. */
int vb_tag_command_execute(struct vb_tag_indexes *indexes, const struct vb_qp *qp,
                           struct vb_wqe *wqe);
