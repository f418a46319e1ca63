#include "live/fabric/index.h"

#include "base/random.h"

#include <strings.h>

/* The hash tables use open addressing. Entries hold an index plus one, so that 0 is empty. */

size_t vb_index_slots(size_t entries)
{
    return (size_t)1 << vb_log2_up(2 * entries + 1);
}

static uint64_t hash_of(uint64_t value)
{
    return vb_random_next(&(struct vb_random){value});
}

static uint32_t *name_slot(const struct vb_fabric *fabric, const char *name)
{
    uint32_t *slots = vb_fabric_section(fabric, VB_SECTION_BY_NAME);
    const size_t mask = vb_index_slots(fabric->host_count) - 1;
    uint64_t hash = 0;
    for (const char *at = name; *at != '\0'; at++) {
        hash = hash_of(hash + (uint8_t)(*at | 0x20)); /* Letters in either case hash alike. */
    }
    while (slots[hash & mask] != 0 &&
           strcasecmp(vb_fabric_host(fabric, slots[hash & mask] - 1)->name, name) != 0) {
        hash++;
    }
    return &slots[hash & mask];
}

uint32_t vb_host_named(const struct vb_fabric *fabric, const char *name)
{
    return *name_slot(fabric, name) - 1;
}

static uint32_t *ipv4_slot(const struct vb_fabric *fabric, uint32_t ipv4)
{
    uint32_t *slots = vb_fabric_section(fabric, VB_SECTION_BY_IPV4);
    const size_t mask = vb_index_slots(fabric->adapter_count) - 1;
    uint64_t hash = hash_of(ipv4);
    while (slots[hash & mask] != 0 &&
           vb_fabric_adapter(fabric, slots[hash & mask] - 1)->ipv4 != ipv4) {
        hash++;
    }
    return &slots[hash & mask];
}

uint32_t vb_adapter_with_ipv4(const struct vb_fabric *fabric, uint32_t ipv4)
{
    return *ipv4_slot(fabric, ipv4) - 1;
}

uint32_t vb_host_with_ipv4(const struct vb_fabric *fabric, uint32_t ipv4)
{
    const uint32_t adapter = vb_adapter_with_ipv4(fabric, ipv4);
    const uint32_t host =
        adapter != VB_NO_ADAPTER ? vb_fabric_adapter(fabric, adapter)->host : VB_NONE;
    return host != VB_NONE && vb_fabric_host(fabric, host)->ipv4 == ipv4 ? host : VB_NONE;
}

uint64_t vb_port_id(const struct vb_fabric *fabric, uint32_t port)
{
    const uint64_t guid =
        port < fabric->port_count
            ? vb_fabric_port(fabric, port)->guid
            : vb_fabric_adapter(fabric, vb_port_state(fabric, port)->adapter)->guid;
    if (vb_port_state(fabric, port)->link_layer != VB_ETHERNET) {
        return guid;
    }
    /* RFC 4291, appendix A. */
    const uint64_t middle = UINT64_C(0xffff) << 24;
    return ((guid & ~middle) | UINT64_C(0xfffe) << 24) ^ UINT64_C(2) << 56;
}

static uint32_t *id_slot(const struct vb_fabric *fabric, uint64_t id)
{
    uint32_t *slots = vb_fabric_section(fabric, VB_SECTION_BY_ID);
    const size_t mask = vb_index_slots((size_t)fabric->port_count + fabric->function_count) - 1;
    uint64_t hash = hash_of(id);
    while (slots[hash & mask] != 0 && vb_port_id(fabric, slots[hash & mask] - 1) != id) {
        hash++;
    }
    return &slots[hash & mask];
}

uint32_t vb_port_with_id(const struct vb_fabric *fabric, uint64_t id)
{
    return *id_slot(fabric, id) - 1;
}

static uint32_t *lid_slots(const struct vb_fabric *fabric, uint8_t subnet)
{
    return (uint32_t *)vb_fabric_section(fabric, VB_SECTION_BY_LID) +
           (size_t)subnet * VB_MULTICAST_LID_FIRST;
}

uint32_t vb_port_with_lid(const struct vb_fabric *fabric, uint8_t subnet, uint16_t lid)
{
    const uint32_t port =
        lid < VB_MULTICAST_LID_FIRST ? lid_slots(fabric, subnet)[lid] - 1 : VB_NONE;
    /* An entry stays behind when its port moves on. */
    return port != VB_NONE && vb_port_has_lid(vb_port_state(fabric, port), lid) ? port : VB_NONE;
}

void vb_index_lids(struct vb_fabric *fabric, uint32_t port)
{
    const struct vb_port_state *state = vb_port_state(fabric, port);
    const uint32_t base = (uint32_t)state->lid >> state->lmc << state->lmc;
    for (uint32_t lid = base; lid < VB_MULTICAST_LID_FIRST && vb_port_has_lid(state, (uint16_t)lid);
         lid++) {
        lid_slots(fabric, state->subnet)[lid] = port + 1;
    }
}

void vb_index_build(struct vb_fabric *fabric)
{
    for (uint32_t host = 0; host < fabric->host_count; host++) {
        *name_slot(fabric, vb_fabric_host(fabric, host)->name) = host + 1;
    }
    for (uint32_t index = 0; index < fabric->adapter_count; index++) {
        *ipv4_slot(fabric, vb_fabric_adapter(fabric, index)->ipv4) = index + 1;
    }
    for (uint32_t port = 0; port < fabric->port_count + fabric->function_count; port++) {
        /* Ethernet's switches have no addresses. */
        if (vb_fabric_is_ethernet(fabric) ? vb_port_state(fabric, port)->adapter != VB_NO_ADAPTER
                                          : vb_port_is_end(fabric, port)) {
            *id_slot(fabric, vb_port_id(fabric, port)) = port + 1;
        }
    }
}
