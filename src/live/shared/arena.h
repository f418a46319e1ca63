/* The arena: one sparse memfd that holds everything which a fabric's processes share.
 *
 *   struct vb_arena        tables for the whole fabric, at offset 0
 *   one area per process   a slice with its queues, then the pages that it has switched, and last
 *                          the lanes that bring it packets
 *
 * A memfd does not count against /dev/shm, so touching it cannot raise SIGBUS. Any process may be
 * killed or stopped between two instructions, so nothing here is a lock that others must wait for.
 */
#pragma once

#include "live/shared/records.h"

enum {
    VB_PROCESS_SLOT_BITS = 12,
    VB_PROCESS_SLOTS = 1 << VB_PROCESS_SLOT_BITS,
    VB_VISITOR_SLOTS = 1 << 15,
    VB_CLAIM_SLOTS = 1 << 16,
    VB_PORT_SLOTS = 1 << 22,
    VB_ADAPTER_SLOTS = 1 << 17,

    /* Processes take queue pair and key records a chunk at a time. */
    VB_CHUNK_RECORDS = 64,
    VB_KEY_CHUNKS = VB_MAX_KEYS / VB_CHUNK_RECORDS,

    /* A queue pair number is an index, with a generation in the rest of its 24 bits. */
    VB_QP_INDEX_BITS = 19,
    VB_QP_SLOTS = 1 << VB_QP_INDEX_BITS,
    /* XRC targets outlive their creator, so the top of the table belongs to no process. */
    VB_XRC_TARGET_FIRST = VB_QP_SLOTS - (1 << 16),
    VB_QP_CHUNKS = VB_XRC_TARGET_FIRST / VB_CHUNK_RECORDS,
};

#define VB_ARENA_NAME "verbena-arena"
#define VB_AREA_BYTES (UINT64_C(1) << 50)
#define VB_LANES_OFFSET (VB_AREA_BYTES / 8 * 7)
#define VB_SLICE_BYTES (UINT64_C(1) << 32)

struct vb_arena {
    /* How far each table has ever been used, so that searches stop early. */
    _Atomic uint32_t visitors_used;
    _Atomic uint32_t claims_used;
    _Atomic uint32_t qp_chunks_used;
    _Atomic uint32_t key_chunks_used;
    _Atomic uint32_t xrc_targets_used;

    struct vb_process_record processes[VB_PROCESS_SLOTS];
    struct vb_visitor visitors[VB_VISITOR_SLOTS];
    struct vb_claim claims[VB_CLAIM_SLOTS];
    struct vb_port_totals ports[VB_PORT_SLOTS];
    _Atomic uint64_t hw_counters[VB_ADAPTER_SLOTS][VB_TRANSPORT_COUNTERS];
    _Atomic uint64_t tunnel_counters[VB_TUNNEL_COUNTERS];
    struct vb_socket_loan socket_loans[VB_ADAPTER_SLOTS]; /* One for each host. */
    _Atomic uint32_t qp_chunk_owners[VB_QP_CHUNKS];
    _Atomic uint32_t key_chunk_owners[VB_KEY_CHUNKS];
    _Alignas(4096) struct vb_qp_record qps[VB_QP_SLOTS];
    _Alignas(4096) struct vb_key_record keys[VB_MAX_KEYS];
};

/* Gives the descriptor, or -1. */
int vb_arena_create(struct vb_error *error);
/* Both give NULL and errno on failure. */
struct vb_arena *vb_arena_map(int file);
void *vb_arena_map_range(int file, uint64_t offset, size_t length);
/* Takes the page faults of a mapped range now, unless it is so large that it may be sparse. */
void vb_arena_populate(const void *start, size_t length);
/* Frees the memory of a range, which then reads as zeros. */
void vb_arena_discard(int file, uint64_t offset, uint64_t length);

void vb_raise_mark(_Atomic uint32_t *mark, uint32_t used);

/* Any member can write a mark, so it is bounded before use. */
static inline uint32_t vb_mark(const _Atomic uint32_t *mark, uint32_t capacity)
{
    return (uint32_t)vb_min(atomic_load(mark), capacity);
}

/* A process id is a slot with a serial number above it, so it is never 0 and is not reused. */
static inline uint32_t vb_process_slot(uint32_t process)
{
    return process % VB_PROCESS_SLOTS;
}

static inline uint64_t vb_area_offset(uint32_t process)
{
    return (vb_process_slot(process) + 1) * VB_AREA_BYTES;
}

static inline struct vb_process_record *vb_process_record(struct vb_arena *arena, uint32_t process)
{
    return &arena->processes[vb_process_slot(process)];
}

static inline bool vb_process_is_alive(struct vb_arena *arena, uint32_t process)
{
    const struct vb_process_record *record = vb_process_record(arena, process);
    return (atomic_load(&record->life) & FUTEX_OWNER_DIED) == 0 &&
           atomic_load(&record->id) == process;
}

/* Asks a process's service thread to look at something; `reasons` is of enum vb_attention. */
void vb_process_alert(struct vb_process_record *record, uint32_t reasons);

static inline struct vb_port_totals *vb_port_totals(struct vb_arena *arena, uint32_t port)
{
    return &arena->ports[port % VB_PORT_SLOTS];
}

static inline struct vb_socket_loan *vb_socket_loan(struct vb_arena *arena, uint32_t host)
{
    return &arena->socket_loans[host % VB_ADAPTER_SLOTS];
}

static inline void vb_count_datagrams(struct vb_arena *arena, enum vb_tunnel_counter counter,
                                      uint64_t amount)
{
    if (amount != 0) {
        atomic_fetch_add(&arena->tunnel_counters[counter], amount);
    }
}

static inline struct vb_qp_record *vb_qp_record(struct vb_arena *arena, uint32_t qpn)
{
    return &arena->qps[qpn % VB_QP_SLOTS];
}

static inline struct vb_key_record *vb_key_record(struct vb_arena *arena, uint32_t key)
{
    return &arena->keys[key >> VB_KEY_TAG_BITS];
}
