#include "live/adapter/route.h"

#include "live/adapter/diagnosis.h"
#include "live/adapter/diversion.h"
#include "live/adapter/dynamic.h"
#include "live/adapter/path.h"
#include "live/fabric/address.h"
#include "live/shared/counters.h"
#include "transport/responder.h"
#include "wire/sizes.h"

void vb_qp_publish_paths(struct vb_qp *qp, unsigned mask)
{
    const struct vb_context *context = qp->object.context;
    struct vb_qp_record *record = qp->record;
    const unsigned primary = qp->route.path_in_use;
    if ((mask & IBV_QP_PKEY_INDEX) != 0) {
        record->pkey_indexes[primary] = (uint8_t)qp->attr.pkey_index;
    }
    if ((mask & IBV_QP_AV) != 0) {
        record->headings[primary] = vb_path_heading(context, &qp->attr.ah_attr);
    }
    if ((mask & IBV_QP_ALT_PATH) != 0) {
        record->pkey_indexes[!primary] = (uint8_t)qp->attr.alt_pkey_index;
        record->headings[!primary] = vb_path_heading(context, &qp->attr.alt_ah_attr);
    }
    if ((mask & IBV_QP_PATH_MIG_STATE) == 0) {
        return;
    }
    if (qp->attr.path_mig_state == IBV_MIG_MIGRATED) {
        vb_qp_migrate(qp);
    } else {
        qp->attr.path_mig_state = IBV_MIG_ARMED;
        atomic_store(&record->migration, primary | VB_PATH_ARMED);
    }
}

/* Either end may do this to an armed queue pair, and the first one counts. */
static bool switch_paths(struct vb_qp_record *record, uint8_t marks)
{
    uint8_t state = atomic_load(&record->migration);
    if ((state & VB_PATH_ARMED) == 0 ||
        !atomic_compare_exchange_strong(&record->migration, &state,
                                        (~state & VB_PATH_IN_USE) | marks)) {
        return false;
    }
    atomic_fetch_add(&record->version, 1);
    vb_record_raise(record, IBV_EVENT_PATH_MIG);
    return true;
}

bool vb_qp_migrate(struct vb_qp *qp)
{
    const uint8_t before = qp->route.path_in_use;
    switch_paths(qp->record, VB_PATH_ASKS_PEER);
    vb_qp_follow_migration(qp);
    return qp->route.path_in_use != before;
}

void vb_qp_follow_migration(struct vb_qp *qp)
{
    const uint8_t in_use = atomic_load(&qp->record->migration) & VB_PATH_IN_USE;
    struct ibv_qp_attr *attr = &qp->attr;
    if (in_use != qp->route.path_in_use) {
        qp->route.path_in_use = in_use;
        qp->route.epoch = 0;
        attr->ah_attr = attr->alt_ah_attr;
        attr->pkey_index = attr->alt_pkey_index;
        attr->timeout = attr->alt_timeout;
        attr->path_mig_state = IBV_MIG_MIGRATED;
    }
}

uint32_t vb_heading_addressee(const struct vb_heading *heading, uint32_t from)
{
    return heading->is_global != 0 ? vb_adapter_with_gid(vb_self.fabric, &heading->dgid)
                                   : vb_adapter_with_lid(vb_self.fabric, from, heading->dlid);
}

bool vb_record_places_out_of_order(const struct vb_qp_record *record)
{
    const uint32_t addressee = vb_heading_addressee(vb_record_heading(record), record->adapter);
    return record->out_of_order && (vb_adapter_is_remote(vb_self.fabric, addressee) ||
                                    vb_qp_record(vb_self.arena, record->peer_qpn)->out_of_order);
}

static struct vb_phrase peer_name(const struct vb_qp *qp)
{
    return vb_qp_phrase(qp->route.target.number, qp->route.target.record->adapter);
}

/* The first request after a migration makes an armed responder follow, if its own alternate path
 * leads back. False: the responder drops the request. */
