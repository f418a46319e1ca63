/* Putting a program on a host: the environment that loads Verbena's libraries into it. */
#pragma once

#include "live/fabric/state.h"

/* The folder of Verbena's libraries. */
bool vb_find_libraries(char folder[PATH_MAX], struct vb_error *error);

/* Puts `item` first in a list that colons divide, unless it is already there. */
bool vb_environment_prepend(const char *variable, const char *item);

/* Sets this process's environment, for the programs that it goes on to start. */
bool vb_environment_enter(const char *folder, const struct vb_fabric *fabric,
                          const struct vb_host *host, struct vb_error *error);

/* Replaces this process with `command`, searched for on PATH. If that fails, it exits as a shell
 * does: 127 when there is no such program, 126 otherwise. */
_Noreturn void vb_execute(char **command);
