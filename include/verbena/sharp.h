/* Collectives that the switches of a running fabric carry out (SHARP). Link with -lverbena-sharp,
 * and start each member with `verbena run`.
 *
 * Every member of a group makes the same calls in the same order. One thread at a time may use a
 * group, and a forked child may not. Buffers are in host memory, and need no registration and no
 * alignment.
 *
 * Functions give 0 or an errno value, and vb_sharp_error() says more:
 *
 *   EINVAL        a bad argument; the group is unharmed
 *   ENODEV        no fabric, or no such adapter
 *   EOPNOTSUPP    the adapter or its switch has no SHARP
 *   ENETUNREACH   no tree of working links joins the members, or they share no partition
 *   EEXIST        the group's name or the rank is in use
 *   ECONNRESET    a member died or left
 *   ENETDOWN      a link of the tree was cut
 *   ETIMEDOUT     nothing moved for as long as the group's timeout
 *   EPROTO        the members made different calls
 *
 * The last four break the group for good: each member can only leave it, and join a new one. The
 * results of operations that were under way are then undefined. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define VB_SHARP_MAX_MEMBERS 4096
#define VB_SHARP_MAX_NAME 64
#define VB_SHARP_MAX_STARTED 64
#define VB_SHARP_FOREVER (-1)

enum vb_sharp_type {
    VB_SHARP_INT8 = 0,
    VB_SHARP_UINT8 = 1,
    VB_SHARP_INT16 = 2,
    VB_SHARP_UINT16 = 3,
    VB_SHARP_INT32 = 4,
    VB_SHARP_UINT32 = 5,
    VB_SHARP_INT64 = 6,
    VB_SHARP_UINT64 = 7,
    VB_SHARP_FP16 = 8,
    VB_SHARP_BF16 = 9,
    VB_SHARP_FP32 = 10,
    VB_SHARP_FP64 = 11,
};

/* Integer sums wrap. Each floating-point addition rounds to the nearest value of the type. A NaN
 * wins every operation and comes out as the positive quiet NaN, and -0 is less than +0. */
enum vb_sharp_op {
    VB_SHARP_SUM = 0,
    VB_SHARP_MIN = 1,
    VB_SHARP_MAX = 2,
};

struct vb_sharp_group;

/* Whether `adapter`, such as "mlx5_0", can join groups. NULL is the host's first. */
int vb_sharp_probe(const char *adapter);

/* Returns once all `size` members have joined under `name`, which is of letters, digits, '-', '_'
 * and '.', and is then free again. `timeout_us` bounds the joining, and each later wait in which
 * nothing moves. */
int vb_sharp_join(const char *name, uint32_t rank, uint32_t size, const char *adapter,
                  int64_t timeout_us, struct vb_sharp_group **group);
void vb_sharp_set_timeout(struct vb_sharp_group *group, int64_t timeout_us);
/* Waits for nobody. Accepts NULL. */
void vb_sharp_leave(struct vb_sharp_group *group);

/* `input` and `output` are the same buffer, or do not overlap. */
int vb_sharp_allreduce(struct vb_sharp_group *group, const void *input, void *output, size_t count,
                       enum vb_sharp_type type, enum vb_sharp_op op);
int vb_sharp_broadcast(struct vb_sharp_group *group, void *buffer, size_t bytes, uint32_t root);
int vb_sharp_barrier(struct vb_sharp_group *group);

/* Starts an all-reduce, or gives EAGAIN while VB_SHARP_MAX_STARTED are unfinished. Operations
 * finish in order, and move on only during calls on the group. */
int vb_sharp_start_allreduce(struct vb_sharp_group *group, const void *input, void *output,
                             size_t count, enum vb_sharp_type type, enum vb_sharp_op op,
                             uint64_t *ticket);
/* Gives EINPROGRESS if the operation is unfinished after `patience_us`, which may be 0. */
int vb_sharp_wait(struct vb_sharp_group *group, uint64_t ticket, int64_t patience_us);

/* The cause of this thread's last failure, as one line. */
const char *vb_sharp_error(void);

#ifdef __cplusplus
}
#endif
