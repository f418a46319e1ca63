#include "support.h"

#include <dirent.h>
#include <netdb.h>
#include <poll.h>
#include <sched.h>
#include <time.h>

union address address_of(const char *name, uint16_t port)
{
    struct addrinfo *found = NULL;
    assert_int_equal(getaddrinfo(name, NULL, NULL, &found), 0);
    union address address = {.storage = {0}};
    memcpy(&address, found->ai_addr, found->ai_addrlen);
    address.ipv4.sin_port = htobe16(port);
    freeaddrinfo(found);
    return address;
}

union address link_local_address(uint16_t port)
{
    union address address = address_of("::", port);
    struct ibv_context **devices = rdma_get_devices(NULL);
    union ibv_gid gid;
    assert_int_equal(ibv_query_gid(devices[0], 1, 0, &gid), 0);
    memcpy(&address.ipv6.sin6_addr, &gid, sizeof gid);
    rdma_free_devices(devices);
    return address;
}

bool is_ethernet(struct ibv_context *context)
{
    struct ibv_port_attr port;
    assert_int_equal(ibv_query_port(context, 1, &port), 0);
    return port.link_layer == IBV_LINK_LAYER_ETHERNET;
}

bool is_readable(int fd, int timeout_ms)
{
    struct pollfd asked = {.fd = fd, .events = POLLIN};
    return poll(&asked, 1, timeout_ms) == 1;
}

size_t open_descriptors(void)
{
    size_t count = 0;
    DIR *listing = opendir("/proc/self/fd");
    assert_non_null(listing);
    while (readdir(listing) != NULL) {
        count++;
    }
    closedir(listing);
    return count;
}

struct rdma_cm_id *new_id(enum rdma_port_space space)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();
    assert_non_null(channel);
    struct rdma_cm_id *id = NULL;
    assert_int_equal(rdma_create_id(channel, &id, NULL, space), 0);
    return id;
}

void free_id(struct rdma_cm_id *id)
{
    if (id->qp != NULL) {
        rdma_destroy_qp(id);
    }
    assert_int_equal(rdma_destroy_id(id), 0);
}

void free_id_and_channel(struct rdma_cm_id *id)
{
    struct rdma_event_channel *channel = id->channel;
    free_id(id);
    rdma_destroy_event_channel(channel);
}

struct rdma_cm_event *take_event(struct rdma_cm_id *id, enum rdma_cm_event_type type, int status)
{
    struct rdma_cm_event *event = NULL;
    assert_true(is_readable(id->channel->fd, PATIENCE_MS));
    assert_int_equal(rdma_get_cm_event(id->channel, &event), 0);
    assert_string_equal(rdma_event_str(event->event), rdma_event_str(type));
    assert_int_equal(event->status, status);
    assert_ptr_equal(type == RDMA_CM_EVENT_CONNECT_REQUEST ? event->listen_id : event->id, id);
    return event;
}

void expect_event(struct rdma_cm_id *id, enum rdma_cm_event_type type, int status)
{
    assert_int_equal(rdma_ack_cm_event(take_event(id, type, status)), 0);
}

struct rdma_cm_id *new_listener(enum rdma_port_space space, union address address)
{
    struct rdma_cm_id *id = new_id(space);
    assert_int_equal(rdma_bind_addr(id, &address.any), 0);
    assert_int_equal(rdma_listen(id, 0), 0);
    return id;
}

uint16_t port_of(struct rdma_cm_id *id)
{
    return be16toh(rdma_get_src_port(id));
}

void resolve(struct rdma_cm_id *id, union address peer)
{
    assert_int_equal(rdma_resolve_addr(id, NULL, &peer.any, 1000), 0);
    expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
    assert_int_equal(rdma_resolve_route(id, 1000), 0);
    expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

void add_queue_pair(struct rdma_cm_id *id)
{
    struct ibv_qp_init_attr attr = {
        .cap = {4, 4, 1, 1, 64}, .qp_type = id->qp_type, .sq_sig_all = 1};
    assert_int_equal(rdma_create_qp(id, NULL, &attr), 0);
}

struct rdma_cm_id *take_caller(struct rdma_cm_id *listener)
{
    struct rdma_cm_event *request = take_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
    struct rdma_cm_id *caller = request->id;
    rdma_ack_cm_event(request);
    add_queue_pair(caller);
    return caller;
}

struct link link_prepare(enum rdma_port_space space)
{
    struct link link = {.listener = new_listener(space, address_of("0.0.0.0", 0)),
                        .client = new_id(space)};
    resolve(link.client, address_of("node1", port_of(link.listener)));
    add_queue_pair(link.client);
    return link;
}

void link_establish(struct link *link, struct rdma_conn_param *request,
                    struct rdma_conn_param *reply)
{
    assert_int_equal(rdma_connect(link->client, request), 0);
    link->server = take_caller(link->listener);
    assert_int_equal(rdma_accept(link->server, reply), 0);
    expect_event(link->client, RDMA_CM_EVENT_ESTABLISHED, 0);
    expect_event(link->server, RDMA_CM_EVENT_ESTABLISHED, 0);
}

void link_free(struct link *link)
{
    if (link->server != NULL) {
        free_id(link->server);
    }
    if (link->client != NULL) {
        free_id_and_channel(link->client);
    }
    free_id_and_channel(link->listener);
}

struct ibv_wc await_completion(struct ibv_cq *cq)
{
    const time_t deadline = time(NULL) + PATIENCE_MS / 1000;
    struct ibv_wc completion;
    while (ibv_poll_cq(cq, 1, &completion) == 0) {
        assert_true(time(NULL) < deadline);
        sched_yield();
    }
    return completion;
}

static void send_one(struct rdma_cm_id *from, struct rdma_cm_id *to, char *text)
{
    char received[32] = "";
    struct ibv_mr *region = rdma_reg_msgs(to, received, sizeof received);
    assert_int_equal(rdma_post_recv(to, NULL, received, sizeof received, region), 0);
    assert_int_equal(rdma_post_send(from, NULL, text, strlen(text), NULL, IBV_SEND_INLINE), 0);
    assert_int_equal(await_completion(from->send_cq).status, IBV_WC_SUCCESS);
    assert_int_equal(await_completion(to->recv_cq).status, IBV_WC_SUCCESS);
    assert_string_equal(received, text);
    rdma_dereg_mr(region);
}

void check_traffic(struct rdma_cm_id *one, struct rdma_cm_id *other)
{
    send_one(one, other, "there");
    send_one(other, one, "and back");
}
