/* A connected queue pair's way to its responder and back, and migration to its alternate path. */
#pragma once

#include "live/adapter/qp.h"

/* The adapter that a heading of adapter `from` names, whether or not packets can get there. */
uint32_t vb_heading_addressee(const struct vb_heading *heading, uint32_t from);

/* All of the following need the send queue's lock. */

bool vb_qp_find_route(struct vb_qp *qp, uint32_t epoch);

/* Whether a responder would answer. If so, `qp->route` describes it. */
static inline bool vb_qp_has_route(struct vb_qp *qp)
{
    const uint32_t epoch = atomic_load(&vb_self.fabric->epoch);
    return VB_LIKELY(qp->route.epoch == epoch && vb_target_is_current(&qp->route.target)) ||
           vb_qp_find_route(qp, epoch);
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

/* The P_Key that a queue pair of any process uses now. */
static inline uint16_t vb_record_pkey(const struct vb_qp_record *record)
{
    const uint8_t index = record->pkey_indexes[atomic_load(&record->migration) & VB_PATH_IN_USE];
    const uint32_t port = vb_fabric_adapter(vb_self.fabric, record->adapter)->port;
    return vb_port_pkeys(vb_self.fabric, port)[index];
}
