/* Sends dlopen of the RDMA libraries, under any of their names, to the drop-ins.
 *
 * glibc finds the caller's RPATH, RUNPATH, $ORIGIN and namespace by dlopen's return address, so
 * both functions must end in a tail call. CMakeLists.txt gives this file the flags for that. */
#include "compat/host/next.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static const char *const sonames[] = {"libibverbs.so.1", "librdmacm.so.1", "libibumad.so.3",
                                      "libmlx5.so.1"};

static pthread_once_t paths_once = PTHREAD_ONCE_INIT;
static char paths[VB_COUNT(sonames)][PATH_MAX];

/* A soname alone would not do for dlmopen, whose namespace lacks the preloaded libraries. */
static void find_paths(void)
{
    Dl_info self = {.dli_fname = ""};
    dladdr(paths, &self);
    const int folder_length = (int)(basename(self.dli_fname) - self.dli_fname);
    for (size_t i = 0; i < VB_COUNT(sonames); i++) {
        snprintf(paths[i], PATH_MAX, "%.*s%s", folder_length, self.dli_fname, sonames[i]);
    }
}

/* The soname without its version, with it, or with a release such as .14.44.0 after that. */
static bool is_name_for(const char *name, const char *soname)
{
    const size_t length = strlen(soname);
    const size_t stem = length - strlen(".1");
    if (strncmp(name, soname, length) != 0) {
        return strncmp(name, soname, stem) == 0 && name[stem] == '\0';
    }
    const char *release = name + length;
    return *release == '\0' || (*release == '.' && release[strspn(release, ".0123456789")] == '\0');
}

__attribute__((noinline)) static const char *redirect(const char *file)
{
    for (size_t i = 0; file != NULL && i < VB_COUNT(sonames); i++) {
        if (is_name_for(basename(file), sonames[i])) {
            pthread_once(&paths_once, find_paths);
            return paths[i];
        }
    }
    return file;
}

VB_EXPORT void *dlopen(const char *file, int mode)
{
    return VB_NEXT(dlopen)(redirect(file), mode);
}

VB_EXPORT void *dlmopen(Lmid_t space, const char *file, int mode)
{
    return VB_NEXT(dlmopen)(space, redirect(file), mode);
}
