/* Seeded properties of fields, the decoder, RMPP and subnet administration's matching. */
#include "../unit/unit.h"
#include "wire/mad/rmpp.h"
#include "wire/mad/sa.h"

#include <stdlib.h>

static const uint8_t rmpp_classes[] = {UMAD_CLASS_SUBN_ADM, UMAD_CLASS_DEVICE_MGMT, 0x30};

static uint8_t *random_bytes(size_t length)
{
    uint8_t *bytes = malloc(length);
    for (size_t i = 0; i < length; i++) {
        bytes[i] = draw(256);
    }
    return bytes;
}

static bool bit_at(const uint8_t *bytes, unsigned position)
{
    return bytes[position / 8] >> (7 - position % 8) & 1;
}

static void a_field_is_its_bits_and_no_others(void **state VB_UNUSED)
{
    for (int round = 0; round < ROUNDS; round++) {
        const unsigned offset = draw(64);
        const unsigned width = 1 + draw(64 - offset % 8);
        const uint64_t value = draw(UINT64_MAX);
        uint8_t *before = random_bytes(16);
        uint8_t after[16];
        vb_field_set(memcpy(after, before, sizeof after), VB_FIELD(offset, width), value);
        for (unsigned bit = 0; bit < 128; bit++) {
            const bool inside = bit >= offset && bit < offset + width;
            assert_int_equal(bit_at(after, bit), inside ? value >> (offset + width - 1 - bit) & 1
                                                        : bit_at(before, bit));
        }
        assert_int_equal(vb_field_get(after, VB_FIELD(offset, width)),
                         value & UINT64_MAX >> (64 - width));
        free(before);
    }
}

/* Each buffer is exactly as long as stated, so that the sanitizer sees any read past it. */
static void the_decoder_accepts_only_whole_headers(void **state VB_UNUSED)
{
    int accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const size_t length = 1 + draw(draw(2) ? 70 : 300);
        uint8_t *bytes = random_bytes(length);
        bytes[0] = draw(8) == 0 ? bytes[0] : 1;
        struct vb_mad mad;
        if (vb_mad_decode(bytes, length, &mad)) {
            accepted++;
            assert_int_equal(bytes[0], 1);
            assert_int_equal(mad.class, bytes[1]);
            assert_int_equal(mad.attribute, bytes[16] << 8 | bytes[17]);
            assert_in_range(mad.header_bytes, VB_MAD_COMMON_BYTES, length);
            assert_true(length <= VB_MAD_BYTES || mad.is_rmpp);
            assert_true(mad.class != UMAD_CLASS_SUBN_DIRECTED_ROUTE || bytes[7] < 64);
        }
        free(bytes);
    }
    assert_in_range(accepted, ROUNDS / 4, ROUNDS * 3 / 4);
}

static void a_message_survives_repeated_and_early_segments(void **state VB_UNUSED)
{
    for (int round = 0; round < ROUNDS / 20; round++) {
        const uint8_t class = rmpp_classes[draw(VB_COUNT(rmpp_classes))];
        const size_t length = vb_class_header_bytes(class) + draw(3000);
        uint8_t *message = random_bytes(length);
        vb_field_set(message, VB_MAD_CLASS, class);
        vb_rmpp_stamp(message, length);
        const uint32_t count = vb_rmpp_segment_count(message, length);
        struct vb_rmpp_assembly assembly = {.length = 0};
        while (assembly.segments < count) {
            const uint32_t due = assembly.segments + 1;
            const uint32_t number = draw(2) ? due : 1 + draw(count);
            uint8_t segment[VB_MAD_BYTES];
            vb_rmpp_cut(message, length, number, segment);
            assert_int_equal(vb_rmpp_add(&assembly, segment), number != due  ? VB_RMPP_OUT_OF_TURN
                                                              : due == count ? VB_RMPP_WHOLE
                                                                             : VB_RMPP_MORE);
        }
        assert_int_equal(assembly.length, length);
        assert_memory_equal(assembly.message, message, length);
        free(assembly.message);
        free(message);
    }
}

static void random_segments_stay_within_their_assembly(void **state VB_UNUSED)
{
    struct vb_rmpp_assembly assembly = {.length = 0};
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t *segment = random_bytes(VB_MAD_BYTES);
        vb_field_set(segment, VB_RMPP_VERSION, 1);
        vb_field_set(segment, VB_RMPP_TYPE, VB_RMPP_DATA);
        vb_field_set(segment, VB_RMPP_SEGMENT, assembly.segments + draw(3));
        vb_field_set(segment, VB_RMPP_PAYLOAD, draw(2) ? draw(300) : draw(UINT32_MAX));
        const enum vb_rmpp_progress progress = vb_rmpp_add(&assembly, segment);
        assert_in_range(assembly.length, 0, (size_t)assembly.segments * VB_MAD_BYTES);
        if (progress == VB_RMPP_WHOLE) {
            free(assembly.message);
            assembly = (struct vb_rmpp_assembly){.length = 0};
        }
        free(segment);
    }
    free(assembly.message);
}

static void a_query_compares_only_its_components(void **state VB_UNUSED)
{
    const struct vb_sa_layout *layout = vb_sa_layout_of(UMAD_SA_ATTR_NODE_REC);
    const unsigned port_guid = 8;
    for (int round = 0; round < ROUNDS / 10; round++) {
        uint8_t *record = random_bytes(layout->bytes);
        uint8_t *wanted = memcpy(malloc(layout->bytes), record, layout->bytes);
        const uint64_t mask = draw(UINT64_MAX);
        wanted[24 + draw(8)] ^= 1 << draw(8);
        assert_int_equal(vb_sa_matches(layout, mask, wanted, record), (mask >> port_guid & 1) == 0);
        free(wanted);
        free(record);
    }
}

static void rates_compare_by_size_not_by_code(void **state VB_UNUSED)
{
    const uint64_t mask = vb_component(VB_PATH_BY_RATE) | vb_component(VB_PATH_BY_RATE - 1);
    const uint8_t below_40 = UMAD_SA_SELECTOR_LESS_THAN << UMAD_SA_SELECTOR_SHIFT | 7;
    const uint8_t fastest = vb_sa_rate_code(400000);
    assert_int_equal(fastest, 21);
    assert_int_equal(vb_sa_rate_mbps(vb_sa_choose(mask, VB_PATH_BY_RATE, below_40, fastest, true)),
                     30000);
    assert_int_equal(vb_sa_choose(mask, VB_PATH_BY_RATE, vb_sa_exactly(23), fastest, true), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_field_is_its_bits_and_no_others),
        cmocka_unit_test(the_decoder_accepts_only_whole_headers),
        cmocka_unit_test(a_message_survives_repeated_and_early_segments),
        cmocka_unit_test(random_segments_stay_within_their_assembly),
        cmocka_unit_test(a_query_compares_only_its_components),
        cmocka_unit_test(rates_compare_by_size_not_by_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
