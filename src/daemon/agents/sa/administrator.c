#include "daemon/agents/sa/administrator.h"

#include "daemon/agents/delivery.h"
#include "daemon/agents/sa/groups.h"
#include "daemon/agents/sa/inventory.h"
#include "daemon/agents/sa/paths.h"
#include "daemon/agents/sa/services.h"
#include "wire/mad/rmpp.h"

#include <string.h>

enum {
    CAPABILITIES = UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP | UMAD_SA_CAP_MASK_IS_SUBNET_OPT_REC_SUP |
                   UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP,
    SEND_ONLY_FULL_MEMBERS = 1 << 12,
    CAPABILITIES2 = UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP |
                    UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP |
                    UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP | SEND_ONLY_FULL_MEMBERS,
    CLASS_STATUS_SHIFT = 8,
};

/* InformInfo cannot be set, so there are never any. */
static uint8_t find_subscriptions(struct vb_query *query VB_UNUSED)
{
    return UMAD_SA_STATUS_SUCCESS;
}

static const struct kind {
    uint16_t attribute;
    vb_sa_handler *find, *set, *delete;
} kinds[] = {
    {UMAD_SA_ATTR_PATH_REC, vb_find_paths, NULL, NULL},
    {UMAD_SA_ATTR_MCMEMBER_REC, vb_find_members, vb_join_group, vb_leave_group},
    {UMAD_SA_ATTR_SERVICE_REC, vb_find_services, vb_set_service, vb_delete_service},
    {UMAD_SA_ATTR_INFORM_INFO_REC, find_subscriptions, NULL, NULL},
};

static vb_sa_handler *handler_for(const struct vb_mad *mad)
{
    struct kind kind = {.find = vb_sa_layout_of(mad->attribute) ? vb_find_in_inventory : NULL};
    for (size_t i = 0; i < VB_COUNT(kinds); i++) {
        kind = kinds[i].attribute == mad->attribute ? kinds[i] : kind;
    }
    switch (mad->method) {
    case UMAD_METHOD_GET:
    case UMAD_SA_METHOD_GET_TABLE:
        return kind.find;
    case UMAD_METHOD_SET:
        return kind.set;
    case UMAD_SA_METHOD_DELETE:
        return kind.delete;
    default:
        return NULL;
    }
}

/* The request goes back with a status, in one datagram that is no part of a transfer. */
static void respond_in_place(struct vb_agents *agents, struct vb_datagram *request, uint16_t status)
{
    memset(request->bytes + VB_MAD_COMMON_BYTES, 0, VB_MAD_RMPP_BYTES - VB_MAD_COMMON_BYTES);
    vb_field_set(request->bytes, VB_SA_KEY, 0);
    request->length = VB_MAD_BYTES;
    request->whole = false;
    vb_respond(agents, request, status);
}

static void respond_with_records(const struct vb_query *query, const struct vb_datagram *request)
{
    struct vb_datagram response = *request;
    response.bytes = memcpy(query->answer, request->bytes, VB_SA_HEADER_BYTES);
    vb_field_set(response.bytes, VB_SA_RECORD_WORDS, query->layout->bytes / 8);
    if (!query->wants_table) {
        respond_in_place(query->agents, &response, 0);
        return;
    }
    vb_field_set(response.bytes, VB_SA_KEY, 0);
    response.length = VB_SA_HEADER_BYTES + query->count * query->layout->bytes;
    response.whole = true;
    vb_rmpp_stamp(response.bytes, response.length);
    vb_respond(query->agents, &response, 0);
}

static uint8_t run(struct vb_query *query, vb_sa_handler *handler)
{
    if (query->answer == NULL) {
        return UMAD_SA_STATUS_NO_RESOURCES;
    }
    const uint8_t status = query->requester == VB_NONE ? UMAD_SA_STATUS_REQ_DENIED : handler(query);
    if (status != UMAD_SA_STATUS_SUCCESS || query->overflowed) {
        return query->overflowed ? UMAD_SA_STATUS_NO_RESOURCES : status;
    }
    return query->wants_table || query->count == 1 ? UMAD_SA_STATUS_SUCCESS
           : query->count == 0                     ? UMAD_SA_STATUS_NO_RECORDS
                                                   : UMAD_SA_STATUS_TOO_MANY_RECORDS;
}

static void answer_query(struct vb_agents *agents, struct vb_datagram *request,
                         vb_sa_handler *handler)
{
    struct vb_query query = {
        .agents = agents,
        .fabric = agents->fabric,
        .layout = vb_sa_layout_of(request->mad.attribute),
        .subnet = vb_port_state(agents->fabric, request->port)->subnet,
        .wants_table = request->mad.method == UMAD_SA_METHOD_GET_TABLE,
        .has_key = vb_field_get(request->bytes, VB_SA_KEY) == VB_MANAGER_KEY,
        .mask = vb_field_get(request->bytes, VB_SA_MASK),
        .wanted = request->bytes + VB_SA_HEADER_BYTES,
        .answer = calloc(1, VB_MAD_BYTES),
        .capacity = VB_MAD_BYTES,
    };
    query.requester =
        request->address.grh_present
            ? vb_query_port_with_gid(&query, request->address.gid)
            : vb_port_with_lid(query.fabric, query.subnet, be16toh(request->address.lid));
    const uint8_t status = run(&query, handler);
    if (status == UMAD_SA_STATUS_SUCCESS) {
        respond_with_records(&query, request);
    } else {
        respond_in_place(agents, request, status << CLASS_STATUS_SHIFT);
    }
    free(query.answer);
}

void vb_administrator_receive(struct vb_agents *agents, struct vb_datagram *request)
{
    const struct vb_mad *mad = &request->mad;
    vb_sa_handler *handler = handler_for(mad);
    agents->activity++;
    if (mad->version != UMAD_SA_CLASS_VERSION) {
        respond_in_place(agents, request, UMAD_STATUS_BAD_VERSION);
    } else if (mad->attribute == UMAD_ATTR_CLASS_PORT_INFO && mad->method == UMAD_METHOD_GET) {
        vb_class_info_write(request->bytes, CAPABILITIES, CAPABILITIES2);
        respond_in_place(agents, request, 0);
    } else if (handler == NULL) {
        respond_in_place(agents, request, UMAD_STATUS_ATTR_NOT_SUPPORTED);
    } else {
        answer_query(agents, request, handler);
    }
}
