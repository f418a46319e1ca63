#include "live/memory/extents.h"

#include "base/spinlock.h"
#include "live/memory/mappings.h"
#include "live/process/visit.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* All mapping calls here are raw: middleware hooks libc's, and would drop from its cache the very
 * region that it is registering. */

static struct {
    struct vb_spinlock lock;
    _Atomic uint32_t count;
    uint32_t users[VB_EXTENT_SLOTS];
} extents;

static atomic_bool were_used;

/* Extents start on a boundary that suits any page size. */
static const uint64_t file_alignment = 2 << 20;

bool vb_extents_were_used(void)
{
    return atomic_load_explicit(&were_used, memory_order_relaxed);
}

/* A signal handler could write to a page between its copying and its replacement. */
static sigset_t enter(void)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    vb_spin_lock(&extents.lock);
    return previous;
}

static void leave(const sigset_t *previous)
{
    vb_spin_unlock(&extents.lock);
    pthread_sigmask(SIG_SETMASK, previous, NULL);
}

static bool program_has_one_thread(void)
{
    /* The folder has two links, and one for each thread: the caller and our service thread. */
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 4;
}

static bool holds_our_stack(uint64_t start, uint64_t end)
{
    const uint64_t frame = (uint64_t)__builtin_frame_address(0);
    const uint64_t margin = 64 * 1024;
    return frame + margin > start && frame - margin < end;
}

static bool is_plain_data(const struct vb_mapping *mapping, VB_UNUSED void *context)
{
    return mapping->backing == VB_BACKING_PLAIN && mapping->protection == (PROT_READ | PROT_WRITE);
}

__attribute__((no_sanitize("address"))) static bool page_is_zero(uint64_t page)
{
    const uint64_t *words = (const uint64_t *)page;
    for (size_t i = 0; i < vb_self.page_size / sizeof *words; i++) {
        if (words[i] != 0) {
            return false;
        }
    }
    return true;
}

static bool transfer(long call, uint64_t address, uint64_t length, uint64_t file_offset)
{
    for (uint64_t done = 0; done < length;) {
        const long count =
            syscall(call, vb_self.arena_file, address + done, length - done, file_offset + done);
        if (count <= 0) {
            return false;
        }
        done += (uint64_t)count;
    }
    return true;
}

/* Pages of zeros stay holes, so that untouched memory still costs nothing. */
static bool copy_to_arena(uint64_t start, uint64_t end, uint64_t file_offset)
{
    for (uint64_t page = start; page < end; page += vb_self.page_size) {
        const uint64_t run = page;
        while (page < end && !page_is_zero(page)) {
            page += vb_self.page_size;
        }
        if (!transfer(SYS_pwrite64, run, page - run, file_offset + (run - start))) {
            return false;
        }
    }
    return true;
}

static uint32_t switch_pages(uint64_t start, uint64_t end)
{
    const uint64_t length = end - start;
    const uint64_t area_offset = VB_SLICE_BYTES + vb_self.record->extent_bytes_used;
    uint32_t slot = 0;
    while (slot < VB_EXTENT_SLOTS && atomic_load(&vb_self.slice->extents[slot].id) != 0) {
        slot++;
    }
    if (slot == VB_EXTENT_SLOTS || area_offset + length > VB_LANES_OFFSET ||
        !vb_range_is_all(start, end, is_plain_data, NULL)) {
        return 0;
    }

    /* Offsets are never reused: a stopped peer's late write must find only forgotten pages. */
    const uint64_t file_offset = vb_area_offset(vb_self.id) + area_offset;
    vb_self.record->extent_bytes_used += vb_round_up(length + 1, file_alignment);
    if (!copy_to_arena(start, end, file_offset) ||
        syscall(SYS_mmap, start, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                vb_self.arena_file, file_offset) == -1) {
        vb_arena_discard(vb_self.arena_file, file_offset, length);
        return 0;
    }

    vb_arena_populate((void *)start, length);

    struct vb_extent *extent = &vb_self.slice->extents[slot];
    extent->address = start;
    extent->length = length;
    extent->file_offset = file_offset;
    /* The offset is new to the slot, whichever process had it, so no peer has a view of this id. */
    const uint32_t serial = (uint32_t)(area_offset / file_alignment) % (1U << 24);
    const uint32_t id = (serial == 0 ? 1 : serial) * VB_EXTENT_SLOTS + slot;
    atomic_store(&extent->id, id);
    extents.users[slot] = 1;
    extents.count++;
    were_used = true;
    return id;
}

uint32_t vb_extent_switch(uint64_t address, uint64_t length)
{
    const uint64_t start = vb_round_up(address, vb_self.page_size);
    const uint64_t end = vb_round_down(address + length, vb_self.page_size);
    if (vb_self.copy_only || start >= end || extents.count == VB_EXTENT_SLOTS ||
        holds_our_stack(start, end) || !program_has_one_thread()) {
        return 0;
    }
    const sigset_t signals = enter();
    const uint32_t id = switch_pages(start, end);
    leave(&signals);
    return id;
}

