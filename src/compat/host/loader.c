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

static const char *const stems[] = {"libibverbs.so", "librdmacm.so"};

static pthread_once_t paths_once = PTHREAD_ONCE_INIT;
static char paths[VB_COUNT(stems)][PATH_MAX];

/* A soname alone would not do for dlmopen, whose namespace lacks the preloaded libraries. */
static void find_paths(void)
{
    Dl_info self = {.dli_fname = ""};
    dladdr(paths, &self);
    const int folder_length = (int)(basename(self.dli_fname) - self.dli_fname);
    for (size_t i = 0; i < VB_COUNT(stems); i++) {
        snprintf(paths[i], PATH_MAX, "%.*s%s.1", folder_length, self.dli_fname, stems[i]);
    }
}

/* Nothing, .1, or .1 and a release such as .14.44.0. */
static bool is_version_1(const char *suffix)
{
    return *suffix == '\0' || strcmp(suffix, ".1") == 0 ||
           (strncmp(suffix, ".1.", 3) == 0 && suffix[strspn(suffix, ".0123456789")] == '\0');
}

__attribute__((noinline)) static const char *redirect(const char *file)
{
    for (size_t i = 0; file != NULL && i < VB_COUNT(stems); i++) {
        const char *name = basename(file);
        const size_t length = strlen(stems[i]);
        if (strncmp(name, stems[i], length) == 0 && is_version_1(name + length)) {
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
