#include "compat/rdmacm/connection.h"

#include "base/clock.h"
#include "compat/rdmacm/queue_pair.h"
#include "live/fabric/control.h"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    /* Linux sends a message 16 times, 4.3 s apart. */
    ANSWER_TIMEOUT_MS = 69000,
    /* Where the wait can change nothing that follows, it is shorter than on hardware. */
    SILENCE_TIMEOUT_MS = 2000,
    READY_PATIENCE_MS = 500,
};

static const uint16_t attributes[] = {[VB_CM_REQUEST] = UMAD_CM_ATTR_REQ,
                                      [VB_CM_LOOKUP] = UMAD_CM_ATTR_SIDR_REQ,
                                      [VB_CM_REPLY] = UMAD_CM_ATTR_REP,
                                      [VB_CM_READY] = UMAD_CM_ATTR_RTU,
                                      [VB_CM_REJECT] = UMAD_CM_ATTR_REJ};

uint8_t vb_cm_private_size(const struct vb_cm_id *id, enum vb_cm_input kind)
{
    if (kind < VB_CM_REQUEST || kind > VB_CM_REJECT) {
        return 0;
    }
    const bool answers_lookup = vb_cm_id_is_datagram(id) && kind != VB_CM_LOOKUP;
    return vb_cm_private_bytes(answers_lookup ? UMAD_CM_ATTR_SIDR_REP : attributes[kind],
                               id->public.route.addr.src_addr.sa_family);
}

static uint64_t deadline_for(const struct vb_cm_id *id, enum vb_cm_timer timer)
{
    const uint64_t life_unit_ns = 4096;
    const uint64_t longest_life = 31;
    switch (timer) {
    case VB_CM_ANSWER_TIMER:
        return vb_now_ns() +
               (id->socket < 0 ? SILENCE_TIMEOUT_MS : ANSWER_TIMEOUT_MS) * VB_NS_PER_MS;
    case VB_CM_DISCONNECT_TIMER:
        return vb_now_ns() + SILENCE_TIMEOUT_MS * VB_NS_PER_MS;
    case VB_CM_TIMEWAIT_TIMER:
        return vb_now_ns() + (2 * life_unit_ns << vb_min(id->path.packet_life_time, longest_life));
    default:
        return VB_NEVER;
    }
}

static void enter(struct vb_cm_id *id, enum vb_cm_state state)
{
    static const uint32_t epoll_events[] = {
        [VB_CM_HEARS_NOTHING] = 0, [VB_CM_HEARS_HANG_UP] = EPOLLRDHUP, [VB_CM_HEARS_ALL] = EPOLLIN};
    const struct vb_cm_needs needs = vb_cm_needs(state);
    id->stage = VB_CM_CONNECTING;
    id->state = state;
    vb_cm_channel_watch(id, epoll_events[needs.hears]);
    vb_cm_channel_set_deadline(id, deadline_for(id, needs.timer));
    if (needs.hung_up && needs.hears == VB_CM_HEARS_NOTHING) {
        vb_cm_id_close_socket(id);
    } else if (needs.hung_up) {
        shutdown(id->socket, SHUT_WR);
    }
}

/* The program sees the peer's limits from its own side: the peer's depth is what it must serve. */
static void describe(struct vb_cm_event *event, const struct vb_cm_id *id, enum vb_cm_input input,
                     const struct vb_cm_message *message)
{
    const struct vb_cm_terms *terms = &message->terms;
    /* An id that goes away rejects with empty private data. */
    const bool rejected = event->public.event == RDMA_CM_EVENT_REJECTED;
    const uint8_t size = vb_cm_private_size(id, rejected ? VB_CM_REJECT : input);
    const void *data = size == 0 ? NULL : memcpy(event->private_data, message->private_data, size);
    if (vb_cm_id_is_datagram(id)) {
        event->public.param.ud = (struct rdma_ud_param){data, size, .qp_num = terms->qp_num};
        if (input == VB_CM_REPLY) {
            event->public.param.ud.ah_attr = vb_cm_path_vector(&id->path);
            event->public.param.ud.qkey = terms->qkey;
        }
        return;
    }
    event->public.param.conn = (struct rdma_conn_param){
        .private_data = data,
        .private_data_len = size,
        .responder_resources = terms->initiator_depth,
        .initiator_depth = terms->responder_resources,
        .flow_control = terms->flow_control,
        .retry_count = terms->retry_count,
        .rnr_retry_count = terms->rnr_retry_count,
        .srq = terms->srq,
        .qp_num = terms->qp_num,
    };
}

