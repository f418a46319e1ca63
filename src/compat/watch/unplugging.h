/* What libibverbs tells librdmacm of `--inject unplug`. */
#pragma once

#include "base/compiler.h"

#include <infiniband/verbs.h>
#include <stdbool.h>

/* An eventfd that is written at each unplugging and never read, so watch it with EPOLLET. It is -1
 * in a process that has none to come. */
VB_EXPORT int verbena_unplugging_descriptor(void);
VB_EXPORT bool verbena_is_unplugged(const struct ibv_device *device);
