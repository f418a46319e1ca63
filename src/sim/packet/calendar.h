/* One site's events within one window, in order of time and then of entry. The window is cut into
 * buckets, each a short sorted list, so both operations take about constant time. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

#define VB_CALENDAR_WORDS 8
#define VB_CALENDAR_BUCKETS (64 * VB_CALENDAR_WORDS)

struct vb_calendar {
    uint64_t used_words;
    uint64_t used[VB_CALENDAR_WORDS]; /* A bit for each bucket. */
    unsigned shift;
    struct vb_entry {
        uint32_t offset_ps; /* From the window's start. */
        uint32_t next;
    } * entries;
    struct vb_bucket {
        uint32_t head, tail;
    } buckets[VB_CALENDAR_BUCKETS];
};

static inline void vb_calendar_add(struct vb_calendar *calendar, uint32_t entry, uint32_t offset_ps)
{
    const uint32_t index = offset_ps >> calendar->shift;
    const uint64_t bit = UINT64_C(1) << index % 64;
    struct vb_bucket *bucket = &calendar->buckets[index];
    struct vb_entry *entries = calendar->entries;
    entries[entry].offset_ps = offset_ps;
    if ((calendar->used[index / 64] & bit) == 0) {
        calendar->used[index / 64] |= bit;
        calendar->used_words |= UINT64_C(1) << index / 64;
        *bucket = (struct vb_bucket){entry, entry};
    } else if (entries[bucket->tail].offset_ps <= offset_ps) {
        entries[bucket->tail].next = entry;
        bucket->tail = entry;
    } else {
        uint32_t *link = &bucket->head;
        while (entries[*link].offset_ps <= offset_ps) {
            link = &entries[*link].next;
        }
        entries[entry].next = *link;
        *link = entry;
    }
}

static inline bool vb_calendar_is_empty(const struct vb_calendar *calendar)
{
    return calendar->used_words == 0;
}

static inline uint32_t vb_calendar_first_bucket(const struct vb_calendar *calendar)
{
    const uint32_t word = (uint32_t)__builtin_ctzll(calendar->used_words);
    return 64 * word + (uint32_t)__builtin_ctzll(calendar->used[word]);
}

/* Removes the head of that first bucket. */
static inline void vb_calendar_remove(struct vb_calendar *calendar, uint32_t index)
{
    struct vb_bucket *bucket = &calendar->buckets[index];
    uint64_t *word = &calendar->used[index / 64];
    *word &= ~((uint64_t)(bucket->head == bucket->tail) << index % 64);
    calendar->used_words &= ~((uint64_t)(*word == 0) << index / 64);
    bucket->head = calendar->entries[bucket->head].next;
}
