/* Objects that are destroyed too early, twice, or never. */
#pragma once

#include "compat/watch/tracked.h"

/* These need the lock. */
void vb_report_in_use(const struct vb_tracked *tracked, vb_site site);
void vb_report_second_end(const struct vb_tracked *tracked, vb_site site);
/* For an object whose `context` is being closed. */
void vb_check_left_behind(struct vb_tracked *tracked, const struct vb_tracked *context,
                          vb_site site);

/* These take it. */
/* Ahead of the destruction of an object, which waits until its events have been acknowledged. */
void vb_check_acknowledged(const void *verbs, vb_site site);
void vb_check_exit(void);
