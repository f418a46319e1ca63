#include "live/adapter/flood.h"

#include "live/shared/claims.h"

static struct vb_claim *next_member(const struct vb_flood *flood, struct vb_claim *after)
{
    const struct vb_claim_subject members =
        vb_multicast_subject(VB_NO_ADAPTER, &flood->ah->path.grh.dgid);
    return vb_claim_next(vb_self.arena, &members, after);
}

static uint32_t cable_of(const struct vb_claim *member)
{
    return vb_fabric_adapter(vb_self.fabric, member->adapter)->cable_port;
}

/* A card hands a copy to each attached queue pair, of its own and of its virtual functions. */
static void deliver_to_card(const struct vb_flood *flood, uint32_t cable_port)
{
    const struct vb_qp *qp = flood->qp;
    for (struct vb_claim *member = NULL; (member = next_member(flood, member)) != NULL;) {
        if (cable_of(member) == cable_port &&
            !(qp->blocks_own_multicast && member->value == qp->number)) {
            flood->deliver(flood, member->adapter, member->value);
        }
    }
}

static void on_copy_sent(void *context, uint32_t port, uint32_t receiver)
{
    struct vb_flood *flood = context;
    vb_count_hop(vb_self.arena, vb_self.fabric, port, flood->traffic);
    if (receiver != VB_NO_ADAPTER) {
        flood->reached_a_host = true;
        deliver_to_card(flood, vb_fabric_adapter(vb_self.fabric, receiver)->cable_port);
    }
}

/* Programs that attach to a made-up multicast LID, without joining, work under the built-in
 * manager: each other card with a member gets a copy by its unicast route. */
static void deliver_without_tables(struct vb_flood *flood, uint32_t own_cable)
{
    for (struct vb_claim *member = NULL; (member = next_member(flood, member)) != NULL;) {
        struct vb_claim *first = next_member(flood, NULL);
        while (first != NULL && cable_of(first) != cable_of(member)) {
            first = next_member(flood, first);
        }
        struct vb_route route;
        if (first != member ||
            !vb_route_between(vb_self.fabric, own_cable, cable_of(member), &route)) {
            continue;
        }
        for (uint32_t hop = 1; hop < route.hop_count; hop++) {
            on_copy_sent(flood, route.hops[hop],
                         hop + 1 == route.hop_count ? route.adapter : VB_NO_ADAPTER);
        }
    }
}

void vb_flood_group(struct vb_flood *flood)
{
    const struct vb_heading *heading = &flood->ah->heading;
    if (!vb_path_is_multicast(flood->ah->object.context, &flood->ah->path) ||
        vb_port_state(vb_self.fabric, heading->port)->logical != VB_PORT_ACTIVE) {
        return;
    }
    const uint32_t own_cable = vb_cable_port(vb_self.fabric, heading->port);
    const struct vb_route_query query = {
        .port = heading->port, .dlid = heading->dlid, .sl = heading->sl};
    flood->traffic.multicast = true;
    flood->reached_a_host = false;
    deliver_to_card(flood, own_cable);
    vb_route_trace_multicast(vb_self.fabric, &query, on_copy_sent, flood);
    if (!flood->reached_a_host && vb_self.fabric->settings.manager == VB_MANAGER_BUILTIN) {
        deliver_without_tables(flood, own_cable);
    }
}
