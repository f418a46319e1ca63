/* An rsocket: an rdma_cm id and its queues behind a descriptor, which is that of the id's event
 * channel. A socket moves only inside the program's calls. Whatever takes one needs its lock,
 * unless it says otherwise. */
#pragma once

#include "base/list.h"
#include "compat/rdmacm/address.h"

#include <pthread.h>
#include <rdma/rsocket.h>

enum vb_rs_state {
    VB_RS_NEW,
    VB_RS_LISTENING,
    VB_RS_CONNECTING,
    VB_RS_ACCEPTING, /* The peer's queue pair is not ready for our data yet. */
    VB_RS_OPEN,      /* A connected stream, or a bound datagram socket. */
    VB_RS_FAILED,    /* It never connected. */
    VB_RS_CLOSED,
};

enum vb_rs_setting {
    VB_RS_SEND_BUFFER,
    VB_RS_RECEIVE_BUFFER,
    VB_RS_SEND_QUEUE,
    VB_RS_RECEIVE_QUEUE,
    VB_RS_INLINE,
    VB_RS_MAPPINGS,
    VB_RS_REUSE_ADDRESS,
    VB_RS_IPV6_ONLY,
    VB_RS_KEEP_ALIVE,
    VB_RS_KEEP_IDLE,
    VB_RS_URGENT_INLINE,
    VB_RS_NO_DELAY,
    VB_RS_MAX_SEGMENT,
    VB_RS_SETTING_COUNT,
};

/* An accepted socket inherits its listener's. */
struct vb_rs_options {
    int settings[VB_RS_SETTING_COUNT];
    struct linger linger;
};

struct vb_rs_queues {
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    bool armed;
    uint8_t *memory;
    size_t size;
    struct ibv_mr *region;
    uint32_t sends_in_flight;
};

/* A thread that sleeps on the socket. Another may take the news that it waits for. */
struct vb_rs_sleeper {
    struct vb_list link;
    int alarm;
};

struct vb_rsocket {
    int fd;
    int domain;
    int type;
    atomic_uint references; /* These keep the structure; rclose frees the rest at once. */
    pthread_mutex_t lock;
    int cancel_state;

    enum vb_rs_state state;
    atomic_bool has_listened; /* May be read without the lock. */
    bool nonblocking;
    int error; /* For SO_ERROR. */
    struct vb_rs_options options;
    void *route; /* From RDMA_ROUTE. */
    size_t route_size;

    struct rdma_cm_id *id;
    uint64_t next_look_ns; /* At the event channel, which costs a system call. */
    struct vb_rs_queues queues;
    uint64_t changes; /* Rises with each batch of completions or events. */
    struct vb_list sleepers;
    struct vb_rs_stream *stream;
    struct vb_rs_datagrams *datagrams;

    struct vb_list accepted; /* A listener's connections that raccept has not given out. */
    struct vb_list in_accepted;
    int accept_room;
};

/* Up to vb_rs_lock, none needs the lock. The first two give NULL and errno on failure.
 * The first three give a reference. */
struct vb_rsocket *vb_rs_new(int domain, int type);
struct vb_rsocket *vb_rs_enter(int fd); /* Returns with the lock. */
struct vb_rsocket *vb_rs_find(int fd);
void vb_rs_release(struct vb_rsocket *socket);
/* Makes the socket known by its descriptor. */
int vb_rs_register(struct vb_rsocket *socket);
/* Closes a socket that is not registered. */
void vb_rs_discard(struct vb_rsocket *socket);
/* Stores the descriptors of up to `room` listeners, and gives their number. */
size_t vb_rs_listeners(int *fds, size_t room);

void vb_rs_lock(struct vb_rsocket *socket);
void vb_rs_unlock(struct vb_rsocket *socket);
/* Undoes vb_rs_enter, and turns an errno value into a public result. */
int vb_rs_leave(struct vb_rsocket *socket, int cause);
void vb_rs_wake_sleepers(struct vb_rsocket *socket);

struct vb_rs_options vb_rs_default_options(void);
/* Copies as much as the program has room for, like getsockname. */
void vb_rs_give_address(const struct sockaddr *address, int domain, struct sockaddr *place,
                        socklen_t *length);
/* EINVAL or EAFNOSUPPORT unless it is a whole address that the socket can use. */
int vb_rs_check_address(const struct vb_rsocket *socket, const struct sockaddr *address,
                        socklen_t length);

static inline uint32_t vb_rs_setting(const struct vb_rsocket *socket, enum vb_rs_setting setting)
{
    return (uint32_t)socket->options.settings[setting];
}
