/* The little of CUDA that UCX leaves to its caller. The driver is loaded at run time, so the
 * program builds without CUDA's headers. Any failure ends the program. */
#pragma once

#include <stddef.h>

/* Makes the first GPU's context current, which UCX needs. Returns why it cannot, or NULL. */
const char *gpu_open(void);
/* Either way between the GPU and the host. The bytes are there when it returns. */
void gpu_copy(void *to, const void *from, size_t size);
