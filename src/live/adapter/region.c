#include "live/adapter/region.h"

#include "live/adapter/cq.h"
#include "live/adapter/explain.h"
#include "live/adapter/provider_limits.h"
#include "live/adapter/window.h"
#include "live/memory/address_space.h"
#include "live/memory/extents.h"
#include "live/memory/gpu/buffers.h"
#include "live/memory/gpu/porter.h"
#include "live/memory/keys.h"
#include "live/memory/mappings.h"

#include <errno.h>
#include <inttypes.h>

enum {
    REMOTE_CHANGES = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
    NEEDS_WRITABLE_PAGES = IBV_ACCESS_LOCAL_WRITE | REMOTE_CHANGES | IBV_ACCESS_MW_BIND,
    KNOWN_ACCESS = NEEDS_WRITABLE_PAGES | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_ZERO_BASED |
                   IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE,
    /* Among more regions than this, the search for overlaps is not worth its time. */
    OVERLAP_SEARCH_LIMIT = 1024,
};

static int check_access(unsigned access)
{
    if ((access & REMOTE_CHANGES) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
        return vb_reject(EINVAL, "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE too");
    }
    if ((access & IBV_ACCESS_HUGETLB) != 0 && (access & IBV_ACCESS_ON_DEMAND) == 0) {
        return vb_reject(EINVAL, "IBV_ACCESS_HUGETLB needs IBV_ACCESS_ON_DEMAND");
    }
    return vb_check_bits(EINVAL, "access", access, KNOWN_ACCESS);
}

static int check_pages(const struct vb_region *region, struct vb_region_range range)
{
    const bool on_demand = (range.access & IBV_ACCESS_ON_DEMAND) != 0;
    const bool write = (range.access & NEEDS_WRITABLE_PAGES) != 0;
    if (region->is_on_gpu) {
        return on_demand ? vb_reject(EOPNOTSUPP, "GPU memory cannot be paged on demand") : 0;
    }
    if (on_demand || range.length == 0 ||
        vb_range_is_accessible((uint64_t)range.address, range.length, write)) {
        return 0;
    }
    return vb_reject(EFAULT, "the %zu bytes at %p are not all mapped and %s", range.length,
                     range.address, write ? "writable" : "readable");
}

static int check_range(const struct vb_region *region, struct vb_region_range range)
{
    const uint64_t address = (uint64_t)range.address;
    if (address + range.length < address) {
        return vb_reject(EINVAL, "%zu bytes at %p pass the end of the address space", range.length,
                         range.address);
    }
    if (region->device_memory == NULL && (address ^ range.iova) % vb_self.page_size != 0) {
        return vb_reject(EINVAL,
                         "the iova, %#" PRIx64 ", lies elsewhere in its page than the start",
                         range.iova);
    }
    int error = check_access(range.access);
    if (error == 0) {
        error = vb_check_registration(region, range);
    }
    return error != 0 ? error : check_pages(region, range);
}

/* A peer could be writing to another region's pages just as they were copied. */
static bool may_overlap_another(const struct vb_region *region)
{
    const struct vb_key_record *own = region->key;
    uint32_t searched = 0;
    VB_LIST_EACH (link, vb_objects(VB_KIND_REGION)) {
        const struct vb_key_record *other = VB_CONTAINER(link, struct vb_region, object.link)->key;
        if (++searched > OVERLAP_SEARCH_LIMIT ||
            (other != own && other->address < own->address + own->length &&
             own->address < other->address + other->length)) {
            return true;
        }
    }
    return false;
}

static uint32_t find_extent(const struct vb_region *region)
{
    const struct vb_key_record *key = region->key;
    if (key->length == 0 || region->is_on_gpu) {
        return 0;
    }
    const bool pinned = (key->access & IBV_ACCESS_ON_DEMAND) == 0;
    const bool peers_reach_it =
        (key->access & (NEEDS_WRITABLE_PAGES | IBV_ACCESS_REMOTE_READ)) != 0;
    const uint32_t shared = vb_extent_share(key->address, key->length, pinned);
    if (shared != 0 || !pinned || !peers_reach_it || key->length < vb_self.page_size ||
        may_overlap_another(region)) {
        return shared;
    }
    return vb_extent_switch(key->address, key->length);
}

