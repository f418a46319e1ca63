#include "daemon/server.h"

#include "base/signals.h"
#include "daemon/accept.h"
#include "daemon/agents/agents.h"
#include "daemon/bring_up.h"
#include "daemon/connections/agent.h"
#include "daemon/faults.h"
#include "daemon/firmware.h"
#include "daemon/lender.h"
#include "daemon/manager/manager.h"
#include "daemon/members.h"
#include "daemon/tunnel.h"
#include "live/shared/counters.h"
#include "live/shared/reclaim.h"
#include "live/shared/tap.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct connection {
    struct vb_watch watch;
    uint32_t process; /* 0 unless it has joined. */
};

static struct {
    struct vb_loop loop;
    struct vb_editor editor;
    struct vb_manager manager; /* Not started with `--sm none`. */
    struct vb_agents *agents;
    struct vb_playback playback;
    struct vb_firmware firmware;
    struct vb_watch listener;
    struct vb_watch signals;
    struct vb_watch lifeline;
    int state_file;
    bool stopping;
    struct vb_members members;
    struct connection *capturer;
    int tap;
    uint32_t captures;
    struct vb_carrier *carrier;
    int *tunnel_sockets; /* NULL on one machine. */
} server;

static bool is_managed(void)
{
    return server.editor.fabric->settings.manager == VB_MANAGER_BUILTIN;
}

static void set_capturer(struct connection *connection)
{
    vb_edit_begin(&server.editor);
    server.capturer = connection;
    server.editor.fabric->capture = connection != NULL ? ++server.captures : 0;
}

static int start_capture(struct connection *connection, int *socket)
{
    if (server.capturer != NULL || *socket < 0) {
        return server.capturer != NULL ? EBUSY : EBADF;
    }
    server.tap = *socket;
    *socket = -1;
    set_capturer(connection);
    vb_tap_use(dup(server.tap), server.captures);
    return 0;
}

static void set_relay(uint32_t process)
{
    vb_edit_begin(&server.editor);
    server.editor.fabric->relay = process;
}

static int appoint_relay(const struct connection *connection, int *socket)
{
    if (server.tunnel_sockets == NULL || server.carrier->relay.descriptor >= 0 ||
        connection->process == 0 || !vb_carrier_join_relay(server.carrier, *socket)) {
        return EINVAL;
    }
    *socket = -1;
    set_relay(connection->process);
    return 0;
}

static void disconnect(struct connection *connection)
{
    if (connection == server.capturer) {
        set_capturer(NULL);
        close(server.tap);
    }
    vb_watch_close(&server.loop, &connection->watch);
    if (connection->process != 0 && connection->process == server.editor.fabric->relay) {
        set_relay(0);
    }
    if (connection->process != 0) {
        vb_members_dismiss(&server.members, connection->process);
    }
    free(connection);
}

static struct vb_usage usage_now(void)
{
    struct vb_usage usage = vb_arena_usage(server.editor.arena, server.members.arena_file);
    usage.daemon_pid = getpid();
    usage.process_slots = server.editor.process_slots;
    usage.processes = vb_members_count(&server.members) - (server.editor.fabric->relay != 0);
    for (size_t i = 0; i < VB_TUNNEL_COUNTERS; i++) {
        usage.tunnel[i] = server.editor.arena->tunnel_counters[i];
    }
    if (is_managed()) {
        usage.routing = vb_tables_engine(server.manager.tables);
        usage.sweeps = server.manager.sweeps;
        usage.moved_entries = server.manager.moved_entries;
        usage.sweep_due = vb_timer_is_set(&server.manager.timer);
    }
    return usage;
}

