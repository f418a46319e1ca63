/* Each MPI rank passes 1 MiB to the next, and checks what the one before it sent. */
#include <mpi.h>
#include <stdio.h>

enum {
    WORDS = 1 << 18
};

static int sent[WORDS];
static int received[WORDS];

int main(int argc, char **argv)
{
    int rank = 0;
    int size = 0;
    int length = 0;
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);

    const int next = (rank + 1) % size;
    const int previous = (rank + size - 1) % size;
    for (int i = 0; i < WORDS; i++) {
        sent[i] = i * size + rank;
    }
    MPI_Sendrecv(sent, WORDS, MPI_INT, next, 0, received, WORDS, MPI_INT, previous, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    int wrong = 0;
    for (int i = 0; i < WORDS; i++) {
        wrong += received[i] != i * size + previous;
    }
    printf("rank %d on %s: %d wrong\n", rank, host, wrong);
    MPI_Finalize();
    return wrong != 0;
}
