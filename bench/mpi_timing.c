/* `mpi_timing ping-pong|all-reduce BYTES REPEATS` prints the microseconds that one message, or one
 * all-reduce, takes. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void bounce(int rank, char *in, char *out, int bytes)
{
    if (rank == 0) {
        MPI_Send(out, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    }
    MPI_Recv(in, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) {
        MPI_Send(out, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc != 4) {
        fprintf(stderr, "usage: mpi_timing ping-pong|all-reduce BYTES REPEATS\n");
        return MPI_Abort(MPI_COMM_WORLD, 2);
    }
    const bool ping_pong = strcmp(argv[1], "ping-pong") == 0;
    const int bytes = (int)strtol(argv[2], NULL, 10);
    const int repeats = (int)strtol(argv[3], NULL, 10);
    char *in = malloc((size_t)bytes);
    char *out = malloc((size_t)bytes);
    memset(out, 1, (size_t)bytes);

    double start = 0;
    for (int i = -repeats / 10 - 1; i < repeats; i++) {
        if (i == 0) {
            MPI_Barrier(MPI_COMM_WORLD);
            start = MPI_Wtime();
        }
        if (ping_pong) {
            bounce(rank, in, out, bytes);
        } else {
            MPI_Allreduce(out, in, bytes / (int)sizeof(int), MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        }
    }
    if (rank == 0) {
        printf("%.4f\n", (MPI_Wtime() - start) * 1e6 / repeats / (ping_pong ? 2 : 1));
    }
    free(in);
    free(out);
    return MPI_Finalize();
}
