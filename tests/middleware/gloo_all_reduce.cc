// One rank of an all-reduce over Gloo's ibverbs transport, with every element checked.
//
//   verbena run --hosts LIST -- gloo-all-reduce FOLDER GID_INDEX
#include <gloo/allreduce_halving_doubling.h>
#include <gloo/allreduce_ring_chunked.h>
#include <gloo/barrier_all_to_all.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>

#include <cstdio>
#include <cstdlib>

static constexpr int ELEMENTS = 1 << 18;
static constexpr int ROUNDS = 3;

template <class Algorithm> static int count_wrong(const std::shared_ptr<gloo::Context> &context)
{
    std::vector<int> values(ELEMENTS);
    Algorithm algorithm(context, {values.data()}, ELEMENTS);
    gloo::BarrierAllToAll barrier(context);
    const int sum_of_ranks = context->size * (context->size + 1) / 2;
    int wrong = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < ELEMENTS; i++) {
            values[i] = (context->rank + 1) * (i + round);
        }
        algorithm.run();
        for (int i = 0; i < ELEMENTS; i++) {
            wrong += values[i] != sum_of_ranks * (i + round);
        }
    }
    // A peer may still be writing a notice into the algorithm's buffers.
    barrier.run();
    return wrong;
}

int main(int argc, char **argv)
try {
    const char *rank = getenv("VERBENA_RANK");
    const char *size = getenv("VERBENA_SIZE");
    if (argc != 3 || rank == nullptr || size == nullptr) {
        fputs("usage: verbena run --hosts LIST -- gloo-all-reduce FOLDER GID_INDEX\n", stderr);
        return 2;
    }
    auto device = gloo::transport::ibverbs::CreateDevice({"mlx5_0", 1, std::stoi(argv[2])});
    auto context = std::make_shared<gloo::rendezvous::Context>(std::stoi(rank), std::stoi(size));
    gloo::rendezvous::FileStore store(argv[1]);
    context->connectFullMesh(store, device);

    const int wrong = count_wrong<gloo::AllreduceRingChunked<int>>(context) +
                      count_wrong<gloo::AllreduceHalvingDoubling<int>>(context);
    printf("%d wrong\n", wrong);
    return wrong != 0;
} catch (const std::exception &error) {
    fprintf(stderr, "%s\n", error.what());
    return 1;
}
