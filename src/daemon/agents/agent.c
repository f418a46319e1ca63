#include "daemon/agents/agent.h"

#include "base/clock.h"
#include "daemon/agents/delivery.h"
#include "wire/mad/rmpp.h"

#include <errno.h>
#include <string.h>

enum {
    /* Linux's bounds. */
    CLASS_LIMIT = 0x50,
    VERSION_LIMIT = 0x83,
    /* A request past this many is sent once, and times out at once unless an agent answers. */
    UNANSWERED_MAX = 65536,
};

#define FULL_MAILBOX_PAUSE_NS (10 * VB_NS_PER_MS)

struct request {
    struct vb_list link;
    uint64_t deadline_ns;
    uint64_t timeout_ns;
    uint32_t retries;
    uint32_t own_asker; /* What the program had put there. */
    struct vb_datagram datagram;
    uint8_t bytes[];
};

static bool overlaps(const struct vb_registration *a, const struct vb_registration *b)
{
    return a->class == b->class && a->version == b->version && a->vendor == b->vendor &&
           ((a->methods[0] & b->methods[0]) | (a->methods[1] & b->methods[1])) != 0;
}

static int judge(const struct vb_agent *agent)
{
    const struct vb_fabric *fabric = agent->agents->fabric;
    const struct vb_registration *wish = &agent->registration;
    if ((wish->class >= CLASS_LIMIT && wish->class != UMAD_CLASS_SUBN_DIRECTED_ROUTE) ||
        wish->version >= VERSION_LIMIT || wish->vendor >> 24 != 0 ||
        (wish->whole_messages && wish->class != 0 && !vb_class_has_rmpp(wish->class)) ||
        (vb_class_has_vendor(wish->class) && wish->vendor == 0)) {
        return EINVAL;
    }
    if (vb_class_is_subnet(wish->class) && !vb_has_subnet_interface(fabric, agent->port)) {
        return EPROTONOSUPPORT;
    }
    for (struct vb_agent *other = agent->agents->ports[agent->port].agents; other != NULL;
         other = other->next) {
        if (overlaps(wish, &other->registration)) {
            return EINVAL;
        }
    }
    return 0;
}

static void forget(struct vb_agent *agent, struct request *request)
{
    vb_list_remove(&request->link);
    agent->unanswered_count--;
    free(request);
}

static void wake_by(struct vb_agent *agent, uint64_t deadline_ns)
{
    if (!vb_timer_is_set(&agent->timer) || deadline_ns < agent->timer.deadline_ns) {
        vb_timer_set(agent->agents->setup.loop, &agent->timer, deadline_ns);
    }
}

/* The answer may free the request before this returns, so a copy travels. */
static void send_again(struct vb_agent *agent, const struct request *request)
{
    struct vb_datagram copy = request->datagram;
    uint8_t *bytes = malloc(vb_max(copy.length, VB_MAD_BYTES));
    if (bytes != NULL) {
        copy.bytes = memcpy(bytes, request->bytes, vb_max(copy.length, VB_MAD_BYTES));
        vb_transmit(agent->agents, &copy);
        free(bytes);
    }
}

static bool give_back(struct vb_agent *agent, struct request *request)
{
    uint8_t header[VB_MAD_BYTES];
    struct vb_datagram returned = request->datagram;
    returned.bytes = memcpy(header, request->bytes, sizeof header);
    returned.length = VB_MAD_COMMON_BYTES;
    vb_field_set(header, VB_MAD_ASKER, request->own_asker);
    return agent->take(agent, &returned, ETIMEDOUT);
}

static void expire(struct vb_timer *timer)
{
    struct vb_agent *agent = VB_CONTAINER(timer, struct vb_agent, timer);
    const uint64_t now_ns = vb_now_ns();
    /* Each is handled at the list's end, where an answer looks first. */
    for (uint32_t left = agent->unanswered_count; left > 0 && agent->unanswered_count > 0; left--) {
        struct request *request = VB_CONTAINER(agent->unanswered.next, struct request, link);
        vb_list_remove(&request->link);
        vb_list_append(&agent->unanswered, &request->link);
        if (request->deadline_ns > now_ns) {
            wake_by(agent, request->deadline_ns);
        } else if (request->retries > 0) {
            request->retries--;
            request->deadline_ns = now_ns + request->timeout_ns;
            wake_by(agent, request->deadline_ns);
            send_again(agent, request);
        } else if (give_back(agent, request)) {
            forget(agent, request);
        } else {
            wake_by(agent, now_ns + FULL_MAILBOX_PAUSE_NS);
        }
    }
}

