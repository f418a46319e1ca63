/* Programs that unmap, move, discard or protect memory that is or was registered. */
#include "fixture/traffic.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LENGTH = DEFAULT_LENGTH,
    PART = LENGTH / 4,
};

static const struct moment {
    const char *name;
    bool registered;
} moments[] = {{"while registered", true}, {"after deregistration", false}};

/* Returns the end whose memory changes. Its peer has reached that memory before. */
static struct end *start_owner(void)
{
    struct end *owner = start_pair((struct shape){0})->peer;
    expect_write_lands(owner->peer);
    return owner;
}

static void reach_moment(struct end *owner)
{
    const struct moment *moment = current_row();
    fill_pattern(owner->buffer, owner->length, 0);
    if (!moment->registered) {
        deregister(owner);
    }
}

static void finish_deregistering(struct end *owner)
{
    if (owner->mr != NULL) {
        deregister(owner);
    }
}

static void discard(uint8_t *start)
{
    assert_int_equal(madvise(start, PART, MADV_DONTNEED), 0);
}

static void unmap(uint8_t *start)
{
    assert_int_equal(munmap(start, PART), 0);
}

static void discarded_pages_read_as_zeros(void)
{
    struct end *owner = start_owner();
    if (turn_of(owner)) {
        reach_moment(owner);
        discard(owner->buffer + PART);
        expect_bytes(owner->buffer + PART, PART, 0);
        finish_deregistering(owner);
        expect_pattern(owner->buffer, PART, 0);
        expect_bytes(owner->buffer + PART, PART, 0);
        expect_pattern(owner->buffer + 2 * PART, 2 * PART, 2 * PART);
    }
}

static const struct loss {
    const char *name;
    void (*apply)(uint8_t *start);
} losses[] = {{"discarded", discard}, {"unmapped", unmap}};

static void operations_on_lost_pages_succeed_and_spare_the_rest(void)
{
    const struct loss *loss = current_row();
    struct end *owner = start_owner();
    struct end *initiator = owner->peer;
    if (turn_of(owner)) {
        loss->apply(owner->buffer + PART);
    }
    if (turn_of(initiator)) {
        for (int i = 0; i < 100; i++) {
            transfer(initiator, IBV_WR_RDMA_WRITE, PART + 8, 8);
        }
        transfer(initiator, IBV_WR_ATOMIC_FETCH_AND_ADD, PART, 8);
        transfer(initiator, IBV_WR_RDMA_READ, 0, LENGTH);
        fill_pattern(initiator->buffer, LENGTH, 1);
        transfer(initiator, IBV_WR_RDMA_WRITE, 0, LENGTH);
    }
    if (turn_of(owner)) {
        expect_pattern(owner->buffer, PART, 1);
        expect_pattern(owner->buffer + 2 * PART, 2 * PART, 1 + 2 * PART);
        deregister(owner);
    }
}

static void message_for_unmapped_pages_crashes_nobody(void)
{
    const uint32_t lengths[] = {8, 2 * KIB, PART};
    struct end *owner = start_owner();
    if (turn_of(owner)) {
        for (size_t i = 0; i < COUNT(lengths); i++) {
            post_receive(owner, i, PART, PART);
        }
        unmap(owner->buffer + PART);
    }
    for (size_t i = 0; i < COUNT(lengths); i++) {
        if (turn_of(owner->peer)) {
            transfer(owner->peer, IBV_WR_SEND, 0, lengths[i]);
        }
        if (turn_of(owner)) {
            expect_wc(owner, i, IBV_WC_SUCCESS);
        }
    }
}

static void replace(uint8_t *start)
{
    replace_pages(start, PART);
}

static const struct loss renewals[] = {{"discarded", discard}, {"replaced", replace}};

static void fresh_registration_sees_the_new_pages(void)
{
    const struct loss *loss = current_row();
    struct end *owner = start_owner();
    struct ibv_mr *former = owner->mr;
    if (turn_of(owner)) {
        loss->apply(owner->buffer + PART);
        expose(owner, owner->buffer, LENGTH, FULL_ACCESS);
        expect_bytes(owner->buffer + PART, PART, 0);
    }
    expect_write_lands(owner->peer);
    if (turn_of(owner)) {
        assert_int_equal(ibv_dereg_mr(former), 0);
    }
    expect_read_fetches(owner->peer);
    expect_write_lands(owner->peer);
}

