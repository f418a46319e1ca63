#include "daemon/server.h"

#include "live/shared/counters.h"
#include "live/shared/reclaim.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

struct member {
    uint32_t id; /* 0: the slot is free. */
    int socket;  /* -1: the process has gone, but a visitor is still in its memory. */
    int memory;
};

struct server {
    struct vb_server_setup setup;
    int epoll;
    int spare; /* Given up for a moment to turn a caller away when descriptors run out. */
    bool stopping;
    uint32_t joins;
    uint32_t slots_used;
    struct member members[VB_PROCESS_SLOTS];
};

static bool watch(struct server *server, int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = descriptor};
    return epoll_ctl(server->epoll, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

static bool is_present(const struct member *member)
{
    return member->id != 0 && member->socket >= 0;
}

static void alert_all(struct server *server, uint32_t reasons)
{
    for (uint32_t slot = 0; slot < server->slots_used; slot++) {
        if (is_present(&server->members[slot])) {
            vb_process_alert(&server->setup.arena->processes[slot], reasons);
        }
    }
}

static void free_departed_slots(struct server *server)
{
    for (uint32_t slot = 0; slot < server->slots_used; slot++) {
        struct member *member = &server->members[slot];
        if (member->id != 0 && !is_present(member) &&
            !vb_process_has_visitors(server->setup.arena, member->id)) {
            vb_arena_discard(server->setup.arena_file, vb_area_offset(member->id), VB_AREA_BYTES);
            member->id = 0;
        }
    }
}

static struct member *member_on(struct server *server, int socket)
{
    for (uint32_t slot = 0; slot < server->slots_used; slot++) {
        if (server->members[slot].id != 0 && server->members[slot].socket == socket) {
            return &server->members[slot];
        }
    }
    return NULL;
}

static void disconnect(struct server *server, int socket)
{
    struct member *member = member_on(server, socket);
    close(socket);
    if (member == NULL) {
        return;
    }
    if (member->memory >= 0) {
        close(member->memory);
    }
    member->socket = -1;
    vb_reclaim_process(server->setup.arena, server->setup.arena_file, member->id);
    free_departed_slots(server);
    alert_all(server, VB_ATTEND_DEATH);
}

/* Takes over `*memory` on success. */
static int admit(struct server *server, int socket, int *memory, uint32_t *process)
{
    if (member_on(server, socket) != NULL) {
        return EALREADY;
    }
    uint32_t slot = 0;
    while (slot < VB_PROCESS_SLOTS && server->members[slot].id != 0) {
        slot++;
    }
    if (slot == VB_PROCESS_SLOTS) {
        return EUSERS;
    }
    server->slots_used = (uint32_t)vb_max(server->slots_used, slot + 1);
    server->joins = server->joins % (UINT32_MAX >> VB_PROCESS_SLOT_BITS) + 1;
    *process = server->joins << VB_PROCESS_SLOT_BITS | slot;
    server->members[slot] = (struct member){.id = *process, .socket = socket, .memory = *memory};
    *memory = -1;

    struct vb_process_record *record = &server->setup.arena->processes[slot];
    atomic_store(&record->life, 0);
    atomic_store(&record->attention, 0);
    atomic_store(&record->id, *process);
    return 0;
}

static struct vb_usage usage_of(struct server *server)
{
    struct vb_usage usage = vb_arena_usage(server->setup.arena, server->setup.arena_file);
    usage.daemon_pid = getpid();
    for (uint32_t slot = 0; slot < server->slots_used; slot++) {
        usage.processes += is_present(&server->members[slot]);
    }
    return usage;
}

/* Gives the descriptor to send with the reply, or -1. */
static int answer(struct server *server, int socket, struct vb_request request, int *received,
                  struct vb_reply *reply)
{
    const struct member *subject = &server->members[vb_process_slot(request.subject)];
    free_departed_slots(server);

    switch (request.kind) {
    case VB_REQUEST_JOIN:
        reply->error = admit(server, socket, received, &reply->process);
        return reply->error == 0 ? server->setup.arena_file : -1;
    case VB_REQUEST_MEMORY:
        if (subject->id == request.subject && is_present(subject) && subject->memory >= 0) {
            return subject->memory;
        }
        reply->error = ESRCH;
        break;
    case VB_REQUEST_COUNTERS:
        if (request.subject < server->setup.fabric->adapter_count) {
            reply->counters = vb_port_counters_read(server->setup.arena, request.subject);
        } else {
            reply->error = ENODEV;
        }
        break;
    case VB_REQUEST_USAGE:
        reply->usage = usage_of(server);
        break;
    case VB_REQUEST_STOP:
        server->stopping = true;
        break;
    default:
        reply->error = EOPNOTSUPP;
    }
    return -1;
}

static void serve_request(struct server *server, int socket)
{
    struct vb_request request;
    int received = -1;
    if (!vb_packet_receive(socket, &request, sizeof request, &received)) {
        if (errno != EAGAIN) {
            disconnect(server, socket);
        }
        return;
    }
    struct vb_reply reply = {.usage = {0}};
    const int descriptor = answer(server, socket, request, &received, &reply);
    if (received >= 0) {
        close(received);
    }
    if (!vb_packet_send(socket, &reply, sizeof reply, descriptor)) {
        disconnect(server, socket);
    }
}

static void accept_caller(struct server *server)
{
    const int listener = server->setup.listener;
    const int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) {
        if (errno == EMFILE) {
            close(server->spare);
            close(accept(listener, NULL, NULL));
            server->spare = open("/", O_PATH | O_CLOEXEC);
        }
        return;
    }
    /* The folder's mode keeps others out too, but not root, whose memory members would reach. */
    struct ucred caller;
    socklen_t size = sizeof caller;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0 ||
        caller.uid != geteuid() || !watch(server, socket)) {
        close(socket);
    }
}

static int open_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static void take_ports_down(struct server *server)
{
    struct vb_fabric *fabric = server->setup.fabric;
    for (uint32_t index = 0; index < fabric->adapter_count; index++) {
        atomic_store(&vb_fabric_adapter(fabric, index)->active, false);
    }
    atomic_fetch_add(&fabric->epoch, 1);
    alert_all(server, VB_ATTEND_PORTS);
}

void vb_serve(const struct vb_server_setup *setup)
{
    static struct server server;
    server.setup = *setup;
    server.epoll = epoll_create1(EPOLL_CLOEXEC);
    server.spare = open("/", O_PATH | O_CLOEXEC);
    const int signals = open_stop_signals();
    server.stopping = !watch(&server, setup->listener) || !watch(&server, signals) ||
                      (setup->lifeline >= 0 && !watch(&server, setup->lifeline));

    while (!server.stopping) {
        struct epoll_event event;
        if (epoll_wait(server.epoll, &event, 1, -1) != 1) {
            continue;
        }
        if (event.data.fd == setup->listener) {
            accept_caller(&server);
        } else if (event.data.fd == signals || event.data.fd == setup->lifeline) {
            server.stopping = true;
        } else {
            serve_request(&server, event.data.fd);
        }
    }
    take_ports_down(&server);
}
