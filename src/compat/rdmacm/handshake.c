#include "compat/rdmacm/handshake.h"

#include <errno.h>

static const struct vb_cm_step refused = {.allowed = false};

static struct vb_cm_step sending(enum vb_cm_input message, enum vb_cm_state next)
{
    return (struct vb_cm_step){.allowed = true, .next = next, .send = message};
}

static struct vb_cm_step reporting(enum rdma_cm_event_type event, int status, enum vb_cm_state next)
{
    return (struct vb_cm_step){
        .allowed = true, .next = next, .reports = true, .event = event, .status = status};
}

static struct vb_cm_step when_idle(enum vb_cm_input input)
{
    switch (input) {
    case VB_CM_CALL_CONNECT:
        return sending(VB_CM_REQUEST, VB_CM_REQUEST_SENT);
    case VB_CM_CALL_LOOKUP:
        return sending(VB_CM_LOOKUP, VB_CM_LOOKUP_SENT);
    case VB_CM_REQUEST:
        return reporting(RDMA_CM_EVENT_CONNECT_REQUEST, 0, VB_CM_REQUEST_RECEIVED);
    case VB_CM_LOOKUP:
        return reporting(RDMA_CM_EVENT_CONNECT_REQUEST, 0, VB_CM_LOOKUP_RECEIVED);
    default:
        return refused;
    }
}

static struct vb_cm_step while_connecting(enum vb_cm_state state, enum vb_cm_input input,
                                          int reason)
{
    const bool our_turn = state == VB_CM_REQUEST_RECEIVED || state == VB_CM_REPLY_RECEIVED;
    switch (input) {
    case VB_CM_REJECT:
        return reporting(RDMA_CM_EVENT_REJECTED, reason, VB_CM_CLOSED);
    case VB_CM_HANG_UP:
        /* Linux withdraws an unanswered request with the reason "timeout". */
        reason = state == VB_CM_REQUEST_RECEIVED ? VB_CM_REJECT_TIMEOUT : VB_CM_REJECT_CONSUMER;
        return reporting(RDMA_CM_EVENT_REJECTED, reason, VB_CM_CLOSED);
    case VB_CM_TIMEOUT:
        return our_turn ? refused : reporting(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT, VB_CM_CLOSED);
    case VB_CM_CALL_REJECT:
        return our_turn ? sending(VB_CM_REJECT, VB_CM_CLOSED) : refused;
    case VB_CM_CALL_ACCEPT:
        return state == VB_CM_REQUEST_RECEIVED ? sending(VB_CM_REPLY, VB_CM_REPLY_SENT) : refused;
    case VB_CM_REPLY:
        return state == VB_CM_REQUEST_SENT
                   ? reporting(RDMA_CM_EVENT_CONNECT_RESPONSE, 0, VB_CM_REPLY_RECEIVED)
                   : refused;
    case VB_CM_CALL_ESTABLISH:
        return state == VB_CM_REPLY_RECEIVED ? sending(VB_CM_READY, VB_CM_ESTABLISHED) : refused;
    case VB_CM_READY:
    case VB_CM_CALL_NOTIFY:
        return state == VB_CM_REPLY_SENT
                   ? reporting(RDMA_CM_EVENT_ESTABLISHED, 0, VB_CM_ESTABLISHED)
                   : refused;
    default:
        return refused;
    }
}

