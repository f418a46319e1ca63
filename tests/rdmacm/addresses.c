/* Addresses, ports, routes and options. */
#include "support.h"

#include "live/fabric/control.h"

#include <fcntl.h>
#include <infiniband/ib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static int try_bind(struct rdma_cm_id *id, const char *name, uint16_t port)
{
    union address address = address_of(name, port);
    return rdma_bind_addr(id, &address.any);
}

static struct rdma_cm_id *id_with_option(int name)
{
    struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
    int on = 1;
    assert_int_equal(rdma_set_option(id, RDMA_OPTION_ID, name, &on, sizeof on), 0);
    return id;
}

static void only_the_hosts_own_address_names_a_device(void **state)
{
    (void)state;
    struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
    assert_fails(try_bind(id, "node2", 0), EADDRNOTAVAIL);
    assert_fails(try_bind(id, "192.0.2.1", 0), EADDRNOTAVAIL);
    assert_int_equal(try_bind(id, "node1", 0), 0);
    assert_string_equal(ibv_get_device_name(id->verbs->device), "mlx5_0");
    assert_int_equal(id->port_num, 1);
    assert_in_range(port_of(id), 32768, 60999);
    assert_fails(try_bind(id, "node1", 0), EINVAL);
    free_id_and_channel(id);

    id = new_listener(RDMA_PS_TCP, address_of("0.0.0.0", 0));
    assert_null(id->verbs);
    free_id_and_channel(id);
}

static void a_port_is_exclusive_within_its_space_and_family(void **state)
{
    (void)state;
    struct rdma_cm_id *holder = new_listener(RDMA_PS_TCP, address_of("0.0.0.0", 7001));
    struct rdma_cm_id *rival = new_id(RDMA_PS_TCP);
    assert_fails(try_bind(rival, "node1", 7001), EADDRINUSE);
    assert_fails(try_bind(rival, "::", 7001), EADDRINUSE);
    free_id_and_channel(new_listener(RDMA_PS_UDP, address_of("0.0.0.0", 7001)));

    struct rdma_cm_id *ipv6 = id_with_option(RDMA_OPTION_ID_AFONLY);
    assert_int_equal(try_bind(ipv6, "::", 7001), 0);
    free_id_and_channel(ipv6);
    free_id_and_channel(holder);
    assert_int_equal(try_bind(rival, "::", 7001), 0);
    free_id_and_channel(rival);
}

static void a_reused_address_is_shared_but_not_with_a_listener(void **state)
{
    (void)state;
    struct rdma_cm_id *first = id_with_option(RDMA_OPTION_ID_REUSEADDR);
    struct rdma_cm_id *second = id_with_option(RDMA_OPTION_ID_REUSEADDR);
    assert_int_equal(try_bind(first, "node1", 7002), 0);
    assert_int_equal(try_bind(second, "node1", 7002), 0);
    assert_fails(rdma_listen(first, 0), EADDRINUSE);
    free_id_and_channel(second);
    assert_int_equal(rdma_listen(first, 0), 0);
    free_id_and_channel(first);
}

