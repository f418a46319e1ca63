/* Taking back what a process had in the arena. */
#pragma once

#include "live/shared/arena.h"

/* Makes a queue pair's record free, and stale in every route that caches it. */
void vb_qp_record_retire(struct vb_arena *arena, const struct vb_fabric *fabric,
                         struct vb_qp_record *qp);

/* Frees everything of a process that has gone. Its slot stays taken while it has visitors. */
void vb_reclaim_process(struct vb_arena *arena, const struct vb_fabric *fabric, int file,
                        uint32_t process);
bool vb_process_has_visitors(struct vb_arena *arena, uint32_t process);

struct vb_usage vb_arena_usage(struct vb_arena *arena, int file);
