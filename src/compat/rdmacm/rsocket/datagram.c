#include "compat/rdmacm/rsocket/datagram.h"

#include "compat/rdmacm/id.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

struct header {
    struct in6_addr source; /* An IPv4 address in its mapped form. */
    uint16_t source_port;
    uint16_t port; /* A killed socket's queue pair number may have passed to another. */
};

struct destination {
    struct ibv_ah *handle; /* NULL until first used. */
    int port_table;
};

struct vb_rs_datagrams {
    uint32_t mtu;
    union vb_cm_address peer;
    struct destination *destinations; /* By host. */
    /* Running totals of datagrams. Slots are used in turn, the receive slots first in memory. */
    uint64_t sent;
    uint64_t arrived;
    uint64_t read;
    uint32_t lengths[]; /* By receive slot, from its start; 0 for a datagram to ignore. */
};

static uint32_t slot_size(const struct vb_rs_datagrams *datagrams)
{
    return (uint32_t)sizeof(struct ibv_grh) + datagrams->mtu;
}

static uint32_t receive_index(const struct vb_rsocket *socket, uint64_t number)
{
    return (uint32_t)(number % vb_rs_setting(socket, VB_RS_RECEIVE_QUEUE));
}

static uint8_t *slot(const struct vb_rsocket *socket, size_t index)
{
    return socket->queues.memory + index * slot_size(socket->datagrams);
}

static int create(struct vb_rsocket *socket)
{
    const uint32_t receives = vb_rs_setting(socket, VB_RS_RECEIVE_QUEUE);
    struct vb_rs_datagrams *datagrams = calloc(1, sizeof *datagrams + receives * sizeof(uint32_t));
    if (datagrams == NULL) {
        return ENOMEM;
    }
    socket->datagrams = datagrams;
    datagrams->destinations =
        calloc(vb_cm_placement()->fabric->host_count, sizeof *datagrams->destinations);
    vb_cm_lock();
    int cause = vb_cm_id_attach_device(vb_cm_id(socket->id), VB_CM_IPV4);
    datagrams->mtu = 128U << vb_cm_path_to(vb_cm_placement()->host, VB_CM_IPV4, 0).mtu;
    vb_cm_unlock();
    if (cause != 0 || datagrams->destinations == NULL) {
        return cause != 0 ? cause : ENOMEM;
    }
    const size_t slots = receives + vb_rs_setting(socket, VB_RS_SEND_QUEUE);
    cause = vb_rs_queues_create(socket, 0, slots * slot_size(datagrams), 0);
    for (uint32_t index = 0; cause == 0 && index < receives; index++) {
        cause = vb_rs_post_receive(socket, slot(socket, index), slot_size(datagrams));
    }
    return cause != 0 ? cause
                      : vb_cm_port_publish(&vb_cm_id(socket->id)->binding, socket->id->qp->qp_num);
}

int vb_rs_datagrams_open(struct vb_rsocket *socket, const struct sockaddr *address)
{
    const union vb_cm_address wildcard = {.ib = {.sib_family = (sa_family_t)socket->domain}};
    if (rdma_bind_addr(socket->id, (struct sockaddr *)(address ? address : &wildcard.any)) != 0) {
        return errno;
    }
    const int cause = create(socket);
    socket->state = cause == 0 ? VB_RS_OPEN : VB_RS_FAILED;
    vb_rs_wake_sleepers(socket);
    return cause;
}

void vb_rs_datagrams_destroy(struct vb_rsocket *socket)
{
    struct vb_rs_datagrams *datagrams = socket->datagrams;
    if (datagrams == NULL) {
        return;
    }
    vb_cm_port_publish(&vb_cm_id(socket->id)->binding, 0);
    const uint32_t hosts = datagrams->destinations ? vb_cm_placement()->fabric->host_count : 0;
    for (uint32_t host = 0; host < hosts; host++) {
        if (datagrams->destinations[host].handle != NULL) {
            ibv_destroy_ah(datagrams->destinations[host].handle);
            close(datagrams->destinations[host].port_table);
        }
    }
    free(datagrams->destinations);
    free(datagrams);
    socket->datagrams = NULL;
}

