/* The verbs calls of NCCL 2.28's InfiniBand transport, in its order and with its arguments. */
#include "blocks.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    REQUESTS = 256,
    STEPS = 8, /* The buffer's slots, and so the most messages in flight. */
    STEP_BYTES = 64 * KIB,
    MESSAGES = 3 * REQUESTS, /* Its unsignalled requests wrap the send queue. */
    ROUTING_THRESHOLD = 8 * KIB,
};

/* The receiver writes one to the sender for each message, which spins on `serial`. */
struct clear_to_send {
    uint64_t address;
    uint64_t size;
    uint32_t keys[4];
    uint32_t count;
    uint32_t tag;
    volatile uint64_t serial;
    char padding[16];
};

struct side {
    struct end *end;
    struct block data;
    struct clear_to_send *fifo;
    struct ibv_mr *fifo_mr;
    struct ibv_mr *data_mr;
};

static void *bound(void *library, const char *name, const char *version)
{
    void *function = dlvsym(library, name, version);
    assert_non_null(function);
    return function;
}

static void probes_find_gpudirect(void)
{
    static const char *const names[] = {
        "ibv_get_device_list", "ibv_free_device_list", "ibv_get_device_name", "ibv_open_device",
        "ibv_close_device",    "ibv_get_async_event",  "ibv_ack_async_event", "ibv_query_device",
        "ibv_query_port",      "ibv_query_gid",        "ibv_query_qp",        "ibv_alloc_pd",
        "ibv_dealloc_pd",      "ibv_reg_mr",           "ibv_dereg_mr",        "ibv_create_cq",
        "ibv_destroy_cq",      "ibv_create_qp",        "ibv_modify_qp",       "ibv_destroy_qp",
        "ibv_fork_init",       "ibv_event_type_str"};
    void *library = dlopen("libibverbs.so", RTLD_NOW);
    assert_non_null(library);
    for (size_t i = 0; i < COUNT(names); i++) {
        bound(library, names[i], "IBVERBS_1.1");
    }
    assert_ptr_equal(bound(library, "ibv_reg_mr_iova2", "IBVERBS_1.8"), ibv_reg_mr_iova2);
    assert_ptr_equal(bound(library, "ibv_reg_dmabuf_mr", "IBVERBS_1.12"), ibv_reg_dmabuf_mr);
    assert_int_equal(ibv_fork_init(), 0);

    char path[128];
    snprintf(path, sizeof path, "/sys/class/infiniband/%s/device", device()->device->name);
    char *pci = realpath(path, NULL);
    assert_non_null(pci);
    assert_memory_equal(pci, "/sys/devices/pci", strlen("/sys/devices/pci"));
    free(pci);
    assert_int_equal(port_attr().state, IBV_PORT_ACTIVE);
    assert_int_equal(access("/sys/module/nvidia_peermem/version", F_OK), 0);
    expect_errno(ibv_reg_dmabuf_mr(ibv_alloc_pd(device()), 0, 0, 0, -1, 0), EBADF);
    assert_non_null(getenv("NCCL_HOSTID"));
}

static void replace_qp(struct end *end, unsigned access)
{
    assert_int_equal(ibv_destroy_qp(end->qp), 0);
    struct ibv_qp_init_attr init = {.send_cq = end->cq,
                                    .recv_cq = end->cq,
                                    .cap = {2 * REQUESTS, REQUESTS, 1, 1, 0},
                                    .qp_type = IBV_QPT_RC};
    end->qp = ibv_create_qp(end->pd, &init);
    assert_non_null(end->qp);
    end->qp_num = end->qp->qp_num;
    end->attr = (struct ibv_qp_attr){.path_mtu = port_attr().active_mtu,
                                     .qp_access_flags = access,
                                     .max_rd_atomic = 1,
                                     .max_dest_rd_atomic = 1,
                                     .min_rnr_timer = 12,
                                     .port_num = PORT,
                                     .timeout = 20,
                                     .retry_cnt = 7,
                                     .rnr_retry = 7};
    /* It takes this refusal, and no other, for an adapter without the feature. */
    assert_int_equal(ibv_query_ece(end->qp, &(struct ibv_ece){0}), EOPNOTSUPP);
}

static struct side open_side(struct end *end, enum kind kind)
{
    struct side side = {.end = end, .data = new_block(kind, SEGMENT)};
    side.fifo = (void *)map_pages(REQUESTS * sizeof *side.fifo);
    side.fifo_mr = register_region(end->pd, side.fifo, REQUESTS * sizeof *side.fifo,
                                   FULL_ACCESS & ~IBV_ACCESS_REMOTE_ATOMIC);
    side.data_mr = register_block(end->pd, &side.data, FULL_ACCESS | IBV_ACCESS_RELAXED_ORDERING);
    adopt_region(end, side.fifo_mr);
    return side;
}

/* Some are empty. */
static uint32_t size_of(uint32_t message)
{
    return message % 5 == 0 ? 0 : (message * 2654435761U >> 8) % (message % 2 ? STEP_BYTES : 256);
}

