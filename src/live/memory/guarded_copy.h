/* A copy that a stopped thread cannot finish late. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* It takes x86-64, and a libc that has registered a restartable sequence for the thread. */
bool vb_guarded_copy_is_available(void);

/* Copies unless `*revoked` is set, the last VB_LAST_BYTES last. A thread that is descheduled part
 * way starts again from that check. */
bool vb_guarded_copy(void *to, const void *from, size_t length, const atomic_bool *revoked);
