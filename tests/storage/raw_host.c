/* Makes connections to HOST and PORT, and sends the bytes that it is told to. It knows nothing of
 * NVMe. Each line of stdin is "ORDER CONNECTION NUMBER [HEX]", and gets one line in answer:
 *
 *   connect C READS HEX   with that private data   "accepted HEX" or "rejected HEX"
 *   window C 0            binds a new key          "ADDRESS KEY" of the data buffer
 *   send C 0 HEX                                   "sent" or "closed"
 *   receive C 0                                    "HEX INVALIDATED_KEY" or "closed"
 *   put C 0 HEX           into the data buffer     "done"
 *   get C LENGTH          from the data buffer     "HEX" */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CONNECTIONS = 128,
    DEPTH = 8,
    MESSAGE_SIZE = 16,
    BUFFER_SIZE = 16384
};

static struct connection {
    struct rdma_cm_id *id;
    struct ibv_mr *region;
    struct {
        uint8_t data[BUFFER_SIZE];
        uint8_t outgoing[BUFFER_SIZE];
        uint8_t incoming[DEPTH][MESSAGE_SIZE];
    } memory;
} connections[CONNECTIONS];

static void require(bool condition, const char *what)
{
    if (!condition) {
        err(1, "%s", what);
    }
}

static size_t decode(const char *hex, uint8_t *bytes)
{
    const size_t length = strlen(hex) / 2;
    require(length <= BUFFER_SIZE, "too many bytes");
    for (size_t i = 0; i < length; i++) {
        bytes[i] = strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    }
    return length;
}

static void print_hex(const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        printf("%02x", bytes[i]);
    }
}

static void post_receive(struct connection *c, void *buffer)
{
    require(rdma_post_recv(c->id, buffer, buffer, MESSAGE_SIZE, c->region) == 0, "rdma_post_recv");
}

static void connect_to(struct connection *c, struct rdma_addrinfo *target, unsigned reads,
                       const char *hex)
{
    struct ibv_qp_init_attr queues = {.cap = {DEPTH, DEPTH, 1, 1, 0}, .sq_sig_all = 1};
    require(rdma_create_ep(&c->id, target, NULL, &queues) == 0, "rdma_create_ep");
    c->region = ibv_reg_mr(c->id->pd, &c->memory, sizeof c->memory,
                           IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
    require(c->region != NULL, "ibv_reg_mr");
    for (int i = 0; i < DEPTH; i++) {
        post_receive(c, c->memory.incoming[i]);
    }
    struct rdma_conn_param terms = {.private_data = c->memory.outgoing,
                                    .private_data_len = decode(hex, c->memory.outgoing),
                                    .responder_resources = reads,
                                    .retry_count = 2,
                                    .rnr_retry_count = 7};
    const bool accepted = rdma_connect(c->id, &terms) == 0;
    require(accepted || errno == ECONNREFUSED, "rdma_connect");
    printf(accepted ? "accepted " : "rejected ");
    print_hex(c->id->event->param.conn.private_data, c->id->event->param.conn.private_data_len);
}

static bool finish_send(struct connection *c)
{
    struct ibv_wc completion;
    return rdma_get_send_comp(c->id, &completion) == 1 && completion.status == IBV_WC_SUCCESS;
}

static void bind_window(struct connection *c)
{
    struct ibv_mw *window = ibv_alloc_mw(c->id->pd, IBV_MW_TYPE_2);
    require(window != NULL, "ibv_alloc_mw");
    struct ibv_send_wr *refused = NULL;
    struct ibv_send_wr bind = {
        .opcode = IBV_WR_BIND_MW,
        .bind_mw = {window,
                    ibv_inc_rkey(window->rkey),
                    {c->region, (uintptr_t)c->memory.data, BUFFER_SIZE,
                     IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE}},
    };
    require(ibv_post_send(c->id->qp, &bind, &refused) == 0 && finish_send(c), "binding a window");
    printf("%zu %u", (size_t)c->memory.data, bind.bind_mw.rkey);
}

static void send_bytes(struct connection *c, const char *hex)
{
    const size_t length = decode(hex, c->memory.outgoing);
    const bool posted = rdma_post_send(c->id, NULL, c->memory.outgoing, length, c->region, 0) == 0;
    printf(posted && finish_send(c) ? "sent" : "closed");
}

static void receive(struct connection *c)
{
    struct pollfd disconnection = {c->id->channel->fd, POLLIN, 0};
    struct ibv_wc completion = {.status = IBV_WC_GENERAL_ERR};
    for (bool over = false; ibv_poll_cq(c->id->recv_cq, 1, &completion) == 0 && !over;) {
        over = poll(&disconnection, 1, 1) == 1;
    }
    if (completion.status != IBV_WC_SUCCESS) {
        printf("closed");
        return;
    }
    uint8_t *message = (uint8_t *)(uintptr_t)completion.wr_id;
    print_hex(message, completion.byte_len);
    printf(" %u", completion.wc_flags & IBV_WC_WITH_INV ? completion.invalidated_rkey : 0);
    post_receive(c, message);
}

static void obey(struct rdma_addrinfo *target, const char *line)
{
    char order[16];
    unsigned index = 0;
    unsigned number = 0;
    int used = 0;
    require(sscanf(line, "%15s %u %u %n", order, &index, &number, &used) == 3, line);
    require(index < CONNECTIONS && number <= BUFFER_SIZE, line);
    struct connection *c = &connections[index];
    if (strcmp(order, "connect") == 0) {
        connect_to(c, target, number, line + used);
    } else if (strcmp(order, "window") == 0) {
        bind_window(c);
    } else if (strcmp(order, "send") == 0) {
        send_bytes(c, line + used);
    } else if (strcmp(order, "receive") == 0) {
        receive(c);
    } else if (strcmp(order, "put") == 0) {
        decode(line + used, c->memory.data);
        printf("done");
    } else {
        require(strcmp(order, "get") == 0, line);
        print_hex(c->memory.data, number);
    }
}

int main(int argc, char **argv)
{
    const struct rdma_addrinfo hints = {.ai_port_space = RDMA_PS_TCP};
    struct rdma_addrinfo *target = NULL;
    require(argc == 3 && rdma_getaddrinfo(argv[1], argv[2], &hints, &target) == 0, "the target");
    static char line[2 * BUFFER_SIZE + 64];
    while (fgets(line, sizeof line, stdin) != NULL) {
        obey(target, line);
        printf("\n");
        fflush(stdout);
    }
    return 0;
}
