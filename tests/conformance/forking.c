/* Programs that fork while they have regions. */
#include "fixture/traffic.h"

#include <stdlib.h>
#include <unistd.h>

static const struct extent {
    const char *name;
    size_t length;
} extents[] = {{"half a page", 2 * KIB}, {"whole pages", DEFAULT_LENGTH}};

static void child_has_its_own_copy_and_the_parent_keeps_the_region(void)
{
    const struct extent *row = current_row();
    assert_int_equal(ibv_fork_init(), 0);
    assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
    struct end *parent = start_pair((struct shape){0});
    atomic_uint *stage = shared_zeros(sizeof *stage);
    uint8_t *pages = map_pages(DEFAULT_LENGTH);
    pid_t child = 0;
    if (turn_of(parent)) {
        expose(parent, pages, row->length, FULL_ACCESS);
    }
    expect_write_lands(parent->peer);
    if (turn_of(parent)) {
        fill_pattern(pages, DEFAULT_LENGTH, 1);
        child = fork_bound_child();
        if (child == 0) {
            await_count(stage, 1);
            expect_pattern(pages, DEFAULT_LENGTH, 1);
            memset(pages, 0xcc, DEFAULT_LENGTH);
            _exit(EXIT_SUCCESS);
        }
        memset(pages, 0xaa, DEFAULT_LENGTH);
    }
    if (turn_of(parent->peer)) {
        fill_pattern(parent->peer->buffer, row->length, 2);
        transfer(parent->peer, IBV_WR_RDMA_WRITE, 0, row->length);
        *stage = 1;
    }
    if (turn_of(parent)) {
        expect_clean_exit(child);
        expect_pattern(pages, row->length, 2);
        expect_bytes(pages + row->length, DEFAULT_LENGTH - row->length, 0xaa);
    }
    expect_write_lands(parent->peer);
    expect_read_fetches(parent->peer);
}

static void forks_lose_none_of_a_peers_operations(void)
{
    struct end *parent = start_pair((struct shape){0});
    atomic_uint *additions = shared_zeros(sizeof *additions);
    atomic_bool *finished = shared_zeros(sizeof *finished);
    if (turn_of(parent)) {
        await_count(additions, 1);
        for (int i = 0; i < 10; i++) {
            const pid_t child = fork_bound_child();
            if (child == 0) {
                memset(parent->buffer, 0xcc, DEFAULT_LENGTH);
                _exit(EXIT_SUCCESS);
            }
            expect_clean_exit(child);
        }
        *finished = true;
    } else {
        add_until(parent->peer, finished, additions);
    }
    if (turn_of(parent)) {
        assert_int_equal(*(uint64_t *)parent->buffer, *additions);
    }
}

static void child_starts_afresh_and_its_exit_harms_nobody(void)
{
    struct end *parent = start_pair((struct shape){0});
    expect_write_lands(parent->peer);
    if (turn_of(parent)) {
        const pid_t child = fork_bound_child();
        if (child == 0) {
            register_region(ibv_alloc_pd(device()), parent->buffer, DEFAULT_LENGTH, FULL_ACCESS);
            execlp("true", "true", NULL);
            _exit(EXIT_FAILURE);
        }
        expect_clean_exit(child);
        assert_int_equal(system("true"), 0);
    }
    expect_write_lands(parent->peer);
    expect_send_arrives(parent, KIB);
}

static void child_can_talk_to_its_parent(void)
{
    struct end *earlier = start_loopback((struct shape){0});
    struct end *parent = start_pair((struct shape){0});
    expect_write_lands(parent);
    expect_write_lands(parent->peer);
    expect_write_lands(earlier);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(child_has_its_own_copy_and_the_parent_keeps_the_region), ROWS(extents)},
        {TEST(forks_lose_none_of_a_peers_operations)},
        {TEST(child_starts_afresh_and_its_exit_harms_nobody)},
        {TEST(child_can_talk_to_its_parent)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
