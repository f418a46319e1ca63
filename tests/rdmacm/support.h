/* What the rdma_cm test programs share. They run on node1 of a fabric that also has a node2, and
 * hold both ends of a connection in one thread unless they say otherwise. */
#pragma once

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include <cmocka.h>

enum {
    PATIENCE_MS = 60000
};

#define assert_fails(call, cause)       \
    do {                                \
        assert_int_equal(call, -1);     \
        assert_int_equal(errno, cause); \
    } while (false)

union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    struct sockaddr_storage storage;
};

union address address_of(const char *name, uint16_t port);
/* node1's link-local address, which is its first GID. */
union address link_local_address(uint16_t port);
bool is_ethernet(struct ibv_context *context);
bool is_readable(int fd, int timeout_ms);
size_t open_descriptors(void);

/* An id on a channel of its own. */
struct rdma_cm_id *new_id(enum rdma_port_space space);
/* Destroys the id and its queue pair; the second also its channel. */
void free_id(struct rdma_cm_id *id);
void free_id_and_channel(struct rdma_cm_id *id);

/* The first leaves the event to be acknowledged. */
struct rdma_cm_event *take_event(struct rdma_cm_id *id, enum rdma_cm_event_type type, int status);
void expect_event(struct rdma_cm_id *id, enum rdma_cm_event_type type, int status);

struct rdma_cm_id *new_listener(enum rdma_port_space space, union address address);
uint16_t port_of(struct rdma_cm_id *id);
void resolve(struct rdma_cm_id *id, union address peer);
void add_queue_pair(struct rdma_cm_id *id);
/* Takes a request, and gives its id a queue pair. */
struct rdma_cm_id *take_caller(struct rdma_cm_id *listener);

/* The server's id is on the listener's channel. */
struct link {
    struct rdma_cm_id *listener;
    struct rdma_cm_id *client;
    struct rdma_cm_id *server;
};

/* A listener, and a client with a route to it and a queue pair. */
struct link link_prepare(enum rdma_port_space space);
/* Connects with the given parameters, which may be NULL. */
void link_establish(struct link *link, struct rdma_conn_param *request,
                    struct rdma_conn_param *reply);
void link_free(struct link *link);

struct ibv_wc await_completion(struct ibv_cq *cq);
/* Sends a message each way, and checks what arrives. */
void check_traffic(struct rdma_cm_id *one, struct rdma_cm_id *other);
