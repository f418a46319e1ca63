/* libibumad's calls, and the rules of Linux's MAD layer behind them. Needs an active port. */
#include "support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    VENDOR_CLASS = 0x35,
    VENDOR_HEADER = 40,
    LONG_MESSAGE = 30000, /* More than two windows of segments. */
};

static struct message message, other;

static struct umad_reg_attr server_of_sets(uint32_t flags)
{
    return (struct umad_reg_attr){.mgmt_class = VENDOR_CLASS,
                                  .mgmt_class_version = 1,
                                  .oui = UMAD_OPENIB_OUI,
                                  .method_mask = {1 << UMAD_METHOD_SET},
                                  .rmpp_version = 1,
                                  .flags = flags};
}

static void begin_long(struct message *whole)
{
    begin(whole, VENDOR_CLASS, UMAD_METHOD_SET, 1, own_port()->base_lid);
    vb_field_set(whole->bytes, VB_RMPP_ACTIVE, 1);
    for (whole->length = VENDOR_HEADER; whole->length < LONG_MESSAGE; whole->length++) {
        whole->bytes[whole->length] = draw(256);
    }
}

static void assert_same_data(const uint8_t *bytes, size_t length)
{
    assert_int_equal(length, LONG_MESSAGE);
    assert_memory_equal(bytes + VENDOR_HEADER, message.bytes + VENDOR_HEADER,
                        length - VENDOR_HEADER);
}

static void an_unknown_device_or_port_is_refused(void **state VB_UNUSED)
{
    assert_int_equal(umad_open_port("mlx5_9", 1), -ENODEV);
    assert_int_equal(umad_open_port("mlx5_0", 2), -ENODEV);
}

static void a_method_has_one_taker_on_a_port(void **state VB_UNUSED)
{
    struct umad_reg_attr wish = server_of_sets(0);
    const struct endpoint first = open_with(wish);
    struct endpoint second = {.port = umad_open_port(NULL, 0)};
    assert_int_equal(umad_register2(second.port, &wish, &second.agent), EINVAL);
    assert_int_equal(umad_unregister(first.port, (int)first.agent), 0);
    assert_int_equal(umad_register2(second.port, &wish, &second.agent), 0);
    umad_close_port(first.port);
    umad_close_port(second.port);
}

static void a_request_is_repeated_and_then_comes_back(void **state VB_UNUSED)
{
    const struct endpoint server = open_with(server_of_sets(0));
    const struct endpoint asker = open_asker(VENDOR_CLASS);
    begin(&message, VENDOR_CLASS, UMAD_METHOD_SET, 1, own_port()->base_lid);
    assert_int_equal(umad_send(asker.port, (int)asker.agent, &message, VB_MAD_BYTES, 1, 2), 0);
    receive_message(asker, &other);
    assert_int_equal(umad_status(&other), ETIMEDOUT);
    assert_memory_equal(other.bytes, message.bytes, VB_MAD_COMMON_BYTES);
    for (int copy = 0; copy < 3; copy++) {
        receive_message(server, &other);
    }
    assert_int_equal(umad_recv(server.port, &other, &other.length, 0), -EAGAIN);
    umad_close_port(server.port);
    umad_close_port(asker.port);
}

static void the_descriptor_is_readable_while_a_datagram_waits(void **state VB_UNUSED)
{
    const struct endpoint asker = open_asker(UMAD_CLASS_SUBN_DIRECTED_ROUTE);
    struct pollfd watch = {.fd = umad_get_fd(asker.port), .events = POLLIN};
    for (int round = 0; round < 1000; round++) {
        assert_int_equal(poll(&watch, 1, 0), 0);
        begin_directed(&message, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, (uint8_t[]){0});
        for (int i = 0; i <= round % 3; i++) {
            send_message(asker, &message, PATIENCE_MS);
        }
        for (int i = 0; i <= round % 3; i++) {
            assert_int_equal(poll(&watch, 1, PATIENCE_MS), 1);
            assert_int_equal(umad_recv(asker.port, &other, &(int){VB_MAD_BYTES}, 0), asker.agent);
        }
    }
    umad_close_port(asker.port);
}

static void a_long_message_waits_for_a_buffer_that_fits(void **state VB_UNUSED)
{
    const struct endpoint server = open_with(server_of_sets(0));
    const struct endpoint sender = open_asker(VENDOR_CLASS);
    begin_long(&message);
    send_message(sender, &message, 0);
    other.length = VB_MAD_BYTES;
    assert_int_equal(umad_recv(server.port, &other, &other.length, PATIENCE_MS), -ENOSPC);
    assert_int_equal(other.length, LONG_MESSAGE);
    receive_message(server, &other);
    assert_same_data(other.bytes, other.length);
    umad_close_port(server.port);
    umad_close_port(sender.port);
}