/* Gives the descriptor to send with the reply, or -1. What is left in `received` is then closed. */
static int answer(struct connection *connection, const struct vb_request *request, int *received,
                  struct vb_reply *reply)
{
    int descriptor = -1;
    switch (request->kind) {
    case VB_REQUEST_JOIN:
        reply->error = connection->process != 0
                           ? EALREADY
                           : vb_members_admit(&server.members, request->subject, received,
                                              &connection->process);
        reply->process = connection->process;
        return reply->error == 0 ? server.members.arena_file : -1;
    case VB_REQUEST_MEMORY:
        descriptor = vb_members_memory(&server.members, request->subject);
        reply->error = descriptor < 0 ? ESRCH : 0;
        return descriptor;
    case VB_REQUEST_STATE:
        return server.state_file;
    case VB_REQUEST_COUNTERS:
        if (request->subject < server.editor.fabric->adapter_count) {
            reply->counters = vb_counters_of_port(
                server.editor.arena, server.editor.fabric,
                vb_fabric_adapter(server.editor.fabric, request->subject)->port);
            vb_hw_counters_read(server.editor.arena, request->subject, reply->hw_counters);
        } else {
            reply->error = ENODEV;
        }
        break;
    case VB_REQUEST_USAGE:
        reply->usage = usage_now();
        break;
    case VB_REQUEST_OBSERVE:
        vb_flows_settle(server.editor.arena, server.editor.fabric);
        reply->usage = usage_now();
        return server.members.arena_file;
    case VB_REQUEST_FAULT:
        reply->error = vb_fault_apply(&server.editor, &request->fault);
        break;
    case VB_REQUEST_CAPTURE:
        reply->error = start_capture(connection, received);
        break;
    case VB_REQUEST_TAP:
        reply->error = server.capturer == NULL ? ENOENT : 0;
        return server.capturer == NULL ? -1 : server.tap;
    case VB_REQUEST_TUNNEL:
        if (server.tunnel_sockets != NULL && request->subject < server.editor.fabric->host_count) {
            descriptor = server.tunnel_sockets[request->subject];
        }
        reply->error = descriptor < 0 ? ENODEV : 0;
        return descriptor;
    case VB_REQUEST_RELAY:
        reply->error = appoint_relay(connection, received);
        break;
    case VB_REQUEST_SOCKET:
    case VB_REQUEST_SOCKET_TABLE:
        reply->error = *received >= 0 ? EINVAL : vb_lend(request, received);
        return reply->error == 0 ? *received : -1;
    case VB_REQUEST_CONFIGURE:
        reply->error = vb_firmware_configure(&server.firmware, request->subject, request->value);
        break;
    case VB_REQUEST_RESET:
        reply->error = vb_firmware_reset(&server.firmware, request->subject);
        break;
    case VB_REQUEST_STOP:
        server.stopping = true;
        break;
    default:
        reply->error = EOPNOTSUPP;
    }
    return -1;
}

static void serve_request(struct vb_watch *watch)
{
    struct connection *connection = VB_CONTAINER(watch, struct connection, watch);
    struct vb_request request;
    int received = -1;
    if (!vb_packet_receive(watch->descriptor, &request, sizeof request, &received)) {
        if (errno != EAGAIN) {
            disconnect(connection);
        }
        return;
    }
    vb_members_tidy(&server.members);
    struct vb_reply reply = {.usage = {0}};
    const int descriptor = answer(connection, &request, &received, &reply);
    vb_edit_commit(&server.editor);
    if (!vb_packet_send(watch->descriptor, &reply, sizeof reply, descriptor)) {
        disconnect(connection);
    }
    if (received >= 0) {
        close(received);
    }
}

static void accept_caller(struct vb_watch *listener)
{
    const int socket = vb_accept_own_user(listener->descriptor);
    if (socket < 0) {
        return;
    }
    struct connection *connection = malloc(sizeof *connection);
    if (connection != NULL) {
        *connection = (struct connection){.watch = {socket, serve_request}};
    }
    if (connection == NULL || !vb_watch_start(&server.loop, &connection->watch)) {
        close(socket);
        free(connection);
    }
}

static void stop(VB_UNUSED struct vb_watch *watch)
{
    server.stopping = true;
}

