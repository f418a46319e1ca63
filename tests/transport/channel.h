/* One direction of a hostile link on a virtual clock. Packets cross it as wire bytes. */
#pragma once

#include "switching/transit.h"
#include "wire/frame.h"

enum {
    CHANNEL_SLOTS = 256,
    CHANNEL_DELAY = 4,     /* In ticks, each the time of one packet. */
    CHANNEL_STRAGGLE = 200 /* Some duplicates come this much later. */
};

#define TICK_PS UINT64_C(1000000)

struct parcel {
    struct parcel *next;
    uint32_t length;
    uint8_t bytes[VB_MAX_FRAME_BYTES];
};

struct channel {
    struct vb_hop hop;
    struct vb_random random;
    struct vb_frame_address address;
    struct parcel *due[CHANNEL_SLOTS];
    struct parcel *spare;
    struct parcel *taken;
    uint32_t in_flight;
    uint64_t sent;
    uint64_t refused; /* By the decoder. */
};

/* The five framings: InfiniBand without and with a GRH, RoCE v1, and v2 over IPv6 and IPv4. */
#define FRAMINGS 5
struct vb_frame_address framing(unsigned which);

/* A random well-formed packet of an opcode that exists. */
struct vb_packet random_packet(uint8_t opcode, struct vb_random *random);

uint32_t encode_frame(const struct vb_frame_address *address, const struct vb_packet *packet,
                      const void *payload, uint8_t *bytes);

void channel_send(struct channel *channel, const struct vb_packet *packet, const void *payload,
                  uint64_t tick);
/* The frame lasts until the next call. */
bool channel_receive(struct channel *channel, uint64_t tick, struct vb_frame *frame);
void channel_close(struct channel *channel);
