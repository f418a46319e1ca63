/* The faults that --inject asks for, as in `ibv_reg_mr=ENOMEM@3,send=RETRY_EXC_ERR@100:node2`. */
#pragma once

#include "base/error.h"
#include "model/graph.h"

#define VB_INJECTIONS_MAX 32

enum vb_injection_kind {
    VB_INJECT_ERRNO,
    VB_INJECT_SEND_STATUS,
    VB_INJECT_RECEIVE_STATUS,
    VB_INJECT_FATAL,
    VB_INJECT_UNPLUG,
};

struct vb_injection {
    enum vb_injection_kind kind;
    const char *verb; /* Without "ibv_"; NULL unless the kind is VB_INJECT_ERRNO. */
    int value;        /* The errno value, or the enum ibv_wc_status. */
    /* The first and last call, request or completion, from 1; or 0 for a fault that has a time. */
    uint64_t first;
    uint64_t last;
    uint64_t after_ns;           /* From the opening of the first device. */
    char host[VB_NODE_NAME_MAX]; /* "" for every host. */
};

struct vb_injections {
    struct vb_injection all[VB_INJECTIONS_MAX];
    size_t count;
};

bool vb_injections_parse(struct vb_injections *injections, const char *text,
                         struct vb_error *error);

/* Headers choose among a verb's forms unseen, so `reg_mr` also stands for `reg_mr_iova2`, and
 * `create_qp` for `create_qp_ex`. */
bool vb_injection_names(const struct vb_injection *injection, const char *verb);

/* "RETRY_EXC_ERR" and so on. */
const char *vb_status_symbol(unsigned status);
