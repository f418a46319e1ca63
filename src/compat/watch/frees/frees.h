/* How the library that sees a program give memory back tells the sanitizer, in libibverbs. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

/* To be called while the memory is still there. */
VB_EXPORT void verbena_memory_leaves(const void *start, size_t length, bool is_unmapped);
