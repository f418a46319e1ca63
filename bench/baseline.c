/* What the machine can do without Verbena: `baseline memcpy|process_vm_writev BYTES` prints Gb/s.
 * Like perftest, it moves the same page-aligned buffer over and over. */
#include "base/clock.h"

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    WARM_UP_COPIES = 16,
    TIMED_COPIES = 2000,
};

/* `target` is 0 for memcpy. */
static bool copy(char *to, char *from, size_t size, pid_t target, int count)
{
    for (int i = 0; i < count; i++) {
        if (target == 0) {
            memcpy(to, from, size);
            __asm__ volatile("" : : "r"(to) : "memory");
        } else if (process_vm_writev(target, &(struct iovec){from, size}, 1,
                                     &(struct iovec){to, size}, 1, 0) != (ssize_t)size) {
            perror("process_vm_writev");
            return false;
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    const size_t size = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    char *from = size != 0 && size % PAGE_BYTES == 0 ? aligned_alloc(PAGE_BYTES, 2 * size) : NULL;
    if (from == NULL) {
        fprintf(stderr, "usage: baseline memcpy|process_vm_writev BYTES (whole pages)\n");
        return 2;
    }
    memset(from, 1, 2 * size);

    pid_t target = 0;
    if (strcmp(argv[1], "memcpy") != 0 && (target = fork()) == 0) {
        pause();
        _exit(0);
    }
    bool copied = copy(from + size, from, size, target, WARM_UP_COPIES);
    const uint64_t start_ns = vb_now_ns();
    copied = copied && copy(from + size, from, size, target, TIMED_COPIES);
    const uint64_t elapsed_ns = vb_now_ns() - start_ns;
    if (target > 0) {
        kill(target, SIGKILL);
        waitpid(target, NULL, 0);
    }
    if (copied) {
        printf("%.2f\n", 8.0 * (double)size * TIMED_COPIES / (double)elapsed_ns);
    }
    free(from);
    return copied ? 0 : 1;
}
