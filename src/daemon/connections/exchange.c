#include "daemon/connections/exchange.h"

#include "base/clock.h"
#include "live/fabric/address.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    MOST_RETRIES = 15,
    MOST_FADING = 1 << 16,
};

/* Linux waits 4.3 s each time. The first tries here come sooner, so that a loss costs little. */
static const uint64_t first_wait_ns = 50 * VB_NS_PER_MS;
static const uint64_t longest_wait_ns = UINT64_C(4096) << 20;
static const uint64_t fading_ns = (MOST_RETRIES + 1) * (UINT64_C(4096) << 20);

static struct {
    struct vb_carrier *carrier;
    void *tree;
    struct vb_list fading; /* The oldest first. */
    uint32_t fading_count;
    struct vb_timer sweep;
    uint32_t last_id;
} all;

static int compare(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(struct vb_exchange_key));
}

static void stop_fading(struct vb_exchange *exchange)
{
    all.fading_count -= !vb_list_is_empty(&exchange->in_fading);
    vb_list_remove(&exchange->in_fading);
}

static void sweep(struct vb_timer *timer)
{
    VB_LIST_EACH (link, &all.fading) {
        struct vb_exchange *oldest = VB_CONTAINER(link, struct vb_exchange, in_fading);
        if (oldest->since_ns + fading_ns > vb_now_ns() && all.fading_count <= MOST_FADING) {
            vb_timer_set(all.carrier->loop, timer, oldest->since_ns + fading_ns);
            return;
        }
        stop_fading(oldest);
        if (oldest->local_id != 0) {
            tdelete(&oldest->key, &all.tree, compare);
        }
        free(oldest);
    }
}

static void fade(struct vb_exchange *exchange)
{
    stop_fading(exchange);
    exchange->since_ns = vb_now_ns();
    vb_list_append(&all.fading, &exchange->in_fading);
    if (++all.fading_count > MOST_FADING || !vb_timer_is_set(&all.sweep)) {
        vb_timer_set(all.carrier->loop, &all.sweep, 0);
    }
}

void vb_exchanges_init(struct vb_carrier *carrier)
{
    all.carrier = carrier;
    all.sweep.expired = sweep;
    /* A peer may remember the ids of this machine's last fabric. */
    all.last_id = (uint32_t)carrier->editor->fabric->nonce;
    vb_list_init(&all.fading);
}

static void wait_for_answer(struct vb_exchange *exchange)
{
    const uint64_t wait_ns = vb_min(first_wait_ns << exchange->retries, longest_wait_ns);
    vb_timer_set(all.carrier->loop, &exchange->retry, vb_now_ns() + wait_ns);
}

static void enter(struct vb_exchange *exchange, enum vb_exchange_state state)
{
    struct vb_loop *loop = all.carrier->loop;
    exchange->state = state;
    exchange->retries = 0;
    vb_timer_cancel(&exchange->retry);
    if (vb_exchange_awaits_answer(state)) {
        wait_for_answer(exchange);
    }
    if (state == VB_EXCHANGE_DISCONNECT_SENT) {
        /* The program has no more to say, but waits to see the socket close. */
        epoll_ctl(loop->epoll, EPOLL_CTL_DEL, exchange->program.descriptor, NULL);
    } else if (state == VB_EXCHANGE_DISCONNECT_RECEIVED) {
        shutdown(exchange->program.descriptor, SHUT_WR);
    } else if (state == VB_EXCHANGE_ANSWERED || state == VB_EXCHANGE_CLOSED) {
        if (exchange->program.descriptor >= 0) {
            vb_watch_close(loop, &exchange->program);
        }
        fade(exchange);
    }
}

/* A program that is still connecting has a timer of its own for when the retries have run out. */
static void retry(struct vb_timer *timer)
{
    struct vb_exchange *exchange = VB_CONTAINER(timer, struct vb_exchange, retry);
    if (exchange->retries++ < MOST_RETRIES) {
        vb_carrier_send(all.carrier, &exchange->ends, &exchange->last);
        wait_for_answer(exchange);
    } else if (exchange->state == VB_EXCHANGE_DISCONNECT_SENT) {
        enter(exchange, VB_EXCHANGE_CLOSED);
    }
}

