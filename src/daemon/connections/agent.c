#include "daemon/connections/agent.h"

#include "daemon/accept.h"
#include "daemon/connections/exchange.h"
#include "live/fabric/address.h"
#include "live/fabric/control.h"
#include "live/fabric/services.h"

#include <errno.h>

static struct {
    const char *folder;
    struct vb_carrier carrier;
    struct vb_watch listener;
} agent;

static void accept_program(struct vb_watch *listener)
{
    const int socket = vb_accept_own_user(listener->descriptor);
    if (socket >= 0) {
        vb_exchange_await_request(socket);
    }
}

/* Adds what a datagram leaves to its receiver. */
static void complete_address(union vb_cm_address *address, const union ibv_gid *gid,
                             const struct vb_cm_message *request)
{
    if (address->any.sa_family == AF_IB) {
        memcpy(&address->ib.sib_addr, gid, sizeof *gid);
        address->ib.sib_pkey = request->path.pkey;
        address->ib.sib_sid = htobe64(request->service_id);
        address->ib.sib_sid_mask = UINT64_MAX;
    } else if (address->any.sa_family == AF_INET6 &&
               IN6_IS_ADDR_LINKLOCAL(&address->ipv6.sin6_addr)) {
        address->ipv6.sin6_scope_id = VB_NET_DEVICE_INDEX;
    }
}

static bool has_addresses(uint32_t adapter)
{
    const struct vb_fabric *fabric = agent.carrier.editor->fabric;
    return vb_fabric_host(fabric, vb_fabric_adapter(fabric, adapter)->host)->first_adapter ==
           adapter;
}

/* Gives why no listener may see the request, or 0. */
static enum vb_cm_reason objection_to(const struct vb_cm_ends *ends,
                                      const struct vb_cm_message *request)
{
    const struct vb_fabric *fabric = agent.carrier.editor->fabric;
    const struct vb_adapter *near = vb_fabric_adapter(fabric, ends->near);
    if (vb_adapter_with_gid(fabric, &request->path.sgid) != ends->far ||
        vb_adapter_with_gid(fabric, &request->path.dgid) != ends->near) {
        return VB_CM_REJECT_INVALID_GID;
    }
    if (request->kind == UMAD_CM_ATTR_REQ &&
        (request->path.mtu == 0 || request->path.mtu > vb_adapter_port(near)->mtu)) {
        return VB_CM_REJECT_INVALID_MTU;
    }
    return has_addresses(ends->near) && has_addresses(ends->far) && request->service_id >> 32 == 0
               ? 0
               : VB_CM_REJECT_NO_SERVICE;
}

/* A request that must wait is left for its next copy. */
static void find_listener(struct vb_exchange *exchange, struct vb_cm_mad mad)
{
    const struct vb_cm_ends *ends = &exchange->ends;
    struct vb_cm_message *request = &mad.message;
    if (request->kind == UMAD_CM_ATTR_SIDR_REQ) {
        request->path.sgid = ends->far_gid;
        request->path.dgid = ends->near_gid;
    }
    complete_address(&request->source, &request->path.sgid, request);
    complete_address(&request->destination, &request->path.dgid, request);
    const struct vb_cm_service service = {
        .host = vb_fabric_adapter(agent.carrier.editor->fabric, ends->near)->host,
        .space = (uint16_t)(request->service_id >> 16),
        .port = (uint16_t)request->service_id,
        .family = vb_cm_family_of(request->destination.any.sa_family)};
    const enum vb_cm_reason objection = objection_to(ends, request);
    if (objection != 0) {
        vb_exchange_refuse(exchange, request->kind, objection);
        return;
    }
    int socket = -1;
    const int cause = vb_cm_service_connect(agent.folder, service, request->served_type, &socket);
    if (cause == 0 && vb_exchange_attach(exchange, socket)) {
        vb_exchange_hear(exchange, &mad);
    } else if (cause == ECONNREFUSED &&
               !vb_cm_service_may_yet_listen(agent.folder, service, request->served_type,
                                             exchange->since_ns)) {
        vb_exchange_refuse(exchange, request->kind, VB_CM_REJECT_NO_SERVICE);
    }
}

/* The sender waits for an answer about a connection that is forgotten here. */
static void answer_stray(const struct vb_cm_ends *ends, const struct vb_cm_mad *stray)
{
    const bool is_reply = stray->message.kind == UMAD_CM_ATTR_REP;
    const struct vb_cm_mad answer = {.transaction = stray->transaction,
                                     .local_id = stray->remote_id,
                                     .remote_id = stray->local_id,
                                     .subject = VB_CM_ABOUT_REPLY,
                                     .message = {is_reply ? UMAD_CM_ATTR_REJ : UMAD_CM_ATTR_DREP,
                                                 .reason = VB_CM_REJECT_INVALID_ID}};
    if (is_reply || stray->message.kind == UMAD_CM_ATTR_DREQ) {
        vb_carrier_send(&agent.carrier, ends, &answer);
    }
}

static void receive(const struct vb_cm_ends *ends, const struct vb_cm_mad *mad)
{
    const bool is_request =
        mad->message.kind == UMAD_CM_ATTR_REQ || mad->message.kind == UMAD_CM_ATTR_SIDR_REQ;
    struct vb_exchange *exchange = vb_exchange_find(ends, mad);
    if (exchange == NULL && is_request) {
        exchange = vb_exchange_new(ends, mad);
    }
    if (exchange == NULL) {
        answer_stray(ends, mad);
    } else if (is_request && exchange->state == VB_EXCHANGE_NEW) {
        find_listener(exchange, *mad);
    } else {
        vb_exchange_hear(exchange, mad);
    }
}

struct vb_carrier *vb_cm_agent_start(const char *folder, struct vb_loop *loop,
                                     struct vb_editor *editor, struct vb_error *error)
{
    agent.folder = folder;
    agent.carrier = (struct vb_carrier){.loop = loop, .editor = editor, .receive = receive};
    agent.listener =
        (struct vb_watch){vb_socket_listen(folder, VB_CM_AGENT_SOCKET), accept_program};
    vb_carrier_init(&agent.carrier);
    vb_exchanges_init(&agent.carrier);
    if (agent.listener.descriptor < 0 || !vb_watch_start(loop, &agent.listener)) {
        vb_fail_errno(error, "cannot make the connection manager's socket in %s", folder);
        return NULL;
    }
    return &agent.carrier;
}
