#include "live/memory/address_space.h"

#include "live/memory/extents.h"
#include "live/memory/gpu/address.h"
#include "live/memory/mappings.h"
#include "live/process/visit.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

_Atomic uint32_t vb_unmappings = 1;
static _Atomic uint32_t under_way;

VB_COLD bool vb_region_check_intact(struct vb_key_record *region)
{
    const uint32_t unmappings = atomic_load(&vb_unmappings);
    const uint64_t start = vb_round_down(region->address, vb_self.page_size);
    /* An asynchronous msync does nothing but fail on a hole. */
    if (atomic_load(&under_way) != 0 || (region->access & IBV_ACCESS_ON_DEMAND) != 0 ||
        vb_is_gpu_address(region->address) ||
        syscall(SYS_msync, start, region->address + region->length - start, MS_ASYNC) != 0) {
        return false;
    }
    atomic_store(&region->intact_at, unmappings);
    return true;
}

void vb_unmapping_begin(void)
{
    atomic_fetch_add(&under_way, 1);
    /* Odd steps never reach 0, which marks a region that is yet to be checked. */
    atomic_fetch_add(&vb_unmappings, 2);
    vb_visits_await_own();
}

void vb_unmapping_end(void)
{
    atomic_fetch_sub(&under_way, 1);
}

static void forget_other_threads(void)
{
    atomic_store(&under_way, 0);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_other_threads);
}

struct survey {
    unsigned mappings;
    bool was_switched;
};

static bool is_private_data(const struct vb_mapping *mapping, void *context)
{
    struct survey *survey = context;
    survey->mappings++;
    survey->was_switched |= mapping->backing == VB_BACKING_ARENA;
    return mapping->backing != VB_BACKING_OTHER && !mapping->shared &&
           mapping->protection == (PROT_READ | PROT_WRITE);
}

static bool survey_private_data(void *address, size_t length, struct survey *survey)
{
    *survey = (struct survey){0};
    return vb_range_is_all((uint64_t)address, (uint64_t)address + length, is_private_data, survey);
}

int vb_prepare_advice(void *address, size_t length, int advice)
{
    if (!vb_extents_were_used() || (advice != MADV_DONTNEED && advice != MADV_DONTNEED_LOCKED &&
                                    advice != MADV_FREE && advice != MADV_WIPEONFORK)) {
        return advice;
    }
    /* Discarded shared pages would keep their contents, where private ones read as zeros. */
    vb_extents_restore((uint64_t)address, length);

    /* MADV_FREE refuses pages that were restored beside other threads; this is a valid form of it.
     */
    struct survey survey;
    const bool refused =
        advice == MADV_FREE && survey_private_data(address, length, &survey) && survey.was_switched;
    return refused ? MADV_DONTNEED : advice;
}

bool vb_prepare_remap(void *old, size_t old_length, size_t new_length, int flags, void *wanted,
                      void **result)
{
    if (!vb_extents_were_used()) {
        return false;
    }
    vb_extents_restore((uint64_t)old, old_length);

    const bool fixed = (flags & MREMAP_FIXED) != 0;
    struct survey survey;
    if ((new_length <= old_length && !fixed) || (flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED)) != 0 ||
        !survey_private_data(old, old_length, &survey) ||
        (survey.mappings == 1 && !survey.was_switched)) {
        return false;
    }
    if ((flags & MREMAP_MAYMOVE) == 0) {
        errno = ENOMEM;
        *result = MAP_FAILED;
        return true;
    }
    /* Through libc, so that middleware's hooks learn what mremap would have told them. */
    *result = mmap(fixed ? wanted : NULL, new_length, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | (fixed ? MAP_FIXED : 0), -1, 0);
    if (*result != MAP_FAILED) {
        memcpy(*result, old, vb_min(vb_round_up(old_length, (uint64_t)getpagesize()), new_length));
        munmap(old, old_length);
    }
    return true;
}
