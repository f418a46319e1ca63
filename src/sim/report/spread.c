#include "sim/core/memory.h"
#include "sim/report/report.h"

#include <math.h>
#include <stdlib.h>

static int compare_doubles(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) -
           (*(const double *)one < *(const double *)other);
}

struct vb_spread vb_spread_of(const struct vb_sim_result *results, size_t count)
{
    double *times = vb_allocate(count, sizeof *times);
    double sum = 0;
    double squares = 0;
    for (size_t index = 0; index < count; index++) {
        sum += times[index] = vb_us(results[index].time_ps);
    }
    const double mean = sum / (double)count;
    for (size_t index = 0; index < count; index++) {
        squares += (times[index] - mean) * (times[index] - mean);
    }
    qsort(times, count, sizeof *times, compare_doubles);
    const struct vb_spread spread = {times[0], (times[(count - 1) / 2] + times[count / 2]) / 2,
                                     mean, times[count - 1],
                                     sqrt(squares / (double)vb_max(count - 1, 1))};
    free(times);
    return spread;
}
