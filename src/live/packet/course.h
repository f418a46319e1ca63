/* A heading's route as the switching engine sees it, and the addresses that its frames carry. */
#pragma once

#include "live/shared/heading.h"
#include "switching/transit.h"
#include "transport/connection.h"
#include "wire/frame.h"

struct vb_course {
    struct vb_heading heading;
    uint32_t epoch;
    uint32_t addressee; /* The adapter that has the address, whether or not packets get there. */
    bool is_impaired;
    uint64_t seed;
    struct vb_route route;
    struct vb_hop hops[VB_ROUTE_HOPS_MAX];
};

/* It lasts until the next call. Needs the station's lock. */
const struct vb_course *vb_course_of(const struct vb_heading *heading);

/* What a heading leaves open. */
struct vb_origin {
    uint32_t adapter;
    uint16_t pkey;
    uint8_t path_bits;
    uint32_t qpn;
    uint32_t flow; /* It chooses the UDP source port, unless there is a flow label. */
    struct vb_route_header route; /* But for its destination. */
};

struct vb_frame_address vb_course_address(const struct vb_course *course,
                                          const struct vb_origin *origin);

/* Whether a frame that reached `adapter` is from where its heading `back` leads. */
bool vb_course_is_source(const struct vb_heading *back, uint32_t adapter,
                         const struct vb_frame_address *address);

/* Selective repeat needs it of the adapters at both ends. */
bool vb_course_is_selective(const struct vb_course *course, uint32_t adapter);

void vb_courses_forget(void);
