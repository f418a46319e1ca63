#include "live/adapter/diagnosis.h"

#include "live/adapter/dynamic.h"
#include "live/adapter/route.h"
#include "live/adapter/send_queue.h"
#include "transport/names.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

static bool blame_bounds(const char *key, const char *use, struct ibv_sge range,
                         struct vb_grant grant)
{
    if (range.addr < grant.iova) {
        return vb_blame("%s covers %" PRIu64 " bytes from %#" PRIx64 ", and this %s starts %" PRIu64
                        " before them",
                        key, grant.length, grant.iova, use, grant.iova - range.addr);
    }
    return vb_blame("%s covers %" PRIu64 " bytes, and this %s ends %" PRIu64 " past it", key,
                    grant.length, use, range.addr - grant.iova + range.length - grant.length);
}

bool vb_diagnose_key(const char *key, const char *use, struct ibv_sge range,
                     struct vb_key_user user, unsigned needed)
{
    struct vb_place place;
    if (range.length == 0 ||
        vb_key_follow(range.lkey, user, range.addr, range.length, needed, &place) != NULL) {
        return true;
    }
    const uint32_t host = vb_process_record(vb_self.arena, user.process)->host;
    const struct vb_key_record *record = vb_key_record(vb_self.arena, range.lkey);
    const struct vb_grant grant = {record->iova, record->length, record->access};
    struct vb_phrase name;
    snprintf(name.text, sizeof name.text, "%s %#x on %s", key, range.lkey,
             vb_fabric_host(vb_self.fabric, host)->name);
    if (range.lkey == 0 || atomic_load(&record->key) != range.lkey) {
        const bool is_stale = record->owner == user.process && vb_key_of(record) == range.lkey;
        return vb_blame("%s %s", name.text,
                        !is_stale                       ? "is not a registered key"
                        : record->kind == VB_KEY_REGION ? "has been deregistered"
                                                        : "is of a window that is not bound");
    }
    if (record->owner != user.process || record->pd != user.pd) {
        return vb_blame("%s belongs to another %s than the queue", name.text,
                        record->owner != user.process ? "process" : "protection domain");
    }
    if (!vb_key_is_open_to(record, user)) {
        return user.qpn == 0
                   ? vb_blame("%s is of a window, which only peers may use", name.text)
                   : vb_blame("%s is of a window bound to QP %#x", name.text, record->bound_qpn);
    }
    if (vb_grant_allows(grant, range.addr, range.length, 0)) {
        return vb_blame("%s lacks %s", name.text,
                        vb_bits_phrase(needed & ~grant.access, vb_access_name).text);
    }
    return blame_bounds(name.text, use, range, grant);
}

static struct vb_phrase address_of(const struct vb_heading *heading)
{
    struct vb_phrase phrase;
    char gid[INET6_ADDRSTRLEN];
    inet_ntop(AF_INET6, &heading->dgid, gid, sizeof gid);
    if (vb_fabric_is_ethernet(vb_self.fabric)) {
        snprintf(phrase.text, sizeof phrase.text, "GID %s", gid);
    } else {
        snprintf(phrase.text, sizeof phrase.text, "LID %u%s%s", heading->dlid,
                 heading->is_global != 0 ? " and GID " : "", heading->is_global != 0 ? gid : "");
    }
    return phrase;
}

bool vb_blame_route(const struct vb_heading *heading, const struct vb_route *route)
{
    static const char *const ends[] = {
        [VB_ROUTE_DELIVERED] = "has that address, but is not the adapter that is meant",
        [VB_ROUTE_PORT_DOWN] = "is not active",
        [VB_ROUTE_NO_LANE] = "has no lane for the service level",
        [VB_ROUTE_NO_ENTRY] = "is on a switch that knows no way there",
        [VB_ROUTE_WRONG_ADDRESS] = "is where packets arrive, and has another address",
        [VB_ROUTE_LOOP] = "is in a routing loop",
    };
    if (!vb_is_explaining) {
        return false;
    }
    const struct vb_fabric *fabric = vb_self.fabric;
    const struct vb_graph graph = vb_fabric_graph(fabric);
    char port[VB_PORT_NAME_MAX];
    return vb_blame("no route from %s to %s: %s %s",
                    vb_adapter_phrase(vb_port_state(fabric, heading->port)->adapter).text,
                    address_of(heading).text,
                    vb_graph_port_name(&graph, vb_cable_port(fabric, route->port), port),
                    ends[route->end]);
}