static void learn_terms(struct vb_cm_id *id, enum vb_cm_input input, struct vb_cm_terms terms)
{
    id->peer = terms;
    id->own.responder_resources = terms.initiator_depth;
    id->own.initiator_depth = terms.responder_resources;
    if (input == VB_CM_REQUEST) {
        id->own.retry_count = terms.retry_count; /* The request's count holds for both ends. */
    }
}

int vb_cm_apply(struct vb_cm_id *id, enum vb_cm_input input, struct vb_cm_message *message)
{
    const struct vb_cm_step step = vb_cm_step(id->state, input, message->reason);
    if (!step.allowed) {
        return EINVAL;
    }
    if (step.send != VB_CM_NOTHING && id->socket >= 0) {
        /* This fails only when the peer is gone, which its hang-up then tells. */
        message->kind = attributes[step.send];
        send(id->socket, message, sizeof *message, MSG_NOSIGNAL);
    }
    if (input == VB_CM_REQUEST || input == VB_CM_REPLY) {
        learn_terms(id, input, message->terms);
    }
    enter(id, step.next);
    if (!step.reports) {
        return 0;
    }
    /* A request is the listener's event, though it is about the new id. */
    const bool request = step.event == RDMA_CM_EVENT_CONNECT_REQUEST;
    struct vb_cm_event *event =
        vb_cm_channel_post(request ? id->listener : id, step.event, step.status);
    if (event == NULL) {
        return ENOMEM;
    }
    describe(event, id, input, message);
    if (request) {
        event->public.id = &id->public;
        event->public.listen_id = &id->listener->public;
    }
    return 0;
}

static enum vb_cm_input receive(const struct vb_cm_id *id, struct vb_cm_message *message)
{
    ssize_t length = id->socket < 0 ? -1 : recv(id->socket, message, sizeof *message, 0);
    if (id->socket >= 0 && length < 0 && errno == ECONNRESET) {
        /* A peer that closes with unread messages is reported ahead of what it last sent. */
        length = recv(id->socket, message, sizeof *message, 0);
    }
    for (enum vb_cm_input input = VB_CM_REQUEST; input <= VB_CM_REJECT; input++) {
        if (length == sizeof *message && message->kind == attributes[input]) {
            return input;
        }
    }
    const bool quiet = id->socket < 0 || (length < 0 && errno == EAGAIN);
    memset(message, 0, sizeof *message);
    return quiet ? VB_CM_NOTHING : VB_CM_HANG_UP;
}

int vb_cm_advance(struct vb_cm_id *id)
{
    struct vb_cm_message message = {0};
    while (vb_cm_needs(id->state).hears != VB_CM_HEARS_NOTHING) {
        const enum vb_cm_input input = receive(id, &message);
        if (input == VB_CM_NOTHING) {
            break;
        }
        if (vb_cm_step(id->state, input, 0).allowed) {
            return vb_cm_apply(id, input, &message);
        }
    }
    /* Messages go first: a program that looks late must not miss one that came in time. */
    return id->deadline_ns <= vb_now_ns() ? vb_cm_apply(id, VB_CM_TIMEOUT, &message) : 0;
}

void vb_cm_catch_up(struct vb_cm_id *id)
{
    for (enum vb_cm_state before = VB_CM_IDLE; id->state != before;) {
        before = id->state;
        vb_cm_advance(id);
    }
}

void vb_cm_await_ready(struct vb_cm_id *id)
{
    if (id->state != VB_CM_REPLY_SENT ||
        !vb_cm_needs_packets(vb_cm_host_with_gid(&id->path.dgid))) {
        return;
    }
    struct pollfd answer = {.fd = id->socket, .events = POLLIN};
    vb_cm_unlock();
    poll(&answer, 1, READY_PATIENCE_MS);
    vb_cm_lock();
    vb_cm_catch_up(id);
}

static enum ibv_qp_type peer_type(enum ibv_qp_type own)
{
    if (own == IBV_QPT_XRC_SEND || own == IBV_QPT_XRC_RECV) {
        return own == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : IBV_QPT_XRC_SEND;
    }
    return own;
}

/* This lets go of the lock while it waits for a late listener. */
static int reach_listener(struct vb_cm_id *id, struct vb_cm_service service)
{
    const char *folder = vb_cm_placement()->folder;
    const enum ibv_qp_type type = peer_type(id->public.qp_type);
    const uint64_t since_ns = vb_now_ns();
    for (;;) {
        const int cause = vb_cm_service_connect(folder, service, type, &id->socket);
        vb_cm_make_room(id->socket);
        if (cause != ECONNREFUSED ||
            !vb_cm_service_may_yet_listen(folder, service, type, since_ns)) {
            return cause;
        }
        vb_cm_unlock();
        poll(NULL, 0, 1);
        vb_cm_lock();
    }
}

