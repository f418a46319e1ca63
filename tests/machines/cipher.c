/* The encrypted link: what it lets through, and what it does not. */
#include "relay/cipher.h"
#include "unit.h"

enum {
    CONTENT_BYTES = 40,
};

struct sealed {
    uint8_t bytes[CONTENT_BYTES + VB_SEAL_BYTES];
    uint32_t length;
};

static const struct vb_key key = {{1, 2, 3}};
static const uint8_t contents[CONTENT_BYTES] = "what nobody on the way is to read";
static struct vb_cipher *ends[2];

static struct sealed seal(unsigned from)
{
    struct sealed sealed;
    const struct iovec parts[] = {{(void *)contents, 8},
                                  {(void *)(contents + 8), CONTENT_BYTES - 8}};
    sealed.length = vb_cipher_seal(ends[from], parts, VB_COUNT(parts), sealed.bytes);
    return sealed;
}

/* Answers go back and forth until there are none. */
static enum vb_opening_end open_at(unsigned side, struct sealed sealed)
{
    const struct vb_opening first = vb_cipher_open(ends[side], sealed.bytes, sealed.length);
    if (first.end == VB_OPENED) {
        assert_int_equal(first.length, CONTENT_BYTES);
        assert_memory_equal(sealed.bytes + VB_SEAL_HEADER_BYTES, contents, CONTENT_BYTES);
    }
    struct vb_opening last = first;
    for (unsigned turn = 1; last.answer_bytes != 0; turn++) {
        assert_true(turn < 10);
        memcpy(sealed.bytes, last.answer, last.answer_bytes);
        last = vb_cipher_open(ends[(side + turn) % 2], sealed.bytes, last.answer_bytes);
    }
    return first.end;
}

static void restart(unsigned side, const struct vb_key *with)
{
    struct sealed greeting;
    if (ends[side] != NULL) {
        vb_cipher_free(ends[side]);
    }
    ends[side] = vb_cipher_new(with, side, !side);
    greeting.length = vb_cipher_seal(ends[side], NULL, 0, greeting.bytes);
    if (ends[!side] != NULL) {
        open_at(!side, greeting);
    }
}

static int start_both(VB_UNUSED void **state)
{
    restart(0, &key);
    restart(1, &key);
    return 0;
}

static void each_datagram_opens_once_in_any_order(VB_UNUSED void **state)
{
    static struct sealed sent[3 * VB_REPLAY_WINDOW];
    static bool has_come[VB_COUNT(sent)];
    size_t newest = 0;
    for (size_t i = 0; i < VB_COUNT(sent); i++) {
        sent[i] = seal(0);
    }
    assert_null(memmem(sent, sizeof sent, contents, 8));
    for (size_t front = 0; front < VB_COUNT(sent); front += draw(400) == 0 ? draw(300) : draw(2)) {
        const size_t index =
            front - draw(vb_min(front + 1, draw(2) == 0 ? 4 : 2 * VB_REPLAY_WINDOW));
        const bool is_fresh = !has_come[index] && index + VB_REPLAY_WINDOW > newest;
        assert_int_equal(open_at(1, sent[index]), is_fresh ? VB_OPENED : VB_OPEN_REPLAYED);
        has_come[index] = true;
        newest = vb_max(newest, index);
    }
}

static void a_changed_datagram_is_refused_and_harms_nothing(VB_UNUSED void **state)
{
    for (unsigned round = 0; round < ROUNDS / 10; round++) {
        const struct sealed good = seal(0);
        struct sealed bad = good;
        if (draw(4) == 0) {
            bad.length = (uint32_t)draw(bad.length);
        } else {
            bad.bytes[draw(bad.length)] ^= (uint8_t)(1 + draw(255));
        }
        assert_int_equal(open_at(1, bad), VB_OPEN_UNAUTHENTIC);
        assert_int_equal(open_at(0, good),
                         VB_OPEN_UNAUTHENTIC); /* Sent back to where it is from. */
        assert_int_equal(open_at(1, good), VB_OPENED);
    }
}

static void nothing_recorded_opens_after_a_restart(VB_UNUSED void **state)
{
    struct sealed recorded[20];
    for (size_t round = 0; round < VB_COUNT(recorded); round++) {
        recorded[round] = seal(0);
        assert_int_equal(open_at(1, recorded[round]), VB_OPENED);
        restart((unsigned)draw(2), &key);
        for (size_t i = 0; i <= round; i++) {
            assert_int_equal(open_at(1, recorded[i]), VB_OPEN_UNAUTHENTIC);
        }
        assert_int_equal(open_at(0, seal(1)), VB_OPENED);
    }
}

static void another_key_opens_nothing(VB_UNUSED void **state)
{
    restart(1, &(struct vb_key){{1, 2, 4}});
    for (unsigned round = 0; round < 6; round++) {
        assert_int_equal(open_at(round % 2, seal(1 - round % 2)), VB_OPEN_UNAUTHENTIC);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_datagram_opens_once_in_any_order, start_both),
        cmocka_unit_test_setup(a_changed_datagram_is_refused_and_harms_nothing, start_both),
        cmocka_unit_test_setup(nothing_recorded_opens_after_a_restart, start_both),
        cmocka_unit_test_setup(another_key_opens_nothing, start_both),
    };
    struct vb_error error;
    return vb_cipher_load(&error) ? cmocka_run_group_tests(tests, NULL, NULL)
                                  : vb_error_report(&error);
}
