/* The codec: round trips, and a decoder that takes any bytes. */
#include "channel.h"
#include "unit.h"
#include "wire/crc.h"

#include <stdlib.h>

static struct vb_random randomness = {1};

struct sample {
    struct vb_frame_address address;
    struct vb_packet packet;
    uint32_t length;
    uint8_t payload[VB_MAX_PAYLOAD_BYTES];
    uint8_t bytes[VB_MAX_FRAME_BYTES];
};

static void make_sample(struct sample *sample, uint32_t most_payload)
{
    uint8_t opcode = 0;
    do {
        opcode = (uint8_t)draw(256);
    } while (vb_opcode_traits(opcode) == 0);
    sample->address = framing((unsigned)draw(FRAMINGS));
    sample->packet = random_packet(opcode, &randomness);
    sample->packet.payload_bytes %= most_payload + 1;
    memset(sample->payload, (int)draw(256), sample->packet.payload_bytes);
    sample->length =
        encode_frame(&sample->address, &sample->packet, sample->payload, sample->bytes);
}

static void assert_same_packet(const struct vb_frame *frame, const struct sample *sample)
{
    const struct vb_packet *got = &frame->packet;
    const struct vb_packet *sent = &sample->packet;
    assert_true(got->opcode == sent->opcode && got->psn == sent->psn &&
                got->dest_qp == sent->dest_qp && got->syndrome == sent->syndrome);
    assert_int_equal((got->flags ^ sent->flags) & ~(VB_PACKET_MARKED | VB_PACKET_ECHO), 0);
    assert_true(got->address == sent->address && got->key == sent->key &&
                got->number == sent->number && got->swap_add == sent->swap_add &&
                got->compare == sent->compare);
    assert_int_equal(got->payload_bytes, sent->payload_bytes);
    assert_true(memcmp(frame->payload, sample->payload, sent->payload_bytes) == 0);
}

static void every_packet_survives_every_framing(VB_UNUSED void **state)
{
    static struct sample sample;
    static uint8_t again[VB_MAX_FRAME_BYTES];
    for (int i = 0; i < ROUNDS; i++) {
        struct vb_frame frame;
        make_sample(&sample, i % 2 == 0 ? VB_MAX_PAYLOAD_BYTES : 300);
        assert_true(vb_frame_header_bytes(&sample.address, &sample.packet) <= VB_MAX_HEADER_BYTES);
        assert_int_equal(
            vb_frame_decode(sample.bytes, sample.length, sample.address.is_ethernet, &frame),
            VB_FRAME_GOOD);
        assert_same_packet(&frame, &sample);
        assert_int_equal(encode_frame(&frame.address, &frame.packet, frame.payload, again),
                         sample.length);
        assert_true(memcmp(again, sample.bytes, sample.length) == 0);
    }
}

/* The bytes get an allocation of their own, so that the sanitizer sees a read past them. */
static enum vb_frame_verdict decode_exactly(const struct sample *sample, uint32_t length,
                                            bool must_be_same)
{
    uint8_t *bytes = malloc(vb_max(length, 1));
    struct vb_frame frame;
    memcpy(bytes, sample->bytes, length);
    const enum vb_frame_verdict verdict =
        vb_frame_decode(bytes, length, sample->address.is_ethernet, &frame);
    if (verdict == VB_FRAME_GOOD) {
        assert_true(frame.payload + frame.packet.payload_bytes + VB_ICRC_BYTES <= bytes + length);
        if (must_be_same) {
            assert_same_packet(&frame, sample);
        }
    }
    free(bytes);
    return verdict;
}

static void damage_is_refused_or_changes_nothing_that_matters(VB_UNUSED void **state)
{
    static struct sample sample;
    uint32_t verdicts[3] = {0};
    for (int i = 0; i < 10 * ROUNDS; i++) {
        make_sample(&sample, 40);
        for (uint64_t flips = draw(4); flips != 0; flips--) {
            vb_corrupt(sample.bytes, sample.length, &randomness);
        }
        const uint32_t length = draw(4) == 0 ? (uint32_t)draw(sample.length + 8) : sample.length;
        verdicts[decode_exactly(&sample, length, true)]++;
    }
    assert_true(verdicts[VB_FRAME_MALFORMED] > ROUNDS && verdicts[VB_FRAME_BAD_ICRC] > ROUNDS);
}

/* Anyone can work out an ICRC, so what lies behind that check must stand on its own. */
static void lies_under_a_right_icrc_stay_within_the_frame(VB_UNUSED void **state)
{
    static struct sample sample;
    uint32_t verdicts[3] = {0};
    for (int i = 0; i < 10 * ROUNDS; i++) {
        make_sample(&sample, 40);
        const struct vb_packet bare = {.opcode = VB_OP_SEND_ONLY};
        const uint32_t bth = vb_frame_header_bytes(&sample.address, &bare) - VB_BTH_BYTES;
        const uint32_t end = sample.length - (sample.address.is_ethernet ? 0 : VB_VCRC_BYTES);
        /* A CRC is linear, so a change's effect on it follows from the change alone. */
        uint8_t change[VB_MAX_HEADER_BYTES] = {[0] = draw(256), [1] = draw(4) << 4, [8] = draw(4)};
        const uint8_t none[VB_MAX_HEADER_BYTES] = {0};
        const uint32_t covered = end - VB_ICRC_BYTES - bth;
        const uint32_t effect = vb_crc32(0, change, covered) ^ vb_crc32(0, none, covered);
        memcpy(change + covered, &effect, sizeof effect);
        for (uint32_t at = bth; at < end; at++) {
            sample.bytes[at] ^= change[at - bth];
        }
        verdicts[decode_exactly(&sample, sample.length, false)]++;
    }
    assert_int_equal(verdicts[VB_FRAME_BAD_ICRC], 0);
    assert_true(verdicts[VB_FRAME_MALFORMED] > ROUNDS && verdicts[VB_FRAME_GOOD] > ROUNDS / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_packet_survives_every_framing),
        cmocka_unit_test(damage_is_refused_or_changes_nothing_that_matters),
        cmocka_unit_test(lies_under_a_right_icrc_stay_within_the_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