static struct vb_cm_step once_connected(enum vb_cm_state state, enum vb_cm_input input)
{
    if (state == VB_CM_ESTABLISHED && input == VB_CM_CALL_DISCONNECT) {
        return sending(VB_CM_NOTHING, VB_CM_DISCONNECT_SENT);
    }
    if (state == VB_CM_ESTABLISHED && input == VB_CM_HANG_UP) {
        return reporting(RDMA_CM_EVENT_DISCONNECTED, 0, VB_CM_DISCONNECT_RECEIVED);
    }
    if (state == VB_CM_DISCONNECT_SENT && (input == VB_CM_HANG_UP || input == VB_CM_TIMEOUT)) {
        const int status = input == VB_CM_TIMEOUT ? -ETIMEDOUT : 0;
        return reporting(RDMA_CM_EVENT_DISCONNECTED, status, VB_CM_TIMEWAIT);
    }
    if (state == VB_CM_DISCONNECT_RECEIVED && input == VB_CM_CALL_DISCONNECT) {
        return sending(VB_CM_NOTHING, VB_CM_TIMEWAIT);
    }
    if (state == VB_CM_TIMEWAIT && input == VB_CM_TIMEOUT) {
        return reporting(RDMA_CM_EVENT_TIMEWAIT_EXIT, 0, VB_CM_CLOSED);
    }
    return refused;
}

static struct vb_cm_step after_sending_lookup(enum vb_cm_input input, int reason)
{
    switch (input) {
    case VB_CM_REPLY:
        return reporting(RDMA_CM_EVENT_ESTABLISHED, 0, VB_CM_CLOSED);
    case VB_CM_REJECT:
    case VB_CM_HANG_UP:
        reason = input == VB_CM_REJECT && reason == VB_CM_REJECT_NO_SERVICE
                     ? VB_CM_LOOKUP_UNSUPPORTED
                     : VB_CM_LOOKUP_REJECTED;
        return reporting(RDMA_CM_EVENT_UNREACHABLE, reason, VB_CM_CLOSED);
    case VB_CM_TIMEOUT:
        return reporting(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT, VB_CM_CLOSED);
    default:
        return refused;
    }
}

struct vb_cm_step vb_cm_step(enum vb_cm_state state, enum vb_cm_input input, int reason)
{
    switch (state) {
    case VB_CM_IDLE:
        return when_idle(input);
    case VB_CM_REQUEST_SENT:
    case VB_CM_REQUEST_RECEIVED:
    case VB_CM_REPLY_SENT:
    case VB_CM_REPLY_RECEIVED:
        return while_connecting(state, input, reason);
    case VB_CM_LOOKUP_SENT:
        return after_sending_lookup(input, reason);
    case VB_CM_LOOKUP_RECEIVED:
        if (input == VB_CM_CALL_ACCEPT || input == VB_CM_CALL_REJECT) {
            return sending(input == VB_CM_CALL_ACCEPT ? VB_CM_REPLY : VB_CM_REJECT, VB_CM_CLOSED);
        }
        return refused;
    default:
        return once_connected(state, input);
    }
}

struct vb_cm_needs vb_cm_needs(enum vb_cm_state state)
{
    static const struct vb_cm_needs needs[VB_CM_STATE_COUNT] = {
        [VB_CM_REQUEST_SENT] = {.hears = VB_CM_HEARS_ALL, .timer = VB_CM_ANSWER_TIMER},
        [VB_CM_REQUEST_RECEIVED] = {.hears = VB_CM_HEARS_ALL},
        [VB_CM_REPLY_SENT] = {.hears = VB_CM_HEARS_ALL, .timer = VB_CM_ANSWER_TIMER},
        [VB_CM_REPLY_RECEIVED] = {.hears = VB_CM_HEARS_ALL},
        /* After rdma_notify a READY may still come, and must wake nobody. */
        [VB_CM_ESTABLISHED] = {.hears = VB_CM_HEARS_HANG_UP},
        [VB_CM_DISCONNECT_SENT] = {.hears = VB_CM_HEARS_HANG_UP,
                                   .timer = VB_CM_DISCONNECT_TIMER,
                                   .hung_up = true},
        [VB_CM_TIMEWAIT] = {.timer = VB_CM_TIMEWAIT_TIMER, .hung_up = true},
        [VB_CM_LOOKUP_SENT] = {.hears = VB_CM_HEARS_ALL, .timer = VB_CM_ANSWER_TIMER},
        [VB_CM_CLOSED] = {.hung_up = true},
    };
    return needs[state];
}
