/* The names of verbs' values. Those that libibverbs gives are its own, since logs match on them. */
#pragma once

#include <infiniband/verbs.h>

static inline const char *vb_name_in(const char *const *names, size_t count, size_t value)
{
    return value < count && names[value] != NULL ? names[value] : "unknown";
}

const char *vb_status_name(enum ibv_wc_status status);
const char *vb_opcode_name(enum ibv_wr_opcode opcode);
const char *vb_qp_state_name(enum ibv_qp_state state);
const char *vb_qp_type_name(enum ibv_qp_type type);

/* Each takes the number of a bit: of enum ibv_qp_attr_mask, and of enum ibv_access_flags. */
const char *vb_qp_attribute_name(unsigned bit);
const char *vb_access_name(unsigned bit);
