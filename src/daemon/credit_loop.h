/* The credit-loop check, on the tables as they stand, whoever wrote them. */
#pragma once

#include "live/fabric/state.h"

#include <stdio.h>

struct vb_credit_loop {
    uint32_t length; /* 0: there is none. */
    uint32_t *ports; /* The switch ports that send into its links, in order. To be freed. */
};

/* False when memory runs out. */
bool vb_credit_loop_find(const struct vb_fabric *fabric, struct vb_credit_loop *loop);
/* The ports' names, and the end of the line. */
void vb_credit_loop_print(const struct vb_fabric *fabric, const struct vb_credit_loop *loop,
                          FILE *stream);
