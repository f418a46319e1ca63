/* What a process asks of a buffer's owner, over a Unix socket in the fabric's folder. */
#pragma once

#include "live/memory/gpu/address.h"
#include "live/memory/gpu/share.h"

#include <stddef.h>

enum vb_errand_kind {
    VB_ERRAND_SHARE,
    VB_ERRAND_READ,
    VB_ERRAND_WRITE,
};

enum {
    VB_ERRAND_BYTES = 128 * 1024, /* A socket's default buffer holds one. */
};

/* The answer is an int32_t errno value. A share or a read's bytes follow it; a write's bytes follow
 * the errand. */
struct vb_errand {
    uint32_t kind;
    uint32_t owner;
    uint64_t address;
    uint64_t length;
};

/* The owner's end, or the asker's; -1 on failure. Neither waits long for the other, which may be
 * stopped. */
int vb_errands_listen(void);
int vb_errands_accept(int listener);
int vb_errands_connect(uint32_t owner);

/* Gives 0; EFAULT when the owner cannot do it; or ESRCH when it does not answer. `body` is a
 * struct vb_share, or the bytes. */
int vb_errand_run(int connection, struct vb_errand errand, void *body);
