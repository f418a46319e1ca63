/* What the wrappers share. Each lets a fault be injected, makes the plain call, tells the layer
 * what has come of it, and writes the trace's line. Its own name is the verb's, with or without
 * "ibv_". */
#pragma once

#include "compat/watch/calls/decode.h"
#include "compat/watch/faults.h"
#include "compat/watch/lifetime.h"
#include "debug/verb_names.h"

#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define VB_DECLARE_PLAIN(verb) \
    __attribute__((visibility("hidden"))) extern __typeof__(ibv_##verb) vb_plain_##verb;
VB_EXPORTED_VERBS(VB_DECLARE_PLAIN)
VB_INFALLIBLE_VERBS(VB_DECLARE_PLAIN)

/* The adapter's operations, once a device has been opened with the layer on. */
extern struct verbs_context vb_plain;

/* Each puts its file's wrappers in the place of the adapter's. */
void vb_wrap_memory_operations(struct verbs_context *context);
void vb_wrap_queue_operations(struct verbs_context *context);
void vb_wrap_posting(struct verbs_context *context);
void vb_wrap_polling(struct verbs_context *context);
void vb_wrap_batches(struct ibv_qp_ex *qp);
void vb_wrap_extended_polling(struct ibv_cq_ex *cq);

/* Leaves errno alone. */
void vb_trace(const char *verb, const char *result, const char *arguments, ...) VB_PRINTF(3, 4);

/* `result` is a struct vb_line. Nothing is worked out unless the trace is on. */
#define VB_TRACE(result, ...) \
    (VB_UNLIKELY(vb_watch.traces) ? vb_trace(__func__, (result).text, __VA_ARGS__) : (void)0)

/* The whole of a wrapper that destroys `object` by calling `plain`. */
#define VB_END(kind, object, plain)                                                \
    __extension__({                                                                \
        const struct vb_ending ending = vb_ending_begin(__func__, kind, object);   \
        const int error = vb_ending_finish(ending, ending.error ?: plain(object)); \
        VB_TRACE(vb_show_code(error), #object "=%p", (void *)(object));            \
        error;                                                                     \
    })
