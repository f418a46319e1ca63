#include "compat/rdmacm/rsocket/poll.h"

#include "base/clock.h"
#include "compat/rdmacm/rsocket/connect.h"
#include "compat/rdmacm/rsocket/datagram.h"
#include "compat/rdmacm/rsocket/stream.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    COMPLETION_BATCH = 32,
    SPIN_US = 20,
    LOOK_INTERVAL_US = 200,
    MOST_LISTENERS = 64,
};

static bool take_completions(struct vb_rsocket *socket)
{
    struct ibv_wc completions[COMPLETION_BATCH];
    bool any = false;
    int count = COMPLETION_BATCH;
    while (count == COMPLETION_BATCH && socket->state != VB_RS_FAILED &&
           socket->queues.cq != NULL) {
        count = ibv_poll_cq(socket->queues.cq, COMPLETION_BATCH, completions);
        for (int i = 0; i < count; i++) {
            socket->queues.sends_in_flight -= vb_rs_is_send(&completions[i]);
            if (socket->stream != NULL) {
                vb_rs_stream_complete(socket, &completions[i]);
            } else {
                vb_rs_datagrams_complete(socket, &completions[i]);
            }
            any = true;
        }
    }
    return any;
}

void vb_rs_progress(struct vb_rsocket *socket)
{
    bool news = take_completions(socket);
    const uint64_t now_ns = vb_now_ns();
    if (socket->state != VB_RS_OPEN || now_ns >= socket->next_look_ns) {
        socket->next_look_ns = now_ns + LOOK_INTERVAL_US * VB_NS_PER_US;
        if (vb_rs_take_events(socket)) {
            take_completions(socket); /* All that a peer wrote is here before its disconnect. */
            news = true;
        }
    }
    if (socket->stream != NULL) {
        vb_rs_stream_settle(socket);
    }
    if (news) {
        socket->changes++;
        vb_rs_wake_sleepers(socket);
    }
}

static short readiness(const struct vb_rsocket *socket)
{
    switch (socket->state) {
    case VB_RS_NEW:
        return socket->type == SOCK_STREAM ? POLLOUT | POLLHUP : POLLOUT;
    case VB_RS_LISTENING:
        return vb_list_is_empty(&socket->accepted) ? 0 : POLLIN;
    case VB_RS_CONNECTING:
        return 0;
    case VB_RS_FAILED:
        return POLLIN | POLLOUT | POLLERR | POLLHUP;
    case VB_RS_CLOSED:
        return POLLNVAL;
    default:
        return socket->stream != NULL ? vb_rs_stream_readiness(socket)
                                      : vb_rs_datagrams_readiness(socket);
    }
}

struct watch {
    struct vb_rsocket *socket; /* NULL for an ordinary descriptor. */
    bool wants_change;         /* Any change since `changes` counts as POLLPRI. */
    uint64_t changes;
    struct vb_rs_sleeper sleeper;
    struct pollfd *system; /* What the kernel is asked on its behalf; or NULL. */
};

struct poller {
    struct pollfd *fds;
    struct watch *watches;
    nfds_t count;
    struct pollfd *system; /* With room for two for each watch, and the alarm. */
    nfds_t system_count;
    int alarm; /* -1 unless asleep. */
    int ready; /* A local variable would not survive the setjmp in pthread_cleanup_push. */
};

static struct pollfd *ask_kernel(struct poller *poller, int fd, short events)
{
    poller->system[poller->system_count] = (struct pollfd){.fd = fd, .events = events};
    return &poller->system[poller->system_count++];
}

