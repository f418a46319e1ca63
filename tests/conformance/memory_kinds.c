/* Regions on every kind of memory. */
#include "fixture/traffic.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

enum {
    LENGTH = 64 * KIB,
    HUGE_PAGE = 2 * MIB,
    READ_WRITE = PROT_READ | PROT_WRITE,
};

static uint8_t *on_stack;
static int file = -1;
static uint8_t *alias;

static uint8_t *map(size_t length, int flags, int descriptor)
{
    void *pages = mmap(NULL, length, READ_WRITE, flags, descriptor, 0);
    assert_ptr_not_equal(pages, MAP_FAILED);
    return pages;
}

static uint8_t *heap(void)
{
    return malloc(LENGTH);
}

static uint8_t *aligned_heap(void)
{
    return aligned_alloc(page_size(), LENGTH);
}

static uint8_t *stack(void)
{
    return on_stack;
}

static uint8_t *zeroed_static(void)
{
    static _Alignas(4096) uint8_t bytes[LENGTH];
    return bytes;
}

static uint8_t *initialised_static(void)
{
    static _Alignas(4096) uint8_t bytes[LENGTH] = {1};
    return bytes;
}

static uint8_t *thread_local_storage(void)
{
    static _Thread_local uint8_t bytes[LENGTH];
    return bytes;
}

/* The mapping starts at an offset, which a second mapping of the file must not forget. */
static uint8_t *map_file(int descriptor, int flags)
{
    file = descriptor;
    assert_int_equal(ftruncate(file, 3 * LENGTH), 0);
    void *pages = mmap(NULL, 2 * LENGTH, READ_WRITE, flags, file, LENGTH);
    assert_ptr_not_equal(pages, MAP_FAILED);
    return (uint8_t *)pages + LENGTH;
}

static uint8_t *private_file(void)
{
    return map_file(fileno(tmpfile()), MAP_PRIVATE);
}

static uint8_t *share_file(int descriptor)
{
    uint8_t *pages = map_file(descriptor, MAP_SHARED);
    alias = map_file(descriptor, MAP_SHARED);
    return pages;
}

static uint8_t *shared_file(void)
{
    return share_file(fileno(tmpfile()));
}

static uint8_t *memfd(void)
{
    return share_file(memfd_create("conformance", 0));
}

static uint8_t *closed_memfd(void)
{
    uint8_t *pages = memfd();
    close(file);
    return pages;
}

static uint8_t *shared_anonymous(void)
{
    uint8_t *pages = map(LENGTH, MAP_SHARED | MAP_ANONYMOUS, -1);
    alias = mremap(pages, 0, LENGTH, MREMAP_MAYMOVE);
    return pages;
}

static uint8_t *system_v(void)
{
    const int id = shmget(IPC_PRIVATE, LENGTH, 0600);
    alias = shmat(id, NULL, 0);
    assert_int_equal(shmctl(id, IPC_RMID, NULL), 0);
    return shmat(id, NULL, 0);
}

static uint8_t *transparent_huge(void)
{
    uint8_t *pages = map_pages(2 * HUGE_PAGE);
    pages += -(uintptr_t)pages % HUGE_PAGE;
    madvise(pages, HUGE_PAGE, MADV_HUGEPAGE); /* A kernel without them gives small pages. */
    memset(pages, 0, HUGE_PAGE);
    return pages + LENGTH;
}

static uint8_t *hugetlb(void)
{
    void *pages =
        mmap(NULL, HUGE_PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
    if (pages == MAP_FAILED) {
        skip_because("no huge page is reserved (vm.nr_hugepages)");
    }
    return pages;
}

static uint8_t *several_mappings(void)
{
    uint8_t *pages = map_pages(LENGTH);
    const int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED;
    assert_ptr_not_equal(mmap(pages + LENGTH / 4, LENGTH / 4, READ_WRITE, flags, -1, 0),
                         MAP_FAILED);
    return pages;
}

static const struct kind {
    const char *name;
    uint8_t *(*allocate)(void);
} kinds[] = {
    {"heap", heap},
    {"aligned heap", aligned_heap},
    {"stack", stack},
    {"zeroed static", zeroed_static},
    {"initialised static", initialised_static},
    {"thread-local", thread_local_storage},
    {"private file", private_file},
    {"shared file", shared_file},
    {"memfd", memfd},
    {"closed memfd", closed_memfd},
    {"shared anonymous", shared_anonymous},
    {"System V", system_v},
    {"transparent huge page", transparent_huge},
    {"hugetlb", hugetlb},
    {"several mappings", several_mappings},
};

/* Shared memory is still shared, and a private mapping has left its file alone. */
static void expect_same_sharing(const uint8_t *memory)
{
    if (alias != NULL) {
        assert_memory_equal(alias, memory, LENGTH);
    } else if (file >= 0) {
        expect_bytes(map(3 * LENGTH, MAP_SHARED, file), 3 * LENGTH, 0);
    }
}

static void region_works_and_its_memory_keeps_its_nature(void)
{
    const struct kind *kind = current_row();
    _Alignas(4096) uint8_t frame[LENGTH];
    on_stack = frame;
    if (kind->allocate == hugetlb) {
        munmap(hugetlb(), HUGE_PAGE);
    }
    struct end *end = start_pair((struct shape){0});
    struct end *owner = end->peer;
    if (turn_of(owner)) {
        uint8_t *memory = kind->allocate();
        fill_pattern(memory, LENGTH, 1);
        expose(owner, memory, LENGTH, FULL_ACCESS);
        expect_pattern(memory, LENGTH, 1);
    }
    expect_read_fetches(end);
    expect_send_arrives(owner, LENGTH);
    expect_send_arrives(end, LENGTH);
    expect_write_lands(end);
    if (turn_of(owner)) {
        expect_same_sharing(owner->buffer);
        memset(owner->buffer, 0, LENGTH);
    }
    if (turn_of(end)) {
        transfer(end, IBV_WR_ATOMIC_FETCH_AND_ADD, LENGTH - 8, 8);
    }
    if (turn_of(owner)) {
        deregister(owner);
        expect_bytes(owner->buffer, LENGTH - 8, 0);
        assert_int_equal(*(uint64_t *)(owner->buffer + LENGTH - 8), 1);
        fill_pattern(owner->buffer, LENGTH, 2);
        expect_same_sharing(owner->buffer);
    }
    on_stack = NULL;
}

static void live_stack_frames_survive_registration(void)
{
    struct ibv_pd *pd = ibv_alloc_pd(device());
    uint8_t frame[KIB];
    fill_pattern(frame, sizeof frame, 0);
    /* The pages below this frame are those that the verbs themselves run on. */
    uint8_t *top = __builtin_frame_address(0);
    top += -(uintptr_t)top % page_size();
    struct ibv_mr *mr = register_region(pd, top - LENGTH, LENGTH, FULL_ACCESS);
    expect_pattern(frame, sizeof frame, 0);
    assert_int_equal(ibv_dereg_mr(mr), 0);
    expect_pattern(frame, sizeof frame, 0);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(region_works_and_its_memory_keeps_its_nature), ROWS(kinds)},
        {TEST(live_stack_frames_survive_registration)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
