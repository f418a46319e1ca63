/* Frames as UDP payloads, and the ICRC on the way there and back. */
#include "wire/encapsulation.h"
#include "unit.h"
#include "wire/crc.h"

#include <stdlib.h>

static uint8_t frame[VB_MAX_FRAME_BYTES];

static struct vb_frame_address draw_address(enum vb_route_kind kind)
{
    return (struct vb_frame_address){.route = {.kind = kind,
                                               .source = vb_gid_of_ipv4((uint32_t)draw(UINT32_MAX)),
                                               .destination = vb_gid_of_ipv4(1),
                                               .traffic_class = (uint8_t)draw(256),
                                               .hop_limit = (uint8_t)draw(256)},
                                     .source_port = (uint16_t)draw(65536),
                                     .is_ethernet = true,
                                     .is_global = true};
}

static uint32_t draw_frame(const struct vb_frame_address *address)
{
    const struct vb_packet packet = {.opcode = VB_OP_SEND_ONLY,
                                     .dest_qp = 77,
                                     .psn = (uint32_t)draw(VB_PSN_MASK),
                                     .payload_bytes = (uint16_t)draw(VB_MAX_PAYLOAD_BYTES + 1)};
    memset(frame, (int)draw(256), sizeof frame);
    return vb_frame_encode(address, &packet, frame);
}

static enum vb_frame_verdict verdict_on(uint32_t length)
{
    return vb_frame_decode(frame, length, true, &(struct vb_frame){0});
}

static void the_identification_is_found_from_the_icrc(VB_UNUSED void **state)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct vb_frame_address address = draw_address(VB_ROUTE_IPV4);
        const uint32_t length = draw_frame(&address);
        const uint16_t identification = (uint16_t)draw(65536);
        uint16_t found = 0;
        address.source_port = (uint16_t)draw(65536);
        vb_bare_depart(frame, length, identification, address.source_port);
        address.route.hop_limit--;
        vb_frame_encode_network(&address, length, frame);
        assert_true(vb_bare_identify(frame, length, &found));
        assert_int_equal(found, identification);
        vb_bare_arrive(frame, length, found);
        assert_int_equal(verdict_on(length), VB_FRAME_GOOD);
    }
}

/* Sixteen of the ICRC's bits are left to guard the frame. */
static void damage_is_seldom_taken_for_an_identification(VB_UNUSED void **state)
{
    unsigned missed = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        const struct vb_frame_address address = draw_address(VB_ROUTE_IPV4);
        const uint32_t length = draw_frame(&address);
        const uint32_t payload_at = VB_BARE_OFFSET + VB_BTH_BYTES;
        frame[payload_at + draw(length - payload_at)] ^= (uint8_t)(1 + draw(255));
        missed += vb_bare_identify(frame, length, &(uint16_t){0});
    }
    assert_in_range(missed, 0, 3);
}

static void marking_keeps_a_frame_good(VB_UNUSED void **state)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        const struct vb_frame_address address = draw_address((enum vb_route_kind)draw(3));
        const uint32_t length = draw_frame(&address);
        const uint8_t class = address.route.traffic_class;
        const bool is_markable = address.route.kind != VB_ROUTE_GRH && class % 4 != 0;
        struct vb_outline outline;
        assert_true(vb_outline_read(frame, length, &outline));
        assert_int_equal(outline.dest_qp, 77);
        vb_outline_mark(frame, &outline);
        assert_true(vb_outline_read(frame, length, &outline));
        assert_int_equal(outline.route.traffic_class, is_markable ? class | VB_ECN_MARKED : class);
        assert_int_equal(verdict_on(length), VB_FRAME_GOOD);
    }
}

/* Each is in a block of its own size, where the sanitizers see any step outside. */
static void any_bytes_may_be_outlined(VB_UNUSED void **state)
{
    unsigned outlined = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        const struct vb_frame_address address = draw_address((enum vb_route_kind)draw(3));
        const uint32_t length = (uint32_t)vb_min(draw_frame(&address), 1 + draw(128));
        uint8_t *bytes = memcpy(malloc(length), frame, length);
        struct vb_outline outline;
        bytes[draw(length)] = (uint8_t)draw(256);
        assert_false(vb_wrapper_matches(bytes, length, VB_DATAGRAM_WHOLE, 12345));
        if (vb_outline_read(bytes, length, &outline)) {
            vb_outline_mark(bytes, &outline);
            outlined++;
        }
        free(bytes);
    }
    assert_in_range(outlined, ROUNDS / 10, ROUNDS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_identification_is_found_from_the_icrc),
        cmocka_unit_test(damage_is_seldom_taken_for_an_identification),
        cmocka_unit_test(marking_keeps_a_frame_good),
        cmocka_unit_test(any_bytes_may_be_outlined),
    };
    struct vb_error error;
    return vb_crc32_load(&error) ? cmocka_run_group_tests(tests, NULL, NULL)
                                 : vb_error_report(&error);
}
