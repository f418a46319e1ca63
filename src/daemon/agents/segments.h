/* RMPP between an end that handles whole messages and a program that runs the protocol itself.
 * Between two ends of the first kind, a message crosses in one piece. */
#pragma once

#include "daemon/agents/core.h"

typedef void vb_receiver(struct vb_agents *agents, struct vb_datagram *datagram);

/* Takes a segment and acknowledges it. `receiver` gets the message once it is whole. */
void vb_segments_gather(struct vb_agents *agents, struct vb_datagram *segment,
                        vb_receiver *receiver);

/* Takes a whole message. `receiver` gets its segments as fast as it opens its window. */
void vb_segments_feed(struct vb_agents *agents, const struct vb_datagram *message,
                      vb_receiver *receiver);

/* True if the datagram acknowledged or ended such a feed. */
bool vb_segments_steer(struct vb_agents *agents, const struct vb_datagram *datagram);
