#include "live/adapter/diversion.h"

#include "live/adapter/path.h"
#include "live/adapter/route.h"

static bool meets_fault(const struct vb_heading *heading)
{
    struct vb_route route;
    vb_heading_trace(vb_self.fabric, heading, &route);
    return vb_route_needs_packets(vb_self.fabric, &route);
}

VB_COLD bool vb_request_crosses_fault(struct vb_qp *qp, const struct ibv_send_wr *request)
{
    if (qp->type == IBV_QPT_UD) {
        return (request->wr.ud.remote_qpn & VB_QPN_MASK) == VB_MULTICAST_QPN ||
               vb_ah_arrival(vb_ah_of(request->wr.ud.ah)).is_impaired;
    }
    /* Each of the three only rises, so their sum changes when any does. */
    const struct vb_qp_record *peer = vb_qp_record(vb_self.arena, qp->attr.dest_qp_num);
    const uint32_t stamp = atomic_load(&vb_self.fabric->epoch) + atomic_load(&qp->record->version) +
                           atomic_load(&peer->version);
    struct vb_qp_route *route = &qp->route;
    if (route->fault_stamp != stamp) {
        const bool is_answered =
            qp->type != IBV_QPT_UC && atomic_load(&peer->number) == qp->attr.dest_qp_num;
        route->fault_stamp = stamp;
        route->crosses_fault = meets_fault(vb_record_heading(qp->record)) ||
                               (is_answered && meets_fault(vb_record_heading(peer)));
    }
    return route->crosses_fault;
}