int vb_agent_register(struct vb_agent *agent)
{
    const int cause = judge(agent);
    if (cause == 0) {
        struct vb_managed_port *port = &agent->agents->ports[agent->port];
        agent->next = port->agents;
        port->agents = agent;
        agent->asker = ++agent->agents->serial;
        agent->unanswered_count = 0;
        agent->timer = (struct vb_timer){.expired = expire};
        vb_list_init(&agent->unanswered);
    }
    return cause;
}

void vb_agent_unregister(struct vb_agent *agent)
{
    struct vb_agent **place = &agent->agents->ports[agent->port].agents;
    while (*place != agent) {
        place = &(*place)->next;
    }
    *place = agent->next;
    vb_timer_cancel(&agent->timer);
    VB_LIST_EACH (link, &agent->unanswered) {
        free(VB_CONTAINER(link, struct request, link));
    }
}

static void await_answer(struct vb_agent *agent, const struct vb_datagram *datagram,
                         struct request wish)
{
    const size_t size = vb_max(datagram->length, VB_MAD_BYTES);
    struct request *request = malloc(sizeof *request + size);
    if (request == NULL) {
        return;
    }
    *request = wish;
    request->datagram = *datagram;
    memcpy(request->bytes, datagram->bytes, size);
    if (agent->unanswered_count++ >= UNANSWERED_MAX) {
        request->retries = 0;
        request->timeout_ns = 0;
    }
    request->deadline_ns = vb_now_ns() + request->timeout_ns;
    vb_list_append(&agent->unanswered, &request->link);
    wake_by(agent, request->deadline_ns);
}

void vb_agent_send(struct vb_agent *agent, struct vb_datagram *datagram, uint32_t timeout_ms,
                   uint32_t retries)
{
    struct vb_mad mad = {.class = 0};
    const bool sound = vb_mad_decode(datagram->bytes, vb_max(datagram->length, VB_MAD_BYTES), &mad);
    const uint32_t own_asker = vb_field_get(datagram->bytes, VB_MAD_ASKER);
    datagram->port = agent->port;
    datagram->whole = sound && mad.is_rmpp && agent->registration.whole_messages;
    datagram->length = vb_max(datagram->length, datagram->whole ? mad.header_bytes : VB_MAD_BYTES);
    if (!mad.is_response) {
        vb_field_set(datagram->bytes, VB_MAD_ASKER, agent->asker);
    }
    if (datagram->whole) {
        vb_rmpp_stamp(datagram->bytes, datagram->length);
    }
    if (timeout_ms != 0) {
        await_answer(agent, datagram,
                     (struct request){.timeout_ns = timeout_ms * VB_NS_PER_MS,
                                      .retries = retries,
                                      .own_asker = own_asker});
    }
    if (datagram->whole || datagram->length == VB_MAD_BYTES) {
        vb_transmit(agent->agents, datagram);
    }
}

struct vb_agent *vb_agent_for(const struct vb_agents *agents, const struct vb_datagram *datagram)
{
    const struct vb_mad *mad = &datagram->mad;
    struct vb_registration wish = {
        .class = mad->class, .version = mad->version, .vendor = mad->vendor};
    wish.methods[mad->method / 64 % 2] = UINT64_C(1) << mad->method % 64;
    struct vb_agent *agent = agents->ports[datagram->port].agents;
    while (agent != NULL && !(mad->is_response ? agent->asker == mad->transaction >> 32
                                               : overlaps(&wish, &agent->registration))) {
        agent = agent->next;
    }
    return agent;
}

static struct request *request_for(struct vb_agent *agent, const struct vb_mad *response)
{
    for (struct vb_list *link = agent->unanswered.previous; link != &agent->unanswered;
         link = link->previous) {
        struct request *request = VB_CONTAINER(link, struct request, link);
        if (vb_field_get(request->bytes, VB_MAD_TRANSACTION) == response->transaction &&
            vb_field_get(request->bytes, VB_MAD_CLASS) == response->class) {
            return request;
        }
    }
    return NULL;
}

void vb_agent_receive(struct vb_agent *agent, const struct vb_datagram *datagram)
{
    const struct vb_mad *mad = &datagram->mad;
    struct request *request = mad->is_response ? request_for(agent, mad) : NULL;
    /* Of the responses that nothing awaits, only the later segments of a transfer get through. */
    const bool wanted = request != NULL || !mad->is_response || (mad->is_rmpp && !datagram->whole);
    if (wanted && agent->take(agent, datagram, 0) && request != NULL) {
        forget(agent, request);
    }
}
