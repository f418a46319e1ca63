#include "unit.h"

#include "live/shared/completion_ring.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

enum {
    SIZE = 8,
    CAPACITY = 6,
    PRODUCERS = 3,
    RACED = 1000,
    RING_AT = 1 << 12,
    ENTRIES_AT = 2 << 12,
    RING_SPACING = 1 << 16,
    MAPPED_BYTES = 2 * RING_SPACING,
};

static struct vb_arena *arena;
static struct vb_slice *slice;
static struct vb_shared_cq cq;
static struct vb_ring_reader reader;

static void *map_zeros(size_t bytes, int protection)
{
    void *start = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(start, MAP_FAILED);
    return start;
}

static uint32_t process_of(uint32_t producer)
{
    return VB_PROCESS_SLOTS + producer;
}

static void install_ring(uint32_t base)
{
    reader = (struct vb_ring_reader){vb_slice_at(slice, base + RING_AT),
                                     vb_slice_at(slice, base + ENTRIES_AT), SIZE - 1};
    vb_completion_ring_init(reader.ring, base + ENTRIES_AT, SIZE, CAPACITY);
    cq.ring = base + RING_AT;
}

static int set_up(VB_UNUSED void **state)
{
    arena = map_zeros(sizeof *arena, PROT_READ | PROT_WRITE);
    slice = map_zeros(MAPPED_BYTES, PROT_READ | PROT_WRITE);
    for (uint32_t producer = 0; producer < PRODUCERS; producer++) {
        arena->processes[producer].id = process_of(producer);
    }
    install_ring(0);
    return 0;
}

static int tear_down(VB_UNUSED void **state)
{
    return munmap(arena, sizeof *arena) | munmap(slice, MAPPED_BYTES);
}

static bool add_from(uint32_t producer, const uint64_t *id)
{
    const struct vb_completion_draft draft = {
        .header = {.qpn = producer}, .body = id, .body_length = sizeof *id};
    return vb_completion_add(arena, slice, &cq, process_of(producer), &draft);
}

static bool take(uint32_t *producer, uint64_t *id)
{
    uint64_t ticket = reader.ring->head;
    const struct vb_completion *entry = vb_completion_find(&reader, &ticket);
    if (entry != NULL) {
        *producer = entry->header.qpn;
        *id = entry->wr_id;
        ticket++;
    }
    reader.ring->head = ticket;
    return entry != NULL;
}

static void expect_next(uint32_t producer, uint64_t id)
{
    uint32_t from = PRODUCERS;
    uint64_t taken = 0;
    assert_true(vb_completion_may_wait(&reader));
    assert_true(take(&from, &taken));
    assert_int_equal(from, producer);
    assert_int_equal(taken, id);
}

static void expect_empty(void)
{
    assert_false(take(&(uint32_t){0}, &(uint64_t){0}));
}

static void pass_through(uint64_t count)
{
    for (uint64_t id = 0; id < count; id++) {
        assert_true(add_from(1, &id));
        expect_next(1, id);
    }
    expect_empty();
}

static void it_is_a_queue_of_just_its_capacity(VB_UNUSED void **state)
{
    uint64_t added = 0;
    uint64_t taken = 0;
    for (int round = 0; round < ROUNDS; round++) {
        if (draw(2) == 0) {
            const bool fits = added - taken < CAPACITY;
            assert_int_equal(add_from(added % PRODUCERS, &added), fits);
            added += fits;
        } else if (taken < added) {
            expect_next(taken % PRODUCERS, taken);
            taken++;
        } else {
            expect_empty();
        }
    }
}

/* Producer 0 is halted in mid-entry by a fault on the bytes that it copies in. */
static struct {
    uint64_t *page;
    void (*meanwhile)(void);
    sigjmp_buf death;
} halt;

static void on_fault(VB_UNUSED int number)
{
    halt.meanwhile();
    mprotect(halt.page, sizeof *halt.page, PROT_READ);
}

static void add_with_a_halt(void (*meanwhile)(void))
{
    struct sigaction former;
    halt.page = map_zeros(sizeof *halt.page, PROT_NONE);
    halt.meanwhile = meanwhile;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, &former);
    if (sigsetjmp(halt.death, 1) == 0) {
        assert_true(add_from(0, halt.page));
    }
    sigaction(SIGSEGV, &former, NULL);
    munmap(halt.page, sizeof *halt.page);
}

static void let_others_pass(void)
{
    expect_empty();
    pass_through(draw(4 * SIZE));
}

static void die(void)
{
    let_others_pass();
    arena->processes[0].id = 0;
    siglongjmp(halt.death, 1);
}

static void expect_whole_capacity(void)
{
    pass_through(2 * SIZE);
    for (uint64_t id = 0; id <= CAPACITY; id++) {
        assert_int_equal(add_from(2, &id), id < CAPACITY);
    }
    for (uint64_t id = 0; id < CAPACITY; id++) {
        expect_next(2, id);
    }
}

static void a_stopped_producer_holds_nobody_up_and_delivers_once(VB_UNUSED void **state)
{
    for (int round = 0; round < 200; round++) {
        pass_through(draw(SIZE));
        add_with_a_halt(let_others_pass);
        expect_next(0, 0);
        expect_whole_capacity();
    }
}

static void a_killed_producer_costs_no_room_for_good(VB_UNUSED void **state)
{
    for (int round = 0; round < 200; round++) {
        pass_through(draw(SIZE));
        arena->processes[0].id = process_of(0);
        add_with_a_halt(die);
        expect_whole_capacity();
    }
}

static void replace_the_ring(void)
{
    const struct vb_ring_reader former = reader;
    install_ring(RING_SPACING);
    for (uint64_t i = 0; i < SIZE; i++) {
        assert_int_equal(vb_completion_seal(&former, former.ring->head + i) != NULL, i == 0);
    }
}

static void a_producer_stopped_during_a_resize_delivers_to_the_new_ring(VB_UNUSED void **state)
{
    pass_through(3);
    assert_true(add_from(1, &(uint64_t){9}));
    add_with_a_halt(replace_the_ring);
    expect_next(0, 0);
    expect_empty();
}

static void *produce(void *producer)
{
    for (uint64_t id = 0; id < RACED; id++) {
        while (!add_from((uint32_t)(uintptr_t)producer, &id)) {
            sched_yield();
        }
    }
    return NULL;
}

static void racing_producers_deliver_everything_once_and_in_order(VB_UNUSED void **state)
{
    pthread_t threads[PRODUCERS];
    uint64_t next[PRODUCERS] = {0};
    for (uintptr_t i = 0; i < PRODUCERS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, produce, (void *)i), 0);
    }
    for (int left = PRODUCERS * RACED; left > 0; left--) {
        uint32_t producer = 0;
        uint64_t id = 0;
        while (!take(&producer, &id)) {
            sched_yield();
        }
        assert_int_equal(id, next[producer]++);
    }
    for (size_t i = 0; i < PRODUCERS; i++) {
        pthread_join(threads[i], NULL);
    }
    expect_empty();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(it_is_a_queue_of_just_its_capacity, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_stopped_producer_holds_nobody_up_and_delivers_once,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_killed_producer_costs_no_room_for_good, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_producer_stopped_during_a_resize_delivers_to_the_new_ring,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(racing_producers_deliver_everything_once_and_in_order,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
