/* The layer's record of each object that the program has made through it. Objects that libmlx5
 * made, or that came through fork, have none, and pass unwatched. All of this needs the lock. */
#pragma once

#include "compat/watch/sanitizer/sites.h"
#include "live/adapter/object.h"

struct vb_tracked {
    struct vb_tracked *next_in_bucket;
    struct vb_list link;
    void *verbs; /* The struct that the program has. */
    enum vb_kind kind;
    struct ibv_context *context;
    vb_site made;
    vb_site ended;
    bool has_ended;     /* The record stays until the address is used again. */
    bool is_of_library; /* librdmacm made it for itself. */

    enum vb_device_health {
        VB_DEVICE_WELL,
        VB_DEVICE_FAILED,
        VB_DEVICE_UNPLUGGED
    } health;
    struct vb_flights *flights;   /* A queue pair's sends; NULL until it has posted. */
    vb_site *receive_sites;       /* By position in the receive ring; NULL until it has posted. */
    struct vb_lost_receive *lost; /* The oldest posted receive whose memory has gone, or NULL. */
    bool flushes_receives;        /* An injected failure has ended a queue pair's receives. */
    uint32_t signalled;           /* Sends whose completions a completion queue has yet to show. */
    bool has_overrun;
    uint64_t start; /* A region's memory. */
    uint64_t end;
};

struct vb_list *vb_tracked_list(enum vb_kind kind);

#define VB_EACH_TRACKED(each, kind)                                               \
    for (struct vb_tracked * (each) = vb_tracked_at(vb_tracked_list(kind)->next); \
         &(each)->link != vb_tracked_list(kind); (each) = vb_tracked_at((each)->link.next))

static inline struct vb_tracked *vb_tracked_at(struct vb_list *link)
{
    return VB_CONTAINER(link, struct vb_tracked, link);
}

/* Both give NULL when there is none; the first also for an object that has ended. */
struct vb_tracked *vb_tracked_find(const void *verbs);
struct vb_tracked *vb_tracked_recall(const void *verbs);

/* By the number in a completion. */
struct vb_tracked *vb_tracked_qp(uint32_t number);

/* Takes over a record from malloc. It replaces an ended one with its address, and if it has ended
 * itself, it gives way to a live one. */
void vb_tracked_insert(struct vb_tracked *tracked);
/* Gives the record back to the caller. */
void vb_tracked_remove(struct vb_tracked *tracked);

/* Whether a region may lie in the range. It is quick, and needs no lock. */
bool vb_tracked_may_overlap(uint64_t start, uint64_t end);

void vb_tracked_forget(void);