static const char *use_of(const struct ibv_send_wr *request)
{
    switch (vb_remote_access_for(request->opcode)) {
    case IBV_ACCESS_REMOTE_WRITE:
        return "write";
    case IBV_ACCESS_REMOTE_READ:
        return "read";
    case IBV_ACCESS_REMOTE_ATOMIC:
        return "atomic";
    default:
        return "send";
    }
}

static void diagnose_buffers(const struct ibv_send_wr *request, const char *use, uint32_t pd,
                             bool written)
{
    const struct vb_key_user user = {.process = vb_self.id, .pd = pd};
    for (int i = 0; i < request->num_sge; i++) {
        if (!vb_diagnose_key("lkey", use, request->sg_list[i], user,
                             written ? IBV_ACCESS_LOCAL_WRITE : 0)) {
            return;
        }
    }
    vb_blame("its buffer is registered, but has been unmapped or protected");
}

void vb_explain_receive(const struct vb_completion_header *header, uint64_t wr_id,
                        const struct ibv_sge *sges, uint32_t count, uint32_t pd)
{
    const struct ibv_send_wr list = {.sg_list = (struct ibv_sge *)sges, .num_sge = (int)count};
    /* A rendezvous that failed at its sender has been explained as the read that it was. */
    if (!vb_is_explaining || header->status == IBV_WC_WR_FLUSH_ERR ||
        (header->status >= IBV_WC_REM_INV_REQ_ERR && header->status <= IBV_WC_RNR_RETRY_EXC_ERR)) {
        return;
    }
    if (header->status == IBV_WC_LOC_LEN_ERR) {
        vb_blame("it holds %" PRIu64 " bytes, and the message has at least %u%s",
                 vb_request_length(&list), header->length,
                 (header->marks & VB_MARK_DATAGRAM) != 0 ? ", with the 40 of a GRH" : "");
    } else if (header->status == IBV_WC_LOC_PROT_ERR) {
        diagnose_buffers(&list, "receive", pd, true);
    } else if ((header->wc_flags & IBV_WC_WITH_INV) != 0) {
        vb_blame("the sender asked to invalidate rkey %#x, which is no type 2 window bound here",
                 header->immediate);
    } else {
        vb_blame("the sender's %s", header->status == IBV_WC_LOC_ACCESS_ERR
                                        ? "write was denied by its rkey"
                                        : "own buffer was not readable");
    }
    vb_explain("%s, receive with wr_id %" PRIu64 ": %s",
               vb_qp_phrase(header->qpn, vb_qp_record(vb_self.arena, header->qpn)->adapter).text,
               wr_id, vb_status_name(header->status));
}

static void diagnose_length(const struct vb_qp *qp, const struct ibv_send_wr *request)
{
    const bool is_atomic = vb_remote_access_for(request->opcode) == IBV_ACCESS_REMOTE_ATOMIC;
    vb_blame("it has %" PRIu64 " bytes, and %s %u", vb_request_length(request),
             is_atomic                ? "an atomic needs exactly"
             : qp->type == IBV_QPT_UD ? "a datagram holds at most"
                                      : "a message holds at most",
             is_atomic                ? VB_ATOMIC_BYTES
             : qp->type == IBV_QPT_UD ? vb_mtu_bytes(IBV_MTU_4096)
                                      : VB_MAX_MESSAGE);
}

/* A request that has been answered, and who answered it. */
struct inquiry {
    const struct vb_qp *qp;
    const struct ibv_send_wr *request;
    struct vb_qp_record *peer;
    const char *peer_name;
    unsigned needed;
    uint32_t length;
};

