#include "daemon/agents/performance.h"

#include "daemon/agents/delivery.h"
#include "daemon/agents/tallies.h"
#include "wire/mad/pm.h"

#include <string.h>

enum {
    SECOND_SELECT = 16, /* Where CounterSelect2 continues CounterSelect. */
    COUNTERS_MAX = 12,
};

/* The counters that are not listed stay 0: the links corrupt nothing. */
struct counter_set {
    uint16_t attribute;
    unsigned second_select; /* Its field, or 0. */
    struct place {
        unsigned field; /* 0 ends the list. */
        uint8_t select_bit;
        uint8_t counter;
    } places[COUNTERS_MAX + 1];
};

/* clang-format off */
static const struct counter_set counter_sets[] = {
    {VB_PM_PORT_COUNTERS, VB_PM_SELECT2, {
        {VB_FIELD(56, 8),   2,  VB_COUNTER_LINK_DOWNED},
        {VB_FIELD(64, 16),  3,  VB_COUNTER_RECEIVE_ERRORS},
        {VB_FIELD(96, 16),  5,  VB_COUNTER_RELAY_ERRORS},
        {VB_FIELD(112, 16), 6,  VB_COUNTER_DISCARDS},
        {VB_FIELD(192, 32), 12, VB_COUNTER_SENT_WORDS},
        {VB_FIELD(224, 32), 13, VB_COUNTER_RECEIVED_WORDS},
        {VB_FIELD(256, 32), 14, VB_COUNTER_SENT_PACKETS},
        {VB_FIELD(288, 32), 15, VB_COUNTER_RECEIVED_PACKETS}}},
    {VB_PM_PORT_COUNTERS_EXTENDED, VB_PM_EXTENDED_SELECT2, {
        {VB_FIELD(64, 64),  0, VB_COUNTER_SENT_WORDS},
        {VB_FIELD(128, 64), 1, VB_COUNTER_RECEIVED_WORDS},
        {VB_FIELD(192, 64), 2, VB_COUNTER_SENT_PACKETS},
        {VB_FIELD(256, 64), 3, VB_COUNTER_RECEIVED_PACKETS},
        {VB_FIELD(320, 64), 4, VB_COUNTER_SENT_UNICAST},
        {VB_FIELD(384, 64), 5, VB_COUNTER_RECEIVED_UNICAST},
        {VB_FIELD(448, 64), 6, VB_COUNTER_SENT_MULTICAST},
        {VB_FIELD(512, 64), 7, VB_COUNTER_RECEIVED_MULTICAST},
        {VB_FIELD(704, 64), SECOND_SELECT + 2, VB_COUNTER_LINK_DOWNED},
        {VB_FIELD(768, 64), SECOND_SELECT + 3, VB_COUNTER_RECEIVE_ERRORS},
        {VB_FIELD(896, 64), SECOND_SELECT + 5, VB_COUNTER_RELAY_ERRORS},
        {VB_FIELD(960, 64), SECOND_SELECT + 6, VB_COUNTER_DISCARDS}}},
    {VB_PM_RECEIVE_ERROR_DETAILS, 0, {{VB_FIELD(80, 16), 3, VB_COUNTER_DLID_ERRORS}}},
    {VB_PM_DISCARD_DETAILS,       0, {{VB_FIELD(32, 16), 0, VB_COUNTER_INACTIVE_DISCARDS}}},
};
/* clang-format on */

static uint32_t selected_counters(const struct counter_set *set, const uint8_t *data)
{
    const uint64_t second = set->second_select != 0 ? vb_field_get(data, set->second_select) : 0;
    const uint64_t bits = vb_field_get(data, VB_PM_SELECT) | second << SECOND_SELECT;
    uint32_t counters = 0;
    for (const struct place *place = set->places; place->field != 0; place++) {
        counters |= (bits >> place->select_bit & 1) << place->counter;
    }
    return counters;
}

/* Gives the status. */
static uint16_t access_counters(struct vb_agents *agents, const struct vb_datagram *datagram,
                                const struct counter_set *set)
{
    const struct vb_node *node = vb_node_of(agents->fabric, datagram->port);
    uint8_t *data = datagram->bytes + VB_PM_DATA;
    const uint8_t number = vb_field_get(data, VB_PM_PORT);
    const bool is_switch = node->kind == VB_NODE_SWITCH;
    const bool all = is_switch && number == VB_PM_ALL_PORTS;
    if (!all && (number > node->port_count || (number == 0 && !is_switch))) {
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }
    const uint32_t resets =
        datagram->mad.method == UMAD_METHOD_SET ? selected_counters(set, data) : 0;
    uint64_t sums[VB_COUNTER_COUNT] = {0};
    for (uint32_t at = all ? 1 : number; at <= (all ? node->port_count : number); at++) {
        vb_tallies_add(agents, node->first_port + at, resets, sums);
    }
    memset(data + VB_PM_SELECTION_BYTES, 0, VB_MAD_BYTES - VB_PM_DATA - VB_PM_SELECTION_BYTES);
    for (const struct place *place = set->places; place->field != 0; place++) {
        vb_field_saturate(data, place->field, sums[place->counter]);
    }
    return 0;
}

static uint16_t answer(struct vb_agents *agents, const struct vb_datagram *datagram)
{
    const struct vb_mad *mad = &datagram->mad;
    if (mad->version != 1) {
        return UMAD_STATUS_BAD_VERSION;
    }
    if (mad->attribute == UMAD_ATTR_CLASS_PORT_INFO && mad->method == UMAD_METHOD_GET) {
        const bool is_switch = vb_on_switch(agents->fabric, datagram->port);
        vb_class_info_write(datagram->bytes,
                            VB_PM_HAS_EXTENDED | (is_switch ? VB_PM_HAS_ALL_PORTS : 0),
                            VB_PM_HAS2_EXTENDED_ERRORS);
        return 0;
    }
    for (size_t i = 0; i < VB_COUNT(counter_sets); i++) {
        if (counter_sets[i].attribute == mad->attribute) {
            return access_counters(agents, datagram, &counter_sets[i]);
        }
    }
    return UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

void vb_performance_receive(struct vb_agents *agents, struct vb_datagram *datagram)
{
    vb_respond(agents, datagram, answer(agents, datagram));
}
