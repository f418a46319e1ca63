#include "sim/mpi/peers.h"

#include "base/compiler.h"

#include <mpi.h>

static void swap_evenly(const void *out, void *in, int words_each)
{
    MPI_Alltoall(out, words_each, MPI_UINT64_T, in, words_each, MPI_UINT64_T, MPI_COMM_WORLD);
}

static void swap(const struct vb_shares *out, const struct vb_shares *in)
{
    MPI_Alltoallv(out->words, out->counts, out->offsets, MPI_UINT64_T, in->words, in->counts,
                  in->offsets, MPI_UINT64_T, MPI_COMM_WORLD);
}

static void add_up(uint64_t *words, size_t count)
{
    const size_t most = 1 << 20;
    for (size_t done = 0; done < count; done += most) {
        MPI_Allreduce(MPI_IN_PLACE, words + done, (int)vb_min(count - done, most), MPI_UINT64_T,
                      MPI_SUM, MPI_COMM_WORLD);
    }
}

static void leave(void)
{
    MPI_Finalize();
}

/* MPI ends the job on any error. */
const struct vb_peers *vb_peers_join(void)
{
    static struct vb_peers peers = {
        .swap_evenly = swap_evenly, .swap = swap, .add_up = add_up, .leave = leave};
    int level = 0;
    int rank = 0;
    int count = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    peers.rank = (uint32_t)rank;
    peers.count = (uint32_t)count;
    return &peers;
}