static bool bring_peer_along(struct vb_qp *qp)
{
    struct vb_qp_record *own = qp->record;
    struct vb_qp_record *peer = qp->route.target.record;
    const uint8_t state = atomic_load(&peer->migration);
    if ((state & VB_PATH_ARMED) != 0) {
        if (vb_heading_addressee(&peer->headings[~state & VB_PATH_IN_USE], peer->adapter) !=
            own->adapter) {
            vb_record_raise(peer, IBV_EVENT_PATH_MIG_ERR);
            return vb_blame("the alternate path of %s does not lead back here", peer_name(qp).text);
        }
        switch_paths(peer, 0);
        atomic_fetch_add(&own->version, 1); /* The peer's cached route hangs on this. */
    }
    atomic_fetch_and(&own->migration, (uint8_t)~VB_PATH_ASKS_PEER);
    return true;
}

/* A responder that is connected elsewhere sends its acknowledgements there. */
static bool finds_way_back(struct vb_qp *qp, struct vb_route *way)
{
    const struct vb_qp_record *peer = qp->route.target.record;
    const struct vb_heading back =
        qp->type == VB_QPT_DCI ? vb_dc_way_back(qp) : *vb_record_heading(peer);
    if (qp->type == IBV_QPT_UC) {
        return vb_heading_addressee(&back, peer->adapter) == qp->record->adapter ||
               vb_blame("the address vector of %s does not lead back here", peer_name(qp).text);
    }
    vb_leg_direct(vb_self.arena, vb_self.fabric, &qp->record->back, &back);
    return (vb_heading_trace(vb_self.fabric, &back, way) && way->adapter == qp->record->adapter) ||
           vb_blame_route(&back, way);
}

static bool is_peers_peer(const struct vb_qp *qp)
{
    const uint32_t theirs = qp->route.target.record->peer_qpn;
    return qp->type == IBV_QPT_UC || qp->type == VB_QPT_DCI || theirs == qp->number ||
           vb_blame("%s has dest_qp_num %#x", peer_name(qp).text, theirs);
}

VB_COLD bool vb_blame_pkeys(const struct vb_qp_record *own, const struct vb_qp_record *peer)
{
    return vb_blame("P_Key %#x does not match %#x, which %s has", vb_record_pkey(own),
                    vb_record_pkey(peer),
                    vb_qp_phrase(atomic_load(&peer->number), peer->adapter).text);
}

VB_COLD bool vb_qp_find_route(struct vb_qp *qp, uint32_t epoch)
{
    struct vb_qp_record *own = qp->record;
    struct vb_qp_route *route = &qp->route;
    vb_qp_follow_migration(qp);
    route->epoch = 0;
    route->packet_overhead =
        vb_packet_overhead(vb_fabric_is_ethernet(vb_self.fabric), qp->attr.ah_attr.is_global);
    vb_leg_direct(vb_self.arena, vb_self.fabric, &own->out, &own->headings[route->path_in_use]);

    struct vb_route way;
    const uint8_t type = qp->type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV
                         : qp->type == VB_QPT_DCI     ? VB_QPT_DCT
                                                      : (uint8_t)qp->type;
    if (!vb_heading_trace(vb_self.fabric, &own->out.heading, &way)) {
        return vb_blame_route(&own->out.heading, &way);
    }
    if (!vb_target_find(&route->target, qp->attr.dest_qp_num, way.adapter, type)) {
        return false;
    }
    const struct vb_qp_record *peer = route->target.record;
    const uint8_t mtu_out = way.mtu;
    if (!is_peers_peer(qp) ||
        ((atomic_load(&own->migration) & VB_PATH_ASKS_PEER) != 0 && !bring_peer_along(qp)) ||
        !finds_way_back(qp, &way) || !vb_records_share_partition(own, peer)) {
        return false;
    }
    const uint8_t mtu = (uint8_t)vb_min(mtu_out, way.mtu);
    route->longest = qp->attr.path_mtu <= mtu ? UINT32_MAX : vb_mtu_bytes(mtu);
    route->epoch = epoch;
    const bool plain = qp->type == IBV_QPT_RC && peer->path_mtu == qp->attr.path_mtu &&
                       peer->max_dest_rd_atomic != 0 && route->longest == UINT32_MAX &&
                       !vb_packets_are_due(qp, NULL);
    route->shortcut_access = plain ? peer->access : 0;
    return true;
}