static void deregistration_leaves_holes_and_new_mappings_alone(void)
{
    struct end *owner = start_owner();
    if (turn_of(owner)) {
        uint8_t *shared = mmap(owner->buffer + 2 * PART, PART, PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        const uint8_t *alias = mremap(shared, 0, PART, MREMAP_MAYMOVE);
        replace(owner->buffer);
        fill_pattern(owner->buffer, PART, 1);
        unmap(owner->buffer + PART);
        deregister(owner);
        assert_int_equal(msync(owner->buffer + PART, PART, MS_ASYNC), -1);
        expect_pattern(owner->buffer, PART, 1);
        fill_pattern(shared, PART, 2);
        expect_pattern(alias, PART, 2);
    }
}

static void grown_mapping_keeps_its_bytes_and_gains_zeros(void)
{
    struct end *owner = start_owner();
    if (turn_of(owner)) {
        uint8_t *other = map_pages(LENGTH);
        fill_pattern(other, LENGTH, 1);
        register_region(owner->pd, other, LENGTH, FULL_ACCESS);
        reach_moment(owner);
        uint8_t *grown = mremap(owner->buffer, LENGTH, 4 * LENGTH, MREMAP_MAYMOVE);
        assert_ptr_not_equal(grown, MAP_FAILED);
        expect_bytes(grown + LENGTH, 3 * LENGTH, 0);
        memset(grown + LENGTH, 0xee, 3 * LENGTH);
        finish_deregistering(owner);
        expect_pattern(grown, LENGTH, 0);
        expect_bytes(grown + LENGTH, 3 * LENGTH, 0xee);
        expect_pattern(other, LENGTH, 1);
        expose(owner, grown + LENGTH / 2, LENGTH, FULL_ACCESS);
    }
    expect_write_lands(owner->peer);
}

static void moved_mapping_keeps_its_bytes_and_is_private(void)
{
    struct end *owner = start_owner();
    uint8_t *moved = map_pages(LENGTH);
    if (turn_of(owner)) {
        reach_moment(owner);
        assert_ptr_equal(
            mremap(owner->buffer, LENGTH, LENGTH, MREMAP_MAYMOVE | MREMAP_FIXED, moved), moved);
        finish_deregistering(owner);
        expose(owner, map_pages(LENGTH), LENGTH, FULL_ACCESS);
    }
    expect_write_lands(owner->peer);
    if (turn_of(owner)) {
        const pid_t child = fork_bound_child();
        if (child == 0) {
            memset(moved, 0, LENGTH);
            _exit(EXIT_SUCCESS);
        }
        expect_clean_exit(child);
        expect_pattern(moved, LENGTH, 0);
    }
}

static void reallocated_block_keeps_its_bytes(void)
{
    /* One from the heap proper, and one large enough for a mapping of its own. */
    const size_t lengths[] = {PART, LENGTH};
    struct end *owner = start_owner();
    for (size_t i = 0; i < COUNT(lengths); i++) {
        if (turn_of(owner)) {
            expose(owner, malloc(lengths[i]), lengths[i], FULL_ACCESS);
        }
        expect_write_lands(owner->peer);
        if (turn_of(owner)) {
            reach_moment(owner);
            uint8_t *grown = realloc(owner->buffer, 8 * lengths[i]);
            memset(grown + lengths[i], 0xee, 7 * lengths[i]);
            finish_deregistering(owner);
            expect_pattern(grown, lengths[i], 0);
            expect_bytes(grown + lengths[i], 7 * lengths[i], 0xee);
            free(grown);
            owner->buffer = NULL;
        }
    }
}

static void block_freed_while_registered_comes_back_clean(void)
{
    struct end *owner = start_owner();
    for (int round = 0; round < 4; round++) {
        uint8_t *block = calloc(1, LENGTH);
        if (turn_of(owner)) {
            expect_bytes(block, LENGTH, 0);
            expose(owner, block, LENGTH, FULL_ACCESS);
        }
        expect_write_lands(owner->peer);
        free(block);
    }
}

static bool is_writable(uint8_t *byte)
{
    const int zeros = open("/dev/zero", O_RDONLY);
    const bool written = read(zeros, byte, 1) == 1;
    close(zeros);
    return written;
}

static void protection_outlasts_registration(void)
{
    struct end *owner = start_owner();
    if (turn_of(owner)) {
        uint8_t *constant = map_pages(LENGTH);
        assert_int_equal(mprotect(constant, LENGTH, PROT_READ), 0);
        struct ibv_mr *mr = register_region(owner->pd, constant, LENGTH, IBV_ACCESS_REMOTE_READ);
        assert_false(is_writable(constant));
        assert_int_equal(ibv_dereg_mr(mr), 0);
        assert_false(is_writable(constant));

        fill_pattern(owner->buffer, LENGTH, 0);
        assert_int_equal(mprotect(owner->buffer, PART, PROT_NONE), 0);
        deregister(owner);
        assert_false(is_writable(owner->buffer));
        assert_true(is_writable(owner->buffer + PART));
        assert_int_equal(mprotect(owner->buffer, PART, PROT_READ), 0);
        expect_pattern(owner->buffer, PART, 0);
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(discarded_pages_read_as_zeros), ROWS(moments)},
        {TEST(operations_on_lost_pages_succeed_and_spare_the_rest), ROWS(losses)},
        {TEST(message_for_unmapped_pages_crashes_nobody)},
        {TEST(fresh_registration_sees_the_new_pages), ROWS(renewals)},
        {TEST(deregistration_leaves_holes_and_new_mappings_alone)},
        {TEST(grown_mapping_keeps_its_bytes_and_gains_zeros), ROWS(moments)},
        {TEST(moved_mapping_keeps_its_bytes_and_is_private), ROWS(moments)},
        {TEST(reallocated_block_keeps_its_bytes), ROWS(moments)},
        {TEST(block_freed_while_registered_comes_back_clean)},
        {TEST(protection_outlasts_registration)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
