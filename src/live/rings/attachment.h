/* What direct verbs keep for a verbs object, and the memory that they share with the program. */
#pragma once

#include "live/adapter/object.h"

#include <endian.h>

/* The first member of what is kept. */
struct vb_attachment {
    /* Stands in for the object's own release, which it must call. */
    void (*release)(struct vb_object *object);
    vb_object_release *release_object;
    char *pages;
    size_t bytes;
};

/* These need the control lock. */

/* Gives the object's attachment, which is first made of `size` zeroed bytes; or NULL. `release`
 * may be NULL. */
void *vb_attach(struct vb_object *object, size_t size, void (*release)(struct vb_object *object));

/* Maps `count` parts, in ordinary zeroed memory. Each has pages of its own, so that a program can
 * hand it to a GPU by itself. A part of size 0 is NULL. */
bool vb_attachment_map(struct vb_attachment *attachment, size_t count, const size_t *sizes,
                       void **parts);

/* A key through which requests reach such memory, or NULL. */
struct vb_key_record *vb_attachment_open_key(const void *memory, size_t bytes, uint32_t pd,
                                             unsigned access);
void vb_attachment_close_key(struct vb_key_record *key);

/* A doorbell record holds counters, each stored after the entries that it counts. */
static inline uint32_t vb_doorbell_record_read(const __be32 *record)
{
    return be32toh(__atomic_load_n(record, __ATOMIC_ACQUIRE));
}

/* What was last written to a doorbell since the call before, or 0. */
static inline uint64_t vb_doorbell_take(void *doorbell)
{
    uint64_t *word = doorbell;
    return __atomic_load_n(word, __ATOMIC_RELAXED) == 0
               ? 0
               : be64toh(__atomic_exchange_n(word, 0, __ATOMIC_SEQ_CST));
}
