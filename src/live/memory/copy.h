/* The copy way: the kernel moves the bytes. It works on any memory, with the peer asleep. */
#pragma once

#include "live/memory/move.h"

enum vb_moved vb_copy(const struct vb_visit *visit, const struct vb_move *move);

/* For this process's own memory, where a plain load or store might fault. */
void vb_copy_to_self(uint64_t address, const void *bytes, size_t length);
void vb_copy_from_self(uint64_t address, void *bytes, size_t length);