static int open_stop_signals(void)
{
    const sigset_t signals = vb_stop_signals();
    sigprocmask(SIG_SETMASK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static bool listen_in(const char *folder, int lifeline, struct vb_error *error)
{
    server.signals = (struct vb_watch){open_stop_signals(), stop};
    server.lifeline = (struct vb_watch){lifeline, stop};
    server.listener = (struct vb_watch){vb_socket_listen(folder, VB_CONTROL_SOCKET), accept_caller};
    if (server.listener.descriptor < 0) {
        return vb_fail_errno(error, "cannot make a socket in %s", folder);
    }
    return (vb_loop_init(&server.loop) && vb_watch_start(&server.loop, &server.listener) &&
            vb_watch_start(&server.loop, &server.signals) &&
            (lifeline < 0 || vb_watch_start(&server.loop, &server.lifeline))) ||
           vb_fail_errno(error, "cannot start the daemon's event loop");
}

static bool make_state(const struct vb_fabric_plan *plan, struct vb_error *error)
{
    uint32_t network = 0;
    struct vb_fabric *fabric = vb_reserve_network(plan, &network, error)
                                   ? vb_bring_up(plan, network, &server.state_file, error)
                                   : NULL;
    if (fabric == NULL ||
        (vb_fabric_spans_machines(fabric) &&
         (server.tunnel_sockets = vb_tunnel_open(fabric, error)) == NULL) ||
        (server.members.arena_file = vb_arena_create(error)) < 0) {
        return false;
    }
    struct vb_arena *arena = vb_arena_map(server.members.arena_file);
    if (arena == NULL) {
        return vb_fail_errno(error, "cannot map the fabric's shared memory (is `ulimit -v` set?)");
    }
    fabric->network_namespace = vb_network_namespace();
    vb_editor_init(&server.editor, fabric, arena);
    server.members.editor = &server.editor;
    vb_edit_power_all(&server.editor);
    return true;
}

static void tell_agents(VB_UNUSED struct vb_manager *manager)
{
    vb_agents_swept(server.agents);
}

static bool start_agents(const char *folder, struct vb_error *error)
{
    const struct vb_agents_setup setup = {.folder = folder,
                                          .loop = &server.loop,
                                          .editor = &server.editor,
                                          .partitions = server.manager.partitions,
                                          .manager = &server.manager};
    server.agents = vb_agents_start(&setup, error);
    server.manager.swept = tell_agents;
    return server.agents != NULL;
}

bool vb_server_start(const char *folder, const struct vb_fabric_plan *plan, int lifeline,
                     struct vb_error *error)
{
    server.manager = (struct vb_manager){
        .loop = &server.loop, .editor = &server.editor, .partitions = &plan->graph.partitions};
    if (!listen_in(folder, lifeline, error) || !make_state(plan, error) ||
        (is_managed() && !vb_manager_start(&server.manager, error)) ||
        !start_agents(folder, error) ||
        (server.carrier = vb_cm_agent_start(folder, &server.loop, &server.editor, error)) == NULL) {
        return false;
    }
    server.firmware =
        (struct vb_firmware){folder, &server.members, is_managed() ? &server.manager : NULL};
    server.playback = (struct vb_playback){
        .loop = &server.loop, .editor = &server.editor, .scenario = &plan->scenario};
    vb_playback_start(&server.playback);
    return true;
}

void vb_server_run(void)
{
    while (!server.stopping) {
        vb_edit_commit(&server.editor);
        vb_loop_turn(&server.loop);
    }
    if (is_managed()) {
        vb_manager_stop(&server.manager);
    }
    const struct vb_fabric *fabric = server.editor.fabric;
    for (uint32_t index = 0; index < fabric->adapter_count; index++) {
        vb_edit_unplugged(&server.editor, vb_fabric_adapter(fabric, index)->cable_port, true);
    }
    set_relay(0);
    vb_edit_commit(&server.editor);
    vb_carrier_dismiss_relay(server.carrier);
}
