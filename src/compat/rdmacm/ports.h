/* Binding and listening in the hosts' port spaces, which live/fabric/services.h describes. */
#pragma once

#include "compat/rdmacm/address.h"

struct vb_cm_service vb_cm_service_at(const struct sockaddr *address, enum rdma_port_space space);

struct vb_cm_binding {
    struct vb_cm_service service;
    int lock;                   /* -1 when nothing is bound. */
    enum ibv_qp_type listening; /* What the listener serves, or 0. */
};

/* Port 0 picks a free one. Shared bindings exclude only those that are not. */
int vb_cm_port_bind(struct vb_cm_binding *binding, struct vb_cm_service service, bool shared);
void vb_cm_port_release(struct vb_cm_binding *binding);

/* Gives a non-blocking socket. */
int vb_cm_port_listen(struct vb_cm_binding *binding, enum ibv_qp_type type, int *listener);

/* A cell holds the queue pair number of the datagram rsocket that is bound there, or 0. */
int vb_cm_port_publish(const struct vb_cm_binding *binding, uint32_t qp_num);
/* `table` is a descriptor from vb_cm_port_open_table, which gives -1 and errno on failure. */
int vb_cm_port_open_table(uint32_t host, enum rdma_port_space space);
uint32_t vb_cm_port_published(int table, struct vb_cm_service service);
