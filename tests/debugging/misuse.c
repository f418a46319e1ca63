/* misuse SCENARIO [mended]: a small program with one bug, or its twin without. A comment marks each
 * call that the sanitizer must name, with the number of its step. */
#include "rig.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

static bool mended;
static struct rig rig;
static struct request request;
static struct ibv_send_wr *bad_send;
static struct ibv_recv_wr *bad_receive;

static void await_if_mended(void)
{
    if (mended) {
        MUST(await(rig.send_cq).status == IBV_WC_SUCCESS);
    }
}

static void await_unless_mended(void)
{
    if (!mended) {
        await(rig.send_cq);
    }
}

static void buffer_changed(void)
{
    rig_open(&rig);
    a_write(&request, rig.source, AREA_BYTES, rig.target);
    MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0); /* 1 */
    await_if_mended();
    ((char *)rig.source->addr)[AREA_BYTES / 2] = 1;
    await_unless_mended();
    rig_close(&rig);
}

/* The peer has the bytes, but the buffer is still the adapter's. Inline data is copied at once. */
static void buffer_changed_in_batch(void)
{
    rig_open(&rig);
    volatile char *from = rig.source->addr;
    const volatile char *to = rig.target->addr;
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(rig.senders[0]);
    *from = 1;
    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_rdma_write(qp, rig.target->rkey, (uint64_t)rig.target->addr);
    if (mended) {
        ibv_wr_set_inline_data(qp, rig.source->addr, 8);
    } else {
        ibv_wr_set_sge(qp, rig.source->lkey, (uint64_t)rig.source->addr, 8);
    }
    MUST(ibv_wr_complete(qp) == 0); /* 1 */
    while (*to != 1) {
    }
    *from = 2;
    struct ibv_cq_ex *cq = (struct ibv_cq_ex *)rig.send_cq;
    while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) == ENOENT) { /* 2 */
    }
    ibv_end_poll(cq);
    rig_close(&rig);
}

/* The last write carries the change, and overwrites whatever the others have brought. */
static void stream_changed(void)
{
    rig_open(&rig);
    a_write(&request, rig.source, 64, rig.target);
    for (int i = 0; i < 2; i++) {
        MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0);
    }
    *(char *)rig.source->addr = (char)!mended;
    MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0);
    for (int i = 0; i < 3; i++) {
        await(rig.send_cq);
    }
    rig_close(&rig);
}

static void deregistered_in_flight(void)
{
    static char bytes[64];
    rig_open(&rig);
    struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, sizeof bytes, 0); /* 1 */
    a_write(&request, mr, sizeof bytes, rig.target);
    MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0); /* 2 */
    await_if_mended();
    MUST(ibv_dereg_mr(mr) == 0); /* 3 */
    await_unless_mended();
    rig_close(&rig);
}

static void deregistered_under_receive(void)
{
    static char bytes[64];
    rig_open(&rig);
    struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, sizeof bytes, ALL_ACCESS); /* 1 */
    a_receive(&request, mr, sizeof bytes);
    MUST(ibv_post_recv(rig.receivers[0], &request.receive, &bad_receive) == 0); /* 2 */
    if (!mended) {
        MUST(ibv_dereg_mr(mr) == 0); /* 3 */
    }
    MUST(ibv_post_send(rig.senders[0], a_send(&request, rig.source, 8), &bad_send) == 0);
    await(rig.send_cq);
    await(rig.receive_cq);
    MUST(!mended || ibv_dereg_mr(mr) == 0);
    rig_close(&rig);
}

static void freed_in_flight(void)
{
    rig_open(&rig);
    char *bytes = calloc(1, 256);
    struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, 256, 0); /* 1 */
    a_write(&request, mr, 256, rig.target);
    MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0); /* 2 */
    await_if_mended();
    free(bytes); /* 3 */
    await_unless_mended();
    MUST(ibv_dereg_mr(mr) == 0);
    rig_close(&rig);
}

static void unmapped_in_flight(void)
{
    rig_open(&rig);
    char *bytes = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, 4096, 0); /* 1 */
    a_write(&request, mr, 4096, rig.target);
    MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0); /* 2 */
    await_if_mended();
    MUST(munmap(bytes, 4096) == 0); /* 3 */
    await_unless_mended();
    MUST(ibv_dereg_mr(mr) == 0);
    rig_close(&rig);
}

static void stale_lkey(void)
{
    static char bytes[64];
    rig_open(&rig);
    struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, sizeof bytes, 0); /* 1 */
    a_write(&request, mended ? rig.source : mr, sizeof bytes, rig.target);
    MUST(ibv_dereg_mr(mr) == 0);                                        /* 2 */
    MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0); /* 3 */
    MUST(await(rig.send_cq).status == (mended ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR));
    rig_close(&rig);
}

