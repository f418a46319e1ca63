/* A connected queue pair's way to its responder and back, and migration to its alternate path. */
#pragma once

#include "live/adapter/qp.h"
#include "transport/responder.h"

/* The adapter that a heading of adapter `from` names, whether or not packets can get there. */
uint32_t vb_heading_addressee(const struct vb_heading *heading, uint32_t from);

/* All of the following need the send queue's lock. */

/* When it finds none, it notes why. */
bool vb_qp_find_route(struct vb_qp *qp, uint32_t epoch);

static inline bool vb_qp_route_is_current(const struct vb_qp *qp, uint32_t epoch)
{
    return qp->route.epoch == epoch && vb_target_is_current(&qp->route.target);
}

/* Whether a responder would answer. If so, `qp->route` describes it. */
static inline bool vb_qp_has_route(struct vb_qp *qp)
{
    const uint32_t epoch = atomic_load(&vb_self.fabric->epoch);
    return VB_LIKELY(vb_qp_route_is_current(qp, epoch)) || vb_qp_find_route(qp, epoch);
}

/* These two are for a queue pair that has a route. */

/* Unreliable responders take the first packet of any message as in sequence, and a DC target the
 * first of any connection. */
static inline bool vb_qp_is_in_sequence(const struct vb_qp *qp)
{
    return VB_LIKELY(atomic_load_explicit(&qp->route.target.record->expected_psn,
                                          memory_order_relaxed) == qp->sends.next_psn) ||
           qp->type == IBV_QPT_UC || qp->type == VB_QPT_DCI;
}

static inline bool vb_qp_fits_links(const struct vb_qp *qp, uint64_t length)
{
    return length <= qp->route.longest;
}

/* Tells peers of the paths, P_Keys and migration state that `mask` names in the attributes. */
void vb_qp_publish_paths(struct vb_qp *qp, unsigned mask);

/* Moves to the alternate path and reports it. False unless one is armed. */
bool vb_qp_migrate(struct vb_qp *qp);

/* Brings the attributes up to date after a migration, which the peer may have made. */
void vb_qp_follow_migration(struct vb_qp *qp);

static inline const struct vb_heading *vb_record_heading(const struct vb_qp_record *record)
{
    return &record->headings[atomic_load(&record->migration) & VB_PATH_IN_USE];
}

/* Both ends must have asked for it. An end on another machine is taken at its word. */
bool vb_record_places_out_of_order(const struct vb_qp_record *record);

static inline struct vb_responder_limits vb_record_limits(const struct vb_qp_record *record)
{
    return (struct vb_responder_limits){record->access, record->path_mtu,
                                        record->max_dest_rd_atomic};
}

/* The P_Key that a queue pair of any process uses now. */
static inline uint16_t vb_record_pkey(const struct vb_qp_record *record)
{
    const uint8_t index = record->pkey_indexes[atomic_load(&record->migration) & VB_PATH_IN_USE];
    const uint32_t port = vb_fabric_adapter(vb_self.fabric, record->adapter)->port;
    return vb_port_pkeys(vb_self.fabric, port)[index];
}

bool vb_blame_pkeys(const struct vb_qp_record *own, const struct vb_qp_record *peer);

/* If not, it notes why. */
static inline bool vb_records_share_partition(const struct vb_qp_record *own,
                                              const struct vb_qp_record *peer)
{
    return vb_pkeys_match(vb_record_pkey(peer), vb_record_pkey(own)) || vb_blame_pkeys(own, peer);
}
