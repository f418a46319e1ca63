#include "live/process/peer.h"

#include "base/spinlock.h"
#include "live/process/visit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct vb_peer *_Atomic peers[VB_PROCESS_SLOTS];
static struct vb_view *retired_views;
static struct vb_spinlock lock;

VB_COLD static struct vb_peer *add_peer(uint32_t process)
{
    vb_spin_lock(&lock);
    struct vb_peer *peer = atomic_load(&peers[vb_process_slot(process)]);
    if (peer == NULL && (peer = calloc(1, sizeof *peer)) != NULL) {
        peer->record = vb_process_record(vb_self.arena, process);
        peer->slice =
            peer->record == vb_self.record
                ? vb_self.slice
                : vb_arena_map_range(vb_self.arena_file, vb_area_offset(process), VB_SLICE_BYTES);
        if (peer->slice == NULL) {
            free(peer);
            peer = NULL;
        }
        atomic_store(&peers[vb_process_slot(process)], peer);
    }
    vb_spin_unlock(&lock);
    return peer;
}

struct vb_peer *vb_peer_of(uint32_t process)
{
    struct vb_peer *peer =
        atomic_load_explicit(&peers[vb_process_slot(process)], memory_order_acquire);
    return VB_LIKELY(peer != NULL) ? peer : add_peer(process);
}

/* Another thread may be using a view that it found before the extent went. */
static void retire(struct vb_view *stale)
{
    stale->next_retired = retired_views;
    retired_views = stale;
    if (vb_other_threads_are_visiting()) {
        return;
    }
    while (retired_views != NULL) {
        struct vb_view *view = retired_views;
        retired_views = view->next_retired;
        syscall(SYS_munmap, view->base, view->length);
        free(view);
    }
}

static struct vb_view *map_view(const struct vb_extent *shared, uint32_t extent)
{
    const struct vb_extent copy = {
        .address = shared->address, .length = shared->length, .file_offset = shared->file_offset};
    atomic_thread_fence(memory_order_acquire); /* The id vouches for what was read before it. */
    struct vb_view *view = atomic_load(&shared->id) == extent ? malloc(sizeof *view) : NULL;
    if (view == NULL) {
        return NULL;
    }
    *view = (struct vb_view){
        .extent = extent,
        .address = copy.address,
        .length = copy.length,
        .base = vb_arena_map_range(vb_self.arena_file, copy.file_offset, copy.length),
    };
    if (view->base == NULL) {
        free(view);
        return NULL;
    }
    vb_arena_populate(view->base, view->length);
    return view;
}

VB_COLD struct vb_view *vb_peer_map_view(struct vb_peer *peer, uint32_t extent)
{
    const uint32_t slot = extent % VB_EXTENT_SLOTS;
    vb_spin_lock(&lock);
    struct vb_view *view = atomic_load(&peer->views[slot]);
    if (view == NULL || view->extent != extent) {
        struct vb_view *stale = view;
        view = map_view(&peer->slice->extents[slot], extent);
        if (view != NULL) {
            atomic_store(&peer->views[slot], view);
            if (stale != NULL) {
                retire(stale);
            }
        }
    }
    vb_spin_unlock(&lock);
    return view;
}

VB_COLD static int ask_for_memory_file(struct vb_peer *peer, uint32_t process, uint64_t known)
{
    struct vb_reply reply;
    int file = -1;
    if (!vb_control_ask(vb_self.placement.folder,
                        (struct vb_request){.kind = VB_REQUEST_MEMORY, .subject = process}, &reply,
                        &file) ||
        file < 0) {
        return -1;
    }
    if (!atomic_compare_exchange_strong(&peer->memory_file, &known,
                                        (uint64_t)process << 32 | (uint32_t)file)) {
        close(file);
        return known >> 32 == process ? (int)(uint32_t)known : -1;
    }
    /* The slot was not given out again until the last visit to its previous process had ended. */
    if (known != 0) {
        close((int)(uint32_t)known);
    }
    return file;
}

int vb_peer_memory_file(struct vb_peer *peer, uint32_t process)
{
    const uint64_t known = atomic_load(&peer->memory_file);
    return known >> 32 == process ? (int)(uint32_t)known
                                  : ask_for_memory_file(peer, process, known);
}

void vb_peers_forget(void)
{
    for (size_t slot = 0; slot < VB_PROCESS_SLOTS; slot++) {
        if (peers[slot] != NULL) {
            peers[slot] = NULL;
        }
    }
    retired_views = NULL;
    vb_spin_unlock(&lock);
}
