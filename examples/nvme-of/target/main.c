/* An NVMe over Fabrics target that serves one file as a namespace. Nothing here is particular to
 * Verbena. */
#include "../common/binding.h"
#include "../common/program.h"
#include "controller.h"
#include "listener.h"
#include "namespace.h"
#include "queue.h"

#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#define USAGE "usage: nvme-target [--port N] [--nqn NAME] [--in-capsule BYTES] FILE"

/* Returns the port. */
static uint16_t read_arguments(int argc, char **argv, struct subsystem *subsystem)
{
    const struct option options[] = {
        {"port", required_argument, NULL, 'p'},
        {"nqn", required_argument, NULL, 'n'},
        {"in-capsule", required_argument, NULL, 'c'},
        {0},
    };
    uint16_t port = NVME_RDMA_PORT;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'p':
            port = number_argument("--port", optarg, 1, UINT16_MAX);
            break;
        case 'n':
            subsystem->name = name_argument(optarg);
            break;
        case 'c':
            subsystem->in_capsule_size = number_argument("--in-capsule", optarg, 0, MAX_IN_CAPSULE);
            break;
        default:
            die(EXIT_USAGE, USAGE);
        }
    }
    if (optind != argc - 1) {
        die(EXIT_USAGE, USAGE);
    }
    subsystem->file = namespace_open(argv[optind]);
    return port;
}

/* Returns a descriptor that is readable once the program is told to stop. */
static int catch_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Returns when the queues must be served again, even if nothing arrives. */
static int64_t serve_queues(struct subsystem *subsystem)
{
    int64_t wake_ms = INT64_MAX;
    for (int i = 0; i < MAX_CONNECTIONS; i++) {
        struct queue *queue = subsystem->queues[i];
        if (queue != NULL) {
            const int64_t due_ms = queue_serve(queue) ? 0 : association_deadline_ms(queue);
            wake_ms = MIN(wake_ms, due_ms);
        }
    }
    return wake_ms;
}

static void serve(struct subsystem *subsystem, struct rdma_cm_id *listener, int stop)
{
    struct pollfd sources[2 + MAX_CONNECTIONS] = {{stop, POLLIN, 0},
                                                  {listener->channel->fd, POLLIN, 0}};
    while (sources[0].revents == 0) {
        if (sources[1].revents != 0) {
            listener_take_event(listener);
        }
        const int64_t wake_ms = serve_queues(subsystem);
        listener_destroy_ended_queues(listener);
        for (int i = 0; i < MAX_CONNECTIONS; i++) {
            const struct queue *queue = subsystem->queues[i];
            sources[2 + i] = (struct pollfd){queue ? queue->endpoint.channel->fd : -1, POLLIN, 0};
        }
        poll(sources, 2 + MAX_CONNECTIONS, ms_until(wake_ms));
    }
}

int main(int argc, char **argv)
{
    struct subsystem subsystem = {.name = NVME_DEFAULT_SUBSYSTEM, .in_capsule_size = 4096};
    const uint16_t port = read_arguments(argc, argv, &subsystem);
    const int stop = catch_stop_signals();
    struct rdma_cm_id *listener = listener_open(&subsystem, port);
    note("serving %" PRIu64 " blocks as %s on port %u", subsystem.file.blocks, subsystem.name,
         port);
    serve(&subsystem, listener, stop);
    listener_close(listener);
    if (namespace_flush(&subsystem.file) != NVME_SUCCESS) {
        die(EXIT_FAILURE, "cannot flush the file");
    }
    return EXIT_SUCCESS;
}