static void stale_rkey(void)
{
    static char bytes[64];
    const struct partner partner = fork_partner();
    rig_open(&rig);
    struct ibv_qp *qp = link_up(partner, &rig);
    struct ibv_mr *mr = ibv_reg_mr(rig.pd, bytes, sizeof bytes, ALL_ACCESS); /* 1 */
    struct ibv_mr theirs = mended ? *rig.target : *mr;
    MUST(ibv_dereg_mr(mr) == 0); /* 2 */
    swap(partner, &theirs, sizeof theirs);
    if (partner.pid != 0) {
        a_write(&request, rig.source, sizeof bytes, &theirs);
        MUST(ibv_post_send(qp, &request.send, &bad_send) == 0); /* 3 */
        MUST(await(rig.send_cq).status == (mended ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR));
    }
    meet(partner);
    ibv_destroy_qp(qp);
    rig_close(&rig);
    part(partner);
}

/* One queue pair keeps its writes in order. */
static void unordered_writes(void)
{
    rig_open(&rig);
    a_write(&request, rig.source, 64, rig.target);
    MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0); /* 1 */
    request.send.wr.rdma.remote_addr += 56;
    MUST(ibv_post_send(rig.senders[!mended], &request.send, &bad_send) == 0); /* 2 */
    await(rig.send_cq);
    await(rig.send_cq);
    rig_close(&rig);
}

/* Both write the first process's memory. Where they write the same bytes, order does not matter. */
static void unordered_writes_of_two(void)
{
    const struct partner partner = fork_partner();
    rig_open(&rig);
    struct ibv_qp *qp = link_up(partner, &rig);
    struct ibv_mr theirs = *rig.target;
    swap(partner, &theirs, sizeof theirs);
    memset(rig.source->addr, mended || partner.pid == 0, 64);
    a_write(&request, rig.source, 64, partner.pid == 0 ? &theirs : rig.target);
    if (partner.pid != 0) {
        MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0); /* 1 */
        meet(partner);
    } else {
        meet(partner);
        MUST(ibv_post_send(qp, &request.send, &bad_send) == 0); /* 2 */
    }
    meet(partner);
    await(rig.send_cq);
    meet(partner);
    ibv_destroy_qp(qp);
    rig_close(&rig);
    part(partner);
}

static void send_queue_overrun(void)
{
    rig_open(&rig);
    a_write(&request, rig.source, 8, rig.target);
    for (int i = 0; i < DEPTH; i++) {
        MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0); /* 1 */
    }
    await_if_mended();
    MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == (mended ? 0 : ENOMEM)); /* 2 */
    rig_close(&rig);
}

static void receive_queue_overrun(void)
{
    rig_open(&rig);
    struct ibv_srq_init_attr attr = {.attr = {.max_wr = DEPTH, .max_sge = 1}};
    struct ibv_srq *srq = ibv_create_srq(rig.pd, &attr); /* 1 */
    a_receive(&request, rig.target, 8);
    for (uint32_t i = 0; i < attr.attr.max_wr + !mended; i++) {
        ibv_post_srq_recv(srq, &request.receive, &bad_receive); /* 2 */
    }
    ibv_destroy_srq(srq);
    rig_close(&rig);
}

static void completion_queue_overrun(void)
{
    rig_open(&rig);
    struct ibv_cq *cq = ibv_create_cq(rig.context, mended ? DEPTH : 3, NULL, NULL, 0); /* 1 */
    struct ibv_qp *qp = make_qp(&rig, cq);
    connect_qp(qp, qp->qp_num);
    a_write(&request, rig.source, 8, rig.target);
    for (int i = 0; i < DEPTH / 2; i++) {
        MUST(ibv_post_send(qp, &request.send, &bad_send) == 0); /* 2 */
    }
    ibv_destroy_qp(qp);
    ibv_destroy_cq(cq);
    rig_close(&rig);
}

static void never_signalled(void)
{
    rig_open(&rig);
    a_write(&request, rig.source, 8, rig.target)->send_flags = 0;
    for (int i = 1; i < DEPTH; i++) {
        MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0); /* 1 */
    }
    request.send.send_flags = mended ? IBV_SEND_SIGNALED : 0;
    MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0);
    await_if_mended();
    MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == (mended ? 0 : ENOMEM)); /* 2 */
    rig_close(&rig);
}

static void post_receive(void)
{
    struct request own;
    MUST(ibv_post_recv(rig.receivers[0], a_receive(&own, rig.target, 64), &bad_receive) == 0);
}

