/* Preloaded into perftest, which fills up to 256 MiB a byte at a time from libc's rand, and so
 * spends seconds in its lock. */
#include "base/compiler.h"

#include <stdlib.h>

VB_EXPORT int rand(void)
{
    static unsigned count;
    return (int)(count++ & RAND_MAX);
}
