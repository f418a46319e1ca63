/* Seeded batches of operations in both directions, checked against a model of both memories. Each
 * rank computes the whole model and checks its own part. */
#include "fixture/traffic.h"

enum {
    BATCHES = 40,
    BATCH_SIZE = 16,
    MAX_LENGTH = 64 * KIB,
    /* A buffer is an area for one-sided operations, then a slot for each request of a batch. */
    AREA_BYTES = 2 * MAX_LENGTH,
    BUFFER_BYTES = AREA_BYTES + BATCH_SIZE * MAX_LENGTH,
};

struct step {
    enum ibv_wr_opcode opcode;
    unsigned flags;
    uint32_t length;
    uint32_t cut; /* Where the local buffer is divided into two entries. */
    size_t local;
    size_t remote;
    uint64_t operands[2];
};

static uint8_t models[2][BUFFER_BYTES];

static bool is_atomic(const struct step *step)
{
    return step->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || step->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

static bool fetches(const struct step *step)
{
    return is_atomic(step) || step->opcode == IBV_WR_RDMA_READ;
}

static bool takes_receive(const struct step *step)
{
    return step->opcode == IBV_WR_SEND || step->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static struct step draw_step(int index, bool after_fetch)
{
    static const enum ibv_wr_opcode opcodes[] = {
        IBV_WR_SEND,      IBV_WR_RDMA_WRITE,           IBV_WR_RDMA_WRITE_WITH_IMM,
        IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP};
    struct step step = {.opcode = opcodes[random_below(COUNT(opcodes))]};
    step.length = is_atomic(&step) ? 8 : 1 + random_below(MAX_LENGTH >> random_below(15));
    step.cut = is_atomic(&step) ? 0 : random_below(step.length);
    step.local = AREA_BYTES + index * MAX_LENGTH;
    step.remote = random_below(MAX_LENGTH >> random_below(15));
    if (step.opcode == IBV_WR_SEND) {
        step.remote = step.local;
    } else if (is_atomic(&step)) {
        step.remote &= ~(size_t)7;
    }
    if (index == BATCH_SIZE - 1 || random_below(2)) {
        step.flags |= IBV_SEND_SIGNALED;
    }
    if (!fetches(&step) && step.length <= MAX_INLINE && random_below(2)) {
        step.flags |= IBV_SEND_INLINE;
    }
    /* Without a fence, a request may overtake the read before it. */
    if (after_fetch) {
        step.flags |= IBV_SEND_FENCE;
    }
    return step;
}

static void apply_to_model(struct step *step, uint8_t *initiator, uint8_t *target)
{
    if (!fetches(step)) {
        fill_pattern(initiator + step->local, step->length, random_below(UINT32_MAX));
        memcpy(target + step->remote, initiator + step->local, step->length);
        return;
    }
    memcpy(initiator + step->local, target + step->remote, step->length);
    if (is_atomic(step)) {
        uint64_t word;
        memcpy(&word, target + step->remote, sizeof word);
        step->operands[0] = word + random_below(2);
        step->operands[1] = random_below(UINT32_MAX);
        if (step->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
            word += step->operands[0];
        } else if (word == step->operands[0]) {
            word = step->operands[1];
        }
        memcpy(target + step->remote, &word, sizeof word);
    }
}

static void build(struct end *end, const struct step *step, struct ibv_send_wr *wr,
                  struct ibv_sge sges[2])
{
    if (!fetches(step)) {
        memcpy(end->buffer + step->local, models[end->rank] + step->local, step->length);
    }
    *wr = *request(end, step->opcode, step->remote, step->length);
    sges[0] = span(end, step->local, step->length - step->cut);
    sges[1] = span(end, step->local + sges[0].length, step->cut);
    wr->sg_list = sges;
    wr->num_sge = step->cut > 0 ? 2 : 1;
    wr->send_flags = step->flags;
    if (is_atomic(step)) {
        wr->wr.atomic.compare_add = step->operands[0];
        wr->wr.atomic.swap = step->operands[1];
    }
}

static void initiate(struct end *end, const struct step *steps)
{
    struct ibv_send_wr wrs[BATCH_SIZE];
    struct ibv_sge sges[BATCH_SIZE][2];
    for (int i = 0; i < BATCH_SIZE; i++) {
        build(end, &steps[i], &wrs[i], sges[i]);
        wrs[i].next = i + 1 < BATCH_SIZE ? &wrs[i + 1] : NULL;
    }
    post(end, wrs);
    for (int i = 0; i < BATCH_SIZE; i++) {
        if (steps[i].flags & IBV_SEND_SIGNALED) {
            expect_wc(end, wrs[i].wr_id, IBV_WC_SUCCESS);
        }
    }
}

/* It posts receives while the batch is already under way, so some requests have to wait. */
static void respond(struct end *end, const struct step *steps)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        if (takes_receive(&steps[i])) {
            post_receive(end, i, steps[i].local, MAX_LENGTH);
        }
    }
    for (int i = 0; i < BATCH_SIZE; i++) {
        if (takes_receive(&steps[i])) {
            assert_int_equal(expect_wc(end, i, IBV_WC_SUCCESS).byte_len, steps[i].length);
        }
    }
}

static void memory_and_completions_match_the_model(void)
{
    struct end *end = own_end(start_pair((struct shape){.length = BUFFER_BYTES}));
    for (int batch = 0; batch < BATCHES; batch++) {
        const int initiator = (int)random_below(2);
        struct step steps[BATCH_SIZE];
        for (int i = 0; i < BATCH_SIZE; i++) {
            steps[i] = draw_step(i, i > 0 && fetches(&steps[i - 1]));
            apply_to_model(&steps[i], models[initiator], models[!initiator]);
        }
        meet();
        (end->rank == initiator ? initiate : respond)(end, steps);
        meet();
        expect_no_wc(end);
        if (memcmp(end->buffer, models[end->rank], BUFFER_BYTES) != 0) {
            fail_msg("rank %d differs from the model after batch %d", end->rank, batch);
        }
        if (random_below(8) == (uint32_t)end->rank) {
            deregister(end);
            expose(end, end->buffer, BUFFER_BYTES, FULL_ACCESS);
        }
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(memory_and_completions_match_the_model), .rounds = 3},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
