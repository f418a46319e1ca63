/* The connection manager's codec, on random datagrams. */
#include "unit.h"
#include "wire/mad/cm.h"

static void draw_datagram(uint8_t bytes[VB_MAD_BYTES])
{
    vb_cm_mad_encode(&(struct vb_cm_mad){.message.kind = UMAD_CM_ATTR_REQ + draw(9)}, bytes);
    for (uint64_t changes = draw(2) == 0 ? draw(8) : VB_MAD_BYTES; changes != 0; changes--) {
        const size_t first = draw(64) == 0 ? 0 : VB_MAD_COMMON_BYTES;
        bytes[first + draw(VB_MAD_BYTES - first)] = (uint8_t)draw(256);
    }
}

static void what_is_decoded_survives_encoding(VB_UNUSED void **state)
{
    unsigned decoded = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint8_t bytes[VB_MAD_BYTES];
        struct vb_cm_mad first;
        struct vb_cm_mad second;
        draw_datagram(bytes);
        /* A transport that nobody serves has no encoding. */
        if (!vb_cm_mad_decode(bytes, sizeof bytes, &first) ||
            (first.message.kind == UMAD_CM_ATTR_REQ && first.message.served_type == 0)) {
            continue;
        }
        vb_cm_mad_encode(&first, bytes);
        assert_true(vb_cm_mad_decode(bytes, sizeof bytes, &second));
        assert_memory_equal(&first, &second, sizeof first);
        decoded++;
    }
    assert_in_range(decoded, ROUNDS / 2, ROUNDS - 1);
}

static void a_datagram_of_the_wrong_length_is_refused(VB_UNUSED void **state)
{
    uint8_t bytes[VB_MAD_BYTES];
    struct vb_cm_mad mad = {.message.kind = UMAD_CM_ATTR_RTU};
    vb_cm_mad_encode(&mad, bytes);
    for (size_t length = 0; length <= sizeof bytes; length++) {
        assert_int_equal(vb_cm_mad_decode(bytes, length, &mad), length == sizeof bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_decoded_survives_encoding),
        cmocka_unit_test(a_datagram_of_the_wrong_length_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
