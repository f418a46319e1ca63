/* Adds up a vector from every host in the switches. docs/sharp.md builds and runs it. */
#include <verbena/sharp.h>

#include <stdio.h>
#include <stdlib.h>

#define TIMEOUT_US 30000000

static uint32_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    if (text == NULL) {
        fprintf(stderr, "%s is not set; start this with `verbena run --hosts`\n", variable);
        exit(2);
    }
    return (uint32_t)strtoul(text, NULL, 10);
}

int main(void)
{
    const uint32_t rank = number_in("VERBENA_RANK");
    const uint32_t size = number_in("VERBENA_SIZE");
    float values[] = {1, (float)rank, 0.5F};
    struct vb_sharp_group *group = NULL;

    if (vb_sharp_join("example", rank, size, NULL, TIMEOUT_US, &group) != 0 ||
        vb_sharp_allreduce(group, values, values, 3, VB_SHARP_FP32, VB_SHARP_SUM) != 0) {
        fprintf(stderr, "rank %u: %s\n", rank, vb_sharp_error());
        vb_sharp_leave(group);
        return 1;
    }
    printf("rank %u: %g %g %g\n", rank, values[0], values[1], values[2]);
    vb_sharp_leave(group);
    return 0;
}
