/* ibv_advise_mr: faulting in the pages of on-demand regions ahead of their use. */
#include "live/adapter/region.h"

#include "live/adapter/explain.h"
#include "live/memory/keys.h"
#include "live/memory/mappings.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int prefetch(struct vb_key_user user, const struct ibv_sge *sge,
                    enum ibv_advise_mr_advice advice, bool flush)
{
    const bool write = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
    struct vb_place place;
    if (vb_key_follow(sge->lkey, user, sge->addr, sge->length, write ? IBV_ACCESS_LOCAL_WRITE : 0,
                      &place) == NULL) {
        return vb_reject(EFAULT, "lkey %#x does not allow that range", sge->lkey);
    }
    if (!place.on_demand) {
        return vb_reject(EINVAL, "lkey %#x is not of an on-demand region", sge->lkey);
    }
    if (advice == IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT) {
        return 0;
    }
    if (flush && !vb_range_is_accessible(place.address, sge->length, write)) {
        return vb_reject(EFAULT, "the range under lkey %#x is not all mapped", sge->lkey);
    }
    const uint64_t start = vb_round_down(place.address, vb_self.page_size);
    syscall(SYS_madvise, start, place.address + sge->length - start,
            write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
    return 0;
}

int vb_regions_advise(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
                      struct ibv_sge *sges, uint32_t count)
{
    int error = advice == IBV_ADVISE_MR_ADVICE_PREFETCH ||
                        advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE ||
                        advice == IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT
                    ? vb_check_bits(EINVAL, "flags", flags, IBV_ADVISE_MR_FLAG_FLUSH)
                    : vb_reject(EOPNOTSUPP, "advice %d is unknown", advice);
    if (error == 0 && vb_self.arena == NULL) {
        error = vb_reject(EINVAL, "the protection domain is the parent process's");
    }
    for (uint32_t i = 0; error == 0 && i < count; i++) {
        const struct vb_key_user user = {.process = vb_self.id, .pd = vb_pd_of(pd)->id};
        error = prefetch(user, &sges[i], advice, flags != 0);
    }
    return vb_verb_end("ibv_advise_mr", error);
}
