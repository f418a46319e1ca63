/* A process's connection to the agents. Each kind of call has one at the start of its object. */
#pragma once

#include "daemon/agents/core.h"
#include "live/fabric/mailbox.h"

struct vb_caller {
    struct vb_watch watch;
    struct vb_agents *agents;
    uint32_t port;
};

/* Makes a zeroed object of `size` bytes that starts with a copy of `from`, and watches it. If that
 * fails, it closes the descriptor and gives NULL. */
void *vb_caller_adopt(const struct vb_caller *from, size_t size,
                      void (*ready)(struct vb_watch *watch));
/* Closes the connection, and frees the object. */
void vb_caller_dismiss(struct vb_caller *caller);

/* `file` is a descriptor to pass, or -1. */
bool vb_caller_answer(const struct vb_caller *caller, struct vb_call answer, int file);
/* Answers a caller that has not been adopted with an errno value, and closes its connection. */
void vb_caller_refuse(const struct vb_caller *caller, int cause);

/* Takes one packet from the connection, and drops it. */
bool vb_caller_has_left(const struct vb_caller *caller);
