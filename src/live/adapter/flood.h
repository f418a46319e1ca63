/* A multicast datagram's way to the members of its group, on either path. */
#pragma once

#include "live/adapter/path.h"
#include "live/adapter/qp.h"
#include "live/shared/counters.h"

struct vb_flood {
    const struct vb_qp *qp;
    const struct vb_ah *ah;
    struct vb_traffic traffic;
    /* Called for each queue pair that gets a copy. */
    void (*deliver)(const struct vb_flood *flood, uint32_t adapter, uint32_t qpn);
    bool reached_a_host;
};

/* Also counts the copies at the ports that they cross. */
void vb_flood_group(struct vb_flood *flood);
