/* A port's counters as its performance agent shows them, which may be reset. */
#pragma once

#include "daemon/agents/core.h"

enum vb_counter {
    VB_COUNTER_SENT_WORDS, /* Of four bytes. */
    VB_COUNTER_RECEIVED_WORDS,
    VB_COUNTER_SENT_PACKETS,
    VB_COUNTER_RECEIVED_PACKETS,
    VB_COUNTER_SENT_UNICAST,
    VB_COUNTER_RECEIVED_UNICAST,
    VB_COUNTER_SENT_MULTICAST,
    VB_COUNTER_RECEIVED_MULTICAST,
    VB_COUNTER_LINK_DOWNED,
    VB_COUNTER_DISCARDS,
    VB_COUNTER_RECEIVE_ERRORS,
    VB_COUNTER_RELAY_ERRORS,
    /* The causes of those two, which are reset apart from them. */
    VB_COUNTER_INACTIVE_DISCARDS,
    VB_COUNTER_DLID_ERRORS,
    VB_COUNTER_COUNT,
};

/* Resets the counters that have their bit in `resets`, then adds each counter to its sum. */
void vb_tallies_add(struct vb_agents *agents, uint32_t port, uint32_t resets,
                    uint64_t sums[VB_COUNTER_COUNT]);