static void diagnose_access(const struct inquiry *inquiry)
{
    const struct ibv_send_wr *request = inquiry->request;
    const struct vb_qp_record *holder =
        inquiry->qp->type == IBV_QPT_XRC_SEND
            ? vb_qp_record(vb_self.arena, request->qp_type.xrc.remote_srqn)
            : inquiry->peer;
    const struct ibv_sge range = {request->wr.rdma.remote_addr, inquiry->length,
                                  inquiry->needed == IBV_ACCESS_REMOTE_ATOMIC
                                      ? request->wr.atomic.rkey
                                      : request->wr.rdma.rkey};
    const struct vb_key_user user = {holder->owner, holder->pd, inquiry->qp->attr.dest_qp_num};
    if (inquiry->qp->type == VB_QPT_DCI && !vb_dc_key_fits(request, holder)) {
        vb_blame("DC key %#" PRIx64 " is not that of %s", vb_request_dc_address(request).key,
                 inquiry->peer_name);
    } else if (vb_diagnose_key("rkey", use_of(request), range, user, inquiry->needed)) {
        vb_blame("the memory of rkey %#x, behind %s, has been unmapped or protected", range.lkey,
                 inquiry->peer_name);
    }
}

static void diagnose_validity(const struct inquiry *inquiry)
{
    const char *peer = inquiry->peer_name;
    const uint64_t address = inquiry->request->wr.atomic.remote_addr;
    const uint32_t srq = inquiry->request->qp_type.xrc.remote_srqn;
    struct vb_target receiver;
    if (inquiry->qp->type == IBV_QPT_XRC_SEND &&
        !vb_target_find_xrc_receiver(&(struct vb_target){.record = inquiry->peer}, srq,
                                     &receiver)) {
        vb_blame("the XRC domain of %s has no shared receive queue %#x", peer, srq);
        return;
    }
    switch (vb_request_fault(vb_record_limits(inquiry->peer), inquiry->needed, address,
                             inquiry->length, inquiry->qp->attr.path_mtu)) {
    case VB_REQUEST_MTUS_DIFFER:
        vb_blame("path_mtu is %u here, and %u at %s", vb_mtu_bytes(inquiry->qp->attr.path_mtu),
                 vb_mtu_bytes(inquiry->peer->path_mtu), peer);
        break;
    case VB_REQUEST_READS_ARE_OFF:
        vb_blame("%s has max_dest_rd_atomic 0", peer);
        break;
    case VB_REQUEST_IS_MISALIGNED:
        vb_blame("an atomic's address must be a multiple of 8, and is %#" PRIx64, address);
        break;
    case VB_REQUEST_LACKS_RIGHT:
        vb_blame("%s lacks %s in its qp_access_flags", peer,
                 vb_bits_phrase(inquiry->needed, vb_access_name).text);
        break;
    default:
        vb_blame("its %u bytes do not fit the receive that %s had posted", inquiry->length, peer);
    }
}

static void diagnose_answer(const struct vb_qp *qp, const struct ibv_send_wr *request,
                            enum ibv_wc_status status)
{
    const uint32_t adapter =
        vb_heading_addressee(vb_record_heading(qp->record), qp->record->adapter);
    const struct vb_phrase name = vb_qp_phrase(qp->attr.dest_qp_num, adapter);
    const struct inquiry inquiry = {qp,
                                    request,
                                    vb_qp_record(vb_self.arena, qp->attr.dest_qp_num),
                                    name.text,
                                    vb_remote_access_for(request->opcode),
                                    (uint32_t)vb_request_length(request)};
    if (status == IBV_WC_RNR_RETRY_EXC_ERR) {
        vb_blame("%s had no receive posted", name.text);
    } else if (status == IBV_WC_REM_OP_ERR) {
        vb_blame("the receive that %s had posted has a bad lkey or buffer", name.text);
    } else if (vb_adapter_is_remote(vb_self.fabric, adapter) ||
               atomic_load(&inquiry.peer->number) != qp->attr.dest_qp_num) {
        vb_blame("%s refused it, and is gone or on another machine", name.text);
    } else if (status == IBV_WC_REM_ACCESS_ERR) {
        diagnose_access(&inquiry);
    } else {
        diagnose_validity(&inquiry);
    }
}

