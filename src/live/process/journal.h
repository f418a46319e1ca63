/* A thread's part of a trace: its events, and how long it computed between them. */
#pragma once

#include "model/trace_format.h"

#include <stdbool.h>

extern bool vb_is_recording;

/* On joining a fabric, with the control lock. It starts if the environment names a trace. */
void vb_journal_open(void);
/* In a forked child. */
void vb_journal_forget(void);

/* The program has called to post or to poll. The time since it left was its own, unless it is only
 * spinning on empty polls. */
void vb_journal_enter(bool polls);
/* The thread is about to return from a wait or a long copy, which is not the program's time. */
void vb_journal_leave(void);

/* Sets the event's times. */
void vb_journal_add(struct vb_trace_event event);
