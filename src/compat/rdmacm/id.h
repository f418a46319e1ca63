/* An rdma_cm id. Whatever takes one needs the library's lock, unless it says otherwise. */
#pragma once

#include "base/list.h"
#include "compat/rdmacm/handshake.h"
#include "compat/rdmacm/path.h"
#include "compat/rdmacm/ports.h"

/* How far an id has come. From VB_CM_CONNECTING on, its handshake state tells the rest. */
enum vb_cm_stage {
    VB_CM_UNBOUND,
    VB_CM_BOUND,
    VB_CM_LISTENING,
    VB_CM_SEEKING_ADDRESS,
    VB_CM_HAS_ADDRESS,
    VB_CM_SEEKING_ROUTE,
    VB_CM_HAS_ROUTE,
    /* A listener has taken its socket, but the program does not know of it until a request comes.
     */
    VB_CM_ARRIVING,
    VB_CM_CONNECTING,
};

struct vb_cm_options {
    uint8_t tos;
    bool reuse_address;
    bool has_family_only;
    bool family_only;
    bool has_ack_timeout;
    uint8_t ack_timeout;
};

struct vb_cm_id {
    struct rdma_cm_id public;
    enum vb_cm_stage stage;
    enum vb_cm_state state;
    struct vb_cm_options options;
    struct vb_cm_binding binding;
    uint32_t peer_host;
    struct ibv_sa_path_rec path;
    struct vb_cm_terms own;
    struct vb_cm_terms peer;

    struct vb_list in_channel;
    bool synchronous; /* The channel is the id's own, and calls wait for their events. */
    bool is_removed;  /* The loss of its device has been reported. */
    unsigned unacknowledged;
    int socket;       /* A listener's or a connection's; or -1. */
    uint32_t watched; /* The epoll events that the channel waits for on the socket. */
    uint64_t deadline_ns;
    struct vb_list in_deadlines;

    struct vb_cm_id *listener; /* While arriving. */
    struct vb_list in_arrivals;
    struct vb_list arrivals;
    struct vb_list groups;

    /* What rdma_create_ep and rdma_resolve_addrinfo keep for later calls. */
    bool makes_queue_pairs;
    struct ibv_qp_init_attr queue_pair_template;
    struct rdma_addrinfo *address_info;
};

static inline struct vb_cm_id *vb_cm_id(struct rdma_cm_id *public)
{
    return VB_CONTAINER(public, struct vb_cm_id, public);
}

static inline bool vb_cm_id_is_datagram(const struct vb_cm_id *id)
{
    return id->public.qp_type == IBV_QPT_UD;
}

/* Without a channel the id is synchronous. NULL and errno on failure. */
struct vb_cm_id *vb_cm_id_new(struct rdma_event_channel *channel, void *context,
                              enum rdma_port_space space, enum ibv_qp_type type);
/* Gives up all that others can see of the id: its socket, port, timer and waiting events. */
void vb_cm_id_retire(struct vb_cm_id *id);
void vb_cm_id_delete(struct vb_cm_id *id);
void vb_cm_id_close_socket(struct vb_cm_id *id);
int vb_cm_id_migrate(struct vb_cm_id *id, struct rdma_event_channel *channel);
int vb_cm_id_attach_device(struct vb_cm_id *id, enum vb_cm_family family);
/* True until vb_cm_id_remove has reported it. */
bool vb_cm_id_has_lost_device(const struct vb_cm_id *id);
int vb_cm_id_remove(struct vb_cm_id *id);
void vb_cm_id_set_path(struct vb_cm_id *id, struct ibv_sa_path_rec path);