static int reach_agent(struct vb_cm_id *id)
{
    id->socket = vb_cm_make_room(vb_socket_connect(vb_cm_placement()->folder, VB_CM_AGENT_SOCKET));
    return id->socket >= 0 && fcntl(id->socket, F_SETFL, O_NONBLOCK) == 0 ? 0 : errno;
}

int vb_cm_dial(struct vb_cm_id *id, struct vb_cm_message *request)
{
    const struct sockaddr *peer = rdma_get_peer_addr(&id->public);
    const struct vb_cm_service service = vb_cm_service_at(peer, id->public.ps);
    /* A request that cannot get through, or that the listener has no room for, is lost. */
    const int cause = !vb_cm_can_reach(service.host)      ? EAGAIN
                      : vb_cm_needs_packets(service.host) ? reach_agent(id)
                                                          : reach_listener(id, service);
    if (cause != 0 && cause != EAGAIN && cause != ECONNREFUSED) {
        return cause;
    }
    request->source = vb_cm_address_plain(rdma_get_local_addr(&id->public));
    request->destination = vb_cm_address_plain(peer);
    request->path = id->path;
    request->served_type = peer_type(id->public.qp_type);
    request->service_id = (uint64_t)service.space << 16 | service.port;
    vb_cm_apply(id, vb_cm_id_is_datagram(id) ? VB_CM_CALL_LOOKUP : VB_CM_CALL_CONNECT, request);
    if (cause == ECONNREFUSED) {
        struct vb_cm_message refusal = {.reason = VB_CM_REJECT_NO_SERVICE};
        return vb_cm_apply(id, VB_CM_REJECT, &refusal);
    }
    return 0;
}

int vb_cm_admit(struct vb_cm_id *listener)
{
    const int caller =
        vb_cm_make_room(accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (caller < 0) {
        return errno;
    }
    struct rdma_cm_id *model = &listener->public;
    struct vb_cm_id *id = vb_cm_id_new(model->channel, NULL, model->ps, model->qp_type);
    if (id == NULL) {
        close(caller);
        return ENOMEM;
    }
    id->stage = VB_CM_ARRIVING;
    id->socket = caller;
    id->listener = listener;
    vb_list_append(&listener->arrivals, &id->in_arrivals);
    vb_cm_channel_watch(id, EPOLLIN);
    return vb_cm_hear_request(id);
}

static int take_over(struct vb_cm_id *id, const struct vb_cm_message *request)
{
    struct rdma_addr *ends = &id->public.route.addr;
    memcpy(&ends->src_storage, &request->destination, sizeof request->destination);
    memcpy(&ends->dst_storage, &request->source, sizeof request->source);
    /* A lookup's datagram describes no path. */
    vb_cm_id_set_path(id, request->path.mtu != 0
                              ? vb_cm_path_back(&request->path)
                              : vb_cm_path_to(vb_cm_host_with_gid(&request->path.sgid),
                                              vb_cm_address_family(&ends->src_addr), 0));
    id->public.context = id->listener->public.context;
    id->options = id->listener->options;
    id->own.first_psn = vb_cm_random() & VB_CM_PSN_MASK;
    return vb_cm_id_attach_device(id, vb_cm_address_family(&ends->src_addr));
}

int vb_cm_hear_request(struct vb_cm_id *id)
{
    struct vb_cm_message request;
    const enum vb_cm_input input = receive(id, &request);
    if (input == VB_CM_NOTHING) {
        return 0;
    }
    const bool expected = input == (vb_cm_id_is_datagram(id) ? VB_CM_LOOKUP : VB_CM_REQUEST);
    int cause = expected ? take_over(id, &request) : 0;
    if (expected && cause == 0 && id->listener->synchronous) {
        cause = vb_cm_id_migrate(id, NULL);
    }
    if (expected && cause == 0) {
        cause = vb_cm_apply(id, input, &request);
    }
    if (!expected || cause != 0) {
        vb_cm_id_delete(id);
        return cause == ENODEV ? 0 : cause; /* An unplugged adapter hears no request. */
    }
    vb_list_remove(&id->in_arrivals);
    id->listener = NULL;
    return 0;
}

int vb_cm_finish_connecting(struct vb_cm_id *id)
{
    struct vb_cm_message message = {.reason = VB_CM_REJECT_CONSUMER};
    const int cause = vb_cm_queue_pair_connect(id);
    if (cause != 0) {
        vb_cm_queue_pair_fail(id);
        vb_cm_apply(id, VB_CM_CALL_REJECT, &message);
        return cause;
    }
    return vb_cm_apply(id, VB_CM_CALL_ESTABLISH, &message);
}