static void open_key(struct vb_region *region, struct vb_region_range range)
{
    struct vb_key_record *key = region->key;
    const bool on_demand = (range.access & IBV_ACCESS_ON_DEMAND) != 0;
    key->pd = region->pd->id;
    key->access = range.access;
    key->iova = (range.access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : range.iova;
    key->length = range.length;
    key->address = (uint64_t)range.address;
    key->extent = find_extent(region);
    atomic_store(&key->intact_at, on_demand || region->is_on_gpu ? 0 : atomic_load(&vb_unmappings));
    atomic_store(&key->key, vb_key_of(key));

    region->verbs.pd = &region->pd->verbs;
    region->verbs.length = range.length;
    region->verbs.lkey = vb_key_of(key);
    region->verbs.rkey = vb_key_of(key);
}

/* Once this returns, no byte reaches the program's memory through the key. */
static void close_key(struct vb_key_record *key)
{
    /* A real adapter would have written these messages when they arrived. */
    if (atomic_load(&key->awaits_payload)) {
        vb_cqs_land_payloads();
    }
    atomic_store(&key->key, 0);
    vb_quiesce();
    /* This pass fails the ones that came since, and waits for any poll that is copying. */
    if (atomic_load(&key->awaits_payload)) {
        vb_cqs_land_payloads();
    }
    vb_extent_leave(key->extent);
    key->extent = 0;
}

static void release_region(struct vb_object *object)
{
    struct vb_region *region = (struct vb_region *)object;
    if (region->key != NULL) {
        close_key(region->key);
        if (region->is_on_gpu) {
            vb_gpu_disown(region->key->address);
        }
        vb_key_return(region->key);
    }
    if (region->device_memory != NULL) {
        region->device_memory->users--;
    }
    vb_pd_drop(region->pd);
}

static struct ibv_mr *make_region(struct ibv_pd *pd, struct vb_region_range range,
                                  struct vb_object *device_memory, bool is_on_gpu)
{
    struct vb_region *region =
        vb_object_begin(pd->context, VB_KIND_REGION, sizeof *region, release_region);
    if (region == NULL) {
        return NULL;
    }
    region->verbs = (struct ibv_mr){.context = pd->context,
                                    .addr = device_memory != NULL ? NULL : range.address,
                                    .handle = region->object.handle};
    region->is_on_gpu = is_on_gpu;
    region->device_memory = device_memory;
    if (device_memory != NULL) {
        device_memory->users++;
    }

    int error = vb_pd_hold(pd, &region->pd);
    if (error == 0) {
        error = check_range(region, range);
    }
    if (error == 0 && is_on_gpu && !vb_porter_start()) {
        error = ENOMEM;
    }
    if (error == 0) {
        region->key = vb_key_take(VB_KEY_REGION, region->pd->id);
        error = region->key == NULL ? ENOMEM : 0;
    }
    if (error == 0) {
        open_key(region, range);
    }
    return vb_object_finish(&region->object, error) ? &region->verbs : NULL;
}

struct ibv_mr *vb_region_register_adopted(struct ibv_pd *pd, struct vb_region_range range,
                                          uint64_t gpu_address)
{
    void *shown = range.address;
    range.address = (void *)gpu_address;
    struct ibv_mr *mr = make_region(pd, range, NULL, true);
    if (mr != NULL) {
        mr->addr = shown;
        return mr;
    }
    const int cause = errno;
    vb_gpu_disown(gpu_address);
    errno = cause;
    return NULL;
}

struct ibv_mr *vb_region_register(struct ibv_pd *pd, struct vb_region_range range,
                                  struct vb_object *device_memory)
{
    const struct vb_pointer start = {(uint64_t)range.address,
                                     vb_gpu_holding((uint64_t)range.address, range.length)};
    if (start.gpu == VB_NO_GPU) {
        return make_region(pd, range, device_memory, false);
    }
    /* Outside the control lock, as the driver may take long. */
    uint64_t address = 0;
    return vb_verb_end("ibv_reg_mr", vb_gpu_adopt(start, range.length, &address)) == 0
               ? vb_region_register_adopted(pd, range, address)
               : NULL;
}

static int reregister(struct vb_region *region, struct ibv_pd *pd, struct vb_region_range range)
{
    const bool moves =
        (uint64_t)range.address != region->key->address || range.length != region->key->length;
    if (region->device_memory != NULL || (region->is_on_gpu && moves)) {
        return vb_reject(EOPNOTSUPP, "the region is not in host memory");
    }
    if (vb_region_has_windows(region->verbs.lkey)) {
        return vb_reject(EBUSY, "a window is bound to the region");
    }
    struct vb_pd *held = NULL;
    int error = check_range(region, range);
    if (error == 0 && (error = vb_pd_hold(pd, &held)) == 0) {
        close_key(region->key);
        vb_pd_drop(region->pd);
        region->pd = held;
        region->verbs.addr = moves ? range.address : region->verbs.addr;
        open_key(region, range);
    }
    return error;
}

int vb_region_reregister(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *address,
                         size_t length, int access)
{
    struct vb_region *region = vb_region_of(mr);
    const bool moves = (flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0;
    const bool changes_access = (flags & IBV_REREG_MR_CHANGE_ACCESS) != 0;
    if (vb_object_check(&region->object, mr->handle) != 0 ||
        (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) != 0 || (access != 0 && !changes_access) ||
        (moves && (length == 0 || address == NULL))) {
        errno = EINVAL;
        return IBV_REREG_MR_ERR_INPUT;
    }

    vb_control_lock();
    const struct vb_key_record *key = region->key;
    const struct vb_region_range range = {
        .address = moves ? address : (void *)key->address,
        .length = moves ? length : key->length,
        .iova = moves || (key->access & IBV_ACCESS_ZERO_BASED) != 0
                    ? (moves ? (uint64_t)address : key->address)
                    : key->iova,
        .access = changes_access ? (unsigned)access : key->access,
    };
    const int error =
        reregister(region, (flags & IBV_REREG_MR_CHANGE_PD) != 0 ? pd : &region->pd->verbs, range);
    vb_control_unlock();
    return vb_verb_end("ibv_rereg_mr", error) == 0 ? 0 : IBV_REREG_MR_ERR_CMD;
}

int vb_region_deregister(struct ibv_mr *mr)
{
    struct vb_region *region = vb_region_of(mr);
    vb_control_lock();
    const bool bound = vb_object_check(&region->object, mr->handle) == 0 &&
                       vb_region_has_windows(vb_key_of(region->key));
    vb_control_unlock();
    return bound ? vb_verb_end("ibv_dereg_mr", vb_reject(EBUSY, "a window is bound to the region"))
                 : vb_object_destroy(&region->object, mr->handle);
}
