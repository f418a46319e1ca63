#include "daemon/agents/sa/services.h"

#include "base/clock.h"
#include "daemon/agents/delivery.h"

#include <string.h>

enum {
    SERVICES_MAX = 4096,
    SERVICE_KEY_BYTES = 16,
    BY_ID_AND_GID = 1 << VB_SERVICE_BY_ID | 1 << VB_SERVICE_BY_GID,
    BY_IDENTITY = BY_ID_AND_GID | 1 << VB_SERVICE_BY_PKEY,
};

struct service {
    struct vb_list link;
    uint8_t subnet;
    uint64_t end_ns;
    uint8_t record[VB_SA_RECORD_MAX];
};

/* Drops those whose lease has run out, and gives how many stay. */
static size_t renew_leases(struct vb_agents *agents)
{
    const uint64_t now_ns = vb_now_ns();
    size_t count = 0;
    VB_LIST_EACH (link, &agents->services) {
        struct service *service = VB_CONTAINER(link, struct service, link);
        if (service->end_ns <= now_ns) {
            vb_list_remove(link);
            free(service);
            continue;
        }
        if (service->end_ns != VB_NEVER) {
            vb_field_set(service->record, VB_SERVICE_LEASE,
                         (service->end_ns - now_ns + VB_NS_PER_S - 1) / VB_NS_PER_S);
        }
        count++;
    }
    return count;
}

static bool is_in_partition(const struct vb_query *query, const uint8_t *record)
{
    const uint16_t pkey = vb_field_get(record, VB_SERVICE_PKEY);
    return pkey == 0 ||
           vb_partner_pkey_index(query->fabric, query->requester, pkey | VB_PKEY_FULL) >= 0;
}

/* The first after `from` that the requester may see, and that matches `wanted` in `mask`. */
static struct service *next_match(const struct vb_query *query, const struct vb_list *from,
                                  uint64_t mask, const uint8_t *wanted)
{
    for (struct vb_list *link = from->next; link != &query->agents->services; link = link->next) {
        struct service *service = VB_CONTAINER(link, struct service, link);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what was freed has left the list. */
        if (service->subnet == query->subnet && is_in_partition(query, service->record) &&
            vb_sa_matches(query->layout, mask, wanted, service->record)) {
            return service;
        }
    }
    return NULL;
}

static void add_without_key(struct vb_query *query, const struct service *service)
{
    uint8_t record[VB_SA_RECORD_MAX];
    memcpy(record, service->record, sizeof record);
    memset(record + VB_SERVICE_KEY, 0, SERVICE_KEY_BYTES);
    vb_query_add(query, record);
}

uint8_t vb_find_services(struct vb_query *query)
{
    renew_leases(query->agents);
    const struct vb_list *from = &query->agents->services;
    for (struct service *service = NULL;
         (service = next_match(query, from, query->mask, query->wanted)) != NULL;
         from = &service->link) {
        add_without_key(query, service);
    }
    return UMAD_SA_STATUS_SUCCESS;
}

uint8_t vb_set_service(struct vb_query *query)
{
    if ((query->mask & BY_ID_AND_GID) != BY_ID_AND_GID) {
        return UMAD_SA_STATUS_INSUF_COMPS;
    }
    if (!is_in_partition(query, query->wanted)) {
        return UMAD_SA_STATUS_REQ_INVALID;
    }
    const size_t count = renew_leases(query->agents);
    struct service *service =
        next_match(query, &query->agents->services, BY_IDENTITY, query->wanted);
    if (service == NULL) {
        service = count < SERVICES_MAX ? malloc(sizeof *service) : NULL;
        if (service == NULL) {
            return UMAD_SA_STATUS_NO_RESOURCES;
        }
        vb_list_append(&query->agents->services, &service->link);
    }
    memcpy(service->record, query->wanted, sizeof service->record);
    if (!vb_query_has(query, VB_SERVICE_BY_LEASE)) {
        vb_field_set(service->record, VB_SERVICE_LEASE, UINT32_MAX);
    }
    const uint64_t lease_s = vb_field_get(service->record, VB_SERVICE_LEASE);
    service->end_ns = lease_s == UINT32_MAX ? VB_NEVER : vb_now_ns() + lease_s * VB_NS_PER_S;
    service->subnet = query->subnet;
    add_without_key(query, service);
    return UMAD_SA_STATUS_SUCCESS;
}

uint8_t vb_delete_service(struct vb_query *query)
{
    renew_leases(query->agents);
    struct service *service =
        next_match(query, &query->agents->services, query->mask, query->wanted);
    if (service != NULL) {
        add_without_key(query, service);
        vb_list_remove(&service->link);
        free(service);
    }
    return UMAD_SA_STATUS_SUCCESS;
}
