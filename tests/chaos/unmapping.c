/* Registered pages that one thread unmaps while another moves packets to and from them. */
#include "../conformance/fixture/traffic.h"

#include <sys/mman.h>

enum {
    UNMAPPINGS = 400
};

static const struct operation operations[] = {{"write", IBV_WR_RDMA_WRITE, DEFAULT_LENGTH},
                                              {"read", IBV_WR_RDMA_READ, DEFAULT_LENGTH}};

static void a_target_outlives_its_pages(void)
{
    const struct operation *operation = current_row();
    struct end *initiator = start_pair((struct shape){0});
    struct end *target = initiator->peer;
    atomic_uint *done = shared_zeros(sizeof *done);
    atomic_bool *finished = shared_zeros(sizeof *finished);
    while (is_mine(initiator) && !*finished) {
        transfer(initiator, operation->opcode, 0, operation->length);
        ++*done;
    }
    if (is_mine(target)) {
        /* By then the lanes are mapped, and nothing else will want the hole. */
        await_count(done, 2);
        for (unsigned i = 0; i < UNMAPPINGS; i++) {
            await_random_moment();
            assert_int_equal(munmap(target->buffer, target->length), 0);
            replace_pages(target->buffer, target->length);
        }
        await_count(done, *done + 2);
        *finished = true;
    }
    meet();
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {{TEST(a_target_outlives_its_pages), ROWS(operations)}};
    return run_tests_of(tests, sizeof tests / sizeof *tests, argc, argv);
}
