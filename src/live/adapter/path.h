/* Address vectors and address handles: whether one is well formed, and where it leads. */
#pragma once

#include "live/adapter/context.h"
#include "live/adapter/domains.h"
#include "live/shared/completion_ring.h"
#include "wire/route_header.h"

/* Each gives 0 or an errno value. */
int vb_check_port(unsigned port);
int vb_path_check(const struct vb_context *context, const struct ibv_ah_attr *path);

struct vb_heading vb_path_heading(const struct vb_context *context, const struct ibv_ah_attr *path);

/* For a global path. */
struct vb_route_header vb_path_route_header(const struct vb_context *context,
                                            const struct ibv_ah_attr *path);

bool vb_path_is_multicast(const struct vb_context *context, const struct ibv_ah_attr *path);

/* What a datagram meets on its way. It holds for one fabric epoch. */
struct vb_arrival {
    uint32_t adapter : 20; /* Unless `mtu` is 0, which means that it is lost. */
    uint32_t mtu : 3;      /* The least on the way. */
    uint32_t is_routed : 1;
    uint32_t is_impaired : 1;
    uint32_t path_bits : 7; /* Which of the receiver's LIDs it went to. */
};

struct vb_ah {
    struct vb_object object;
    struct ibv_ah verbs;
    struct vb_pd *pd;
    struct ibv_ah_attr path;
    struct vb_heading heading;
    _Atomic uint64_t cached; /* An epoch, and the arrival in it. */
};

static inline struct vb_ah *vb_ah_of(struct ibv_ah *ah)
{
    return VB_CONTAINER(ah, struct vb_ah, verbs);
}

/* What a receiver learns of queue pair `qpn` when it sends by this handle. */
static inline struct vb_datagram_source vb_ah_source(const struct vb_ah *ah,
                                                     const struct vb_context *context, uint32_t qpn)
{
    const struct vb_port_state *port = vb_adapter_port(vb_context_adapter(context));
    return (struct vb_datagram_source){
        .qpn = qpn,
        .lid = (uint16_t)(port->lid | (ah->path.src_path_bits & ((1U << port->lmc) - 1))),
        .sl = ah->heading.sl};
}

struct ibv_ah *vb_ah_create(struct ibv_pd *pd, const struct ibv_ah_attr *path);
int vb_ah_destroy(struct ibv_ah *ah);
struct vb_arrival vb_ah_arrival(struct vb_ah *ah);
