/* One end of a reliable connection, made with verbs alone. The receiver's handle names its queue
 * pair. The sender knocks with datagrams that name its own, until a greeting comes back. */
#pragma once

#include "sharp/nccl/devices.h"

struct vb_nccl_request {
    struct vb_nccl_link *link; /* NULL while it is free. */
    bool is_done;
    int bytes;
};

struct vb_nccl_link {
    struct vb_nccl_device *device;
    struct ibv_pd *domain;
    struct ibv_port_attr port;
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    enum ibv_wc_status failure;
    struct vb_nccl_request requests[NCCL_MAX_REQUESTS];

    /* Until it is connected. */
    struct ibv_cq *door_cq;
    struct ibv_qp *door;
    struct ibv_ah *far_door;
    struct ibv_mr *mat;
    struct ibv_grh header;
    uint64_t knocked_ns;
    bool is_greeted;
};

struct vb_nccl_handle {
    uint32_t qpn;
    uint32_t door_qpn;
    uint16_t lid;
    uint8_t mtu;
    struct vb_nccl_link *caller; /* NCCL gives the sender the same copy at each call. */
};

/* These give NULL or false, and errno, on failure. */
struct vb_nccl_link *vb_nccl_link_listen(struct vb_nccl_device *device,
                                         struct vb_nccl_handle *handle);
bool vb_nccl_link_answer(struct vb_nccl_link *link);
struct vb_nccl_link *vb_nccl_link_call(struct vb_nccl_device *device,
                                       const struct vb_nccl_handle *handle);
bool vb_nccl_link_knock(struct vb_nccl_link *link, const struct vb_nccl_handle *handle);

static inline bool vb_nccl_link_is_connected(const struct vb_nccl_link *link)
{
    return link->door == NULL;
}

/* Marks the requests that have finished, or sets `failure`. */
void vb_nccl_link_poll(struct vb_nccl_link *link);
/* Accepts NULL. */
void vb_nccl_link_close(struct vb_nccl_link *link);