static int check_reachable(const struct sockaddr *peer)
{
    const bool known = vb_cm_address_host(peer) != VB_CM_NO_HOST;
    return known ? 0 : vb_cm_address_is_on_link(peer) ? EHOSTUNREACH : ENETUNREACH;
}

int vb_rs_datagrams_connect(struct vb_rsocket *socket, const struct sockaddr *peer)
{
    const int cause = check_reachable(peer);
    if (cause == 0) {
        socket->datagrams->peer = vb_cm_address_copy(peer);
    }
    return cause;
}

const struct sockaddr *vb_rs_datagrams_peer(const struct vb_rsocket *socket)
{
    const struct sockaddr *peer = &socket->datagrams->peer.any;
    return peer->sa_family == AF_UNSPEC ? NULL : peer;
}

static struct header header_of(const struct vb_rsocket *socket, uint32_t index)
{
    struct header header;
    memcpy(&header, slot(socket, index) + sizeof(struct ibv_grh), sizeof header);
    return header;
}

static struct sockaddr_in6 source_of(const struct header *header)
{
    return (struct sockaddr_in6){
        .sin6_family = AF_INET6,
        .sin6_port = header->source_port,
        .sin6_addr = header->source,
        .sin6_scope_id = IN6_IS_ADDR_LINKLOCAL(&header->source) ? VB_NET_DEVICE_INDEX : 0,
    };
}

static bool is_for_us(const struct vb_rsocket *socket, const struct header *header)
{
    const struct sockaddr *peer = vb_rs_datagrams_peer(socket);
    const struct sockaddr_in6 source = source_of(header);
    const struct sockaddr *sender = (const struct sockaddr *)&source;
    return header->port == rdma_get_src_port(socket->id) &&
           (peer == NULL || (vb_cm_address_host(peer) == vb_cm_address_host(sender) &&
                             vb_cm_address_port(peer) == vb_cm_address_port(sender)));
}

/* Gives back the slots up to the next datagram that the program should see. */
static void recycle(struct vb_rsocket *socket)
{
    struct vb_rs_datagrams *datagrams = socket->datagrams;
    for (; datagrams->read < datagrams->arrived; datagrams->read++) {
        const uint32_t index = receive_index(socket, datagrams->read);
        if (datagrams->lengths[index] != 0) {
            return;
        }
        vb_rs_post_receive(socket, slot(socket, index), slot_size(datagrams));
    }
}

void vb_rs_datagrams_complete(struct vb_rsocket *socket, const struct ibv_wc *completion)
{
    struct vb_rs_datagrams *datagrams = socket->datagrams;
    if (completion->status != IBV_WC_SUCCESS) {
        socket->state = VB_RS_FAILED;
        socket->error = EIO;
    } else if (!vb_rs_is_send(completion)) {
        const uint32_t index = receive_index(socket, datagrams->arrived++);
        const struct header header = header_of(socket, index);
        const bool whole = completion->byte_len >= sizeof(struct ibv_grh) + sizeof header;
        datagrams->lengths[index] = whole && is_for_us(socket, &header) ? completion->byte_len : 0;
        recycle(socket);
    }
}

static bool has_send_slot(const struct vb_rsocket *socket)
{
    return socket->queues.sends_in_flight < vb_rs_setting(socket, VB_RS_SEND_QUEUE);
}

short vb_rs_datagrams_readiness(const struct vb_rsocket *socket)
{
    const struct vb_rs_datagrams *datagrams = socket->datagrams;
    return (short)((datagrams->read < datagrams->arrived ? POLLIN : 0) |
                   (has_send_slot(socket) ? POLLOUT : 0));
}

