/* A fabric's folder. Whoever holds the lock on it owns it: the daemon, for as long as it runs. */
#pragma once

#include "live/fabric/directory.h"

/* Makes the folder, or empties one that a dead daemon left. Gives the descriptor that holds the
 * lock, or -1. */
int vb_folder_create(const char *folder, struct vb_error *error);

bool vb_folder_is_locked(const char *folder);

/* Removes the folder unless it is locked; with `wait`, once it no longer is. */
bool vb_folder_remove(const char *folder, bool wait);
/* The same for the holder of the lock. */
void vb_folder_remove_own(const char *folder);

/* Removes the hosts' sysfs, which their programs then make anew. */
void vb_folder_forget_hosts(const char *folder);

/* Removes the private fabrics whose daemons were killed. */
void vb_folder_sweep(void);
