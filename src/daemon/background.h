/* A process that outlives its starter, and tells it whether it has started. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct vb_background {
    const char *name;
    int kept[2]; /* The only descriptors that it inherits, or -1. */
    bool (*start)(const struct vb_background *job, struct vb_error *error);
    void (*run)(void);
    void (*clean_up)(const struct vb_background *job); /* May be NULL. Also after a failed start. */
};

/* On failure the process has ended, and `pid` is -1. */
bool vb_background_start(const struct vb_background *job, pid_t *pid, struct vb_error *error);