static int prepare_destination(struct vb_rsocket *socket, uint32_t host)
{
    struct destination *destination = &socket->datagrams->destinations[host];
    if (destination->handle != NULL) {
        return 0;
    }
    if (vb_fabric_host(vb_cm_placement()->fabric, host)->is_remote) {
        return EOPNOTSUPP; /* Its queue pairs' numbers are in a file on its own machine. */
    }
    destination->port_table = vb_cm_port_open_table(host, RDMA_PS_UDP);
    if (destination->port_table < 0) {
        return errno;
    }
    const struct ibv_sa_path_rec path = vb_cm_path_to(host, VB_CM_IPV4, 0);
    struct ibv_ah_attr vector = vb_cm_path_vector(&path);
    destination->handle = ibv_create_ah(socket->id->pd, &vector);
    if (destination->handle == NULL) {
        close(destination->port_table);
        return ENOBUFS;
    }
    return 0;
}

static int post(struct vb_rsocket *socket, struct vb_rs_cursor *from, const struct sockaddr *to,
                struct vb_cm_service service)
{
    struct vb_rs_datagrams *datagrams = socket->datagrams;
    const struct destination *destination = &datagrams->destinations[service.host];
    const uint32_t qp_num = vb_cm_port_published(destination->port_table, service);
    if (qp_num == 0) {
        from->left = 0; /* Nobody is bound there, and the datagram is lost. */
        return 0;
    }
    const union vb_cm_address source = vb_cm_address_towards(to);
    const struct header header = {
        .source = vb_cm_address_in_domain(&source.any, AF_INET6).ipv6.sin6_addr,
        .source_port = rdma_get_src_port(socket->id),
        .port = htobe16(service.port),
    };
    uint8_t *place = slot(socket, vb_rs_setting(socket, VB_RS_RECEIVE_QUEUE) +
                                      datagrams->sent++ % vb_rs_setting(socket, VB_RS_SEND_QUEUE));
    const uint32_t length = (uint32_t)(sizeof header + from->left);
    memcpy(place, &header, sizeof header);
    vb_rs_gather(from, place + sizeof header, from->left);
    const struct ibv_send_wr request = {.opcode = IBV_WR_SEND,
                                        .wr.ud = {destination->handle, qp_num, RDMA_UDP_QKEY}};
    return vb_rs_post_send(socket, request, place, length);
}

int vb_rs_datagrams_send(struct vb_rsocket *socket, struct vb_rs_cursor *from,
                         const struct sockaddr *to)
{
    to = to == NULL ? vb_rs_datagrams_peer(socket) : to;
    if (to == NULL) {
        return EDESTADDRREQ;
    }
    if (from->left > socket->datagrams->mtu - sizeof(struct header)) {
        return EMSGSIZE;
    }
    const struct vb_cm_service service = vb_cm_service_at(to, RDMA_PS_UDP);
    const int cause = service.host == VB_CM_NO_HOST ? check_reachable(to)
                                                    : prepare_destination(socket, service.host);
    if (cause != 0) {
        return cause;
    }
    return has_send_slot(socket) ? post(socket, from, to, service) : EAGAIN;
}

int vb_rs_datagrams_receive(struct vb_rsocket *socket, struct vb_rs_cursor *to, bool peek,
                            struct vb_rs_datagram *datagram)
{
    struct vb_rs_datagrams *datagrams = socket->datagrams;
    if (datagrams->read == datagrams->arrived) {
        return EAGAIN;
    }
    const uint32_t index = receive_index(socket, datagrams->read);
    const struct header header = header_of(socket, index);
    const size_t start = sizeof(struct ibv_grh) + sizeof header;
    *datagram = (struct vb_rs_datagram){source_of(&header), datagrams->lengths[index] - start};
    vb_rs_scatter(to, slot(socket, index) + start, vb_min(datagram->length, to->left));
    if (!peek) {
        datagrams->lengths[index] = 0;
        recycle(socket);
    }
    return 0;
}