static void inspect(struct poller *poller, struct watch *watch, struct pollfd *asked)
{
    struct vb_rsocket *socket = watch->socket;
    struct vb_rs_queues *queues = &socket->queues;
    const bool sleeps = poller->alarm >= 0;
    vb_rs_lock(socket);
    if (socket->state != VB_RS_CLOSED) {
        vb_rs_progress(socket);
    }
    if (sleeps && queues->cq != NULL && !queues->armed) {
        queues->armed = ibv_req_notify_cq(queues->cq, 0) == 0;
        vb_rs_progress(socket); /* What came before the arming raises no event. */
    }
    int ready = readiness(socket);
    ready |= ((ready & POLLIN) != 0 ? POLLRDNORM : 0) | ((ready & POLLOUT) != 0 ? POLLWRNORM : 0);
    asked->revents = (short)(ready & (asked->events | POLLERR | POLLHUP | POLLNVAL));
    if (watch->wants_change) {
        asked->revents = socket->changes != watch->changes || ready == POLLNVAL ? POLLPRI : 0;
    }
    if (sleeps) {
        watch->sleeper.alarm = poller->alarm;
        vb_list_append(&socket->sleepers, &watch->sleeper.link);
        if (queues->cq != NULL) {
            watch->system = ask_kernel(poller, queues->channel->fd, POLLIN);
        }
        if (vb_rs_heeds_channel(socket)) {
            ask_kernel(poller, socket->fd, POLLIN);
        }
    }
    vb_rs_unlock(socket);
}

static void get_up_from(struct watch *watch)
{
    struct vb_rsocket *socket = watch->socket;
    vb_rs_lock(socket);
    vb_list_remove(&watch->sleeper.link);
    socket->next_look_ns = 0;
    struct ibv_cq *cq = NULL;
    void *context = NULL;
    if (watch->system != NULL && watch->system->revents != 0 && socket->queues.cq != NULL &&
        ibv_get_cq_event(socket->queues.channel, &cq, &context) == 0) {
        ibv_ack_cq_events(cq, 1);
        socket->queues.armed = false;
        vb_rs_wake_sleepers(socket); /* They must arm the queue again. */
    }
    vb_rs_unlock(socket);
}

static void get_up(void *sleeping)
{
    struct poller *poller = sleeping;
    const int cause = errno;
    for (nfds_t i = 0; i < poller->count; i++) {
        if (poller->watches[i].socket != NULL) {
            get_up_from(&poller->watches[i]);
        }
    }
    close(poller->alarm);
    poller->alarm = -1;
    errno = cause;
}

/* One look at everything. With an alarm, it then sleeps if nothing is ready. */
static int look(struct poller *poller, uint64_t deadline_ns)
{
    int ready = 0;
    poller->system_count = 0;
    for (nfds_t i = 0; i < poller->count; i++) {
        struct watch *watch = &poller->watches[i];
        watch->system = NULL;
        if (watch->socket == NULL) {
            watch->system = ask_kernel(poller, poller->fds[i].fd, poller->fds[i].events);
        } else {
            inspect(poller, watch, &poller->fds[i]);
            ready += poller->fds[i].revents != 0;
        }
    }
    const bool sleeps = poller->alarm >= 0 && ready == 0;
    if (sleeps) {
        ask_kernel(poller, poller->alarm, POLLIN);
    }
    const uint64_t now_ns = vb_now_ns();
    const struct timespec limit =
        vb_timespec(sleeps && deadline_ns > now_ns ? deadline_ns - now_ns : 0);
    if (poller->system_count > 0 &&
        ppoll(poller->system, poller->system_count,
              sleeps && deadline_ns == VB_NEVER ? NULL : &limit, NULL) < 0) {
        return -1;
    }
    for (nfds_t i = 0; i < poller->count; i++) {
        if (poller->watches[i].socket == NULL) {
            poller->fds[i].revents = poller->watches[i].system->revents;
            ready += poller->fds[i].revents != 0;
        }
    }
    return ready;
}

static int sleep_once(struct poller *poller, uint64_t deadline_ns)
{
    poller->alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (poller->alarm < 0) {
        return -1;
    }
    pthread_cleanup_push(get_up, poller);
    poller->ready = look(poller, deadline_ns);
    pthread_cleanup_pop(true);
    return poller->ready;
}

