/* Datagrams on their way to other machines. Those of one size to one peer become one GSO send, and
 * all of a batch leave in one system call. */
#pragma once

#include "live/shared/arena.h"
#include "wire/encapsulation.h"

/* Four GSO sends of the largest frames. */
#define VB_DEPARTURES_MAX 60

struct vb_departure {
    uint8_t *bytes; /* A frame, or a finished payload. They must last until the flush. */
    uint32_t length;
    uint32_t peer; /* A host. */
    uint8_t traffic_class;
    uint8_t hop_limit;
    bool is_bare;
    uint8_t wrapper_bytes;
    uint8_t wrapper[VB_WRAPPER_BYTES];
};

struct vb_departures {
    const struct vb_fabric *fabric;
    struct vb_arena *arena;
    int socket;
    bool lacks_gso;
    uint32_t count;
    struct vb_departure waiting[VB_DEPARTURES_MAX];
};

/* A frame from `host` to `peer`, in the form that the fabric's settings and its addresses allow. */
struct vb_departure vb_departure_of(const struct vb_fabric *fabric, uint8_t *frame, uint32_t length,
                                    const struct vb_route_header *route, uint32_t host,
                                    uint32_t peer);

/* Flushes once the batch is full. A bare frame's ICRC is changed. */
void vb_departures_add(struct vb_departures *batch, const struct vb_departure *departure);
void vb_departures_flush(struct vb_departures *batch);
