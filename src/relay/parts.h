/* What the relay's threads share. */
#pragma once

#include "live/packet/lane.h"
#include "live/tunnel/arrivals.h"
#include "live/tunnel/departures.h"
#include "relay/cipher.h"

/* A host of this machine. */
struct vb_terminal {
    struct vb_arrivals arrivals;
    struct vb_cipher **ciphers; /* One for each remote host; NULL for a link in the clear. */
};

struct vb_relay {
    pthread_mutex_t lock;           /* For the lanes, the ciphers and the departures. */
    struct vb_terminal **terminals; /* By host; NULL for those of other machines. */
    int daemon;
};

extern struct vb_relay vb_relay;

/* Threads. The first is given its terminal. */
void *vb_relay_read_socket(void *terminal);
void *vb_relay_read_lanes(void *unused);

/* These need the lock. A frame must last until the flush, and other payloads are copied. */
void vb_relay_send_frame(uint8_t *frame, uint32_t length);
void vb_relay_send_payload(const struct vb_terminal *terminal, uint32_t peer, const uint8_t *bytes,
                           uint32_t length);
void vb_relay_flush(void);
