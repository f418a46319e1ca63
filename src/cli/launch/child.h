/* Running a command as a child that behaves, to our own parent, as if it were this process. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* In a new child: makes it end when `parent` does. */
void vb_child_tie(pid_t parent);

/* Passes signals on until the command ends, and gives its wait status. */
bool vb_child_run(char **command, int *wait_status, struct vb_error *error);

/* Gives the exit status to return, or ends this process by the signal that ended the child. */
int vb_child_mirror(int wait_status);
