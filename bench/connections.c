/* Connections set up and torn down per second, one after another, queue pairs included.
 *
 *     verbena run --host node2 -- connections serve &
 *     verbena run --host node1 -- connections node2 [COUNT]
 *
 * The server ends with the client's last connection. */
#include "base/clock.h"

#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_COUNT = 10000,
    TIMEOUT_MS = 2000,
    SERVER_PATIENCE_S = 30,
};

static const char port[] = "7480";
static struct rdma_event_channel *channel;

static void check(int result, const char *call)
{
    if (result != 0) {
        err(1, "%s", call);
    }
}

/* The copy holds no private data, but `last` gets its first byte. */
static struct rdma_cm_event next_event(bool *last)
{
    struct rdma_cm_event *event = NULL;
    check(rdma_get_cm_event(channel, &event), "rdma_get_cm_event");
    const struct rdma_cm_event copy = *event;
    if (last != NULL && event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        *last = *(const uint8_t *)event->param.conn.private_data != 0;
    }
    rdma_ack_cm_event(event);
    return copy;
}

static void require(struct rdma_cm_event event, enum rdma_cm_event_type type)
{
    if (event.event != type || event.status != 0) {
        errx(1, "%s with status %d, in place of %s", rdma_event_str(event.event), event.status,
             rdma_event_str(type));
    }
}

static void add_queue_pair(struct rdma_cm_id *id)
{
    static struct ibv_cq *shared;
    if (shared == NULL) {
        shared = ibv_create_cq(id->verbs, 64, NULL, NULL, 0);
        check(shared == NULL, "ibv_create_cq");
    }
    struct ibv_qp_init_attr attr = {
        .send_cq = shared, .recv_cq = shared, .cap = {16, 16, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    check(rdma_create_qp(id, NULL, &attr), "rdma_create_qp");
}

static struct rdma_cm_id *new_id(void)
{
    struct rdma_cm_id *id = NULL;
    check(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), "rdma_create_id");
    return id;
}

static void serve(struct sockaddr *address)
{
    struct rdma_cm_id *listener = new_id();
    check(rdma_bind_addr(listener, address), "rdma_bind_addr");
    check(rdma_listen(listener, 0), "rdma_listen");
    for (bool last = false; !last;) {
        const struct rdma_cm_event request = next_event(&last);
        require(request, RDMA_CM_EVENT_CONNECT_REQUEST);
        add_queue_pair(request.id);
        check(rdma_accept(request.id, NULL), "rdma_accept");
        require(next_event(NULL), RDMA_CM_EVENT_ESTABLISHED);
        require(next_event(NULL), RDMA_CM_EVENT_DISCONNECTED);
        check(rdma_disconnect(request.id), "rdma_disconnect");
        rdma_destroy_ep(request.id);
    }
    rdma_destroy_id(listener);
}

/* False when nobody listens. */
static bool connect_once(struct sockaddr *address, bool last)
{
    struct rdma_cm_id *id = new_id();
    check(rdma_resolve_addr(id, NULL, address, TIMEOUT_MS), "rdma_resolve_addr");
    require(next_event(NULL), RDMA_CM_EVENT_ADDR_RESOLVED);
    check(rdma_resolve_route(id, TIMEOUT_MS), "rdma_resolve_route");
    require(next_event(NULL), RDMA_CM_EVENT_ROUTE_RESOLVED);
    add_queue_pair(id);
    struct rdma_conn_param request = {.private_data = &last, .private_data_len = sizeof last};
    check(rdma_connect(id, &request), "rdma_connect");
    const struct rdma_cm_event answer = next_event(NULL);
    if (answer.event != RDMA_CM_EVENT_REJECTED) {
        require(answer, RDMA_CM_EVENT_ESTABLISHED);
        check(rdma_disconnect(id), "rdma_disconnect");
        require(next_event(NULL), RDMA_CM_EVENT_DISCONNECTED);
    }
    rdma_destroy_ep(id);
    return answer.event != RDMA_CM_EVENT_REJECTED;
}

static void measure(struct sockaddr *address, long count)
{
    const uint64_t deadline_ns = vb_now_ns() + SERVER_PATIENCE_S * VB_NS_PER_S;
    while (!connect_once(address, false)) {
        if (vb_now_ns() > deadline_ns) {
            errx(1, "no server listens on port %s", port);
        }
        nanosleep(&(struct timespec){.tv_nsec = VB_NS_PER_MS}, NULL);
    }
    const uint64_t start_ns = vb_now_ns();
    for (long done = 1; done <= count; done++) {
        if (!connect_once(address, done == count)) {
            errx(1, "connection %ld was rejected", done);
        }
    }
    printf("%.0f connections/s\n", (double)count * VB_NS_PER_S / (double)(vb_now_ns() - start_ns));
}

int main(int argc, char **argv)
{
    const long count = argc == 3 ? strtol(argv[2], NULL, 10) : DEFAULT_COUNT;
    if (argc < 2 || argc > 3 || count <= 0) {
        errx(2, "usage: connections serve | connections HOST [COUNT]");
    }
    const bool serving = strcmp(argv[1], "serve") == 0;
    channel = rdma_create_event_channel();
    check(channel == NULL, "rdma_create_event_channel");
    const struct rdma_addrinfo hints = {.ai_flags = serving ? RAI_PASSIVE : 0};
    struct rdma_addrinfo *info = NULL;
    if (rdma_getaddrinfo(serving ? NULL : argv[1], port, &hints, &info) != 0) {
        errx(2, "cannot resolve %s", argv[1]);
    }
    if (serving) {
        serve(info->ai_src_addr);
    } else {
        measure(info->ai_dst_addr, count);
    }
    rdma_freeaddrinfo(info);
    rdma_destroy_event_channel(channel);
    return 0;
}
