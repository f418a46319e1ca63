/* The program's MPI, found when it is first called. Nothing here is linked to one, so that the
 * override may be preloaded into any program. */
#pragma once

#include "reduction/reduce.h"

/* A pointer in Open MPI and an int in MPICH. A register holds either, so both pass through. */
typedef void *vb_mpi_handle;

typedef int vb_mpi_all_reduce(const void *input, void *output, int count, vb_mpi_handle type,
                              vb_mpi_handle op, vb_mpi_handle communicator);
typedef int vb_mpi_delete(vb_mpi_handle communicator, int key, void *value, void *extra);

/* Open MPI's values. */
#define VB_MPI_IN_PLACE ((void *)1)
#define VB_MPI_ANY (-1)
#define VB_MPI_ERR_OTHER 16

struct vb_mpi {
    vb_mpi_all_reduce *next; /* What the program would have called. */
    bool is_open_mpi;        /* Otherwise nothing below is set. */

    vb_mpi_all_reduce *all_reduce;
    int (*rank)(vb_mpi_handle communicator, int *rank);
    int (*size)(vb_mpi_handle communicator, int *size);
    int (*is_inter)(vb_mpi_handle communicator, int *answer);
    int (*create_key)(void *copy, vb_mpi_delete *delete, int *key, void *extra);
    int (*get)(vb_mpi_handle communicator, int key, void *value, int *is_set);
    int (*set)(vb_mpi_handle communicator, int key, void *value);
    int (*probe)(int source, int tag, vb_mpi_handle communicator, int *is_found, void *status);
    int (*raise)(vb_mpi_handle communicator, int code);
    void *never_copy;
    vb_mpi_handle null_communicator;
    vb_mpi_handle uint64;
    vb_mpi_handle max;
};

/* `next` is NULL if the process has no other MPI_Allreduce. */
const struct vb_mpi *vb_mpi(void);

/* False for what SHARP cannot do. */
bool vb_mpi_reduction(vb_mpi_handle type, vb_mpi_handle op, struct vb_reduction *reduction);
