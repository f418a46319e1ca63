#include "live/adapter/provider_limits.h"

#include "live/adapter/context.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    HUGE_PAGE_ORDER = 21,
    /* A ConnectX has millions. This many small ones fit a process's slice and the table of numbers.
     */
    MOST_QUEUES = 1 << 17,
};

uint64_t vb_device_limit(const struct vb_context *context, enum vb_limit limit)
{
    const struct vb_adapter_model *model = vb_adapter_model(vb_context_adapter(context)->model);
    const uint64_t own[VB_LIMIT_COUNT] = {
        [VB_LIMIT_QP] = model->max_qp,
        [VB_LIMIT_QP_WR] = VB_MAX_QP_WR,
        [VB_LIMIT_SGE] = VB_MAX_SGE,
        [VB_LIMIT_CQ] = vb_min(VB_MAX_CQ, MOST_QUEUES),
        [VB_LIMIT_CQE] = VB_MAX_CQE,
        [VB_LIMIT_MR] = VB_MAX_KEYS,
        [VB_LIMIT_MR_SIZE] = UINT64_MAX,
        [VB_LIMIT_PD] = model->max_pd,
        [VB_LIMIT_AH] = INT32_MAX,
        [VB_LIMIT_SRQ] = vb_min(VB_MAX_SRQ, MOST_QUEUES),
        [VB_LIMIT_SRQ_WR] = VB_MAX_SRQ_WR,
        [VB_LIMIT_RD_ATOM] = VB_MAX_RD_ATOMIC,
        [VB_LIMIT_INLINE] = VB_MAX_INLINE_CONNECTED,
    };
    return vb_limit(context->fabric, limit, own[limit]);
}

int vb_check_size(const char *name, uint64_t value, const char *limit_name, uint64_t limit)
{
    return value <= limit ? 0
                          : vb_reject(EINVAL, "%s is %" PRIu64 ", and %s is %" PRIu64, name, value,
                                      limit_name, limit);
}

int vb_check_limit(const struct vb_context *context, enum vb_limit limit, const char *name,
                   uint64_t value)
{
    return vb_check_size(name, value, vb_limit_names[limit], vb_device_limit(context, limit));
}

/* MLX_CQ_ALLOC_TYPE or its like may insist on huge pages. */
static int check_queue_pages(enum vb_kind kind)
{
    static const char *const variables[VB_KIND_COUNT] = {[VB_KIND_QP] = "MLX_QP_ALLOC_TYPE",
                                                         [VB_KIND_SRQ] = "MLX_SRQ_ALLOC_TYPE",
                                                         [VB_KIND_CQ] = "MLX_CQ_ALLOC_TYPE"};
    const char *chosen = variables[kind] != NULL ? getenv(variables[kind]) : NULL;
    if (chosen == NULL || strcasecmp(chosen, "HUGE") != 0) {
        return 0;
    }
    const size_t bytes = (size_t)1 << HUGE_PAGE_ORDER;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | HUGE_PAGE_ORDER << MAP_HUGE_SHIFT;
    const long page = syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (page == -1) {
        return vb_reject(ENOMEM, "%s is HUGE, and there are no huge pages", variables[kind]);
    }
    syscall(SYS_munmap, page, bytes);
    return 0;
}

/* Only a lowered limit is worth the counting. */
static int check_count(const struct vb_context *context, enum vb_kind kind, enum vb_limit limit)
{
    if (context->fabric->settings.limits[limit] == 0) {
        return 0;
    }
    uint64_t count = 0;
    VB_LIST_EACH (link, vb_objects(kind)) {
        count += VB_CONTAINER(link, struct vb_object, link)->context->adapter == context->adapter;
    }
    return count < vb_device_limit(context, limit)
               ? 0
               : vb_reject(ENOMEM, "%s is %" PRIu64 ", and this process has as many on %s",
                           vb_limit_names[limit], count, vb_adapter_phrase(context->adapter).text);
}

int vb_check_room(const struct vb_context *context, enum vb_kind kind)
{
    static const struct {
        enum vb_kind kind;
        enum vb_limit limit;
    } counted[] = {{VB_KIND_QP, VB_LIMIT_QP}, {VB_KIND_SRQ, VB_LIMIT_SRQ},
                   {VB_KIND_CQ, VB_LIMIT_CQ}, {VB_KIND_REGION, VB_LIMIT_MR},
                   {VB_KIND_AH, VB_LIMIT_AH}, {VB_KIND_PD, VB_LIMIT_PD}};
    for (size_t i = 0; i < VB_COUNT(counted); i++) {
        if (counted[i].kind == kind && check_count(context, kind, counted[i].limit) != 0) {
            return ENOMEM;
        }
    }
    return check_queue_pages(kind);
}

/* The kernel counts whole pages, once for each registration. */
static uint64_t pinned_bytes(const struct vb_region *region, uint64_t address, uint64_t length,
                             unsigned access)
{
    if (region->device_memory != NULL || region->is_on_gpu ||
        (access & IBV_ACCESS_ON_DEMAND) != 0) {
        return 0;
    }
    return vb_round_up(address + length, vb_self.page_size) -
           vb_round_down(address, vb_self.page_size);
}

static uint64_t locked_memory_limit(void)
{
    const uint64_t chosen = vb_self.fabric->settings.memlock_bytes;
    struct rlimit limit;
    if (chosen != VB_MEMLOCK_ULIMIT) {
        return chosen != 0 ? chosen : UINT64_MAX;
    }
    return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

int vb_check_registration(const struct vb_region *region, struct vb_region_range range)
{
    const uint64_t limit = locked_memory_limit();
    const uint64_t bytes =
        pinned_bytes(region, (uint64_t)range.address, range.length, range.access);
    /* An implicit on-demand region has no size to speak of. */
    const int error =
        range.length == SIZE_MAX
            ? 0
            : vb_check_limit(region->object.context, VB_LIMIT_MR_SIZE, "the length", range.length);
    if (error != 0 || bytes == 0 || limit == UINT64_MAX) {
        return error;
    }
    uint64_t others = 0;
    VB_LIST_EACH (link, vb_objects(VB_KIND_REGION)) {
        const struct vb_region *other = VB_CONTAINER(link, struct vb_region, object.link);
        if (other != region) {
            const struct vb_key_record *key = other->key;
            others += pinned_bytes(other, key->address, key->length, key->access);
        }
    }
    return bytes + others <= limit
               ? 0
               : vb_reject(ENOMEM,
                           "it would lock %" PRIu64 " bytes beside the %" PRIu64
                           " of other regions, and the limit on locked memory is %" PRIu64,
                           bytes, others, limit);
}
