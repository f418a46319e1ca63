// One rank of an all-reduce over Gloo's ibverbs transport, with every element checked.
//
//   verbena run --hosts LIST -- gloo-all-reduce FOLDER GID_INDEX
#include <gloo/allreduce_halving_doubling.h>
#include <gloo/allreduce_ring_chunked.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>

#include <cstdio>
#include <cstdlib>

static constexpr int ELEMENTS = 1 << 18;
static constexpr int ROUNDS = 3;

static int count_wrong(gloo::Algorithm &algorithm, std::vector<int> &values,
                       const gloo::Context &context)
{
    const int sum_of_ranks = context.size * (context.size + 1) / 2;
    int wrong = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < ELEMENTS; i++) {
            values[i] = (context.rank + 1) * (i + round);
        }
        algorithm.run();
        for (int i = 0; i < ELEMENTS; i++) {
            wrong += values[i] != sum_of_ranks * (i + round);
        }
    }
    return wrong;
}

// Gloo's algorithms leave sends in flight, and abort if destroyed before their completions. So the
// ranks wait for each other outside Gloo, and run no destructor.
[[noreturn]] static void leave(gloo::rendezvous::Store &store, const gloo::Context &context,
                               int status)
{
    store.set("done-" + std::to_string(context.rank), {'1'});
    for (int rank = 0; rank < context.size; rank++) {
        store.wait({"done-" + std::to_string(rank)});
    }
    fflush(stdout);
    _Exit(status);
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

    std::vector<int> values(ELEMENTS);
    gloo::AllreduceRingChunked<int> ring(context, {values.data()}, ELEMENTS);
    gloo::AllreduceHalvingDoubling<int> halving(context, {values.data()}, ELEMENTS);
    int wrong = count_wrong(ring, values, *context);
    wrong += count_wrong(halving, values, *context);
    printf("%d wrong\n", wrong);
    leave(store, *context, wrong != 0);
} catch (const std::exception &error) {
    fprintf(stderr, "%s\n", error.what());
    return 1;
}
