/* InfiniBand vol. 1, 15.2.5.2 to 15.2.5.13, and 15.2.5.18. */
#include "daemon/agents/sa/inventory.h"

#include "daemon/agents/sma/sma.h"

#include <string.h>

enum {
    /* Where the attribute starts, after a short or a long identifier. */
    SHORT_ID = 4,
    LONG_ID = 8,
    MASK_PORTS = 16,
};

enum record_field {
    FIRST_BYTE = VB_FIELD(16, 8), /* These follow the LID. */
    SECOND_BYTE = VB_FIELD(24, 8),
    BLOCK = VB_FIELD(16, 16),
    LINK_FAR_LID = VB_FIELD(32, 16),
};

/* An end port whose records are being offered. */
struct subject {
    struct vb_query *query;
    uint32_t port;
    const struct vb_node *node;
    /* The numbers of the ports that it speaks for. */
    uint32_t first_number;
    uint32_t last_number;
    uint8_t record[VB_SA_RECORD_MAX];
};

static bool read_into(struct subject *subject, size_t offset, uint16_t attribute, uint32_t modifier)
{
    return vb_sma_read(subject->query->agents, subject->port, attribute, modifier,
                       subject->record + offset);
}

static void offer(struct subject *subject, size_t offset, uint16_t attribute, uint32_t modifier)
{
    if (read_into(subject, offset, attribute, modifier)) {
        vb_query_offer(subject->query, subject->record);
    }
}

static void offer_node(struct subject *subject)
{
    read_into(subject, SHORT_ID, UMAD_SM_ATTR_NODE_INFO, 0);
    offer(subject, SHORT_ID + VB_NODE_INFO_BYTES, UMAD_SM_ATTR_NODE_DESC, 0);
}

static void offer_ports(struct subject *subject)
{
    for (uint32_t number = subject->first_number; number <= subject->last_number; number++) {
        vb_field_set(subject->record, FIRST_BYTE, number);
        read_into(subject, SHORT_ID, UMAD_SM_ATTR_PORT_INFO, number);
        vb_field_set(subject->record + SHORT_ID, VB_PORT_INFO_KEY, 0);
        vb_query_offer(subject->query, subject->record);
    }
}

static void offer_switch(struct subject *subject)
{
    offer(subject, SHORT_ID, UMAD_SM_ATTR_SWITCH_INFO, 0);
}

static void offer_manager(struct subject *subject)
{
    offer(subject, SHORT_ID, UMAD_SM_ATTR_SM_INFO, 0);
}

static void offer_links(struct subject *subject)
{
    const struct vb_fabric *fabric = subject->query->fabric;
    for (uint32_t number = vb_max(subject->first_number, 1); number <= subject->last_number;
         number++) {
        const uint32_t port = subject->node->first_port + number;
        const uint32_t peer = vb_fabric_port(fabric, port)->peer;
        if (vb_port_state(fabric, port)->physical == VB_LINK_UP &&
            vb_query_sees(subject->query, vb_end_port(fabric, peer))) {
            vb_field_set(subject->record, FIRST_BYTE, number);
            vb_field_set(subject->record, SECOND_BYTE, vb_fabric_port(fabric, peer)->number);
            vb_field_set(subject->record, LINK_FAR_LID,
                         vb_port_state(fabric, vb_end_port(fabric, peer))->lid);
            vb_query_offer(subject->query, subject->record);
        }
    }
}

static void offer_lane_maps(struct subject *subject)
{
    const uint32_t last_input = subject->node->kind == VB_NODE_SWITCH ? subject->last_number : 0;
    for (uint32_t output = subject->first_number; output <= subject->last_number; output++) {
        read_into(subject, LONG_ID, UMAD_SM_ATTR_SLVL_TABLE, output);
        vb_field_set(subject->record, SECOND_BYTE, output);
        for (uint32_t input = 0; input <= last_input; input++) {
            vb_field_set(subject->record, FIRST_BYTE, input);
            vb_query_offer(subject->query, subject->record);
        }
    }
}

static void offer_arbitration(struct subject *subject)
{
    for (uint32_t number = subject->first_number; number <= subject->last_number; number++) {
        for (uint32_t part = 1; part <= 4; part++) {
            vb_field_set(subject->record, FIRST_BYTE, number);
            vb_field_set(subject->record, SECOND_BYTE, part);
            offer(subject, LONG_ID, UMAD_SM_ATTR_VL_ARB_TABLE, part << 16 | number);
        }
    }
}

