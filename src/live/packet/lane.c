#include "live/packet/lane.h"

#include "base/clock.h"
#include "wire/frame.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LARGEST_ENTRY = VB_MAX_FRAME_BYTES / VB_CACHE_LINE * VB_CACHE_LINE + 3 * VB_CACHE_LINE,
    /* Light traffic keeps to this much of a ring, which spares memory and caches. */
    WARM_BYTES = 64 << 10,
    RING_STRIDE = 2 * VB_LANE_BYTES,
    BELL_BITS = 64,
};

/* InfiniBand's switches also discard what has been at the head of a queue for too long. */
static const uint64_t lifetime_ns = 2 * VB_NS_PER_S;

struct entry {
    uint32_t size;   /* Up to the next entry. */
    uint16_t start;  /* Of the frame, from here. */
    uint16_t length; /* 0 for padding. */
    struct vb_envelope envelope;
};

/* Positions count bytes from the start. An entry that begins near the end runs on past it. */
struct vb_ring {
    _Alignas(2 * VB_CACHE_LINE) _Atomic uint64_t tail;
    _Alignas(2 * VB_CACHE_LINE) _Atomic uint64_t head;
    atomic_bool wants_notice;
    _Alignas(2 * VB_CACHE_LINE) uint8_t bytes[VB_LANE_BYTES + LARGEST_ENTRY];
};

static struct vb_lane *lanes_by_slot[VB_PROCESS_SLOTS];
static uint64_t unfinished_bells;

static struct entry *entry_at(struct vb_ring *ring, uint64_t position)
{
    return (struct entry *)(ring->bytes + position % VB_LANE_BYTES);
}

static uint64_t bell_of(uint32_t slot)
{
    return UINT64_C(1) << slot % BELL_BITS;
}

/* A slot's next process has its rings elsewhere, so a stopped sender's late frame harms nobody. */
static struct vb_ring *map_ring(uint32_t receiver, uint32_t sender_slot)
{
    const uint64_t generation_bytes = (uint64_t)VB_PROCESS_SLOTS * RING_STRIDE;
    const uint64_t generation = receiver >> VB_PROCESS_SLOT_BITS;
    const uint64_t offset = generation * generation_bytes % (VB_AREA_BYTES - VB_LANES_OFFSET) +
                            (uint64_t)sender_slot * RING_STRIDE;
    return vb_arena_map_range(vb_self.arena_file,
                              vb_area_offset(receiver) + VB_LANES_OFFSET + offset,
                              sizeof(struct vb_ring));
}

static struct vb_lane *lane_in_slot(uint32_t slot)
{
    struct vb_lane *lane = lanes_by_slot[slot];
    if (VB_UNLIKELY(lane == NULL) && (lane = calloc(1, sizeof *lane)) != NULL) {
        vb_list_init(&lane->waiters);
        lane->slot = slot;
        lanes_by_slot[slot] = lane;
    }
    return lane;
}

static void list_lane(struct vb_process_record *record, uint32_t slot)
{
    atomic_fetch_or(&record->lanes[slot % BELL_BITS], UINT64_C(1) << slot / BELL_BITS);
}

VB_COLD static bool open_out(struct vb_lane *lane, uint32_t process)
{
    const uint32_t own_slot = vb_process_slot(vb_self.id);
    struct vb_ring *ring = map_ring(process, own_slot);
    if (ring == NULL) {
        return false;
    }
    if (lane->out != NULL) {
        syscall(SYS_munmap, lane->out, sizeof *lane->out);
    }
    lane->out = ring;
    lane->process = process;
    lane->tail = atomic_load(&ring->tail); /* Our slot's last process may have used it. */
    lane->head_seen = atomic_load(&ring->head);
    lane->still_since_ns = 0;
    list_lane(vb_process_record(vb_self.arena, process), own_slot);
    list_lane(vb_self.record, lane->slot); /* Its notices must find the waiters. */
    return true;
}

struct vb_lane *vb_lane_to(uint32_t process)
{
    struct vb_lane *lane = process != 0 && vb_process_is_alive(vb_self.arena, process)
                               ? lane_in_slot(vb_process_slot(process))
                               : NULL;
    return lane != NULL && (lane->process == process || open_out(lane, process)) ? lane : NULL;
}

bool vb_lane_has_room(struct vb_lane *lane, uint32_t frames)
{
    const uint64_t end = lane->tail + (uint64_t)frames * LARGEST_ENTRY;
    if (end - lane->head_seen > VB_LANE_BYTES) {
        lane->head_seen = atomic_load(&lane->out->head);
    }
    return end - lane->head_seen <= VB_LANE_BYTES;
}

static void start_over_if_empty(struct vb_lane *lane)
{
    const uint32_t offset = lane->tail % VB_LANE_BYTES;
    if (offset >= WARM_BYTES &&
        lane->tail == atomic_load_explicit(&lane->out->tail, memory_order_relaxed) &&
        (lane->head_seen = atomic_load(&lane->out->head)) == lane->tail) {
        *entry_at(lane->out, lane->tail) = (struct entry){.size = VB_LANE_BYTES - offset};
        lane->tail += VB_LANE_BYTES - offset;
    }
}

