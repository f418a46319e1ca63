#include "daemon/agents/sa/query.h"

#include "daemon/agents/delivery.h"
#include "wire/mad/rmpp.h"

#include <string.h>

void vb_query_add(struct vb_query *query, const uint8_t *record)
{
    const size_t size = query->layout->bytes;
    const size_t start = VB_SA_HEADER_BYTES + query->count * size;
    if (!query->overflowed && start + size > query->capacity) {
        const size_t capacity = 2 * query->capacity;
        uint8_t *grown = capacity > VB_RMPP_MAX_BYTES ? NULL : realloc(query->answer, capacity);
        query->overflowed = grown == NULL;
        query->answer = grown != NULL ? grown : query->answer;
        query->capacity = capacity;
    }
    if (!query->overflowed) {
        memcpy(query->answer + start, record, size);
        query->count++;
    }
}

void vb_query_offer(struct vb_query *query, const uint8_t *record)
{
    if (vb_sa_matches(query->layout, query->mask, query->wanted, record)) {
        vb_query_add(query, record);
    }
}

uint8_t vb_query_choose(const struct vb_query *query, unsigned component, unsigned field,
                        uint8_t most)
{
    return vb_sa_choose(query->mask, component, vb_field_get(query->wanted, field), most,
                        (query->layout->rates & vb_component(component)) != 0);
}

bool vb_query_sees(const struct vb_query *query, uint32_t port)
{
    if (port == VB_NONE || !vb_port_is_end(query->fabric, port)) {
        return false;
    }
    const struct vb_port_state *state = vb_port_state(query->fabric, port);
    return state->lid != 0 && state->logical == VB_PORT_ACTIVE && state->subnet == query->subnet &&
           vb_shared_pkey(query->fabric, query->requester, port, 0) != 0;
}

uint32_t vb_query_port_with_gid(const struct vb_query *query, const uint8_t *bytes)
{
    union ibv_gid gid;
    memcpy(&gid, bytes, sizeof gid);
    return vb_port_with_gid(query->fabric, &gid);
}