static int run(struct poller *poller, uint64_t deadline_ns)
{
    const uint64_t spin_until_ns = vb_now_ns() + SPIN_US * VB_NS_PER_US;
    for (;;) {
        int ready = look(poller, 0);
        const uint64_t now_ns = vb_now_ns();
        if (ready == 0 && now_ns >= spin_until_ns && now_ns < deadline_ns) {
            ready = sleep_once(poller, deadline_ns);
        }
        if (ready != 0 || now_ns >= deadline_ns) {
            return ready;
        }
    }
}

static void free_poller(void *finished)
{
    struct poller *poller = finished;
    for (nfds_t i = 0; poller->watches != NULL && i < poller->count; i++) {
        if (poller->watches[i].socket != NULL) {
            vb_rs_release(poller->watches[i].socket);
        }
    }
    free(poller->watches);
    free(poller->system);
}

/* `first` stands for the first descriptor when it names a socket, which may have left the table. */
static int poll_until(struct pollfd *fds, nfds_t count, struct watch first, uint64_t deadline_ns)
{
    struct poller poller = {
        .fds = fds,
        .watches = calloc(count + 1, sizeof(struct watch)),
        .count = count,
        .system = calloc(2 * count + 1, sizeof(struct pollfd)),
        .alarm = -1,
        .ready = -1,
    };
    pthread_cleanup_push(free_poller, &poller);
    if (poller.watches != NULL && poller.system != NULL) {
        for (nfds_t i = first.socket != NULL; i < count; i++) {
            poller.watches[i].socket = vb_rs_find(fds[i].fd);
        }
        if (first.socket != NULL) {
            first.socket->references++;
            poller.watches[0] = first;
        }
        poller.ready = run(&poller, deadline_ns);
    }
    pthread_cleanup_pop(true);
    return poller.ready;
}

static int await_first(struct pollfd *fds, nfds_t count, struct watch first)
{
    vb_rs_unlock(first.socket);
    int cause = poll_until(fds, count, first, VB_NEVER) < 0 ? errno : 0;
    if (cause == EINTR && vb_cm_signals_restart()) {
        cause = 0;
    }
    vb_rs_lock(first.socket);
    return first.socket->state == VB_RS_CLOSED ? EBADF : cause;
}

int vb_rs_await(struct vb_rsocket *socket, short events)
{
    struct pollfd asked = {.events = events};
    return await_first(&asked, 1, (struct watch){.socket = socket});
}

int vb_rs_await_change(struct vb_rsocket *socket)
{
    struct pollfd asked = {0};
    return await_first(
        &asked, 1,
        (struct watch){.socket = socket, .wants_change = true, .changes = socket->changes});
}

int vb_rs_await_connection(struct vb_rsocket *socket)
{
    int listeners[MOST_LISTENERS];
    struct pollfd asked[1 + MOST_LISTENERS] = {{.events = POLLOUT}};
    const size_t count = vb_rs_listeners(listeners, MOST_LISTENERS);
    for (size_t i = 0; i < count; i++) {
        asked[1 + i].fd = listeners[i];
    }
    return await_first(asked, 1 + count, (struct watch){.socket = socket});
}

void vb_rs_drain(struct vb_rsocket *socket)
{
    vb_rs_progress(socket);
    int cause = 0;
    while ((cause == 0 || cause == EINTR) && socket->state == VB_RS_OPEN &&
           socket->queues.sends_in_flight > 0 &&
           (socket->stream == NULL || !socket->stream->peer_gone)) {
        cause = vb_rs_await_change(socket);
    }
}

VB_EXPORT int rpoll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    const uint64_t deadline_ns = timeout < 0 ? VB_NEVER : vb_now_ns() + timeout * VB_NS_PER_MS;
    return poll_until(fds, nfds, (struct watch){0}, deadline_ns);
}
