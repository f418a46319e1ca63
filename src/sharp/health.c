#include "sharp/health.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each member starts with its own neighbours, and the first to find a loss tells all. */
#define SEATS_PER_WATCH 16

static _Thread_local char last_message[sizeof(((struct vb_error *)0)->message)];

VB_EXPORT const char *vb_sharp_error(void)
{
    return last_message;
}

int vb_refuse(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_message, sizeof last_message, format, arguments);
    va_end(arguments);
    return code;
}

void vb_group_break(struct vb_sharp_group *group, enum vb_breakage breakage, uint32_t subject)
{
    uint64_t unbroken = VB_UNBROKEN;
    atomic_compare_exchange_strong(&group->board->breakage, &unbroken,
                                   (uint64_t)subject << 32 | breakage);
    vb_bell_ring(group->board);
}

static const char *place_of(const struct vb_sharp_group *group, uint32_t rank,
                            char name[VB_PORT_NAME_MAX])
{
    const uint32_t seated = group->board->seats[rank].adapter;
    return seated == 0
               ? "which has not joined"
               : vb_graph_port_name(
                     &group->graph,
                     vb_fabric_adapter(group->placement.fabric, seated - 1)->cable_port, name);
}

int vb_group_verdict(const struct vb_sharp_group *group)
{
    static const struct {
        int code;
        const char *text;
    } verdicts[] = {
        [VB_BROKEN_BY_LOSS] = {ECONNRESET, "has died or left the group"},
        [VB_BROKEN_BY_DELAY] = {ETIMEDOUT, "kept the group waiting past its timeout"},
        [VB_BROKEN_BY_MISMATCH] = {EPROTO, "made a call that differs from that of rank 0"},
        [VB_BROKEN_BY_DISTANCE] = {ENETUNREACH,
                                   "has no tree of working links and SHARP switches to the others"},
        [VB_BROKEN_BY_PARTITION] = {ENETUNREACH, "shares no partition with the others"},
    };
    const uint64_t word = atomic_load(&group->board->breakage);
    const uint32_t breakage = (uint32_t)word;
    const uint32_t subject = word >> 32;
    char name[VB_PORT_NAME_MAX];
    if (breakage == VB_UNBROKEN) {
        return 0;
    }
    if (breakage == VB_BROKEN_BY_CUT) {
        return vb_refuse(ENETDOWN, "the aggregation tree's link at %s is down",
                         vb_graph_port_name(&group->graph, subject, name));
    }
    return vb_refuse(verdicts[breakage].code, "rank %u (%s) %s", subject,
                     place_of(group, subject, name), verdicts[breakage].text);
}

static struct flock lock_of(uint32_t rank)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
}

/* The lock is the process's own, so that a forked child does not keep a dead member alive. */
int vb_take_seat(struct vb_sharp_group *group, uint32_t adapter)
{
    struct flock lock = lock_of(group->rank);
    uint32_t empty = 0;
    const bool is_locked = fcntl(group->file, F_SETLK, &lock) == 0;
    if (!is_locked && errno != EAGAIN && errno != EACCES) {
        return vb_refuse(errno, "cannot lock the group's memory: %s", strerror(errno));
    }
    return is_locked && atomic_compare_exchange_strong(&group->board->seats[group->rank].adapter,
                                                       &empty, adapter + 1)
               ? 0
               : vb_refuse(EEXIST, "the group already has a rank %u", group->rank);
}

/* F_GETLK would not see the lock of another member in this process. */
static bool has_gone(const struct vb_sharp_group *group, uint32_t rank)
{
    struct flock lock = lock_of(rank);
    return group->board->seats[rank].adapter != 0 && fcntl(group->file, F_OFD_GETLK, &lock) == 0 &&
           lock.l_type == F_UNLCK;
}

uint32_t vb_find_lost_member(struct vb_sharp_group *group, uint64_t now_ns)
{
    if (now_ns - group->watched_ns < VB_WATCH_NS) {
        return VB_NONE;
    }
    group->watched_ns = now_ns;
    for (uint32_t looks = vb_min(group->size, SEATS_PER_WATCH); looks > 0; looks--) {
        const uint32_t rank = group->watched_rank = (group->watched_rank + 1) % group->size;
        if (rank != group->rank && has_gone(group, rank) &&
            group->board->seats[rank].taken <= group->taken.piece) {
            return rank;
        }
    }
    return VB_NONE;
}

uint32_t vb_bell_listen(struct vb_board *board)
{
    return atomic_fetch_or(&board->bell, 1) | 1;
}

void vb_bell_sleep(struct vb_board *board, uint32_t heard, uint64_t longest_ns)
{
    const struct timespec span = vb_timespec(vb_min(longest_ns, VB_WATCH_NS));
    syscall(SYS_futex, &board->bell, FUTEX_WAIT, heard, &span, NULL, 0);
}

void vb_bell_ring(struct vb_board *board)
{
    uint32_t bell = atomic_load(&board->bell);
    if (bell % 2 != 0 && atomic_compare_exchange_strong(&board->bell, &bell, bell + 1)) {
        syscall(SYS_futex, &board->bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    }
}
