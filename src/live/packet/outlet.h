/* Where frames go out. Each is encoded, meets what its route has in store for it, and joins the
 * lane to the process that has its queue pair. All of these need the station's lock. */
#pragma once

#include "live/adapter/path.h"
#include "live/adapter/qp.h"
#include "live/packet/course.h"
#include "live/packet/station.h"
#include "live/shared/counters.h"

/* A burst of frames from one place to another. Only one may be open at a time. */
struct vb_outlet {
    const struct vb_course *course;
    struct vb_frame_address address;
    struct vb_envelope envelope;
    uint32_t source_qpn;
    struct vb_lane *lane; /* NULL: nobody is there to take them. */
    bool crosses_border;  /* They go to a socket, and to no lane. */
    uint8_t *frame;
    struct vb_traffic traffic;
};

void vb_outlet_open(struct vb_outlet *outlet, const struct vb_heading *heading,
                    const struct vb_origin *origin, uint32_t qpn);
/* False: wait for `outlet->lane`. */
bool vb_outlet_has_room(struct vb_outlet *outlet);
/* Gives where to put the packet's payload. The packet may then be sent, or forgotten. */
uint8_t *vb_outlet_begin(struct vb_outlet *outlet, const struct vb_packet *packet);
void vb_outlet_send(struct vb_outlet *outlet, const struct vb_packet *packet);
void vb_outlet_close(struct vb_outlet *outlet);

/* The lane to a member of the group that has too little room for a multicast, or NULL. */
struct vb_lane *vb_outlet_crowded_member(const union ibv_gid *group);
/* In place of vb_outlet_send(). `used` is called for each lane that got a copy. */
void vb_outlet_multicast(struct vb_outlet *outlet, const struct vb_packet *packet,
                         const struct vb_qp *qp, const struct vb_ah *ah,
                         void (*used)(const struct vb_qp *qp, const struct vb_lane *lane));
