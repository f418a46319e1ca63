/* What the sanitizers of a fabric's processes share, in a file of its folder: call sites, ended
 * keys, and writes in flight. Nothing in it is a lock. */
#pragma once

#include "compat/watch/sanitizer/sites.h"
#include "debug/source.h"
#include "live/process/self.h"

enum {
    VB_SITE_BITS = 12,
    VB_GRAVE_BITS = 12,
    VB_WRITE_GROUPS = 64,
    VB_WRITERS_PER_GROUP = 16,
    VB_WRITES_PER_WRITER = 32,
};

/* A call of some process. */
struct vb_deed {
    vb_site site;
    int32_t pid;
    uint32_t host;
};

/* Of a message's ends, and of all of it or 0. `ends` is 0 only when there is no digest. */
struct vb_digest {
    uint32_t ends;
    uint32_t whole;
};

struct vb_grave {
    _Atomic uint32_t key;
    uint32_t owner;
    bool is_window;
    struct vb_deed made;
    struct vb_deed ended;
};

struct vb_write {
    uint64_t start; /* In the address space of the writer's `target`. */
    uint32_t length;
    vb_site site;
    struct vb_digest digest;
    _Atomic uint64_t released_ns;
};

/* The latest writes of one queue pair. The counts go on rising when another takes its place. */
struct vb_writer {
    _Alignas(VB_CACHE_LINE) _Atomic uint32_t listed;
    _Atomic uint32_t unlisted;
    uint32_t target; /* A process. */
    uint32_t qpn;
    int32_t pid;
    uint32_t host;
    uint64_t low; /* Around all that it has listed. */
    uint64_t high;
    struct vb_write writes[VB_WRITES_PER_WRITER];
};

/* For the target processes whose slots leave the same remainder. */
struct vb_write_group {
    _Atomic uint32_t owners[VB_WRITERS_PER_GROUP];
    struct vb_writer writers[VB_WRITERS_PER_GROUP];
};

struct vb_ledger {
    struct {
        _Alignas(VB_CACHE_LINE) _Atomic uint64_t ns;
    } heard[VB_PROCESS_SLOTS];
    struct vb_write_group groups[VB_WRITE_GROUPS];
    struct vb_grave graves[1 << VB_GRAVE_BITS];
    struct {
        _Atomic uint64_t hash;
        struct vb_code_place place;
    } sites[1 << VB_SITE_BITS];
};

/* Not NULL once a device has been opened under --sanitize. */
extern struct vb_ledger *vb_ledger;

/* False and errno. */
bool vb_ledger_open(void);

vb_site vb_ledger_site(const struct vb_code_place *place);

static inline struct vb_deed vb_own_deed(vb_site site)
{
    return (struct vb_deed){site, vb_self.record->pid, vb_self.placement.host};
}

/* A completion is the only word of a request's end that the specification gives, but a program may
 * also learn of it from its peer's answer. So the time is kept at which each process last could
 * have heard from another: one was about to send to it, or it polled a receive. */
static inline void vb_note_hearing(uint32_t process, uint64_t now_ns)
{
    atomic_store_explicit(&vb_ledger->heard[vb_process_slot(process)].ns, now_ns,
                          memory_order_relaxed);
}

/* `responder` may be 0. */
static inline void vb_note_message(uint32_t responder, uint64_t now_ns)
{
    if (responder != 0 && responder != vb_self.id) {
        vb_note_hearing(responder, now_ns);
    }
}

/* For a request that the adapter was given at `released_ns`, or that is held, with 0. */
static inline bool vb_may_have_been_answered(uint64_t released_ns)
{
    return released_ns != 0 && vb_ledger->heard[vb_process_slot(vb_self.id)].ns > released_ns;
}
