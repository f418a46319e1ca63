/* Slurm's host lists, such as `gpu[01-04,07],login` or `rack[1-2]-node[1-18]`. */
#pragma once

#include "base/error.h"

#define VB_HOSTLIST_HOSTS_MAX 65536
#define VB_HOSTLIST_NAME_MAX 63
#define VB_HOSTLIST_DIGITS_MAX 9

/* In the order written, with any repeats. The last bracket of a name counts fastest. */
struct vb_hostlist {
    char (*names)[VB_HOSTLIST_NAME_MAX + 1];
    uint32_t count;
};

/* On failure the list is empty, and the error names the column at fault. */
bool vb_hostlist_parse(struct vb_hostlist *list, const char *text, struct vb_error *error);
void vb_hostlist_free(struct vb_hostlist *list);