/* Every block that the agent has. */
static void offer_blocks(struct subject *subject, uint16_t attribute, unsigned field, uint32_t most)
{
    for (uint32_t block = 0; block < most && read_into(subject, LONG_ID, attribute, block);
         block++) {
        vb_field_set(subject->record, field, block);
        vb_query_offer(subject->query, subject->record);
    }
}

static void offer_pkeys(struct subject *subject)
{
    vb_field_set(subject->record, VB_FIELD(32, 8), subject->first_number);
    offer_blocks(subject, UMAD_SM_ATTR_PKEY_TABLE, BLOCK, UINT16_MAX);
}

static void offer_guids(struct subject *subject)
{
    offer_blocks(subject, UMAD_SM_ATTR_GUID_INFO, FIRST_BYTE, UINT8_MAX);
}

static void offer_linear_table(struct subject *subject)
{
    const struct vb_fabric *fabric = subject->query->fabric;
    const uint32_t top =
        vb_node_state(fabric, vb_fabric_port(fabric, subject->port)->node)->linear_top;
    offer_blocks(subject, UMAD_SM_ATTR_LINEAR_FT, BLOCK, top / VB_LINEAR_BLOCK + 1);
}

static void offer_multicast_table(struct subject *subject)
{
    const uint32_t groups = subject->query->agents->multicast_lids_used;
    for (uint32_t position = 0; position <= subject->last_number / MASK_PORTS; position++) {
        for (uint32_t block = 0; block * VB_MULTICAST_BLOCK < groups; block++) {
            vb_field_set(subject->record, BLOCK, position << 12 | block);
            offer(subject, LONG_ID, UMAD_SM_ATTR_MCAST_FT, position << 28 | block);
        }
    }
}

static const struct source {
    uint16_t attribute;
    void (*offer)(struct subject *subject);
} sources[] = {
    {UMAD_SA_ATTR_NODE_REC, offer_node},
    {UMAD_SA_ATTR_PORT_INFO_REC, offer_ports},
    {UMAD_SA_ATTR_SWITCH_INFO_REC, offer_switch},
    {UMAD_SA_ATTR_SM_INFO_REC, offer_manager},
    {UMAD_SA_ATTR_LINK_REC, offer_links},
    {UMAD_SA_ATTR_SLVL_REC, offer_lane_maps},
    {UMAD_SA_ATTR_VL_ARB_REC, offer_arbitration},
    {UMAD_SA_ATTR_PKEY_TABLE_REC, offer_pkeys},
    {UMAD_SA_ATTR_GUID_INFO_REC, offer_guids},
    {UMAD_SA_ATTR_LINEAR_FT_REC, offer_linear_table},
    {UMAD_SA_ATTR_MCAST_FT_REC, offer_multicast_table},
};

static void offer_port(struct vb_query *query, uint32_t port, const struct source *source)
{
    if (port >= query->fabric->port_count || !vb_query_sees(query, port)) {
        return;
    }
    const struct vb_node *node = vb_node_of(query->fabric, port);
    const uint8_t number = vb_fabric_port(query->fabric, port)->number;
    struct subject subject = {.query = query,
                              .port = port,
                              .node = node,
                              .first_number = number,
                              .last_number = number == 0 ? node->port_count : number};
    vb_field_set(subject.record, VB_RECORD_LID, vb_port_state(query->fabric, port)->lid);
    source->offer(&subject);
}

uint8_t vb_find_in_inventory(struct vb_query *query)
{
    const struct source *source = sources;
    while (source->attribute != query->layout->attribute) {
        source++;
    }
    /* Any of a port's LIDs finds it, and its records have the first. */
    if (vb_query_has(query, 0)) {
        const uint16_t lid = vb_field_get(query->wanted, VB_RECORD_LID);
        const uint32_t port = vb_port_with_lid(query->fabric, query->subnet, lid);
        query->mask &= ~vb_component(0);
        offer_port(query, port, source);
    } else {
        for (uint32_t port = 0; port < query->fabric->port_count && !query->overflowed; port++) {
            offer_port(query, port, source);
        }
    }
    return UMAD_SA_STATUS_SUCCESS;
}
