#include "live/packet/course.h"

#include "live/fabric/address.h"
#include "live/process/self.h"
#include "live/shared/passage.h"

#include <string.h>

enum {
    CACHED_COURSES = 64,
    FIRST_SOURCE_PORT = 0xc000,
};

static struct vb_course cache[CACHED_COURSES];

static uint32_t adapter_at(uint32_t near, bool is_global, const union ibv_gid *gid, uint16_t lid)
{
    return is_global ? vb_adapter_with_gid(vb_self.fabric, gid)
                     : vb_adapter_with_lid(vb_self.fabric, near, lid);
}

VB_COLD static void plot(struct vb_course *course, const struct vb_heading *heading, uint32_t epoch)
{
    const struct vb_fabric *fabric = vb_self.fabric;
    course->heading = *heading;
    course->epoch = epoch;
    course->addressee = adapter_at(vb_port_state(fabric, heading->port)->adapter,
                                   heading->is_global, &heading->dgid, heading->dlid);
    vb_heading_trace(fabric, heading, &course->route);
    course->is_impaired = vb_route_is_impaired(fabric, &course->route);
    course->seed = vb_route_hops(fabric, &course->route, course->hops);
}

const struct vb_course *vb_course_of(const struct vb_heading *heading)
{
    const uint32_t epoch = atomic_load(&vb_self.fabric->epoch);
    struct vb_random mixer = {heading->dgid.global.interface_id + heading->dlid +
                              ((uint64_t)heading->port << 16)};
    struct vb_course *course = &cache[vb_random_next(&mixer) % CACHED_COURSES];
    if (VB_UNLIKELY(course->epoch != epoch ||
                    memcmp(&course->heading, heading, sizeof *heading) != 0)) {
        plot(course, heading, epoch);
    }
    return course;
}

static void find_destination_mac(const struct vb_course *course, uint8_t mac[VB_MAC_BYTES])
{
    const union ibv_gid *gid = &course->heading.dgid;
    if (course->addressee != VB_NO_ADAPTER) {
        vb_adapter_mac(vb_fabric_adapter(vb_self.fabric, course->addressee), mac);
    } else if (vb_gid_is_multicast(gid)) {
        /* RFC 1112 and RFC 2464. */
        const uint8_t of_ipv4[] = {1, 0, 0x5e, gid->raw[13] & 0x7f, gid->raw[14], gid->raw[15]};
        const uint8_t of_ipv6[] = {0x33,         0x33,         gid->raw[12],
                                   gid->raw[13], gid->raw[14], gid->raw[15]};
        memcpy(mac, vb_gid_is_ipv4(gid) ? of_ipv4 : of_ipv6, VB_MAC_BYTES);
    }
}

struct vb_frame_address vb_course_address(const struct vb_course *course,
                                          const struct vb_origin *origin)
{
    const struct vb_heading *heading = &course->heading;
    const struct vb_adapter *adapter = vb_fabric_adapter(vb_self.fabric, origin->adapter);
    struct vb_frame_address address = {.pkey = origin->pkey,
                                       .is_ethernet = vb_fabric_is_ethernet(vb_self.fabric),
                                       .is_global = heading->is_global != 0};
    if (address.is_global) {
        address.route = origin->route;
        address.route.destination = heading->dgid;
    }
    if (address.is_ethernet) {
        const uint32_t flow =
            origin->route.flow_label != 0 ? origin->route.flow_label : origin->flow;
        address.source_port = (uint16_t)(flow ^ flow >> 14) | FIRST_SOURCE_PORT;
        vb_adapter_mac(adapter, address.source_mac);
        find_destination_mac(course, address.destination_mac);
        return address;
    }
    const struct vb_port_state *port = vb_adapter_port(adapter);
    address.dlid = heading->dlid;
    address.slid = (uint16_t)(port->lid | (origin->path_bits & ((1U << port->lmc) - 1)));
    address.sl = heading->sl;
    address.lane =
        vb_port_state(vb_self.fabric, adapter->cable_port)->sl_to_vl >> heading->sl * 4 & 0xf;
    return address;
}

bool vb_course_is_source(const struct vb_heading *back, uint32_t adapter,
                         const struct vb_frame_address *address)
{
    if (back->is_global ? memcmp(&back->dgid, &address->route.source, sizeof back->dgid) == 0
                        : back->dlid == address->slid) {
        return true;
    }
    /* An adapter has several addresses. */
    const uint32_t source =
        adapter_at(adapter, address->is_global, &address->route.source, address->slid);
    return source != VB_NO_ADAPTER && source == vb_course_of(back)->addressee;
}

static bool repeats_selectively(uint32_t adapter)
{
    return adapter != VB_NO_ADAPTER &&
           vb_adapter_model(vb_fabric_adapter(vb_self.fabric, adapter)->model)->selective_repeat;
}

bool vb_course_is_selective(const struct vb_course *course, uint32_t adapter)
{
    return repeats_selectively(adapter) && repeats_selectively(course->addressee);
}

void vb_courses_forget(void)
{
    for (size_t i = 0; i < CACHED_COURSES; i++) {
        if (cache[i].epoch != 0) {
            cache[i].epoch = 0;
        }
    }
}
