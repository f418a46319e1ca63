/* Holds on what processes share: XRC domains and targets, and multicast groups. */
#pragma once

#include "live/shared/arena.h"

#include <infiniband/verbs.h>

struct vb_claim_subject {
    enum vb_claim_kind kind;
    uint32_t adapter; /* In a search, VB_NO_ADAPTER matches any. */
    uint64_t name[2];
};

/* NULL when the table is full. */
struct vb_claim *vb_claim_take(struct vb_arena *arena, uint32_t process,
                               const struct vb_claim_subject *subject, uint32_t value);
void vb_claim_drop(struct vb_claim *claim);

/* The next living process's claim on `subject`, after `previous`, or the first if that is NULL. */
struct vb_claim *vb_claim_next(struct vb_arena *arena, const struct vb_claim_subject *subject,
                               struct vb_claim *previous);

static inline struct vb_claim_subject vb_xrc_target_subject(uint32_t adapter, uint32_t qpn)
{
    return (struct vb_claim_subject){VB_CLAIM_XRC_TARGET, adapter, {qpn, 0}};
}

static inline struct vb_claim_subject vb_multicast_subject(uint32_t adapter,
                                                           const union ibv_gid *group)
{
    return (struct vb_claim_subject){
        VB_CLAIM_MULTICAST, adapter, {group->global.subnet_prefix, group->global.interface_id}};
}
