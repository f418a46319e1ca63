/* An NVMe over Fabrics initiator that writes a namespace and verifies it, through any faults.
 * Nothing here is particular to Verbena. */
#include "../common/binding.h"
#include "../common/program.h"
#include "workload.h"

#include <getopt.h>
#include <inttypes.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define USAGE                                                                       \
    "usage: nvme-initiator [--port N] [--nqn NAME] [--queues N] [--queue-size N]\n" \
    "    [--keep-alive MS] [--give-up SECONDS] [--passes N] HOST identify|verify|check"

static volatile sig_atomic_t stopping;
static unsigned passes = 1;

static void stop(int signal_number)
{
    (void)signal_number;
    stopping = 1;
}

static void identify(struct disk *disk)
{
    const struct controller_facts *facts = &disk->facts;
    printf("subsystem: %.*s\n", NVME_MAX_NAME_LENGTH, facts->page.subsystem_name);
    printf("model: %.*s\n", (int)sizeof facts->page.model, facts->page.model);
    printf("namespace: %" PRIu64 " blocks of %u bytes\n", facts->namespace_page.blocks,
           facts->block_size);
    printf("I/O queues: %u of %u entries\n", facts->io_queues, facts->queue_size);
    printf("largest transfer: %u bytes, %u in a capsule\n", facts->max_transfer,
           facts->in_capsule_size);
}

static void verify(struct disk *disk)
{
    /* The first signal lets the pass finish, and a second ends the program. */
    const struct sigaction once = {.sa_handler = stop, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    unsigned pass = 0;
    while (!stopping && pass < (passes == 0 ? MAX_PASSES : passes)) {
        workload_write(disk, ++pass);
        workload_check(disk, pass);
        printf("pass %u is right\n", pass);
        fflush(stdout);
    }
    printf("passes: %u; recoveries: %u\n", pass, disk->recoveries);
}

static void check(struct disk *disk)
{
    workload_check(disk, passes);
    printf("pass %u is right\n", passes);
}

typedef void action(struct disk *disk);

static action *find_action(const char *name)
{
    if (strcmp(name, "identify") == 0) {
        return identify;
    }
    if (strcmp(name, "verify") == 0) {
        return verify;
    }
    if (strcmp(name, "check") == 0) {
        return check;
    }
    die(EXIT_USAGE, "there is no action '%s'\n" USAGE, name);
}

static void find_target(struct settings *settings, const char *host, unsigned port)
{
    char service[16];
    struct addrinfo *found = NULL;
    snprintf(service, sizeof service, "%u", port);
    const int error = getaddrinfo(host, service, NULL, &found);
    if (error != 0) {
        die(EXIT_USAGE, "%s: %s", host, gai_strerror(error));
    }
    memcpy(&settings->target, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
}

/* Each run is a new host, named by a random (version 4) UUID. */
static void name_host(struct nvme_connect_data *names)
{
    uint8_t *id = names->host_id;
    if (getrandom(id, sizeof names->host_id, 0) != sizeof names->host_id) {
        die(EXIT_FAILURE, "cannot make a host identifier");
    }
    id[6] = 0x40 | (id[6] & 0x0f);
    id[8] = 0x80 | (id[8] & 0x3f);
    char *end = stpcpy(names->host_name, "nqn.2014-08.org.nvmexpress:uuid:");
    for (size_t i = 0; i < sizeof names->host_id; i++) {
        end += sprintf(end, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", id[i]);
    }
}

static action *read_arguments(int argc, char **argv, struct settings *settings)
{
    const struct option options[] = {
        {"port", required_argument, NULL, 'p'},       {"nqn", required_argument, NULL, 'n'},
        {"queues", required_argument, NULL, 'q'},     {"queue-size", required_argument, NULL, 's'},
        {"keep-alive", required_argument, NULL, 'k'}, {"give-up", required_argument, NULL, 'g'},
        {"passes", required_argument, NULL, 'r'},     {0},
    };
    unsigned port = NVME_RDMA_PORT;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'p':
            port = number_argument("--port", optarg, 1, UINT16_MAX);
            break;
        case 'n':
            strncpy(settings->names.subsystem_name, name_argument(optarg), NVME_NAME_SIZE - 1);
            break;
        case 'q':
            settings->io_queues = number_argument("--queues", optarg, 1, MAX_IO_QUEUES);
            break;
        case 's':
            settings->queue_size = number_argument("--queue-size", optarg, 2, MAX_QUEUE_SIZE);
            break;
        case 'k':
            settings->keep_alive_ms = number_argument("--keep-alive", optarg, 100, 3600 * 1000);
            break;
        case 'g':
            settings->give_up_s = number_argument("--give-up", optarg, 1, 24 * 3600);
            break;
        case 'r':
            passes = number_argument("--passes", optarg, 0, MAX_PASSES);
            break;
        default:
            die(EXIT_USAGE, USAGE);
        }
    }
    if (optind != argc - 2) {
        die(EXIT_USAGE, USAGE);
    }
    action *chosen = find_action(argv[optind + 1]);
    find_target(settings, argv[optind], port);
    return chosen;
}

int main(int argc, char **argv)
{
    static struct disk disk;
    static struct settings settings = {
        .names.subsystem_name = NVME_DEFAULT_SUBSYSTEM,
        .io_queues = 2,
        .queue_size = 16,
        .keep_alive_ms = 5000,
        .give_up_s = 60,
    };
    action *act = read_arguments(argc, argv, &settings);
    name_host(&settings.names);
    disk_open(&disk, &settings);
    act(&disk);
    disk_close(&disk);
    return EXIT_SUCCESS;
}
