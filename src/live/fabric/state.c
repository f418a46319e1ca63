#include "live/fabric/state.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const vb_memory_mode_names[] = {"auto", "copy", NULL};

static const char magic[8] = "verbena";

static size_t state_size(uint32_t host_count, uint32_t adapter_count)
{
    return vb_round_up(sizeof(struct vb_fabric) + host_count * sizeof(struct vb_host),
                       _Alignof(struct vb_adapter)) +
           adapter_count * sizeof(struct vb_adapter);
}

static int open_state(const char *folder, int flags)
{
    char path[PATH_MAX];
    return vb_path_join(path, folder, VB_STATE_FILE) ? open(path, flags | O_CLOEXEC, 0600) : -1;
}

struct vb_fabric *vb_fabric_create(const char *folder, uint32_t host_count, uint32_t adapter_count,
                                   struct vb_error *error)
{
    const size_t size = state_size(host_count, adapter_count);
    struct vb_fabric *fabric = MAP_FAILED;
    const int file = open_state(folder, O_RDWR | O_CREAT | O_EXCL);
    /* Blocks are taken now, so that a full file system is an error here and no SIGBUS later. */
    if (file >= 0 && (errno = posix_fallocate(file, 0, (off_t)size)) == 0) {
        fabric = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    if (fabric == MAP_FAILED) {
        vb_fail_errno(error, "cannot write the fabric's state in %s (%s chooses another place)",
                      folder, VB_ENV_RUNTIME_DIR);
        fabric = NULL;
    } else {
        memcpy(fabric->magic, magic, sizeof magic);
        fabric->version = VB_LIVE_VERSION;
        fabric->epoch = 1;
        fabric->host_count = host_count;
        fabric->adapter_count = adapter_count;
    }
    if (file >= 0) {
        close(file);
    }
    return fabric;
}

static const struct vb_fabric *map_state(int file, const char *folder, struct vb_error *error)
{
    struct vb_fabric header;
    struct stat status;
    if (pread(file, &header, sizeof header, 0) != sizeof header || fstat(file, &status) != 0 ||
        memcmp(header.magic, magic, sizeof magic) != 0) {
        vb_fail(error, "%s holds no fabric's state", folder);
        return NULL;
    }
    const size_t size = state_size(header.host_count, header.adapter_count);
    if (header.version != VB_LIVE_VERSION || (size_t)status.st_size != size) {
        vb_fail(error, "the fabric in %s was started by another release of Verbena; restart it",
                folder);
        return NULL;
    }
    const struct vb_fabric *fabric = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    if (fabric == MAP_FAILED) {
        vb_fail_errno(error, "cannot map the fabric's state in %s", folder);
        return NULL;
    }
    return fabric;
}

const struct vb_fabric *vb_fabric_open(const char *folder, struct vb_error *error)
{
    const int file = open_state(folder, O_RDONLY);
    if (file < 0) {
        vb_fail_errno(error, "cannot open the fabric in %s", folder);
        return NULL;
    }
    const struct vb_fabric *fabric = map_state(file, folder, error);
    close(file);
    return fabric;
}

void vb_fabric_close(const struct vb_fabric *fabric)
{
    munmap((void *)fabric, state_size(fabric->host_count, fabric->adapter_count));
}

static const char *host_name(const void *choices, size_t index)
{
    const struct vb_fabric *fabric = choices;
    return index < fabric->host_count ? vb_fabric_host(fabric, (uint32_t)index)->name : NULL;
}

bool vb_fabric_find_host(const struct vb_fabric *fabric, const char *name, uint32_t *index,
                         struct vb_error *error)
{
    size_t found = 0;
    if (!vb_choose("host", name, host_name, fabric, &found, error)) {
        return false;
    }
    *index = (uint32_t)found;
    return true;
}

bool vb_placement_from_environment(struct vb_placement *placement, struct vb_error *error)
{
    const char *folder = getenv(VB_ENV_FABRIC);
    const char *host = getenv(VB_ENV_HOST);
    if (folder == NULL || host == NULL) {
        errno = ENODEV;
        return vb_fail(error, "%s or %s is not set; start this program with `verbena run`",
                       VB_ENV_FABRIC, VB_ENV_HOST);
    }
    snprintf(placement->folder, sizeof placement->folder, "%s", folder);
    const struct vb_fabric *fabric = vb_fabric_open(folder, error);
    if (fabric == NULL) {
        return false;
    }
    if (!vb_fabric_find_host(fabric, host, &placement->host, error)) {
        vb_fabric_close(fabric);
        errno = ENODEV;
        return false;
    }
    placement->fabric = fabric;
    return true;
}
