/* Preloaded into perftest, which spins on gettimeofday for 0.2 s to measure the processor's
 * frequency before each row that it prints. With this clock it takes the figure from /proc/cpuinfo
 * at once. Verbena's own timers use another clock. */
#include "base/compiler.h"

#include <sys/time.h>

VB_EXPORT int gettimeofday(struct timeval *restrict now, VB_UNUSED void *restrict zone)
{
    static long hundredths;
    hundredths++;
    *now = (struct timeval){hundredths / 100, hundredths % 100 * 10000};
    return 0;
}
