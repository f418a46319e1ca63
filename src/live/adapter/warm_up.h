/* A real adapter is fully set up once a queue pair is connected. Here the first requests would pay
 * for mappings and page faults, each worth a hundred small operations, so connecting takes them. */
#pragma once

#include "live/adapter/qp.h"

/* Does only what is cheap and possible now; the data path does the rest when it needs to. */
void vb_qp_warm_up(struct vb_qp *qp);
