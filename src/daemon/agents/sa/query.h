/* One request to subnet administration, and the records that answer it. */
#pragma once

#include "daemon/agents/core.h"
#include "wire/mad/sa.h"

struct vb_query {
    struct vb_agents *agents;
    const struct vb_fabric *fabric;
    const struct vb_sa_layout *layout;
    uint32_t requester; /* An end port. */
    uint8_t subnet;
    bool wants_table;
    bool has_key; /* The manager's. */
    uint64_t mask;
    const uint8_t *wanted;
    /* Room for a header, then the records. */
    uint8_t *answer;
    size_t capacity;
    uint32_t count;
    bool overflowed;
};

/* What a kind of record does for a method. It gives one of UMAD_SA_STATUS_*. */
typedef uint8_t vb_sa_handler(struct vb_query *query);

static inline bool vb_query_has(const struct vb_query *query, unsigned component)
{
    return (query->mask & vb_component(component)) != 0;
}

void vb_query_add(struct vb_query *query, const uint8_t *record);
/* Adds the record if it matches. */
void vb_query_offer(struct vb_query *query, const uint8_t *record);

/* The largest MTU, rate or lifetime, up to `most`, that the query allows in a component, or 0. */
uint8_t vb_query_choose(const struct vb_query *query, unsigned component, unsigned field,
                        uint8_t most);

/* Whether `port` is an active end port of the subnet that shares a partition with the requester,
 * which is told of no others. */
bool vb_query_sees(const struct vb_query *query, uint32_t port);

/* The end port with the GID at `bytes`, or VB_NONE. */
uint32_t vb_query_port_with_gid(const struct vb_query *query, const uint8_t *bytes);