static void send_new(struct vb_exchange *exchange, uint16_t kind, const struct vb_cm_message *given)
{
    const enum vb_exchange_state state = exchange->state;
    if (kind == UMAD_CM_ATTR_DREQ) {
        exchange->transaction = (uint64_t)exchange->local_id << 32 | kind;
    }
    struct vb_cm_mad mad = {
        .transaction = exchange->transaction,
        .local_id = exchange->local_id,
        .remote_id = exchange->remote_id,
        .guid = vb_fabric_adapter(all.carrier->editor->fabric, exchange->ends.near)->node_guid,
        .subject = state == VB_EXCHANGE_REQUEST_RECEIVED ? VB_CM_ABOUT_REQUEST
                   : state == VB_EXCHANGE_REPLY_RECEIVED ? VB_CM_ABOUT_REPLY
                                                         : VB_CM_ABOUT_OTHER,
        .message = *given};
    struct vb_cm_message *message = &mad.message;
    message->kind = kind;
    message->service_id = exchange->service_id;
    if (kind == UMAD_CM_ATTR_DREQ) {
        message->terms.qp_num = exchange->peer_qp;
    } else if (state == VB_EXCHANGE_LOOKUP_RECEIVED) {
        message->kind = UMAD_CM_ATTR_SIDR_REP;
        message->reason = kind == UMAD_CM_ATTR_REP                   ? 0
                          : given->reason == VB_CM_REJECT_NO_SERVICE ? VB_CM_LOOKUP_UNSUPPORTED
                                                                     : VB_CM_LOOKUP_REJECTED;
    }
    vb_carrier_send(all.carrier, &exchange->ends, &mad);
    if (kind != UMAD_CM_ATTR_MRA) {
        exchange->last = mad;
    }
}

/* `own` is what to send, and `heard` what to tell. */
static void take_step(struct vb_exchange *exchange, struct vb_exchange_step step,
                      const struct vb_cm_message *own, struct vb_cm_message heard)
{
    if (step.send != 0) {
        send_new(exchange, step.send, own);
    } else if (step.repeats) {
        vb_carrier_send(all.carrier, &exchange->ends, &exchange->last);
    }
    if (step.tell != 0) {
        /* This fails only when the program is gone, which its hang-up then tells. */
        heard.kind = step.tell;
        send(exchange->program.descriptor, &heard, sizeof heard, MSG_NOSIGNAL);
    }
    if (step.next != exchange->state) {
        enter(exchange, step.next);
    }
}

/* Gives it an id, and lets datagrams find it. A requester needs no `request_id`. */
static bool enlist(struct vb_exchange *exchange, const struct vb_cm_ends *ends, bool is_requester,
                   uint32_t request_id)
{
    all.last_id += all.last_id == UINT32_MAX ? 2 : 1;
    exchange->ends = *ends;
    exchange->key = (struct vb_exchange_key){ends->near, ends->far,
                                             is_requester ? all.last_id : request_id, is_requester};
    void **entry = tsearch(&exchange->key, &all.tree, compare);
    exchange->local_id = entry != NULL && *entry == &exchange->key ? all.last_id : 0;
    return exchange->local_id != 0;
}

static bool begin_request(struct vb_exchange *exchange, const struct vb_cm_message *request)
{
    const struct vb_fabric *fabric = all.carrier->editor->fabric;
    const struct vb_cm_ends ends = {vb_adapter_with_gid(fabric, &request->path.sgid),
                                    vb_adapter_with_gid(fabric, &request->path.dgid),
                                    request->path.sgid, request->path.dgid};
    if ((request->kind != UMAD_CM_ATTR_REQ && request->kind != UMAD_CM_ATTR_SIDR_REQ) ||
        ends.near == VB_NO_ADAPTER || ends.far == VB_NO_ADAPTER ||
        !enlist(exchange, &ends, true, 0)) {
        return false;
    }
    exchange->transaction = (uint64_t)exchange->local_id << 32 | request->kind;
    exchange->service_id = request->service_id;
    return true;
}

