/* rdma_getaddrinfo, and the endpoints that are made from its results. */
#include "compat/rdmacm/channel.h"
#include "compat/rdmacm/newer.h"
#include "live/fabric/address.h"

#include <netdb.h>
#include <rdma/rdma_verbs.h>
#include <stdlib.h>

enum {
    /* RAI_SA, which is newer than our headers: look in the subnet's service records. */
    FROM_SERVICE_RECORDS = 0x10,
    ENDPOINT_TIMEOUT_MS = 2000,
};

static int keep_address(struct sockaddr **place, socklen_t *length, const void *address,
                        socklen_t size)
{
    *place = malloc(size);
    if (*place == NULL) {
        return vb_cm_result(ENOMEM);
    }
    memcpy(*place, address, size);
    *length = size;
    return 0;
}

static union vb_cm_address as_infiniband(const struct sockaddr *address, enum rdma_port_space space)
{
    const union ibv_gid gid = vb_cm_address_as_gid(address);
    union vb_cm_address native = {.ib = {AF_IB, .sib_pkey = htobe16(VB_DEFAULT_PKEY)}};
    memcpy(&native.ib.sib_addr, &gid, sizeof gid);
    vb_cm_address_set_port(&native.any, space, vb_cm_address_port(address));
    return native;
}

/* Gives getaddrinfo's own codes, or -1 and errno. */
static int look_up(const char *node, const char *service, const struct rdma_addrinfo *hints,
                   struct rdma_addrinfo *info)
{
    const bool datagram = hints->ai_qp_type == IBV_QPT_UD || hints->ai_port_space == RDMA_PS_UDP ||
                          hints->ai_port_space == RDMA_PS_IPOIB;
    const bool passive = (hints->ai_flags & RAI_PASSIVE) != 0;
    const bool numeric = (hints->ai_flags & RAI_NUMERICHOST) != 0;
    const bool native = hints->ai_family == AF_IB && (hints->ai_flags & RAI_FAMILY) != 0 && numeric;
    const struct addrinfo wanted = {
        .ai_flags = (passive ? AI_PASSIVE : 0) | (numeric ? AI_NUMERICHOST : 0),
        .ai_family = native                      ? AF_INET6
                     : hints->ai_family == AF_IB ? AF_UNSPEC
                                                 : hints->ai_family,
        .ai_socktype = datagram ? SOCK_DGRAM : SOCK_STREAM,
    };
    struct addrinfo *found = NULL;
    const int failure = getaddrinfo(node, service, &wanted, &found);
    if (failure != 0) {
        return failure;
    }
    if (info->ai_qp_type == 0) {
        info->ai_qp_type = datagram ? IBV_QPT_UD : IBV_QPT_RC;
    }
    if (info->ai_port_space == 0) {
        info->ai_port_space = datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
    }
    const union vb_cm_address address = native ? as_infiniband(found->ai_addr, info->ai_port_space)
                                               : vb_cm_address_copy(found->ai_addr);
    freeaddrinfo(found);
    info->ai_flags = passive ? RAI_PASSIVE : 0;
    info->ai_family = address.any.sa_family;
    const socklen_t size = vb_cm_address_length(&address.any);
    return passive ? keep_address(&info->ai_src_addr, &info->ai_src_len, &address, size)
                   : keep_address(&info->ai_dst_addr, &info->ai_dst_len, &address, size);
}

VB_EXPORT int rdma_getaddrinfo(const char *node, const char *service,
                               const struct rdma_addrinfo *hints, struct rdma_addrinfo **res)
{
    static const struct rdma_addrinfo no_hints;
    const bool named = node != NULL || service != NULL;
    if (vb_cm_result(named || hints != NULL ? vb_cm_start() : EINVAL) != 0) {
        return -1;
    }
    hints = hints == NULL ? &no_hints : hints;
    if ((hints->ai_flags & FROM_SERVICE_RECORDS) != 0) {
        return vb_cm_result(EOPNOTSUPP);
    }
    struct rdma_addrinfo *info = malloc(sizeof *info);
    if (info == NULL) {
        return -1;
    }
    *info = (struct rdma_addrinfo){
        .ai_flags = hints->ai_flags,
        .ai_family = hints->ai_family,
        .ai_qp_type = hints->ai_qp_type,
        .ai_port_space = hints->ai_port_space,
    };
    int failure = 0;
    if (named) {
        failure = look_up(node, service, hints, info);
    } else if (hints->ai_dst_len > 0) {
        failure = keep_address(&info->ai_dst_addr, &info->ai_dst_len, hints->ai_dst_addr,
                               hints->ai_dst_len);
    }
    if (failure == 0 && info->ai_src_len == 0 && hints->ai_src_len > 0) {
        failure = keep_address(&info->ai_src_addr, &info->ai_src_len, hints->ai_src_addr,
                               hints->ai_src_len);
    }
    if (failure != 0) {
        rdma_freeaddrinfo(info);
        return failure;
    }
    *res = info;
    return 0;
}

