/* MPI_Allreduce through SHARP. Every rank must choose alike between it and MPI's own, so a choice
 * rests on what MPI requires to be the same everywhere, or on a vote. */
#include "sharp/mpi/library.h"
#include "sharp/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The ranks have just voted, so they are all on their way. */
#define JOIN_TIMEOUT_US 120000000
/* A peer may need this rank's MPI to finish a message before it can come. */
#define PROGRESS_INTERVAL_US 200
/* Each group holds a descriptor, and some programs make communicators by the thousand. */
#define MOST_GROUPS 64

static int group_key;
static bool has_key;
static atomic_int group_count;

static int leave(VB_UNUSED vb_mpi_handle communicator, VB_UNUSED int key, void *group,
                 VB_UNUSED void *extra)
{
    group_count -= group != NULL;
    vb_sharp_leave(group);
    return 0;
}

static void make_key(void)
{
    has_key = vb_mpi()->create_key(vb_mpi()->never_copy, leave, &group_key, NULL) == 0;
}

struct ballot {
    uint64_t objection; /* Greatest for the lowest rank that has one. */
    uint64_t number;    /* Random, to name the group. */
    uint64_t host;      /* The greatest and, by its complement, the least. */
    uint64_t not_host;
};

static bool all_agree(vb_mpi_handle communicator, int rank, int code, struct ballot *ballot)
{
    static atomic_bool has_warned;
    const struct vb_mpi *mpi = vb_mpi();
    const uint64_t own = ballot->objection = code != 0 ? UINT32_MAX - rank : 0;
    if (mpi->all_reduce(VB_MPI_IN_PLACE, ballot, sizeof *ballot / sizeof(uint64_t), mpi->uint64,
                        mpi->max, communicator) != 0) {
        return false;
    }
    if (own != 0 && ballot->objection == own && !atomic_exchange(&has_warned, true)) {
        vb_warn("MPI_Allreduce runs without SHARP: %s", vb_sharp_error());
    }
    return ballot->objection == 0;
}

static int survey(struct ballot *ballot)
{
    if (group_count >= MOST_GROUPS) {
        return vb_refuse(EMFILE, "%d communicators already have trees", MOST_GROUPS);
    }
    struct vb_placement placement = {.fabric = NULL};
    const int code = vb_locate_member(&placement, NULL, &(uint32_t){0});
    if (placement.fabric != NULL) {
        ballot->host = placement.host;
        ballot->not_host = UINT32_MAX - placement.host;
        vb_fabric_close(placement.fabric);
    }
    return code == 0 && getentropy(&ballot->number, sizeof ballot->number) != 0
               ? vb_refuse(errno, "there is no random number to name a group by")
               : code;
}

/* NULL on every rank, or on none. Ranks that share one host have no use for the switches. */
static struct vb_sharp_group *form_group(vb_mpi_handle communicator)
{
    const struct vb_mpi *mpi = vb_mpi();
    struct ballot ballot = {0};
    int is_inter = 0;
    int rank = 0;
    int size = 0;
    mpi->is_inter(communicator, &is_inter);
    mpi->rank(communicator, &rank);
    mpi->size(communicator, &size);
    if (is_inter || size == 1 || !all_agree(communicator, rank, survey(&ballot), &ballot) ||
        ballot.host == UINT32_MAX - ballot.not_host) {
        return NULL;
    }
    struct vb_sharp_group *group = NULL;
    char name[VB_SHARP_MAX_NAME];
    snprintf(name, sizeof name, "mpi-%" PRIx64, ballot.number);
    const int code = vb_sharp_join(name, rank, size, NULL, JOIN_TIMEOUT_US, &group);
    if (!all_agree(communicator, rank, code, &ballot)) {
        vb_sharp_leave(group);
        return NULL;
    }
    vb_sharp_set_timeout(group, VB_SHARP_FOREVER);
    group_count++;
    return group;
}

static struct vb_sharp_group *group_of(vb_mpi_handle communicator)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct vb_sharp_group *group = NULL;
    int is_known = 0;
    pthread_once(&once, make_key);
    if (has_key && vb_mpi()->get(communicator, group_key, &group, &is_known) == 0 && !is_known) {
        group = form_group(communicator);
        vb_mpi()->set(communicator, group_key, group);
    }
    return group;
}

/* False for a GPU's memory, which a CUDA-aware MPI accepts. This call wakes and moves nobody, and
 * is the cheapest that reads an address. */
static bool is_host_memory(const void *buffer)
{
    const uintptr_t word = vb_round_down((uintptr_t)buffer, sizeof(uint32_t));
    return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &group_key, 0) == 0 ||
           errno != EFAULT;
}

static int reduce(struct vb_sharp_group *group, vb_mpi_handle communicator,
                  struct vb_operation operation)
{
    uint64_t ticket = 0;
    if (!is_host_memory(operation.output) ||
        (operation.input != operation.output && !is_host_memory(operation.input))) {
        operation = (struct vb_operation){operation.call, .abstains = true};
    }
    int code = vb_stream_start(group, operation, &ticket);
    if (code == 0) {
        while ((code = vb_sharp_wait(group, ticket, PROGRESS_INTERVAL_US)) == EINPROGRESS) {
            vb_mpi()->probe(VB_MPI_ANY, VB_MPI_ANY, communicator, &(int){0}, NULL);
        }
    }
    return code;
}

VB_EXPORT vb_mpi_all_reduce MPI_Allreduce;

int MPI_Allreduce(const void *input, void *output, int count, vb_mpi_handle type, vb_mpi_handle op,
                  vb_mpi_handle communicator)
{
    const struct vb_mpi *mpi = vb_mpi();
    struct vb_reduction reduction;
    struct vb_sharp_group *group = NULL;
    if (mpi->next == NULL) {
        vb_warn("MPI_Allreduce was called, but no MPI is loaded");
        return VB_MPI_ERR_OTHER;
    }
    if (!mpi->is_open_mpi || count <= 0 || communicator == NULL ||
        communicator == mpi->null_communicator || !vb_mpi_reduction(type, op, &reduction) ||
        (group = group_of(communicator)) == NULL) {
        return mpi->next(input, output, count, type, op, communicator);
    }
    const struct vb_operation operation = {.call = {count * vb_element_bytes(reduction.type),
                                                    .kind = VB_ALL_REDUCE, .type = reduction.type,
                                                    .op = reduction.op},
                                           .input = input == VB_MPI_IN_PLACE ? output : input,
                                           .output = output};
    if (reduce(group, communicator, operation) != 0) {
        vb_warn("MPI_Allreduce failed in SHARP: %s", vb_sharp_error());
        mpi->raise(communicator, VB_MPI_ERR_OTHER);
        return VB_MPI_ERR_OTHER;
    }
    return group->was_void ? mpi->next(input, output, count, type, op, communicator) : 0;
}
