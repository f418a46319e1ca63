/* One RDMA write into another host's memory. Nothing here is particular to Verbena.
 *
 *   remote_write          waits for a client, and prints what it wrote
 *   remote_write HOST     writes a greeting to HOST */
#include <endian.h>
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PORT "7471"

/* Where the client may write. It travels in the connection's private data, big-endian. */
struct invitation {
    uint64_t address;
    uint64_t key;
};

static char buffer[4096];

static void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(1);
    }
}

/* With no host, the endpoint is for listening. */
static struct rdma_cm_id *create_endpoint(const char *host)
{
    const struct rdma_addrinfo hints = {.ai_flags = host == NULL ? RAI_PASSIVE : 0,
                                        .ai_port_space = RDMA_PS_TCP};
    struct ibv_qp_init_attr queues = {
        .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .sq_sig_all = 1,
    };
    struct rdma_addrinfo *address = NULL;
    struct rdma_cm_id *id = NULL;
    require(rdma_getaddrinfo(host, PORT, &hints, &address) == 0, "rdma_getaddrinfo");
    require(rdma_create_ep(&id, address, NULL, &queues) == 0, "rdma_create_ep");
    rdma_freeaddrinfo(address);
    return id;
}

static struct ibv_wc await_completion(struct ibv_cq *cq)
{
    struct ibv_wc completion;
    int count = 0;
    while ((count = ibv_poll_cq(cq, 1, &completion)) == 0) {
    }
    require(count == 1, "ibv_poll_cq");
    if (completion.status != IBV_WC_SUCCESS) {
        fprintf(stderr, "%s\n", ibv_wc_status_str(completion.status));
        exit(1);
    }
    return completion;
}

static void serve(void)
{
    struct rdma_cm_id *listener = create_endpoint(NULL);
    struct rdma_cm_id *id = NULL;
    require(rdma_listen(listener, 1) == 0, "rdma_listen");
    require(rdma_get_request(listener, &id) == 0, "rdma_get_request");
    const struct ibv_mr *region =
        ibv_reg_mr(id->pd, buffer, sizeof buffer, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    require(region != NULL, "ibv_reg_mr");

    /* A write with immediate data uses up a receive, whose completion says that it has landed. */
    struct ibv_recv_wr receive = {0};
    struct ibv_recv_wr *refused = NULL;
    errno = ibv_post_recv(id->qp, &receive, &refused);
    require(errno == 0, "ibv_post_recv");

    const struct invitation invitation = {htobe64((uintptr_t)buffer), htobe64(region->rkey)};
    struct rdma_conn_param reply = {.private_data = &invitation,
                                    .private_data_len = sizeof invitation};
    require(rdma_accept(id, &reply) == 0, "rdma_accept");
    printf("received: %.*s\n", (int)await_completion(id->recv_cq).byte_len, buffer);
    rdma_disconnect(id);
}

/* The server may not have started yet. */
static struct rdma_cm_id *connect_patiently(const char *host)
{
    for (int tries_left = 300;; tries_left--) {
        struct rdma_cm_id *id = create_endpoint(host);
        if (rdma_connect(id, NULL) == 0) {
            return id;
        }
        require(errno == ECONNREFUSED && tries_left > 0, "rdma_connect");
        rdma_destroy_ep(id);
        usleep(100 * 1000);
    }
}

static void greet(const char *host)
{
    struct rdma_cm_id *id = connect_patiently(host);
    struct invitation invitation;
    memcpy(&invitation, id->event->param.conn.private_data, sizeof invitation);

    char own_name[256] = "";
    gethostname(own_name, sizeof own_name - 1);
    const int length = snprintf(buffer, sizeof buffer, "hello from %s", own_name);
    const struct ibv_mr *region = ibv_reg_mr(id->pd, buffer, sizeof buffer, 0);
    require(region != NULL, "ibv_reg_mr");

    struct ibv_sge source = {(uintptr_t)buffer, (uint32_t)length, region->lkey};
    struct ibv_send_wr request = {
        .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
        .sg_list = &source,
        .num_sge = 1,
        .wr.rdma = {be64toh(invitation.address), (uint32_t)be64toh(invitation.key)},
    };
    struct ibv_send_wr *refused = NULL;
    errno = ibv_post_send(id->qp, &request, &refused);
    require(errno == 0, "ibv_post_send");
    await_completion(id->send_cq);
    rdma_disconnect(id);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        greet(argv[1]);
    } else {
        serve();
    }
    return 0;
}
