/* What the sanitizer finds. Processes append these records to the file of the `run` around them. */
#pragma once

#include "debug/source.h"
#include "model/graph.h"

#include <stdio.h>

#define VB_MISUSE_VERSION 1
#define VB_MISUSE_STEPS 3

enum vb_misuse_kind {
    VB_MISUSE_BUFFER_CHANGED,
    VB_MISUSE_DEREGISTERED_IN_FLIGHT,
    VB_MISUSE_FREED_IN_FLIGHT,
    VB_MISUSE_UNMAPPED_IN_FLIGHT,
    VB_MISUSE_STALE_KEY,
    VB_MISUSE_UNORDERED_WRITES,
    VB_MISUSE_QUEUE_OVERRUN,
    VB_MISUSE_NEVER_SIGNALLED,
    VB_MISUSE_NO_RECEIVE,
    VB_MISUSE_LEAK,
    VB_MISUSE_TEARDOWN_ORDER,
    VB_MISUSE_KINDS,
};

extern const char *const vb_misuse_names[VB_MISUSE_KINDS];

struct vb_misuse_step {
    char what[96];
    char host[VB_NODE_NAME_MAX];
    int32_t pid;
    struct vb_code_place place;
};

struct vb_misuse {
    uint32_t version;
    uint32_t kind;
    /* The specification frowns on it, but a correct program may do it on purpose. */
    uint32_t is_note;
    uint32_t step_count;
    char host[VB_NODE_NAME_MAX];
    int32_t pid;
    char program[64];
    char message[320];
    struct vb_misuse_step steps[VB_MISUSE_STEPS];
};

/* Ends every text of a record from a file. False when it is not one of this version. */
bool vb_misuse_accept(struct vb_misuse *misuse);

void vb_misuse_print(FILE *stream, const struct vb_misuse *misuse);
