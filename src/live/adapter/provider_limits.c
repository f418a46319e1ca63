#include "live/adapter/provider_limits.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    HUGE_PAGE_ORDER = 21,
};

static bool is_set_to(const char *variable, const char *value)
{
    const char *found = getenv(variable);
    return found != NULL && strcasecmp(found, value) == 0;
}

bool vb_queue_pages_exist(enum vb_kind kind)
{
    static const char *const variables[VB_KIND_COUNT] = {[VB_KIND_QP] = "MLX_QP_ALLOC_TYPE",
                                                         [VB_KIND_SRQ] = "MLX_SRQ_ALLOC_TYPE",
                                                         [VB_KIND_CQ] = "MLX_CQ_ALLOC_TYPE"};
    if (variables[kind] == NULL || !is_set_to(variables[kind], "HUGE")) {
        return true;
    }
    const size_t bytes = (size_t)1 << HUGE_PAGE_ORDER;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | HUGE_PAGE_ORDER << MAP_HUGE_SHIFT;
    const long page = syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (page != -1) {
        syscall(SYS_munmap, page, bytes);
    }
    return page != -1;
}

/* The kernel counts whole pages, once for each registration. */
static uint64_t pinned_bytes(const struct vb_region *region, uint64_t address, uint64_t length,
                             unsigned access)
{
    if (region->device_memory != NULL || (access & IBV_ACCESS_ON_DEMAND) != 0) {
        return 0;
    }
    return vb_round_up(address + length, vb_self.page_size) -
           vb_round_down(address, vb_self.page_size);
}

bool vb_may_pin(const struct vb_region *region, struct vb_region_range range)
{
    struct rlimit limit;
    if (!is_set_to("VERBENA_ENFORCE_MEMLOCK", "1") || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
        limit.rlim_cur == RLIM_INFINITY) {
        return true;
    }
    uint64_t bytes = pinned_bytes(region, (uint64_t)range.address, range.length, range.access);
    if (bytes == 0) {
        return true;
    }
    VB_LIST_EACH (link, vb_objects(VB_KIND_REGION)) {
        const struct vb_region *other = VB_CONTAINER(link, struct vb_region, object.link);
        if (other != region) {
            const struct vb_key_record *key = other->key;
            bytes += pinned_bytes(other, key->address, key->length, key->access);
        }
    }
    return bytes <= limit.rlim_cur;
}
