#include "unit.h"

#include "wire/route_header.h"

static void draw_bytes(uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bytes[i] = (uint8_t)draw(256);
    }
}

static union ibv_gid draw_gid(enum vb_route_kind kind)
{
    union ibv_gid gid = {.raw = {[10] = 0xff, [11] = 0xff}};
    const size_t first = kind == VB_ROUTE_IPV4 ? 12 : 0;
    draw_bytes(gid.raw + first, sizeof gid.raw - first);
    return gid;
}

static void an_ipv4_header_fills_the_last_twenty_bytes(VB_UNUSED void **state)
{
    const struct vb_route_header header = {.kind = VB_ROUTE_IPV4,
                                           .source.raw = {[10] = 0xff, 0xff, 192, 168, 0, 1},
                                           .destination.raw = {[10] = 0xff, 0xff, 192, 168, 0, 199},
                                           .hop_limit = 64};
    static const uint8_t expected[VB_GRH_BYTES] = {[20] = 0x45, 0,  0,   115,  0,    0,   0x40,
                                                   0,           64, 17,  0xb8, 0x61, 192, 168,
                                                   0,           1,  192, 168,  0,    199};
    uint8_t bytes[VB_GRH_BYTES];
    vb_route_header_encode(&header, 115 - VB_IPV4_BYTES - VB_UDP_BYTES, bytes);
    assert_memory_equal(bytes, expected, sizeof bytes);
}

static void a_grh_and_an_ipv6_header_differ_in_what_follows(VB_UNUSED void **state)
{
    struct vb_route_header header = {VB_ROUTE_GRH,           draw_gid(VB_ROUTE_GRH),
                                     draw_gid(VB_ROUTE_GRH), .flow_label = 0xfff12345,
                                     .traffic_class = 0xab,  .hop_limit = 9};
    uint8_t bytes[VB_GRH_BYTES];
    vb_route_header_encode(&header, 0x100, bytes);
    assert_memory_equal(bytes, "\x6a\xb1\x23\x45\x01\x00\x1b\x09", 8);
    assert_memory_equal(bytes + 8, &header.source, 16);
    assert_memory_equal(bytes + 24, &header.destination, 16);
    header.kind = VB_ROUTE_IPV6;
    vb_route_header_encode(&header, 0x100, bytes);
    assert_memory_equal(bytes, "\x6a\xb1\x23\x45\x01\x08\x11\x09", 8);
}

static void every_header_decodes_to_what_was_encoded(VB_UNUSED void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        const enum vb_route_kind kind = (enum vb_route_kind)(round % 3);
        struct vb_route_header sent = {.kind = kind};
        struct vb_route_header got;
        uint8_t bytes[VB_GRH_BYTES];
        sent.source = draw_gid(kind);
        sent.destination = draw_gid(kind);
        sent.flow_label = kind == VB_ROUTE_IPV4 ? 0 : (uint32_t)draw(1 << 20);
        sent.traffic_class = (uint8_t)draw(256);
        sent.hop_limit = (uint8_t)draw(256);
        vb_route_header_encode(&sent, (uint32_t)draw(4200), bytes);
        /* Adapters leave anything in front of an IPv4 header. */
        draw_bytes(bytes, kind == VB_ROUTE_IPV4 ? VB_GRH_BYTES - VB_IPV4_BYTES : 0);

        assert_true(vb_route_header_decode(bytes, &got));
        assert_int_equal(got.kind, kind);
        assert_memory_equal(&got.source, &sent.source, sizeof got.source);
        assert_memory_equal(&got.destination, &sent.destination, sizeof got.destination);
        assert_int_equal(got.flow_label, sent.flow_label);
        assert_int_equal(got.traffic_class, sent.traffic_class);
        assert_int_equal(got.hop_limit, sent.hop_limit);
    }
}

static void an_ipv4_header_with_any_bit_wrong_is_refused(VB_UNUSED void **state)
{
    struct vb_route_header header = {.kind = VB_ROUTE_IPV4, .source = draw_gid(VB_ROUTE_IPV4)};
    uint8_t bytes[VB_GRH_BYTES];
    vb_route_header_encode(&header, 64, bytes);
    for (unsigned bit = 8 * (VB_GRH_BYTES - VB_IPV4_BYTES); bit < 8 * VB_GRH_BYTES; bit++) {
        bytes[bit / 8] ^= 1U << bit % 8;
        assert_false(vb_route_header_decode(bytes, &header));
        bytes[bit / 8] ^= 1U << bit % 8;
    }
}

static void a_message_takes_the_fewest_packets_that_hold_it(VB_UNUSED void **state)
{
    assert_int_equal(vb_packet_count(0, IBV_MTU_256), 1);
    assert_int_equal(vb_packet_count(UINT32_MAX, IBV_MTU_4096), 1 << 20);
    for (int round = 0; round < ROUNDS; round++) {
        const unsigned mtu = IBV_MTU_256 + (unsigned)draw(5);
        const uint32_t packets = 1 + (uint32_t)draw(1 << 19);
        assert_int_equal(vb_packet_count(packets * vb_mtu_bytes(mtu), mtu), packets);
        assert_int_equal(vb_packet_count(packets * vb_mtu_bytes(mtu) + 1, mtu), packets + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_ipv4_header_fills_the_last_twenty_bytes),
        cmocka_unit_test(a_grh_and_an_ipv6_header_differ_in_what_follows),
        cmocka_unit_test(every_header_decodes_to_what_was_encoded),
        cmocka_unit_test(an_ipv4_header_with_any_bit_wrong_is_refused),
        cmocka_unit_test(a_message_takes_the_fewest_packets_that_hold_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
