/* Loading a library only when it is needed. libpcap, libcrypto and libmicrohttpd each take longer
 * to load than the rest of `verbena`, and most commands use none of them. */
#pragma once

#include "base/error.h"

struct vb_import {
    const char *name;
    void *pointer; /* The address of a function pointer. */
};

/* For a struct whose members are named as the functions that they point to. */
#define VB_IMPORT(functions, name) \
    {                              \
#name, &(functions).name   \
    }

/* `imports` ends with an entry that has no name. The error names `package`, Debian's. */
bool vb_library_load(const char *soname, const char *package, const struct vb_import *imports,
                     struct vb_error *error);
