/* For programs that go at the arena themselves, without libibverbs. They exit on any failure. */
#pragma once

#include "live/shared/arena.h"

extern struct vb_placement placement;
extern struct vb_arena *arena;
extern int arena_file;

/* Sets those three, and gives a connection that has not joined. */
int observe(void);
/* Gives the id of a new member, which lasts as long as `*socket`. */
uint32_t join(int *socket);
struct vb_reply ask(int socket, struct vb_request request, int *descriptor);
