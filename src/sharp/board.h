/* What the members of a group share: one memfd, which the kernel frees after the last of them.
 *
 * Data moves in pieces, through a ring of stages. Each member puts its part of a piece on a stage.
 * Whichever member first finds the stage full does the switches' work, and then each takes the
 * result. A member gives piece n only after it has taken piece n - VB_STAGES, so a stage that is
 * full again has no reader left, and a result is all that anyone ever waits for. */
#pragma once

#include "reduction/reduce.h"

#include <stdatomic.h>

#define VB_BOARD_VERSION 1
#define VB_STAGES 8
#define VB_PIECE_BYTES (32 << 10)

enum vb_collective {
    VB_ALL_REDUCE,
    VB_BROADCAST,
    VB_BARRIER,
};

/* What the members must agree on. It has no padding, so that it compares as bytes. */
struct vb_collective_call {
    uint64_t bytes;
    uint32_t root;
    uint16_t kind; /* enum vb_collective */
    uint8_t type;
    uint8_t op;
};

struct vb_part {
    struct vb_collective_call call;
    uint32_t length;
    bool abstains;
    _Alignas(VB_CACHE_LINE) char data[VB_PIECE_BYTES];
};

/* Its counts run on from one piece to the next. */
struct vb_stage {
    _Alignas(VB_CACHE_LINE) _Atomic uint64_t arrivals;
    _Atomic uint64_t claimed; /* 1 + the last piece whose work has begun. */
    _Atomic uint64_t done;    /* 1 + the piece in `result`. */
    struct vb_part result;
    struct vb_part parts[];
};

/* Its member holds a lock on the file's byte of the same number, which a death releases. */
struct vb_seat {
    _Alignas(VB_CACHE_LINE) _Atomic uint32_t adapter; /* 1 + its index, or 0 while it is empty. */
    _Atomic uint64_t given;                           /* Pieces. */
    _Atomic uint64_t taken;
};

enum vb_breakage {
    VB_UNBROKEN,
    VB_BROKEN_BY_LOSS,      /* The subject is a rank, here and below. */
    VB_BROKEN_BY_DELAY,     /* The first member that was being waited for. */
    VB_BROKEN_BY_MISMATCH,  /* The first whose call was not that of rank 0. */
    VB_BROKEN_BY_DISTANCE,  /* The first that no tree joins to those before it. */
    VB_BROKEN_BY_PARTITION, /* Likewise. */
    VB_BROKEN_BY_CUT,       /* The subject is a port. */
};

/* After it come the seats, the merges, the tree's edges, and the stages. */
struct vb_board {
    _Atomic uint64_t breakage; /* The first, with its subject in the upper half. */
    _Atomic uint32_t edges;    /* Set last, when the tree stands. */
    /* A futex, which is odd while someone sleeps. */
    _Alignas(VB_CACHE_LINE) _Atomic uint32_t bell;
    struct vb_seat seats[];
};
