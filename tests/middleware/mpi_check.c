/* MPI traffic in which every word is checked. A wrong one aborts the job.
 *
 *   mpi-check PART...     point-to-point, collectives or one-sided; each prints "PART: right"
 *   mpi-check until FILE  collectives in a loop, printing "round N", until FILE exists
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_WORDS = 1 << 17, /* 1 MiB */
    LOOP_WORDS = 1 << 15,
    INCREMENTS = 20,
};

/* Sizes for each of UCX's protocols: inline, copied, and rendezvous. */
static const int word_counts[] = {1, 25, 1000, 9001, MOST_WORDS};
#define SIZE_COUNT ((int)(sizeof word_counts / sizeof *word_counts))

static int rank;
static int ranks;
static uint64_t sent[MOST_WORDS];
static uint64_t received[MOST_WORDS];

/* Linear in `source`, so that the sum over all ranks is known. */
static uint64_t word(int source, int round, int index)
{
    return ((uint64_t)source + 1) * (((uint64_t)round << 24) + (uint64_t)index + 1);
}

static void fill(uint64_t *words, int count, int round)
{
    for (int i = 0; i < count; i++) {
        words[i] = word(rank, round, i);
    }
}

static void expect(const char *what, uint64_t got, uint64_t wanted)
{
    if (got != wanted) {
        fprintf(stderr, "rank %d: wrong data in %s: %lu, not %lu\n", rank, what, got, wanted);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void expect_words(const char *what, const uint64_t *words, int count, int source, int round)
{
    for (int i = 0; i < count; i++) {
        expect(what, words[i], word(source, round, i));
    }
}

/* The source whose words equal the sum of everyone's. */
static int sum_of_ranks(void)
{
    return ranks * (ranks + 1) / 2 - 1;
}

static void point_to_point(void)
{
    for (int distance = 1; distance < ranks; distance++) {
        const int source = (rank + ranks - distance) % ranks;
        for (int size = 0; size < SIZE_COUNT; size++) {
            const int count = word_counts[size];
            const int round = distance * SIZE_COUNT + size;
            fill(sent, count, round);
            MPI_Sendrecv(sent, count, MPI_UINT64_T, (rank + distance) % ranks, round, received,
                         count, MPI_UINT64_T, MPI_ANY_SOURCE, round, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
            expect_words("a message", received, count, source, round);
        }
    }
}

static void run_collectives(int count, int round)
{
    fill(sent, count, round);
    MPI_Allreduce(sent, received, count, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    expect_words("an all-reduce", received, count, sum_of_ranks(), round);

    const int share = count / ranks;
    MPI_Alltoall(sent, share, MPI_UINT64_T, received, share, MPI_UINT64_T, MPI_COMM_WORLD);
    for (int i = 0; i < share * ranks; i++) {
        expect("an all-to-all", received[i], word(i / share, round, rank * share + i % share));
    }

    MPI_Allgather(sent, share, MPI_UINT64_T, received, share, MPI_UINT64_T, MPI_COMM_WORLD);
    for (int source = 0; source < ranks; source++) {
        expect_words("an all-gather", &received[source * share], share, source, round);
    }

    MPI_Bcast(sent, count, MPI_UINT64_T, round % ranks, MPI_COMM_WORLD);
    expect_words("a broadcast", sent, count, round % ranks, round);
}

static void collectives(void)
{
    for (int size = 0; size < SIZE_COUNT; size++) {
        run_collectives(word_counts[size], size);
    }
}

/* Every rank draws tickets from rank 0's first word; no two may be the same. */
static void draw_tickets(MPI_Win window)
{
    const uint64_t one = 1;
    uint64_t sum = 0;
    MPI_Win_lock_all(0, window);
    for (int i = 0; i < INCREMENTS; i++) {
        uint64_t ticket = 0;
        MPI_Fetch_and_op(&one, &ticket, MPI_UINT64_T, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        sum += ticket;
    }
    MPI_Win_unlock_all(window);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    const uint64_t drawn = (uint64_t)ranks * INCREMENTS;
    expect("fetch-and-add", sum, drawn * (drawn - 1) / 2);
}

static void one_sided(void)
{
    const int opposite = (rank + ranks / 2) % ranks;
    const int writer = (rank + ranks - ranks / 2) % ranks;
    uint64_t *exposed = NULL;
    MPI_Win window;
    MPI_Win_allocate(sizeof sent, sizeof *sent, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    for (int round = 0; round < SIZE_COUNT; round++) {
        const int count = word_counts[round];
        fill(sent, count, round);
        MPI_Win_fence(0, window);
        MPI_Put(sent, count, MPI_UINT64_T, opposite, 0, count, MPI_UINT64_T, window);
        MPI_Win_fence(0, window);
        expect_words("a put", exposed, count, writer, round);
        MPI_Get(received, count, MPI_UINT64_T, opposite, 0, count, MPI_UINT64_T, window);
        MPI_Win_fence(0, window);
        expect_words("a get", received, count, rank, round);
    }

    const int count = word_counts[2];
    memset(exposed, 0, sizeof sent);
    fill(sent, count, 0);
    MPI_Win_fence(0, window);
    MPI_Accumulate(sent, count, MPI_UINT64_T, 1, 0, count, MPI_UINT64_T, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    if (rank == 1) {
        expect_words("an accumulate", exposed, count, sum_of_ranks(), 0);
    }
    draw_tickets(window);
    MPI_Win_free(&window);
}

static void loop_until(const char *file)
{
    int stop = 0;
    for (int round = 1; !stop; round++) {
        run_collectives(LOOP_WORDS, round);
        stop = rank == 0 && access(file, F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
        if (rank == 0) {
            printf("round %d\n", round);
        }
    }
}

static bool run_part(const char *name)
{
    if (strcmp(name, "point-to-point") == 0) {
        point_to_point();
    } else if (strcmp(name, "collectives") == 0) {
        collectives();
    } else if (strcmp(name, "one-sided") == 0) {
        one_sided();
    } else {
        return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++) {
        const char *part = argv[i];
        if (strcmp(part, "until") == 0 && i + 1 < argc) {
            loop_until(argv[++i]);
        } else if (!run_part(part)) {
            fprintf(stderr, "unknown part '%s'\n", part);
            MPI_Abort(MPI_COMM_WORLD, 2);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            printf("%s: right\n", part);
        }
    }
    return MPI_Finalize();
}
