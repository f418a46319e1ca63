/* Where running fabrics keep their files: one private folder each, in a folder of the user's. */
#pragma once

#include "base/error.h"

#include <limits.h>

/* Set by `verbena run` for the programs that it starts. */
#define VB_ENV_FABRIC "VERBENA_FABRIC" /* The fabric's folder. */
#define VB_ENV_HOST "VERBENA_HOST"     /* The host's name. */
/* Set by a container's CDI file: the only one of the host's devices that it gets. */
#define VB_ENV_DEVICE "VERBENA_DEVICE"
/* Set by users: where to keep fabrics in place of /dev/shm. */
#define VB_ENV_RUNTIME_DIR "VERBENA_RUNTIME_DIR"
/* Set by users: TCP and UDP sockets keep the addresses that programs give them. */
#define VB_ENV_OWN_SOCKETS "VERBENA_OWN_SOCKETS"

#define VB_CONTROL_SOCKET "control"
/* How the names of the folders with the hosts' sysfs begin. */
#define VB_HOST_TREE_PREFIX "host-"

#define VB_FABRIC_NAME_MAX 48
/* How the names of the fabrics that `verbena run` makes begin. */
#define VB_PRIVATE_PREFIX "private-"

/* The folder that holds this user's fabrics. */
bool vb_directory_root(char path[PATH_MAX], struct vb_error *error);
/* The folder of fabric `name`, whether or not it exists. Refuses names that are not one word. */
bool vb_directory_of(const char *name, char path[PATH_MAX], struct vb_error *error);
/* Fails unless `path` is a real folder that belongs to this user and is closed to all others. */
bool vb_directory_check_private(const char *path, struct vb_error *error);
bool vb_path_join(char path[PATH_MAX], const char *folder, const char *name);
