#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

bool vb_library_load(const char *soname, const char *package, const struct vb_import *imports,
                     struct vb_error *error)
{
    void *library = dlopen(soname, RTLD_NOW);
    void *found = library;
    for (; found != NULL && imports->name != NULL; imports++) {
        found = dlsym(library, imports->name);
        memcpy(imports->pointer, &found, sizeof found);
    }
    return found != NULL || vb_fail(error, "%s; install %s", dlerror(), package);
}
