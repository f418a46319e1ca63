#pragma once

#include "base/signals.h"

#include <pthread.h>

/* Starts a thread with every signal blocked, so that a program's signals go to the program's own
 * threads. Returns 0 or an error number, as pthread_create does. */
static inline int vb_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    const sigset_t previous = vb_block_signals();
    const int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error;
}
