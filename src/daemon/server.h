/* The daemon's loop: admits processes, answers requests, and cleans up after those that go. */
#pragma once

#include "live/shared/arena.h"

struct vb_server_setup {
    struct vb_fabric *fabric;
    struct vb_arena *arena;
    int arena_file;
    int listener;
    int lifeline; /* -1, or a descriptor whose end is the fabric's end. */
};

/* Returns, with the ports down, when asked to stop or on a signal to terminate. */
void vb_serve(const struct vb_server_setup *setup);
