#include "daemon/agents/tallies.h"

#include "live/shared/counters.h"

static uint64_t total_of(const struct vb_port_counters *counted, uint16_t link_downs,
                         enum vb_counter counter)
{
    const uint64_t totals[VB_COUNTER_COUNT] = {
        [VB_COUNTER_SENT_WORDS] = counted->sent_bytes / 4,
        [VB_COUNTER_RECEIVED_WORDS] = counted->received_bytes / 4,
        [VB_COUNTER_SENT_PACKETS] = counted->sent_packets,
        [VB_COUNTER_RECEIVED_PACKETS] = counted->received_packets,
        [VB_COUNTER_SENT_UNICAST] = counted->sent_packets - counted->multicast_sent_packets,
        [VB_COUNTER_RECEIVED_UNICAST] =
            counted->received_packets - counted->multicast_received_packets,
        [VB_COUNTER_SENT_MULTICAST] = counted->multicast_sent_packets,
        [VB_COUNTER_RECEIVED_MULTICAST] = counted->multicast_received_packets,
        [VB_COUNTER_LINK_DOWNED] = link_downs,
        [VB_COUNTER_DISCARDS] = counted->discarded_packets,
        [VB_COUNTER_RECEIVE_ERRORS] = counted->receive_errors,
        [VB_COUNTER_RELAY_ERRORS] = counted->unroutable_packets,
        [VB_COUNTER_INACTIVE_DISCARDS] = counted->discarded_packets,
        [VB_COUNTER_DLID_ERRORS] = counted->unroutable_packets,
    };
    return totals[counter];
}

void vb_tallies_add(struct vb_agents *agents, uint32_t port, uint32_t resets,
                    uint64_t sums[VB_COUNTER_COUNT])
{
    const struct vb_port_counters counted =
        vb_counters_of_port(agents->setup.editor->arena, agents->fabric, port);
    const uint16_t link_downs = vb_port_state(agents->fabric, port)->changes[VB_CHANGE_LINK_DOWN];
    uint64_t **at_reset = &agents->ports[port].counters_at_reset;
    if (resets != 0 && *at_reset == NULL) {
        *at_reset = calloc(VB_COUNTER_COUNT, sizeof **at_reset);
    }
    for (enum vb_counter counter = 0; counter < VB_COUNTER_COUNT; counter++) {
        const uint64_t total = total_of(&counted, link_downs, counter);
        if (*at_reset != NULL && (resets >> counter & 1) != 0) {
            (*at_reset)[counter] = total;
        }
        sums[counter] += total - (*at_reset != NULL ? vb_min((*at_reset)[counter], total) : 0);
    }
}
