/* chaos-arena audit  prints what the arena holds of members, which is a leak when none is left
 * chaos-arena fill   takes every free record, says so, and keeps them until stdin ends */
#include "member.h"

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void report_held(const char *what, const _Atomic uint32_t *owner, size_t stride,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (*(const _Atomic uint32_t *)((const char *)owner + i * stride) != 0) {
            printf("%s %zu\n", what, i);
        }
    }
}

static void audit(void)
{
    report_held("process", &arena->processes->id, sizeof *arena->processes, VB_PROCESS_SLOTS);
    report_held("visitor", &arena->visitors->owner, sizeof *arena->visitors, arena->visitors_used);
    report_held("claim", &arena->claims->owner, sizeof *arena->claims, arena->claims_used);
    report_held("chunk of queue pairs", arena->qp_chunk_owners, sizeof(uint32_t), VB_QP_CHUNKS);
    report_held("chunk of keys", arena->key_chunk_owners, sizeof(uint32_t), VB_KEY_CHUNKS);
    for (off_t at = VB_AREA_BYTES; (at = lseek(arena_file, at, SEEK_DATA)) > 0;) {
        const off_t end = lseek(arena_file, at, SEEK_HOLE);
        printf("%ld bytes at %#lx in the area of slot %lu\n", end - at, at % VB_AREA_BYTES,
               at / VB_AREA_BYTES - 1);
        at = end;
    }
}

static void hand_over(_Atomic uint32_t *owners, size_t count, uint32_t from, uint32_t to)
{
    for (size_t chunk = 0; chunk < count; chunk++) {
        atomic_compare_exchange_strong(&owners[chunk], &(uint32_t){from}, to);
    }
}

/* Making that many objects through verbs would take seconds and gigabytes. */
static void fill(void)
{
    int socket = -1;
    const uint32_t self = join(&socket);
    hand_over(arena->qp_chunk_owners, VB_QP_CHUNKS, 0, self);
    hand_over(arena->key_chunk_owners, VB_KEY_CHUNKS, 0, self);
    dprintf(STDOUT_FILENO, "full\n");
    getchar();
    hand_over(arena->qp_chunk_owners, VB_QP_CHUNKS, self, 0);
    hand_over(arena->key_chunk_owners, VB_KEY_CHUNKS, self, 0);
}

int main(int argc, char **argv)
{
    observe();
    if (argc == 2 && strcmp(argv[1], "audit") == 0) {
        audit();
    } else if (argc == 2 && strcmp(argv[1], "fill") == 0) {
        fill();
    } else {
        errx(2, "usage: chaos-arena audit|fill");
    }
    return 0;
}