static void a_program_may_receive_segments_itself(void **state VB_UNUSED)
{
    const struct endpoint server = open_with(server_of_sets(UMAD_USER_RMPP));
    const struct endpoint sender = open_asker(VENDOR_CLASS);
    struct vb_rmpp_assembly assembly = {.length = 0};
    begin_long(&message);
    send_message(sender, &message, 0);
    for (enum vb_rmpp_progress progress = VB_RMPP_MORE; progress != VB_RMPP_WHOLE;) {
        receive_message(server, &other);
        assert_int_equal(other.length, VB_MAD_BYTES);
        assert_int_equal(umad_poll(server.port, 0), -ETIMEDOUT); /* The window is one segment. */
        progress = vb_rmpp_add(&assembly, other.bytes);
        vb_rmpp_answer(other.bytes, VB_RMPP_ACK, assembly.segments, assembly.segments + 1);
        send_message(server, &other, 0);
    }
    assert_same_data(assembly.message, assembly.length);
    free(assembly.message);
    umad_close_port(server.port);
    umad_close_port(sender.port);
}

static void a_program_may_send_segments_itself(void **state VB_UNUSED)
{
    struct umad_reg_attr wish = server_of_sets(UMAD_USER_RMPP);
    wish.method_mask[0] = 0;
    const struct endpoint server = open_with(server_of_sets(0));
    const struct endpoint sender = open_with(wish);
    begin_long(&message);
    uint32_t window = 1;
    for (uint32_t number = 1; number <= vb_rmpp_segment_count(message.bytes, LONG_MESSAGE);
         number++) {
        if (number > window) {
            receive_message(sender, &other);
            assert_int_equal(vb_field_get(other.bytes, VB_RMPP_SEGMENT), window);
            window = vb_field_get(other.bytes, VB_RMPP_WINDOW);
        }
        memcpy(other.header, message.header, sizeof other.header);
        vb_rmpp_cut(message.bytes, LONG_MESSAGE, number, other.bytes);
        other.length = VB_MAD_BYTES;
        send_message(sender, &other, 0);
    }
    receive_message(server, &other);
    assert_same_data(other.bytes, other.length);
    umad_close_port(server.port);
    umad_close_port(sender.port);
}

static void one_manager_at_a_time_holds_a_port(void **state VB_UNUSED)
{
    char path[64];
    assert_int_equal(umad_get_issm_path(NULL, 0, path, sizeof path), 0);
    assert_int_equal(be32toh(own_port()->capmask) & 2, 0);
    const int first = open(path, O_RDWR);
    assert_int_equal(be32toh(own_port()->capmask) & 2, 2);
    assert_int_equal(open(path, O_RDWR | O_NONBLOCK), -1);
    assert_int_equal(errno, EAGAIN);
    close(first);
    assert_int_equal(close(open(path, O_RDWR)), 0);
}

/* How ibnetdiscover finds its port from rdma-core 56 on. */
static void pairs_of_management_ports_are_listed(void **state VB_UNUSED)
{
    struct pair {
        char smi_name[UMAD_CA_NAME_LEN];
        uint32_t smi_port;
        char gsi_name[UMAD_CA_NAME_LEN];
        uint32_t gsi_port;
    } pairs[2];
    int (*list)(struct pair *, size_t) =
        dlvsym(RTLD_DEFAULT, "umad_get_smi_gsi_pairs", "IBUMAD_1.4");
    int (*find)(const char *, uint8_t, struct pair *, unsigned) =
        dlvsym(RTLD_DEFAULT, "umad_get_smi_gsi_pair_by_ca_name", "IBUMAD_1.4");
    int (*open_smi)(const char *, int) = dlvsym(RTLD_DEFAULT, "umad_open_smi_port", "IBUMAD_1.3");
    assert_int_equal(list(pairs, 2), 1);
    assert_string_equal(pairs[0].gsi_name, "mlx5_0");
    assert_int_equal(find(NULL, 0, &pairs[1], 1), 0);
    assert_string_equal(pairs[1].smi_name, "mlx5_0");
    assert_int_equal(umad_close_port(open_smi(pairs[1].smi_name, (int)pairs[1].smi_port)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unknown_device_or_port_is_refused),
        cmocka_unit_test(a_method_has_one_taker_on_a_port),
        cmocka_unit_test(a_request_is_repeated_and_then_comes_back),
        cmocka_unit_test(the_descriptor_is_readable_while_a_datagram_waits),
        cmocka_unit_test(a_long_message_waits_for_a_buffer_that_fits),
        cmocka_unit_test(a_program_may_receive_segments_itself),
        cmocka_unit_test(a_program_may_send_segments_itself),
        cmocka_unit_test(one_manager_at_a_time_holds_a_port),
        cmocka_unit_test(pairs_of_management_ports_are_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
