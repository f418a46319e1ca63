/* The station's own use of its host's UDP socket, which spares traffic between machines the way
 * through the relay. All but the three questions and vb_border_leave() need the station's lock. */
#pragma once

#include "live/packet/lane.h"
#include "wire/route_header.h"

/* False when frames must go through the relay, which alone has the key of an encrypted link. */
bool vb_border_open(void);
/* Where to build a frame, and then its departure towards an adapter, at the next flush. */
uint8_t *vb_border_reserve(uint32_t header_bytes);
void vb_border_send(uint8_t *frame, uint32_t length, const struct vb_route_header *route,
                    uint32_t adapter, bool is_ack);
/* A whole burst waits for the next, if another round is sure to follow; and a poller's lone
 * acknowledgement waits for a reply, if those have been coming. Gives when to call again. */
uint64_t vb_border_flush(bool more_follows);
bool vb_border_holds_ack(void);

/* Whether there has been traffic of late, so that it pays to look for more. */
bool vb_border_is_busy(uint64_t now_ns);
/* Reads the socket, if it can be borrowed. True when frames came. */
bool vb_border_take(void);
/* The relay must finish a batch before that can succeed. */
bool vb_border_awaits_relay(void);
/* No thread is going to do that for a while. */
void vb_border_leave(void);

/* Closes the socket, so that the next fabric can have its port. */
void vb_border_close(void);
