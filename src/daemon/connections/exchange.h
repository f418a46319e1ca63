/* One end of a handshake: its program's socket, its retries, and its memory of what it last sent.
 */
#pragma once

#include "daemon/connections/carrier.h"
#include "daemon/connections/protocol.h"

/* Every datagram has the id that the requester chose. */
struct vb_exchange_key {
    uint32_t near;
    uint32_t far;
    uint32_t request_id;
    uint32_t is_requester;
};

struct vb_exchange {
    struct vb_exchange_key key;
    struct vb_cm_ends ends;
    enum vb_exchange_state state;
    struct vb_watch program; /* -1 when there is none. */
    struct vb_timer retry;
    uint32_t retries;
    struct vb_list in_fading;
    uint64_t since_ns; /* When it began to fade. */
    uint32_t local_id;
    uint32_t remote_id;
    uint32_t peer_qp;
    uint64_t transaction;
    uint64_t service_id;
    struct vb_cm_mad last;
};

void vb_exchanges_init(struct vb_carrier *carrier);

/* For a program's socket, which it takes over. The request that comes by it tells the ends. */
void vb_exchange_await_request(int socket);

/* NULL when there is none, or the datagram has the wrong id for its other end. */
struct vb_exchange *vb_exchange_find(const struct vb_cm_ends *ends, const struct vb_cm_mad *mad);
/* For a request from a peer. It has no program yet, and fades unless it gets one. May be NULL. */
struct vb_exchange *vb_exchange_new(const struct vb_cm_ends *ends, const struct vb_cm_mad *request);
/* Takes over the socket, even if it fails. */
bool vb_exchange_attach(struct vb_exchange *exchange, int socket);

void vb_exchange_hear(struct vb_exchange *exchange, const struct vb_cm_mad *mad);
/* Rejects a request that has no program. */
void vb_exchange_refuse(struct vb_exchange *exchange, uint16_t kind, enum vb_cm_reason reason);
