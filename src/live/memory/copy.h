/* The copy way: the kernel moves the bytes. It works on any memory, with the peer asleep. */
#pragma once

#include "live/memory/move.h"

enum vb_moved vb_copy(const struct vb_visit *visit, const struct vb_move *move);

/* Writes to this process's own memory where a plain store might fault. Not for use in a visit. */
void vb_copy_to_self(uint64_t address, const void *bytes, size_t length);