static void unknown_addresses_end_in_address_errors(void **state)
{
    (void)state;
    struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
    union address absent = address_of("node1", 7003);
    absent.ipv4.sin_addr.s_addr |= htobe32(0xff00);
    assert_int_equal(rdma_resolve_addr(id, NULL, &absent.any, 5), 0);
    expect_event(id, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
    assert_fails(rdma_resolve_route(id, 5), EINVAL);

    union address foreign = address_of("192.0.2.1", 7003);
    assert_int_equal(rdma_resolve_addr(id, NULL, &foreign.any, 5), 0);
    expect_event(id, RDMA_CM_EVENT_ADDR_ERROR, -ENODEV);
    resolve(id, address_of("node2", 7003));
    free_id_and_channel(id);
}

static void set_node2_active(bool active)
{
    const char *folder = getenv(VB_ENV_FABRIC);
    struct vb_error error;
    const struct vb_fabric *fabric = vb_fabric_open(folder, &error);
    assert_non_null(fabric);
    const struct vb_adapter *adapter =
        vb_fabric_adapter(fabric, vb_fabric_host(fabric, 1)->first_adapter);
    const struct vb_request request = {
        .kind = VB_REQUEST_FAULT,
        .fault = {.kind = active ? VB_FAULT_LINK_UP : VB_FAULT_LINK_DOWN, .target = adapter->port}};
    struct vb_reply reply;
    assert_true(vb_control_ask(folder, request, &reply, NULL));
    do {
        usleep(1000);
        assert_true(
            vb_control_ask(folder, (struct vb_request){.kind = VB_REQUEST_USAGE}, &reply, NULL));
    } while (reply.usage.sweep_due);
    vb_fabric_close(fabric);
}

static void an_inactive_port_fails_each_step(void **state)
{
    (void)state;
    union address peer = address_of("node2", 7003);
    struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
    set_node2_active(false);
    assert_int_equal(rdma_resolve_addr(id, NULL, &peer.any, 5), 0);
    expect_event(id, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
    set_node2_active(true);
    assert_int_equal(rdma_resolve_addr(id, NULL, &peer.any, 5), 0);
    expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);

    set_node2_active(false);
    assert_int_equal(rdma_resolve_route(id, 5), 0);
    expect_event(id, RDMA_CM_EVENT_ROUTE_ERROR, -ETIMEDOUT);
    set_node2_active(true);
    assert_int_equal(rdma_resolve_route(id, 5), 0);
    expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);

    set_node2_active(false);
    assert_int_equal(rdma_connect(id, &(struct rdma_conn_param){.qp_num = 1}), 0);
    set_node2_active(true);
    expect_event(id, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
    free_id_and_channel(id);
}

static void connect_by(union address local, union address peer, int family_seen)
{
    struct link link = {.listener = new_listener(RDMA_PS_TCP, local),
                        .client = new_id(RDMA_PS_TCP)};
    resolve(link.client, peer);
    add_queue_pair(link.client);
    link_establish(&link, NULL, NULL);
    assert_int_equal(rdma_get_peer_addr(link.server)->sa_family, family_seen);
    /* A management datagram has no room for the port of a native address. */
    assert_true(family_seen == AF_IB ||
                rdma_get_dst_port(link.server) == rdma_get_src_port(link.client));
    check_traffic(link.client, link.server);
    link_free(&link);
}

static union address native_address(uint16_t port)
{
    struct sockaddr_ib native = {.sib_family = AF_IB,
                                 .sib_sid = htobe64(RDMA_IB_IP_PS_TCP | port),
                                 .sib_sid_mask = UINT64_MAX};
    union address address = link_local_address(0);
    memcpy(&native.sib_addr, &address.ipv6.sin6_addr, sizeof native.sib_addr);
    memcpy(&address, &native, sizeof native);
    return address;
}

static void every_form_of_the_hosts_address_connects(void **state)
{
    (void)state;
    union address mapped = address_of("::ffff:0.0.0.0", 7004);
    mapped.ipv6.sin6_addr.s6_addr32[3] = address_of("node1", 0).ipv4.sin_addr.s_addr;
    connect_by(address_of("node1", 7004), mapped, AF_INET);
    connect_by(address_of("::", 7004), address_of("node1", 7004), AF_INET);
    connect_by(address_of("0.0.0.0", 7004), address_of("127.0.0.1", 7004), AF_INET);
    connect_by(address_of("::", 7004), address_of("::1", 7004), AF_INET6);
    connect_by(link_local_address(7004), link_local_address(7004), AF_INET6);
    connect_by(native_address(7004), native_address(7004), AF_IB);
}

static void an_ipv4_listener_does_not_hear_ipv6(void **state)
{
    (void)state;
    struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, address_of("0.0.0.0", 0));
    struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
    resolve(id, link_local_address(port_of(listener)));
    assert_int_equal(rdma_connect(id, &(struct rdma_conn_param){.qp_num = 1}), 0);
    expect_event(id, RDMA_CM_EVENT_REJECTED, 8);
    assert_false(is_readable(listener->channel->fd, 0));
    free_id_and_channel(id);
    free_id_and_channel(listener);
}

