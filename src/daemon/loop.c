#include "daemon/loop.h"

#include "base/clock.h"

#include <limits.h>
#include <sys/epoll.h>
#include <unistd.h>

/* A program's retries can keep a timer due for ever, which must not shut out the descriptors. */
enum {
    MOST_TIMERS_IN_A_ROW = 16
};

static struct vb_timer *timer_of(struct vb_list *link)
{
    return VB_CONTAINER(link, struct vb_timer, link);
}

bool vb_loop_init(struct vb_loop *loop)
{
    vb_list_init(&loop->timers);
    loop->timers_in_a_row = 0;
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    return loop->epoll >= 0;
}

void vb_loop_turn(struct vb_loop *loop)
{
    int wait_ms = -1;
    if (!vb_list_is_empty(&loop->timers)) {
        struct vb_timer *soonest = timer_of(loop->timers.next);
        const uint64_t now_ns = vb_now_ns();
        const bool is_due = soonest->deadline_ns <= now_ns;
        if (is_due && loop->timers_in_a_row++ < MOST_TIMERS_IN_A_ROW) {
            vb_timer_cancel(soonest);
            soonest->expired(soonest);
            return;
        }
        wait_ms =
            is_due ? 0
                   : (int)vb_min((soonest->deadline_ns - now_ns - 1) / VB_NS_PER_MS + 1, INT_MAX);
    }
    loop->timers_in_a_row = 0;
    struct epoll_event event;
    if (epoll_wait(loop->epoll, &event, 1, wait_ms) == 1) {
        struct vb_watch *watch = event.data.ptr;
        watch->ready(watch);
    }
}

bool vb_watch_start(struct vb_loop *loop, struct vb_watch *watch)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = watch};
    return epoll_ctl(loop->epoll, EPOLL_CTL_ADD, watch->descriptor, &event) == 0;
}

void vb_watch_close(struct vb_loop *loop, struct vb_watch *watch)
{
    epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->descriptor, NULL);
    close(watch->descriptor);
    watch->descriptor = -1;
}

void vb_timer_set(struct vb_loop *loop, struct vb_timer *timer, uint64_t deadline_ns)
{
    vb_timer_cancel(timer);
    timer->deadline_ns = deadline_ns;
    struct vb_list *later = &loop->timers;
    while (later->previous != &loop->timers &&
           timer_of(later->previous)->deadline_ns > deadline_ns) {
        later = later->previous;
    }
    vb_list_append(later, &timer->link);
}

void vb_timer_cancel(struct vb_timer *timer)
{
    if (vb_timer_is_set(timer)) {
        vb_list_remove(&timer->link);
    }
}

bool vb_timer_is_set(const struct vb_timer *timer)
{
    return timer->link.next != NULL && !vb_list_is_empty(&timer->link);
}