VB_EXPORT void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
    while (res != NULL) {
        struct rdma_addrinfo *next = res->ai_next;
        free(res->ai_src_addr);
        free(res->ai_dst_addr);
        free(res->ai_src_canonname);
        free(res->ai_dst_canonname);
        free(res->ai_route);
        free(res->ai_connect);
        free(res);
        res = next;
    }
}

VB_EXPORT int rdma_resolve_addrinfo(struct rdma_cm_id *id, const char *node, const char *service,
                                    const struct rdma_addrinfo *hints)
{
    if (id == NULL) {
        return vb_cm_result(EINVAL);
    }
    struct rdma_addrinfo *info = NULL;
    const int failure = rdma_getaddrinfo(node, service, hints, &info);
    if (failure != 0) {
        return failure == -1 ? -1 : vb_cm_result(ENOENT);
    }
    struct vb_cm_id *self = vb_cm_id(id);
    vb_cm_lock();
    const int cause = self->address_info != NULL
                          ? EBUSY
                          : vb_cm_channel_report(self, VB_CM_EVENT_ADDRINFO_RESOLVED, 0);
    if (cause == 0) {
        self->address_info = info;
    } else {
        rdma_freeaddrinfo(info);
    }
    vb_cm_unlock();
    return vb_cm_complete(id, cause);
}

VB_EXPORT int rdma_query_addrinfo(struct rdma_cm_id *id, struct rdma_addrinfo **info)
{
    if (id == NULL || info == NULL) {
        return vb_cm_result(EINVAL);
    }
    vb_cm_lock();
    *info = vb_cm_id(id)->address_info;
    vb_cm_id(id)->address_info = NULL;
    vb_cm_unlock();
    return vb_cm_result(*info == NULL ? ENOENT : 0);
}

static int prepare_passive(struct vb_cm_id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
                           const struct ibv_qp_init_attr *attr)
{
    if (rdma_bind_addr(&id->public, info->ai_src_addr) != 0) {
        return -1;
    }
    if (pd != NULL) {
        id->public.pd = pd;
    }
    if (attr != NULL) {
        id->makes_queue_pairs = true;
        id->queue_pair_template = *attr;
        id->queue_pair_template.qp_type = id->public.qp_type;
    }
    return 0;
}

static int find_route(struct rdma_cm_id *id, const struct rdma_addrinfo *info)
{
    if (info->ai_route_len == 0) {
        return rdma_resolve_route(id, ENDPOINT_TIMEOUT_MS);
    }
    const int result = rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, info->ai_route,
                                       info->ai_route_len);
    return result != 0 ? result : vb_cm_complete(id, 0);
}

static int prepare_active(struct rdma_cm_id *id, const struct rdma_addrinfo *info,
                          struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
    if (rdma_resolve_addr(id, info->ai_src_addr, info->ai_dst_addr, ENDPOINT_TIMEOUT_MS) != 0 ||
        find_route(id, info) != 0) {
        return -1;
    }
    if (attr == NULL) {
        return 0;
    }
    attr->qp_type = id->qp_type;
    return rdma_create_qp(id, pd, attr);
}

VB_EXPORT int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
                             struct ibv_qp_init_attr *qp_init_attr)
{
    if (vb_cm_result(vb_cm_start()) != 0) {
        return -1;
    }
    vb_cm_lock();
    struct vb_cm_id *made = vb_cm_id_new(NULL, NULL, res->ai_port_space, res->ai_qp_type);
    vb_cm_unlock();
    if (made == NULL) {
        return -1;
    }
    const int result = (res->ai_flags & RAI_PASSIVE) != 0
                           ? prepare_passive(made, res, pd, qp_init_attr)
                           : prepare_active(&made->public, res, pd, qp_init_attr);
    if (result != 0) {
        const int cause = errno;
        rdma_destroy_ep(&made->public);
        return vb_cm_result(cause);
    }
    *id = &made->public;
    return 0;
}

VB_EXPORT void rdma_destroy_ep(struct rdma_cm_id *id)
{
    if (id->qp != NULL) {
        rdma_destroy_qp(id);
    }
    if (id->srq != NULL) {
        rdma_destroy_srq(id);
    }
    rdma_destroy_id(id);
}

VB_EXPORT int rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id)
{
    const struct vb_cm_id *listener = vb_cm_id(listen);
    if (!listener->synchronous || listener->stage != VB_CM_LISTENING) {
        return vb_cm_result(EINVAL);
    }
    vb_cm_acknowledge_held(listen);
    struct rdma_cm_event *event = NULL;
    if (rdma_get_cm_event(listen->channel, &event) != 0) {
        return -1;
    }
    if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST) {
        listen->event = event;
        return vb_cm_result(EINVAL);
    }
    struct rdma_cm_id *caller = event->id;
    caller->event = event;
    struct ibv_qp_init_attr attr = listener->queue_pair_template;
    if (listener->makes_queue_pairs && rdma_create_qp(caller, listen->pd, &attr) != 0) {
        const int cause = errno;
        rdma_destroy_id(caller);
        return vb_cm_result(cause);
    }
    *id = caller;
    return 0;
}