static void no_receive(void)
{
    rig_open(&rig);
    if (mended) {
        post_receive();
    }
    MUST(ibv_post_send(rig.senders[0], a_send(&request, rig.source, 8), &bad_send) == 0); /* 1 */
    post_receive();
    MUST(await(rig.send_cq).status == IBV_WC_SUCCESS);
    rig_close(&rig);
}

static void receiver_behind(void)
{
    rig_open(&rig);
    post_receive();
    MUST(ibv_post_send(rig.senders[0], a_send(&request, rig.source, 8), &bad_send) == 0);
    await(rig.send_cq);
    if (mended) {
        post_receive();
    }
    MUST(ibv_post_send(rig.senders[0], &request.send, &bad_send) == 0); /* 1 */
    post_receive();
    await(rig.send_cq);
    rig_close(&rig);
}

static void leak(void)
{
    rig_open(&rig);
    struct ibv_pd *pd = ibv_alloc_pd(rig.context); /* 1 */
    rig_empty(&rig);
    if (mended) {
        ibv_dealloc_pd(pd);
    }
    MUST(ibv_close_device(rig.context) == 0); /* 2 */
}

static void left_at_exit(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    rig.context = ibv_open_device(devices[0]); /* 1 */
    ibv_free_device_list(devices);
    if (mended) {
        ibv_close_device(rig.context);
    }
}

static void teardown_order(void)
{
    static char bytes[64];
    rig_open(&rig);
    struct ibv_pd *pd = ibv_alloc_pd(rig.context);              /* 1 */
    struct ibv_mr *mr = ibv_reg_mr(pd, bytes, sizeof bytes, 0); /* 2 */
    if (!mended) {
        MUST(ibv_dealloc_pd(pd) == EBUSY); /* 3 */
    }
    MUST(ibv_dereg_mr(mr) == 0 && ibv_dealloc_pd(pd) == 0);
    rig_close(&rig);
}

static void destroyed_twice(void)
{
    rig_open(&rig);
    struct ibv_cq *cq = ibv_create_cq(rig.context, 1, NULL, NULL, 0); /* 1 */
    MUST(ibv_destroy_cq(cq) == 0);                                    /* 2 */
    MUST(mended || ibv_destroy_cq(cq) == EINVAL);                     /* 3 */
    rig_close(&rig);
}

/* The program never returns from the call, unless it is mended. */
static void event_unacknowledged(void)
{
    rig_open(&rig);
    struct ibv_comp_channel *channel = ibv_create_comp_channel(rig.context);
    struct ibv_cq *cq = ibv_create_cq(rig.context, DEPTH, NULL, channel, 0);
    struct ibv_qp *qp = make_qp(&rig, cq);
    void *context = NULL;
    connect_qp(qp, qp->qp_num);
    MUST(ibv_req_notify_cq(cq, 0) == 0);
    MUST(ibv_post_send(qp, a_write(&request, rig.source, 8, rig.target), &bad_send) == 0);
    MUST(ibv_get_cq_event(channel, &cq, &context) == 0);
    ibv_ack_cq_events(cq, mended);
    MUST(ibv_destroy_qp(qp) == 0 && ibv_destroy_cq(cq) == 0);
    ibv_destroy_comp_channel(channel);
    rig_close(&rig);
}

/* No misuse: the sanitizer frees records of its own from the heap that a region lies in. */
static void registrations_on_the_heap(void)
{
    rig_open(&rig);
    char *bytes = calloc(1, 64);
    struct ibv_mr *lasting = ibv_reg_mr(rig.pd, bytes, 64, 0);
    for (int i = 0; i < 5000; i++) {
        MUST(ibv_dereg_mr(ibv_reg_mr(rig.pd, bytes, 64, 0)) == 0);
    }
    MUST(ibv_dereg_mr(lasting) == 0);
    free(bytes);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(buffer_changed),
        SCENARIO(buffer_changed_in_batch),
        SCENARIO(stream_changed),
        SCENARIO(deregistered_in_flight),
        SCENARIO(deregistered_under_receive),
        SCENARIO(freed_in_flight),
        SCENARIO(unmapped_in_flight),
        SCENARIO(stale_lkey),
        SCENARIO(stale_rkey),
        SCENARIO(unordered_writes),
        SCENARIO(unordered_writes_of_two),
        SCENARIO(send_queue_overrun),
        SCENARIO(receive_queue_overrun),
        SCENARIO(completion_queue_overrun),
        SCENARIO(never_signalled),
        SCENARIO(no_receive),
        SCENARIO(receiver_behind),
        SCENARIO(leak),
        SCENARIO(left_at_exit),
        SCENARIO(teardown_order),
        SCENARIO(destroyed_twice),
        SCENARIO(event_unacknowledged),
        SCENARIO(registrations_on_the_heap),
        {NULL, NULL},
    };
    mended = argc > 2;
    return run_scenario(scenarios, argv[1]);
}