static void diagnose_silence(struct vb_qp *qp, const struct ibv_send_wr *request)
{
    const struct vb_heading *heading = vb_record_heading(qp->record);
    const uint32_t adapter = vb_heading_addressee(heading, qp->record->adapter);
    const struct vb_phrase peer = vb_qp_phrase(qp->attr.dest_qp_num, adapter);
    const struct vb_target *target = &qp->route.target;
    struct vb_route way;
    const bool arrives = vb_heading_trace(vb_self.fabric, heading, &way);
    if (arrives && vb_adapter_is_remote(vb_self.fabric, adapter)) {
        vb_blame("%s, on another machine, did not answer", peer.text);
        return;
    }
    const bool is_found = vb_qp_find_route(qp, 0);
    const uint32_t process = is_found ? target->visit.process : qp->route.first_peer_process;
    if (arrives && process != 0 && !vb_process_is_alive(vb_self.arena, process)) {
        vb_blame("the process of %s has ended", peer.text);
    } else if (!is_found) {
        return;
    } else if (vb_route_is_impaired(vb_self.fabric, &way)) {
        vb_blame("the route to %s crosses a link that `link drop` has impaired", peer.text);
    } else if (!vb_qp_fits_links(qp, vb_request_length(request))) {
        vb_blame("path_mtu is %u, and a link on the way to %s carries only %u",
                 vb_mtu_bytes(qp->attr.path_mtu), peer.text, qp->route.longest);
    } else if (!vb_qp_is_in_sequence(qp)) {
        vb_blame("it has PSN %u, and %s expects %u", qp->sends.next_psn, peer.text,
                 atomic_load(&target->record->expected_psn));
    } else {
        vb_blame("%s did not answer in time: its process was stopped, or it was not yet ready",
                 peer.text);
    }
}

static void diagnose(struct vb_qp *qp, const struct ibv_send_wr *request, enum ibv_wc_status status)
{
    switch (status) {
    case IBV_WC_LOC_PROT_ERR:
        diagnose_buffers(request, use_of(request), qp->pd_id,
                         vb_access_is_answered(vb_remote_access_for(request->opcode)));
        break;
    case IBV_WC_LOC_LEN_ERR:
        diagnose_length(qp, request);
        break;
    case IBV_WC_LOC_QP_OP_ERR:
        vb_blame("%s has no such operation", vb_qp_type_name(qp->type));
        break;
    case IBV_WC_MW_BIND_ERR:
        break; /* It is local, and was noted a moment ago. */
    case IBV_WC_RETRY_EXC_ERR:
        diagnose_silence(qp, request);
        break;
    case IBV_WC_RNR_RETRY_EXC_ERR:
    case IBV_WC_REM_OP_ERR:
    case IBV_WC_REM_ACCESS_ERR:
    case IBV_WC_REM_INV_REQ_ERR:
        diagnose_answer(qp, request, status);
        break;
    default:
        vb_blame("the adapter could not carry it out");
    }
}

static void say(const struct vb_qp *qp, const struct ibv_send_wr *request, const char *outcome)
{
    vb_explain("%s, %s with wr_id %" PRIu64 ": %s",
               vb_qp_phrase(qp->number, qp->record->adapter).text, vb_opcode_name(request->opcode),
               request->wr_id, outcome);
}

void vb_explain_request(struct vb_qp *qp, const struct ibv_send_wr *request,
                        enum ibv_wc_status status)
{
    if (vb_is_explaining) {
        diagnose(qp, request, status);
        say(qp, request, vb_status_name(status));
    }
}

void vb_explain_loss(struct vb_qp *qp, const struct ibv_send_wr *request, enum ibv_wc_status status)
{
    if (vb_is_explaining) {
        /* A datagram's cause has been noted. */
        if (qp->type != IBV_QPT_UD) {
            diagnose(qp, request, status);
        }
        say(qp, request, "dropped");
    }
}
