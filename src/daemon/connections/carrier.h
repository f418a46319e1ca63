/* Carries the connection manager's datagrams between the adapters' queue pairs 1, as frames that
 * are captured, counted and lost like any others. */
#pragma once

#include "base/random.h"
#include "daemon/editor.h"
#include "daemon/loop.h"
#include "wire/mad/cm.h"

/* Two adapters, as the one on this machine sees them. */
struct vb_cm_ends {
    uint32_t near;
    uint32_t far;
    union ibv_gid near_gid;
    union ibv_gid far_gid;
};

/* The first three are the caller's to set. */
struct vb_carrier {
    struct vb_loop *loop;
    struct vb_editor *editor;
    void (*receive)(const struct vb_cm_ends *ends, const struct vb_cm_mad *mad);

    struct vb_watch relay;
    struct vb_list in_flight;
    struct vb_timer landing;
    struct vb_random random;
    uint32_t psn;
};

void vb_carrier_init(struct vb_carrier *carrier);
/* `receive` is never called from within. */
void vb_carrier_send(struct vb_carrier *carrier, const struct vb_cm_ends *ends,
                     const struct vb_cm_mad *mad);

/* Takes over a socket that carries frames to and from the relay. */
bool vb_carrier_join_relay(struct vb_carrier *carrier, int socket);
/* That socket's end tells the relay to exit. This waits a moment for it to do so. */
void vb_carrier_dismiss_relay(struct vb_carrier *carrier);