static void options_shape_the_queue_pair(void **state)
{
    (void)state;
    struct link link = {.listener = new_listener(RDMA_PS_TCP, address_of("node1", 0)),
                        .client = new_id(RDMA_PS_TCP)};
    uint8_t value = 12;
    assert_int_equal(
        rdma_set_option(link.client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &value, 1), 0);
    assert_int_equal(rdma_set_option(link.client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &value, 1),
                     0);
    assert_fails(rdma_set_option(link.client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &value, 4),
                 EINVAL);
    assert_fails(rdma_set_option(link.client, RDMA_OPTION_ID, 99, &value, 1), ENOSYS);
    resolve(link.client, address_of("node1", port_of(link.listener)));
    add_queue_pair(link.client);
    link_establish(&link, NULL, NULL);

    struct ibv_qp_attr attr;
    struct ibv_qp_init_attr init;
    assert_int_equal(ibv_query_qp(link.client->qp, &attr, IBV_QP_TIMEOUT | IBV_QP_AV, &init), 0);
    assert_int_equal(attr.timeout, 12);
    if (is_ethernet(link.client->verbs)) {
        struct ibv_gid_entry entry;
        assert_int_equal(
            ibv_query_gid_ex(link.client->verbs, 1, attr.ah_attr.grh.sgid_index, &entry, 0), 0);
        assert_int_equal(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
        assert_memory_equal(&entry.gid, &link.client->route.addr.addr.ibaddr.sgid,
                            sizeof entry.gid);
        assert_int_equal(attr.ah_attr.grh.traffic_class, 12);
    }
    link_free(&link);
}

static void a_given_path_replaces_route_resolution(void **state)
{
    (void)state;
    struct link link = link_prepare(RDMA_PS_TCP);
    const struct ibv_sa_path_rec *found = link.client->route.path_rec;
    struct ibv_path_data given = {
        .flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
        .path = {.dgid = found->dgid,
                 .dlid = found->dlid,
                 .mtu = IBV_MTU_512,
                 .packetlifetime = 16},
    };
    union address peer = {.storage = link.client->route.addr.dst_storage};
    free_id_and_channel(link.client);
    link.client = new_id(RDMA_PS_TCP);
    assert_int_equal(rdma_resolve_addr(link.client, NULL, &peer.any, 1000), 0);
    expect_event(link.client, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
    assert_int_equal(
        rdma_set_option(link.client, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &given, sizeof given), 0);
    expect_event(link.client, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
    add_queue_pair(link.client);
    link_establish(&link, NULL, NULL);
    assert_int_equal(link.server->route.path_rec->mtu, IBV_MTU_512);
    check_traffic(link.client, link.server);
    link_free(&link);
}

static void address_information_follows_the_hints(void **state)
{
    (void)state;
    struct rdma_addrinfo *info = NULL;
    const union address expected = address_of("node2", 7005);
    assert_int_equal(rdma_getaddrinfo("node2", "7005", NULL, &info), 0);
    assert_memory_equal(info->ai_dst_addr, &expected, info->ai_dst_len);
    assert_int_equal(info->ai_port_space, RDMA_PS_TCP);
    assert_int_equal(info->ai_qp_type, IBV_QPT_RC);
    rdma_freeaddrinfo(info);

    struct rdma_addrinfo hints = {.ai_flags = RAI_PASSIVE, .ai_port_space = RDMA_PS_UDP};
    assert_int_equal(rdma_getaddrinfo(NULL, "7005", &hints, &info), 0);
    assert_null(info->ai_dst_addr);
    assert_int_equal(((struct sockaddr_in *)info->ai_src_addr)->sin_port, htobe16(7005));
    assert_int_equal(info->ai_qp_type, IBV_QPT_UD);
    rdma_freeaddrinfo(info);

    hints = (struct rdma_addrinfo){.ai_flags = RAI_NUMERICHOST | RAI_FAMILY, .ai_family = AF_IB};
    assert_int_equal(rdma_getaddrinfo("fe80::1", "7005", &hints, &info), 0);
    assert_int_equal(((struct sockaddr_ib *)info->ai_dst_addr)->sib_sid,
                     htobe64(RDMA_IB_IP_PS_TCP | 7005));
    rdma_freeaddrinfo(info);
    assert_int_not_equal(rdma_getaddrinfo("node2", "7005", &hints, &info), 0);
    assert_fails(rdma_getaddrinfo(NULL, NULL, NULL, &info), EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_hosts_own_address_names_a_device),
        cmocka_unit_test(a_port_is_exclusive_within_its_space_and_family),
        cmocka_unit_test(a_reused_address_is_shared_but_not_with_a_listener),
        cmocka_unit_test(unknown_addresses_end_in_address_errors),
        cmocka_unit_test(an_inactive_port_fails_each_step),
        cmocka_unit_test(every_form_of_the_hosts_address_connects),
        cmocka_unit_test(an_ipv4_listener_does_not_hear_ipv6),
        cmocka_unit_test(options_shape_the_queue_pair),
        cmocka_unit_test(a_given_path_replaces_route_resolution),
        cmocka_unit_test(address_information_follows_the_hints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
