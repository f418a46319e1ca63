/* The daemon's event loop. Modules embed watches and timers in their own objects. */
#pragma once

#include "base/list.h"

#include <stdbool.h>
#include <stdint.h>

/* Called while the descriptor is readable or hung up. It may end and free any watch or timer. */
struct vb_watch {
    int descriptor;
    void (*ready)(struct vb_watch *watch);
};

/* Zero but for `expired` at first. It fires once for each setting. */
struct vb_timer {
    void (*expired)(struct vb_timer *timer);
    uint64_t deadline_ns;
    struct vb_list link;
};

struct vb_loop {
    int epoll;
    struct vb_list timers; /* The soonest first. */
    unsigned timers_in_a_row;
};

bool vb_loop_init(struct vb_loop *loop);
/* Waits for one event or timer, and handles it. */
void vb_loop_turn(struct vb_loop *loop);

bool vb_watch_start(struct vb_loop *loop, struct vb_watch *watch);
/* Closes the descriptor too. */
void vb_watch_close(struct vb_loop *loop, struct vb_watch *watch);

/* `deadline_ns` is on the clock of vb_now_ns(). Setting a timer that is set moves it. */
void vb_timer_set(struct vb_loop *loop, struct vb_timer *timer, uint64_t deadline_ns);
void vb_timer_cancel(struct vb_timer *timer);
bool vb_timer_is_set(const struct vb_timer *timer);
