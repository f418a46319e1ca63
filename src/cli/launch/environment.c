#include "cli/launch/environment.h"

#include "cli/options/inherited.h"
#include "debug/variables.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each goes in front of those before it. */
static const char *const preloaded[] = {"libmlx5.so.1", "libibumad.so.3", "librdmacm.so.1",
                                        "libibverbs.so.1", "libverbena-host.so"};

bool vb_find_libraries(char folder[PATH_MAX], struct vb_error *error)
{
    char program[PATH_MAX];
    char relative[PATH_MAX];
    if (realpath("/proc/self/exe", program) == NULL ||
        !vb_path_join(relative, dirname(program), "../lib/verbena") ||
        realpath(relative, folder) == NULL) {
        return vb_fail_errno(error, "cannot find Verbena's libraries in ../lib/verbena, from the "
                                    "folder of this program");
    }
    if (strchr(folder, ':') != NULL) {
        return vb_fail(error, "the loader cannot preload from %s, whose path has a colon", folder);
    }
    return true;
}

bool vb_environment_prepend(const char *variable, const char *item)
{
    const char *list = getenv(variable);
    const size_t length = strlen(item);
    if (list == NULL || *list == '\0') {
        return setenv(variable, item, 1) == 0;
    }
    for (const char *at = list; (at = strstr(at, item)) != NULL; at++) {
        if ((at == list || at[-1] == ':') && (at[length] == ':' || at[length] == '\0')) {
            return true;
        }
    }
    char *longer = NULL;
    if (asprintf(&longer, "%s:%s", item, list) < 0) {
        return false;
    }
    const bool stored = setenv(variable, longer, 1) == 0;
    free(longer);
    return stored;
}

static bool preload(const char *libraries, const char *name)
{
    /* LD_PRELOAD is split at spaces too, but LD_LIBRARY_PATH is not. */
    if (strchr(libraries, ' ') != NULL) {
        return vb_environment_prepend("LD_LIBRARY_PATH", libraries) &&
               vb_environment_prepend("LD_PRELOAD", name);
    }
    char path[PATH_MAX];
    return vb_path_join(path, libraries, name) && vb_environment_prepend("LD_PRELOAD", path);
}

static bool offer_sharp(const char *libraries)
{
    char plugin[PATH_MAX];
    return preload(libraries, "libverbena-sharp-mpi.so") &&
           vb_path_join(plugin, libraries, "libnccl-net-verbena.so") &&
           setenv("NCCL_NET_PLUGIN", plugin, 0) == 0 && setenv("NCCL_COLLNET_ENABLE", "1", 0) == 0;
}

/* Valgrind would otherwise replace that library's free() along with libc's. */
static bool watch_frees(const char *libraries)
{
    return preload(libraries, "libverbena-frees.so") &&
           setenv("VALGRIND_OPTS", "--soname-synonyms=somalloc=nouserintercepts", 0) == 0;
}

/* NCCL takes ranks with one host id for neighbours, and leaves the network out between them. */
static bool name_host(const struct vb_fabric *fabric, const struct vb_host *host)
{
    char id[VB_HOST_NAME_MAX + sizeof "-0123456789abcdef"];
    snprintf(id, sizeof id, "%s-%016" PRIx64, host->name, fabric->nonce);
    /* Containers export HOSTNAME, and shells then take it on trust. */
    return setenv(VB_ENV_HOST, host->name, 1) == 0 && setenv("NCCL_HOSTID", id, 1) == 0 &&
           (getenv("HOSTNAME") == NULL || setenv("HOSTNAME", host->name, 1) == 0);
}

/* NCCL's own choice for kernels that send needs DEVX, and release 2.28 crashes as it starts where
 * libmlx5 knows no adapter. Type 2 has a thread post for them. */
static bool steer_clear_of_devx(void)
{
    return setenv("NCCL_GIN_TYPE", "2", 0) == 0;
}

bool vb_environment_enter(const char *folder, const struct vb_fabric *fabric,
                          const struct vb_host *host, struct vb_error *error)
{
    if (host->is_remote) {
        return vb_fail_usage(error, "%s is on another machine; run its commands there", host->name);
    }
    char libraries[PATH_MAX];
    if (!vb_find_libraries(libraries, error) || !vb_inherited_restore(fabric, error)) {
        return false;
    }
    /* A program built with AddressSanitizer otherwise refuses to run behind any preload. */
    bool stored = vb_environment_prepend("ASAN_OPTIONS", "verify_asan_link_order=0") &&
                  setenv(VB_ENV_FABRIC, folder, 1) == 0 && name_host(fabric, host) &&
                  steer_clear_of_devx();
    for (size_t i = 0; stored && i < VB_COUNT(preloaded); i++) {
        stored = preload(libraries, preloaded[i]);
    }
    stored = stored && (getenv(VB_ENV_SHARP) == NULL || offer_sharp(libraries)) &&
             (getenv(VB_ENV_SANITIZE) == NULL || watch_frees(libraries));
    return stored || vb_fail_errno(error, "cannot set the environment");
}

static int open_on_path(const char *name)
{
    if (strchr(name, '/') != NULL) {
        return open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    for (const char *at = getenv("PATH"); at != NULL && *at != '\0';) {
        const int length = (int)strcspn(at, ":");
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%.*s/%s", length, at, name) < PATH_MAX &&
            access(path, X_OK) == 0) {
            return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        }
        at += length + (at[length] == ':');
    }
    return -1;
}

static bool is_statically_linked(int file)
{
    Elf64_Ehdr header;
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) {
        return false;
    }
    for (unsigned i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        const off_t offset = (off_t)(header.e_phoff + i * sizeof segment);
        if (pread(file, &segment, sizeof segment, offset) != sizeof segment ||
            segment.p_type == PT_INTERP) {
            return false;
        }
    }
    return true;
}

static void warn_if_out_of_reach(const char *name)
{
    const int file = open_on_path(name);
    struct stat status;
    if (file < 0) {
        return;
    }
    if (is_statically_linked(file)) {
        vb_warn("%s is statically linked, so it will not see the fabric", name);
    } else if (fstat(file, &status) == 0 && (status.st_mode & S_ISUID) != 0 &&
               status.st_uid != geteuid()) {
        vb_warn("%s is set-user-ID, so it will not see the fabric", name);
    }
    close(file);
}

_Noreturn void vb_execute(char **command)
{
    warn_if_out_of_reach(command[0]);
    execvp(command[0], command);
    vb_warn("cannot run %s: %s", command[0], strerror(errno));
    _exit(errno == ENOENT ? 127 : 126);
}
