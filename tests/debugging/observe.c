/* observe SCENARIO: a correct program that prints what the adapter does to it. */
#include "rig.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <string.h>

enum {
    MESSAGES = 4
};

static struct rig rig;
static struct request request;
static struct ibv_send_wr *bad_send;
static struct ibv_recv_wr *bad_receive;

static const char *outcome(int error)
{
    return error == 0 ? "ok" : strerrorname_np(error);
}

/* The order in which two queue pairs complete, with a dot for each empty poll. */
static void interleaving(void)
{
    rig_open(&rig);
    for (int i = 0; i < LINKS * DEPTH; i++) {
        a_write(&request, rig.source, 8, rig.target)->wr_id = 'a' + i / DEPTH;
        MUST(ibv_post_send(rig.senders[i / DEPTH], &request.send, &bad_send) == 0);
    }
    char order[1024] = "";
    for (size_t seen = 0, length = 0; seen < LINKS * DEPTH;) {
        struct ibv_wc wc = {.wr_id = '.'};
        seen += ibv_poll_cq(rig.send_cq, 1, &wc);
        order[length] = (char)wc.wr_id;
        length += length + 2 < sizeof order;
    }
    puts(order);
    rig_close(&rig);
}

/* It waits for each write by spinning on memory, and never polls while one is under way. */
static void spinning(void)
{
    rig_open(&rig);
    volatile int *from = rig.source->addr;
    const volatile int *to = rig.target->addr;
    for (*from = 1; *from <= 20000; ++*from) {
        MUST(ibv_post_send(rig.senders[0], a_write(&request, rig.source, 4, rig.target),
                           &bad_send) == 0);
        while (*to != *from) {
        }
        await(rig.send_cq);
    }
    rig_close(&rig);
}

static void sleeping(void)
{
    rig_open(&rig);
    struct ibv_comp_channel *channel = ibv_create_comp_channel(rig.context);
    struct ibv_cq *cq = ibv_create_cq(rig.context, DEPTH, NULL, channel, 0);
    struct ibv_qp *qp = make_qp(&rig, cq);
    struct ibv_wc wc;
    void *context = NULL;
    connect_qp(qp, qp->qp_num);
    for (int i = 0; i < MESSAGES; i++) {
        MUST(ibv_req_notify_cq(cq, 0) == 0);
        MUST(ibv_post_send(qp, a_write(&request, rig.source, 8, rig.target), &bad_send) == 0);
        MUST(poll(&(struct pollfd){.fd = channel->fd, .events = POLLIN}, 1, -1) == 1);
        MUST(ibv_get_cq_event(channel, &cq, &context) == 0 && ibv_poll_cq(cq, 1, &wc) == 1);
    }
    ibv_ack_cq_events(cq, MESSAGES);
    ibv_destroy_qp(qp);
    ibv_destroy_cq(cq);
    ibv_destroy_comp_channel(channel);
    rig_close(&rig);
}

/* As NCCL finds its verbs. */
static void loaded(void)
{
    void *library = dlopen("libibverbs.so", RTLD_NOW);
    struct ibv_device **(*list)(int *) = dlvsym(library, "ibv_get_device_list", "IBVERBS_1.1");
    struct ibv_context *(*open_device)(struct ibv_device *) =
        dlvsym(library, "ibv_open_device", "IBVERBS_1.1");
    struct ibv_pd *(*alloc_pd)(struct ibv_context *) =
        dlvsym(library, "ibv_alloc_pd", "IBVERBS_1.1");
    struct ibv_context *context = open_device(list(NULL)[0]);
    for (int i = 0; i < MESSAGES; i++) {
        printf("%s ", outcome(alloc_pd(context) != NULL ? 0 : errno));
    }
}

static void print_completions(const char *title, struct ibv_cq *cq, int count)
{
    printf("%s:", title);
    for (int i = 0; i < count; i++) {
        printf(" %d", await(cq).status);
    }
    putchar('\n');
}

static void post_messages(void)
{
    for (int i = 0; i < MESSAGES; i++) {
        MUST(ibv_post_recv(rig.receivers[0], a_receive(&request, rig.target, 8), &bad_receive) ==
             0);
    }
    for (int i = 0; i < MESSAGES; i++) {
        MUST(ibv_post_send(rig.senders[0], a_send(&request, rig.source, 8), &bad_send) == 0);
    }
}

static enum ibv_qp_state state_of(struct ibv_qp *qp)
{
    struct ibv_qp_attr attr;
    MUST(ibv_query_qp(qp, &attr, IBV_QP_STATE, &(struct ibv_qp_init_attr){0}) == 0);
    return attr.qp_state;
}

static void completions(void)
{
    rig_open(&rig);
    post_messages();
    print_completions("sends", rig.send_cq, MESSAGES);
    printf("receives:");
    for (struct ibv_wc wc; ibv_poll_cq(rig.receive_cq, 1, &wc) == 1 && wc.status == 0;) {
        printf(" 0");
    }
    printf("\nfailed: %d %d %d\n", state_of(rig.senders[0]) == IBV_QPS_ERR,
           state_of(rig.receivers[0]) == IBV_QPS_ERR, state_of(rig.senders[1]) == IBV_QPS_ERR);
    rig_close(&rig);
}

static void receives(void)
{
    rig_open(&rig);
    post_messages();
    print_completions("sends", rig.send_cq, MESSAGES);
    struct ibv_cq_ex *cq = (struct ibv_cq_ex *)rig.receive_cq;
    printf("receives:");
    MUST(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) == 0);
    do {
        printf(" %d", cq->status);
    } while (ibv_next_poll(cq) == 0);
    ibv_end_poll(cq);
    printf("\nfailed: %d\n", state_of(rig.receivers[0]) == IBV_QPS_ERR);
    rig_close(&rig);
}

static void device_failure(void)
{
    rig_open(&rig);
    struct ibv_pd *spare = ibv_alloc_pd(rig.context);
    struct ibv_device *device = rig.context->device;
    struct ibv_async_event event;
    struct ibv_wc wcs[MESSAGES];
    post_messages();
    MUST(ibv_get_async_event(rig.context, &event) == 0);
    ibv_ack_async_event(&event);
    printf("%s\nsends:", ibv_event_type_str(event.event_type));
    for (int i = 0; i < 10 * MESSAGES; i++) {
        if (ibv_poll_cq(rig.send_cq, 1, wcs) == 1) {
            printf(" %d", wcs->status);
        }
    }
    printf("\nalloc: %s\n", outcome(ibv_alloc_pd(rig.context) != NULL ? 0 : errno));
    printf("dealloc: %s\n", outcome(ibv_dealloc_pd(spare)));
    rig_close(&rig);
    int count = 0;
    ibv_free_device_list(ibv_get_device_list(&count));
    struct ibv_context *again = ibv_open_device(device);
    printf("devices: %d\nopen: %s\n", count, outcome(again != NULL ? 0 : errno));
}

static void timed_failure(void)
{
    struct ibv_async_event event;
    struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
    MUST(context != NULL && ibv_get_async_event(context, &event) == 0);
    puts(ibv_event_type_str(event.event_type));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(interleaving),   SCENARIO(spinning),      SCENARIO(sleeping),
        SCENARIO(loaded),         SCENARIO(completions),   SCENARIO(receives),
        SCENARIO(device_failure), SCENARIO(timed_failure), {NULL, NULL},
    };
    return run_scenario(scenarios, argv[argc > 0]);
}
