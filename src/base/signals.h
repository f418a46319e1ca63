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

/* Blocks every signal in this thread, and returns the mask to put back. */
static inline sigset_t vb_block_signals(void)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    return previous;
}
