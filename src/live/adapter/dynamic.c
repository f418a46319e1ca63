#include "live/adapter/dynamic.h"

#include "live/adapter/path.h"
#include "live/fabric/address.h"

#include <string.h>

__attribute__((noinline)) void vb_dc_connect(struct vb_qp *qp, const struct ibv_send_wr *request)
{
    const struct vb_dc_address address = vb_request_dc_address(request);
    const struct vb_ah *ah = vb_ah_of(address.ah);
    struct vb_heading *heading = &qp->record->headings[0];
    qp->route.source = vb_ah_source(ah, qp->object.context, qp->number);
    if (address.number != qp->attr.dest_qp_num ||
        memcmp(heading, &ah->heading, sizeof *heading) != 0) {
        *heading = ah->heading;
        qp->attr.ah_attr = ah->path;
        qp->attr.dest_qp_num = address.number;
        qp->route.epoch = 0;
    }
}

struct vb_heading vb_dc_way_back(const struct vb_qp *qp)
{
    const struct vb_fabric *fabric = vb_self.fabric;
    const struct vb_heading *out = &qp->record->headings[0];
    const uint32_t port = vb_fabric_adapter(fabric, qp->route.target.record->adapter)->port;
    return (struct vb_heading){.dgid = vb_port_gid(fabric, out->port),
                               .port = port,
                               .dlid = vb_route_first_lid(fabric, port, out->port),
                               .sl = out->sl,
                               .is_global = out->is_global};
}
