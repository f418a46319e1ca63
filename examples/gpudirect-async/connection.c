#include "connection.h"

#include <errno.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CONNECTION_TRIES = 600,
    PAUSE_US = 50 * 1000,
};

void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static struct rdma_cm_id *open_endpoint(const char *host, int flags)
{
    struct rdma_addrinfo *found = NULL;
    const struct rdma_addrinfo wanted = {.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
    require(rdma_getaddrinfo(host, "7472", &wanted, &found) == 0, "rdma_getaddrinfo");
    struct rdma_cm_id *id = NULL;
    struct ibv_qp_init_attr shape = {.cap = {.max_send_wr = 8, .max_recv_wr = 1}};
    require(rdma_create_ep(&id, found, NULL, &shape) == 0, "rdma_create_ep");
    rdma_freeaddrinfo(found);
    return id;
}

void await_writes(void *memory, size_t bytes)
{
    struct rdma_cm_id *listener = open_endpoint(NULL, RAI_PASSIVE);
    struct rdma_cm_id *id = NULL;
    require(rdma_listen(listener, 1) == 0 && rdma_get_request(listener, &id) == 0, "listening");
    const struct ibv_mr *region = rdma_reg_write(id, memory, bytes);
    require(region != NULL && rdma_post_recvv(id, NULL, NULL, 0) == 0, "preparing to receive");

    const struct target target = {(uintptr_t)memory, region->rkey};
    struct rdma_conn_param offer = {.private_data = &target, .private_data_len = sizeof target};
    struct ibv_wc last;
    require(rdma_accept(id, &offer) == 0 && rdma_get_recv_comp(id, &last) == 1, "receiving");
    errno = EIO;
    require(last.status == IBV_WC_SUCCESS, ibv_wc_status_str(last.status));
}

struct rdma_cm_id *connect_to(const char *host, struct target *target)
{
    struct rdma_cm_id *id = open_endpoint(host, 0);
    /* The server may not be listening yet. */
    for (int tries = 1; rdma_connect(id, NULL) != 0; tries++) {
        require(errno == ECONNREFUSED && tries < CONNECTION_TRIES, "rdma_connect");
        rdma_destroy_ep(id);
        usleep(PAUSE_US);
        id = open_endpoint(host, 0);
    }
    memcpy(target, id->event->param.conn.private_data, sizeof *target);
    return id;
}