static void hear_program(struct vb_watch *watch)
{
    struct vb_exchange *exchange = VB_CONTAINER(watch, struct vb_exchange, program);
    struct vb_cm_message message;
    ssize_t length = recv(watch->descriptor, &message, sizeof message, 0);
    if (length < 0 && (errno == EAGAIN || errno == ECONNRESET)) {
        return; /* A reset is reported ahead of what the program last sent. */
    }
    if (length != sizeof message ||
        (exchange->state == VB_EXCHANGE_NEW && !begin_request(exchange, &message))) {
        /* Linux withdraws an unanswered request with the reason "timeout". */
        const bool withdraws = exchange->state == VB_EXCHANGE_REQUEST_SENT;
        message = (struct vb_cm_message){VB_EXCHANGE_HANG_UP,
                                         .reason = withdraws ? VB_CM_REJECT_TIMEOUT
                                                             : VB_CM_REJECT_CONSUMER};
    }
    take_step(exchange, vb_exchange_on_program(exchange->state, message.kind), &message, message);
}

static struct vb_exchange *make(void)
{
    struct vb_exchange *exchange = calloc(1, sizeof *exchange);
    if (exchange != NULL) {
        exchange->program = (struct vb_watch){-1, hear_program};
        exchange->retry.expired = retry;
        vb_list_init(&exchange->in_fading);
        fade(exchange);
    }
    return exchange;
}

bool vb_exchange_attach(struct vb_exchange *exchange, int socket)
{
    exchange->program.descriptor = socket;
    if (!vb_watch_start(all.carrier->loop, &exchange->program)) {
        vb_watch_close(all.carrier->loop, &exchange->program);
        return false;
    }
    stop_fading(exchange);
    return true;
}

void vb_exchange_await_request(int socket)
{
    struct vb_exchange *exchange = make();
    if (exchange == NULL) {
        close(socket);
        return;
    }
    vb_exchange_attach(exchange, socket);
}

struct vb_exchange *vb_exchange_new(const struct vb_cm_ends *ends, const struct vb_cm_mad *request)
{
    struct vb_exchange *exchange = make();
    if (exchange == NULL || !enlist(exchange, ends, false, request->local_id)) {
        return NULL;
    }
    exchange->remote_id = request->local_id;
    exchange->transaction = request->transaction;
    exchange->service_id = request->message.service_id;
    return exchange;
}

static struct vb_exchange *find(const struct vb_cm_ends *ends, uint32_t id, bool is_requester)
{
    const struct vb_exchange_key key = {ends->near, ends->far, id, is_requester};
    void **entry = tfind(&key, &all.tree, compare);
    return entry != NULL ? VB_CONTAINER(*entry, struct vb_exchange, key) : NULL;
}

struct vb_exchange *vb_exchange_find(const struct vb_cm_ends *ends, const struct vb_cm_mad *mad)
{
    struct vb_exchange *own = find(ends, mad->remote_id, true);
    if (own != NULL && (own->remote_id == 0 || own->remote_id == mad->local_id)) {
        return own;
    }
    own = find(ends, mad->local_id, false);
    return own != NULL && (mad->remote_id == 0 || mad->remote_id == own->local_id) ? own : NULL;
}

void vb_exchange_hear(struct vb_exchange *exchange, const struct vb_cm_mad *mad)
{
    struct vb_cm_message heard = mad->message;
    if (heard.kind == UMAD_CM_ATTR_SIDR_REP && exchange->state == VB_EXCHANGE_LOOKUP_SENT) {
        heard.kind = heard.reason == 0 ? UMAD_CM_ATTR_REP : UMAD_CM_ATTR_REJ;
        heard.reason = heard.reason == VB_CM_LOOKUP_UNSUPPORTED ? VB_CM_REJECT_NO_SERVICE
                                                                : VB_CM_REJECT_CONSUMER;
    }
    const struct vb_exchange_step step = vb_exchange_on_peer(exchange->state, heard.kind);
    if (step.tell == UMAD_CM_ATTR_REQ || step.tell == UMAD_CM_ATTR_REP) {
        exchange->remote_id = mad->local_id;
        exchange->peer_qp = heard.terms.qp_num;
    } else if (heard.kind == UMAD_CM_ATTR_DREQ) {
        exchange->transaction = mad->transaction;
    }
    take_step(exchange, step, &(struct vb_cm_message){0}, heard);
}

void vb_exchange_refuse(struct vb_exchange *exchange, uint16_t kind, enum vb_cm_reason reason)
{
    const struct vb_cm_message refusal = {UMAD_CM_ATTR_REJ, .reason = reason};
    exchange->state = vb_exchange_on_peer(exchange->state, kind).next;
    take_step(exchange, vb_exchange_on_program(exchange->state, refusal.kind), &refusal, refusal);
}
