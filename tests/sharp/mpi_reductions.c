/* An MPI program that knows nothing of Verbena. `mpi-reductions all` checks MPI_Allreduce against
 * MPI_Iallreduce; `sum COUNT` makes one all-reduce; `many` makes communicators; `forever` goes on
 * until one fails. */
#include "require.h"

#include <mpi.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#define COUNT 5000
#define MOST_INTS (1 << 20)
#define PAGE_BYTES 65536

static int rank;
static int size;
static int input[MOST_INTS];
static int output[MOST_INTS];

static void compare(const void *data, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    static long double expected[COUNT];
    MPI_Request request;
    int bytes = 0;
    MPI_Type_size(type, &bytes);
    MPI_Iallreduce(data, expected, count, type, op, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(data, output, count, type, op, comm);
    REQUIRE(memcmp(output, expected, (size_t)count * bytes) == 0);
}

/* Each value has one byte that is not zero, so that no sum overflows: MPI's own may saturate. Open
 * MPI 4.1 compares unsigned longs as signed, so those keep their top bit clear. */
static void compare_integers(MPI_Datatype type, MPI_Op op)
{
    unsigned char *bytes = (unsigned char *)input;
    int width = 0;
    MPI_Type_size(type, &width);
    memset(input, 0, COUNT * sizeof(long));
    for (int index = 0; index < COUNT; index++) {
        bytes[index * width + index / 7 % width] = (index + rank) % 7;
        if (index % size == rank && type != MPI_UNSIGNED_LONG) {
            bytes[index * width + width - 1] |= 0x80;
        }
    }
    compare(input, COUNT, type, op, MPI_COMM_WORLD);
}

static void compare_types(void)
{
    const MPI_Op ops[] = {MPI_SUM, MPI_MIN, MPI_MAX, MPI_BXOR};
    const MPI_Datatype integers[] = {MPI_SIGNED_CHAR,    MPI_UNSIGNED_CHAR, MPI_SHORT,
                                     MPI_UNSIGNED_SHORT, MPI_INT,           MPI_UNSIGNED,
                                     MPI_LONG,           MPI_UNSIGNED_LONG, MPI_LONG_LONG,
                                     MPI_INT8_T,         MPI_UINT8_T,       MPI_INT16_T,
                                     MPI_UINT16_T,       MPI_INT32_T,       MPI_UINT32_T,
                                     MPI_INT64_T,        MPI_UINT64_T,      MPI_UNSIGNED_LONG_LONG};
    static float floats[COUNT];
    static double doubles[COUNT];
    for (int index = 0; index < COUNT; index++) {
        doubles[index] = floats[index] = (float)((index + 3 * rank) % 11) - 5.5F;
    }
    for (int op = 0; op < 4; op++) {
        for (size_t type = 0; type < sizeof integers / sizeof(MPI_Datatype); type++) {
            compare_integers(integers[type], ops[op]);
        }
        compare(floats, COUNT, MPI_FLOAT, op < 3 ? ops[op] : MPI_SUM, MPI_COMM_WORLD);
        compare(doubles, COUNT, MPI_DOUBLE, op < 3 ? ops[op] : MPI_SUM, MPI_COMM_WORLD);
    }
    compare(input, COUNT / 2, MPI_2INT, MPI_MAXLOC, MPI_COMM_WORLD);
    compare(input, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static int sum(int count, int *buffer, MPI_Comm comm)
{
    const int code = MPI_Allreduce(MPI_IN_PLACE, buffer, count, MPI_INT, MPI_SUM, comm);
    for (int index = 0; code == MPI_SUCCESS && index < count; index++) {
        REQUIRE(buffer[index] == size * index + size * (size - 1) / 2);
    }
    return code;
}

static int *filled(int count, int *buffer)
{
    for (int index = 0; index < count; index++) {
        buffer[index] = index + rank;
    }
    return buffer;
}

static void compare_communicators(void)
{
    MPI_Comm half;
    MPI_Comm between;
    MPI_Comm copy;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, size - 1 - rank % 2, 0, &between);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm all[] = {half, between, copy, MPI_COMM_SELF};
    for (int index = 0; index < 4; index++) {
        compare(filled(COUNT, input), COUNT, MPI_INT, MPI_SUM, all[index]);
    }
    for (int index = 0; index < 3; index++) {
        MPI_Comm_free(&all[index]);
    }
}

/* The last rank joins only once it has a message that needs rank 0's MPI to move it. */
static void cross_a_message(void)
{
    static int scattered[2 * MOST_INTS / 8];
    MPI_Datatype sparse;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Type_vector(MOST_INTS / 8, 1, 2, MPI_INT, &sparse);
    MPI_Type_commit(&sparse);
    if (rank == 0) {
        MPI_Isend(scattered, 1, sparse, size - 1, 0, MPI_COMM_WORLD, &request);
    } else if (rank == size - 1) {
        MPI_Recv(scattered, 1, sparse, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    sum(COUNT, filled(COUNT, input), MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    MPI_Type_free(&sparse);
}

static void use_many_communicators(void)
{
    MPI_Comm all[100];
    for (int round = 0; round < 2; round++) {
        for (int index = 0; index < 100; index++) {
            MPI_Comm_dup(MPI_COMM_WORLD, &all[index]);
            sum(COUNT, filled(COUNT, input), all[index]);
        }
        for (int index = 0; index < 100; index++) {
            MPI_Comm_free(&all[index]);
        }
    }
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
        REQUIRE(strstr(line, "memfd:verbena-sharp") == NULL);
    }
    fclose(maps);
}

static int *hidden;

static void reveal(int signal_number)
{
    signal(signal_number, SIG_DFL);
    mprotect(hidden, PAGE_BYTES, PROT_READ | PROT_WRITE); /* NOLINT(bugprone-signal-handler) */
}

/* One rank's buffer is as unreadable as a GPU's, until it is first touched. */
static void hide_a_buffer(void)
{
    hidden = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    filled(16, hidden);
    if (rank == 1) {
        signal(SIGSEGV, reveal);
        mprotect(hidden, PAGE_BYTES, PROT_NONE);
    }
    sum(16, hidden, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    setlinebuf(stdout);
    if (argc == 3) {
        const int count = (int)strtol(argv[2], NULL, 10);
        sum(count, filled(count, input), MPI_COMM_WORLD);
    } else if (strcmp(argv[1], "all") == 0) {
        compare_types();
        compare_communicators();
        cross_a_message();
        hide_a_buffer();
        sum(COUNT, filled(COUNT, input), MPI_COMM_WORLD);
    } else if (strcmp(argv[1], "many") == 0) {
        use_many_communicators();
    } else {
        for (int round = 0; sum(COUNT, filled(COUNT, input), MPI_COMM_WORLD) == 0; round++) {
            if (round == 10 && rank == 0) {
                puts("under way");
            }
        }
    }
    puts("right");
    return MPI_Finalize();
}
