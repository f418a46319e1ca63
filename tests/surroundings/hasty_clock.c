/* Preloaded into perftest, to spare it two waits. Verbena's own timers use other calls. */
#include "base/compiler.h"

#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* Before each row that it prints, it spins on this for 0.2 s to measure the processor's frequency.
 * With this clock it takes the figure from /proc/cpuinfo at once. */
VB_EXPORT int gettimeofday(struct timeval *restrict now, VB_UNUSED void *restrict zone)
{
    static long hundredths;
    hundredths++;
    *now = (struct timeval){hundredths / 100, hundredths % 100 * 10000};
    return 0;
}

/* ib_write_bw sleeps for a second once it has reached its peer. */
VB_EXPORT unsigned sleep(unsigned seconds)
{
    struct timespec left = {.tv_sec = seconds == 1 ? 0 : seconds};
    return nanosleep(&left, &left) == 0 ? 0 : (unsigned)left.tv_sec;
}
