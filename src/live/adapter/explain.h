/* Saying why a verb or a completion failed, for --explain. The code that finds a fault notes the
 * cause, and the code that reports the failure says it. Without the option all this does nothing.
 */
#pragma once

#include "live/process/self.h"

extern atomic_bool vb_is_explaining;

/* Each notes a cause for this thread. The first gives `error` back, and the second false. */
VB_COLD int vb_reject(int error, const char *format, ...) VB_PRINTF(2, 3);
VB_COLD bool vb_blame(const char *format, ...) VB_PRINTF(1, 2);

/* Gives 0, or `error` if `value` has a bit that is not among the `known`. */
int vb_check_bits(int error, const char *name, uint64_t value, uint64_t known);
/* For a queue that the heap has no room for. Gives ENOMEM. */
int vb_reject_full_slice(void);

/* Puts a line on stderr: the subject, and the cause that was noted last. */
VB_COLD void vb_explain(const char *subject, ...) VB_PRINTF(1, 2);

VB_COLD void vb_explain_verb(const char *verb, int error);

/* Explains and sets errno, unless `error` is 0. Gives `error`. */
static inline int vb_verb_end(const char *verb, int error)
{
    if (VB_UNLIKELY(error != 0)) {
        vb_explain_verb(verb, error);
    }
    return error;
}

struct vb_phrase {
    char text[200];
};

/* "node1/mlx5_0", and "QP 0x80041 on node1/mlx5_0". */
struct vb_phrase vb_adapter_phrase(uint32_t adapter);
struct vb_phrase vb_qp_phrase(uint32_t number, uint32_t adapter);
/* "A, B and C". */
struct vb_phrase vb_bits_phrase(unsigned bits, const char *(*name)(unsigned bit));
