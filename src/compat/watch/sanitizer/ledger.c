#include "compat/watch/sanitizer/ledger.h"

#include "compat/watch/sanitizer/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SITE_PROBES = 64
};

/* The name has the layout's version. */
static const char file_name[] = "sanitizer-1";

struct vb_ledger *vb_ledger;

/* Its pages are taken now, so that a full file system cannot raise SIGBUS later. */
static void *map_file(void)
{
    char path[PATH_MAX];
    const int file = vb_path_join(path, vb_self.placement.folder, file_name)
                         ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                         : -1;
    if (file < 0) {
        return MAP_FAILED;
    }
    errno = posix_fallocate(file, 0, sizeof *vb_ledger);
    void *mapping = errno == 0
                        ? mmap(NULL, sizeof *vb_ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                        : MAP_FAILED;
    close(file);
    return mapping;
}

static void open_once(void)
{
    void *mapping = map_file();
    if (mapping == MAP_FAILED) {
        vb_warn("the sanitizer cannot share its records in %s (%s), so it will miss what takes two "
                "processes to see",
                vb_self.placement.folder, strerror(errno));
        mapping = vb_sparse_array(sizeof *vb_ledger);
    }
    vb_ledger = mapping;
}

bool vb_ledger_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_once);
    errno = vb_ledger == NULL ? ENOMEM : errno;
    return vb_ledger != NULL;
}

vb_site vb_ledger_site(const struct vb_code_place *place)
{
    const uint64_t hash = vb_hash(0, place, sizeof *place) | 1;
    for (uint32_t probe = 0; vb_ledger != NULL && probe < SITE_PROBES; probe++) {
        const vb_site site = vb_scatter(hash + probe, VB_SITE_BITS);
        uint64_t found = 0;
        if (site == 0) {
            continue;
        }
        if (atomic_compare_exchange_strong(&vb_ledger->sites[site].hash, &found, hash)) {
            vb_ledger->sites[site].place = *place;
            return site;
        }
        if (found == hash) {
            return site;
        }
    }
    return 0;
}
