#pragma once

#include <signal.h>

/* The signals that ask a process to end in good order. */
static inline sigset_t vb_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    return signals;
}