static size_t offset_of(uint32_t message)
{
    return (size_t)(message % STEPS) * STEP_BYTES;
}

static void send_message(const struct side *side, uint32_t message)
{
    static uint8_t bytes[STEP_BYTES];
    const struct clear_to_send *clear = &side->fifo[message % REQUESTS];
    for (uint64_t start = now_ns(); clear->serial != message + 1U;) {
        keep_waiting(start, "leave to send");
    }
    atomic_thread_fence(memory_order_acquire);
    const uint32_t size = size_of(message);
    fill_pattern(bytes, size, message);
    store_in_block(&side->data, offset_of(message), bytes, size);

    /* For adaptive routing, a long message's notice follows it as an empty write with no key. */
    struct ibv_sge sge = {side->data.address + offset_of(message), size, side->data_mr->lkey};
    struct ibv_send_wr notice = {0};
    struct ibv_send_wr data = {.sg_list = size != 0 ? &sge : NULL,
                               .num_sge = size != 0,
                               .opcode = IBV_WR_RDMA_WRITE,
                               .wr.rdma = {clear->address, clear->keys[0]}};
    data.next = size > ROUTING_THRESHOLD ? &notice : NULL;
    struct ibv_send_wr *last = data.next != NULL ? &notice : &data;
    last->wr_id = message;
    last->opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    last->imm_data = size;
    last->send_flags = IBV_SEND_SIGNALED;
    post(side->end, &data);
    expect_wc(side->end, message, IBV_WC_SUCCESS);
}

static void invite(const struct side *side, uint32_t message)
{
    const uint32_t slot = message % REQUESTS;
    post_scatter(side->end, message, NULL, 0);
    side->fifo[slot] = (struct clear_to_send){.address = side->data.address + offset_of(message),
                                              .size = STEP_BYTES,
                                              .keys = {side->data_mr->rkey},
                                              .count = 1,
                                              .serial = message + 1U};
    struct ibv_send_wr *wr =
        request(side->end, IBV_WR_RDMA_WRITE, slot * sizeof *side->fifo, sizeof *side->fifo);
    wr->send_flags = slot == 0 ? IBV_SEND_SIGNALED : 0;
    post(side->end, wr);
}

/* A read through a queue pair that is connected to itself makes the data visible to the GPU. */
static void receive_message(const struct side *side, struct end *flusher, uint32_t message)
{
    struct ibv_wc wc;
    do {
        wc = next_wc(side->end);
        expect_status(&wc, IBV_WC_SUCCESS);
    } while (wc.opcode == IBV_WC_RDMA_WRITE);
    assert_int_equal(wc.wr_id, message);
    assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
    assert_int_equal(wc.imm_data, size_of(message));
    if (wc.imm_data != 0) {
        struct ibv_send_wr *wr = request(flusher, IBV_WR_RDMA_READ, 0, 1);
        aim_request(wr, side->data.address + offset_of(message), side->data_mr->rkey);
        complete(flusher, wr, IBV_WC_SUCCESS);
        expect_pattern(flusher->buffer, 1, message);
        expect_in_block(&side->data, offset_of(message), wc.imm_data, message);
    }
}

static void receive_all(const struct side *side, struct end *flusher)
{
    flusher->cq = ibv_create_cq(device(), 2 * REQUESTS, NULL, NULL, 0);
    flusher->backlog = NULL;
    replace_qp(flusher, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
    flusher->peer = flusher;
    flusher->attr.ah_attr = flusher->path_here;
    flusher->attr.dest_qp_num = flusher->qp_num;
    bring_up(flusher);
    for (uint32_t message = 0; message < MESSAGES + STEPS; message++) {
        if (message >= STEPS) {
            receive_message(side, flusher, message - STEPS);
        }
        if (message < MESSAGES) {
            invite(side, message);
        }
    }
}

static const struct row {
    const char *name;
    enum kind kind;
} rows[] = {{"host", HOST}, {"peer memory", CUDA_CREATE}, {"dmabuf", MEMFD}};

static void messages_arrive(void)
{
    const struct row *row = current_row();
    struct end *sender = new_pair((struct shape){.depth = REQUESTS});
    struct end *flusher = new_end(1, (struct shape){.beside = sender->peer});
    struct end *own = own_end(sender);
    replace_qp(own, IBV_ACCESS_REMOTE_WRITE | (is_mine(sender) ? 0 : IBV_ACCESS_REMOTE_ATOMIC));
    const struct side side = open_side(own, row->kind);
    connect_ends(sender, sender->peer);
    if (is_mine(sender)) {
        for (uint32_t message = 0; message < MESSAGES; message++) {
            send_message(&side, message);
        }
    } else {
        receive_all(&side, flusher);
    }
    meet();
    assert_int_equal(ibv_dereg_mr(side.data_mr), 0);
    assert_int_equal(ibv_destroy_qp(own->qp), 0);
    assert_int_equal(ibv_dereg_mr(side.fifo_mr), 0);
}

int main(int argc, char **argv)
{
    const struct test tests[] = {{TEST(probes_find_gpudirect)},
                                 {TEST(messages_arrive), ROWS(rows)}};
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