uint8_t *vb_lane_reserve(struct vb_lane *lane, uint32_t header_bytes, uint32_t payload_bytes)
{
    start_over_if_empty(lane);
    struct entry *entry = entry_at(lane->out, lane->tail);
    entry->start = payload_bytes < 4 * VB_CACHE_LINE
                       ? sizeof *entry
                       : vb_round_up(sizeof *entry + header_bytes, VB_CACHE_LINE) - header_bytes;
    return (uint8_t *)entry + entry->start;
}

void vb_lane_commit(struct vb_lane *lane, uint32_t length, struct vb_envelope envelope)
{
    struct entry *entry = entry_at(lane->out, lane->tail);
    entry->size = (uint32_t)vb_round_up(entry->start + length, VB_CACHE_LINE);
    entry->length = (uint16_t)length;
    entry->envelope = envelope;
    lane->tail += entry->size;
}

void vb_lane_publish(struct vb_lane *lane)
{
    if (lane->tail != atomic_load_explicit(&lane->out->tail, memory_order_relaxed)) {
        atomic_store_explicit(&lane->out->tail, lane->tail, memory_order_release);
        vb_doorbell_ring(vb_process_record(vb_self.arena, lane->process));
    }
}

bool vb_lane_has_served(const struct vb_lane *lane, uint64_t mark)
{
    return atomic_load(&lane->out->head) >= mark;
}

void vb_lane_ask_for_notice(struct vb_lane *lane)
{
    atomic_store(&lane->out->wants_notice, true);
}

bool vb_lane_is_stuck(struct vb_lane *lane, uint64_t now_ns)
{
    const uint64_t head = atomic_load(&lane->out->head);
    if (head == lane->tail) {
        lane->still_since_ns = 0;
        return false;
    }
    if (head != lane->progress_seen || lane->still_since_ns == 0) {
        lane->progress_seen = head;
        lane->still_since_ns = now_ns;
    }
    return now_ns > lane->still_since_ns + lifetime_ns;
}

uint32_t vb_lanes_rung(struct vb_lane *lanes[VB_PROCESS_SLOTS])
{
    struct vb_process_record *own = vb_self.record;
    uint64_t bells = unfinished_bells;
    uint32_t count = 0;
    unfinished_bells = 0;
    if (atomic_load_explicit(&own->doorbell, memory_order_relaxed) != 0) {
        bells |= atomic_exchange(&own->doorbell, 0);
    }
    for (; bells != 0; bells &= bells - 1) {
        const uint32_t bell = (uint32_t)__builtin_ctzll(bells);
        for (uint64_t open = atomic_load(&own->lanes[bell]); open != 0; open &= open - 1) {
            const uint32_t slot = (uint32_t)__builtin_ctzll(open) * BELL_BITS + bell;
            struct vb_lane *lane = lane_in_slot(slot);
            if (lane != NULL &&
                (lane->in != NULL || (lane->in = map_ring(vb_self.id, slot)) != NULL)) {
                lanes[count++] = lane;
            }
        }
    }
    return count;
}

uint64_t vb_lane_look(struct vb_lane *lane)
{
    lane->tail_seen = atomic_load_explicit(&lane->in->tail, memory_order_acquire);
    const struct entry *first = entry_at(lane->in, lane->head);
    if (lane->head != lane->tail_seen && first->length == 0) {
        lane->head += first->size;
    }
    return lane->tail_seen - lane->head;
}

bool vb_lane_take(struct vb_lane *lane, struct vb_parcel *parcel)
{
    if (lane->head == lane->tail_seen) {
        return false;
    }
    const struct entry *entry = entry_at(lane->in, lane->head);
    *parcel =
        (struct vb_parcel){(const uint8_t *)entry + entry->start, entry->length, entry->envelope};
    lane->head += entry->size;
    return true;
}

void vb_lane_release(struct vb_lane *lane)
{
    struct vb_ring *ring = lane->in;
    unfinished_bells |= lane->head != lane->tail_seen ? bell_of(lane->slot) : 0;
    if (lane->head == atomic_load_explicit(&ring->head, memory_order_relaxed)) {
        return;
    }
    /* The sender asks and then looks; we store and then look. One of us sees the other. */
    atomic_store(&ring->head, lane->head);
    if (atomic_load(&ring->wants_notice) && atomic_exchange(&ring->wants_notice, false)) {
        vb_doorbell_ring(&vb_self.arena->processes[lane->slot]);
    }
}

bool vb_lanes_have_more(void)
{
    return unfinished_bells != 0;
}

void vb_doorbell_ring(struct vb_process_record *record)
{
    atomic_fetch_or(&record->doorbell, bell_of(vb_process_slot(vb_self.id)));
    if (!atomic_load(&record->is_watched)) {
        vb_process_alert(record, VB_ATTEND_PACKETS);
    }
}

void vb_lanes_forget(void)
{
    for (size_t slot = 0; slot < VB_PROCESS_SLOTS; slot++) {
        if (lanes_by_slot[slot] != NULL) {
            lanes_by_slot[slot] = NULL;
        }
    }
    unfinished_bells = 0;
}