/* The pages become what they were. Anything that wrote to them meanwhile would be lost. */
static bool make_anonymous(const struct vb_mapping *mapping)
{
    const uint64_t length = mapping->end - mapping->start;
    const off_t first = (off_t)mapping->file_offset;
    const off_t last = first + (off_t)length;
    if (syscall(SYS_mmap, mapping->start, length, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == -1) {
        return false;
    }
    for (off_t data = first;
         (data = lseek(vb_self.arena_file, data, SEEK_DATA)) >= 0 && data < last;) {
        const off_t hole =
            (off_t)vb_min((uint64_t)lseek(vb_self.arena_file, data, SEEK_HOLE), (uint64_t)last);
        transfer(SYS_pread64, mapping->start + (uint64_t)(data - first), (uint64_t)(hole - data),
                 (uint64_t)data);
        data = hole;
    }
    return true;
}

/* One step, safe beside other writers; then each page is written to, which copies it. */
__attribute__((no_sanitize("address"))) static bool make_private(const struct vb_mapping *mapping)
{
    if (syscall(SYS_mmap, mapping->start, mapping->end - mapping->start, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_FIXED, vb_self.arena_file, mapping->file_offset) == -1) {
        return false;
    }
    for (uint64_t page = mapping->start; page < mapping->end; page += vb_self.page_size) {
        volatile _Atomic uint8_t *byte = (volatile _Atomic uint8_t *)page;
        uint8_t value = 0;
        while (!atomic_compare_exchange_weak(byte, &value, value)) {
        }
    }
    return true;
}

struct restoration {
    const struct vb_extent *extent;
    bool undisturbed;
    bool complete;
};

/* The program may have unmapped parts or put other memory there. */
static bool is_in_place(const struct vb_mapping *mapping, void *context)
{
    const struct vb_extent *extent = context;
    return mapping->backing == VB_BACKING_ARENA && mapping->shared &&
           mapping->file_offset - extent->file_offset < extent->length &&
           mapping->start - extent->address == mapping->file_offset - extent->file_offset;
}

static bool restore_mapping(const struct vb_mapping *mapping, void *context)
{
    struct restoration *restoration = context;
    const struct vb_extent *extent = restoration->extent;
    if (is_in_place(mapping, (void *)extent)) {
        const bool undisturbed =
            restoration->undisturbed && !holds_our_stack(mapping->start, mapping->end);
        restoration->complete &= undisturbed ? make_anonymous(mapping) : make_private(mapping);
        if (mapping->protection != (PROT_READ | PROT_WRITE)) {
            syscall(SYS_mprotect, mapping->start, mapping->end - mapping->start,
                    mapping->protection);
        }
    }
    return mapping->end < extent->address + extent->length;
}

static void restore(uint32_t slot)
{
    struct vb_extent *extent = &vb_self.slice->extents[slot];
    atomic_store(&extent->id, 0);
    vb_visits_drain();

    struct restoration restoration = {
        .extent = extent,
        .undisturbed = extents.users[slot] == 0 && program_has_one_thread(),
        .complete = true,
    };
    if (vb_mappings_each(restore_mapping, &restoration) && restoration.complete) {
        vb_arena_discard(vb_self.arena_file, extent->file_offset, extent->length);
    }
    extents.count--;
}

static bool overlaps(uint32_t slot, uint64_t address, uint64_t length)
{
    const struct vb_extent *extent = &vb_self.slice->extents[slot];
    return atomic_load(&extent->id) != 0 && address < extent->address + extent->length &&
           (extent->address <= address || extent->address - address < length);
}

/* Gives how many there are, and the last one's slot. */
static uint32_t find_overlapping(uint64_t address, uint64_t length, uint32_t *found)
{
    uint32_t count = 0;
    for (uint32_t slot = 0; extents.count != 0 && slot < VB_EXTENT_SLOTS; slot++) {
        if (overlaps(slot, address, length)) {
            *found = slot;
            count++;
        }
    }
    return count;
}

void vb_extents_restore(uint64_t address, uint64_t length)
{
    uint32_t slot = 0;
    if (find_overlapping(address, length, &slot) == 0) {
        return;
    }
    const sigset_t signals = enter();
    while (find_overlapping(address, length, &slot) != 0) {
        restore(slot);
    }
    leave(&signals);
}

uint32_t vb_extent_share(uint64_t address, uint64_t length, bool may_share)
{
    uint32_t slot = 0;
    uint32_t id = 0;
    if (find_overlapping(address, length, &slot) == 0) {
        return 0;
    }
    const sigset_t signals = enter();
    if (may_share && find_overlapping(address, length, &slot) == 1) {
        struct vb_extent *extent = &vb_self.slice->extents[slot];
        if (vb_range_is_all(extent->address, extent->address + extent->length, is_in_place,
                            extent)) {
            extents.users[slot]++;
            id = atomic_load(&extent->id);
        }
    }
    leave(&signals);
    if (id == 0) {
        vb_extents_restore(address, length);
    }
    return id;
}

void vb_extent_leave(uint32_t extent)
{
    const uint32_t slot = extent % VB_EXTENT_SLOTS;
    if (extent == 0) {
        return;
    }
    const sigset_t signals = enter();
    if (atomic_load(&vb_self.slice->extents[slot].id) == extent && --extents.users[slot] == 0) {
        restore(slot);
    }
    leave(&signals);
}

void vb_quiesce(void)
{
    /* Nothing can stop a visitor's late store into a view, so the pages move away from it. */
    if (!vb_visits_drain()) {
        vb_extents_restore(0, UINT64_MAX);
    }
}

void vb_extents_forget(void)
{
    memset(&extents, 0, sizeof extents);
}
