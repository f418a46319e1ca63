#include "live/shared/tag_list.h"

#define ONE_MESSAGE (UINT64_C(1) << 32)

static bool activate(struct vb_tag_list *list)
{
    for (;;) {
        /* In this order, so that an old report never replaces a newer one. */
        uint64_t actual = atomic_load(&list->actual);
        const uint64_t reported = atomic_load(&list->reported);
        if (actual / ONE_MESSAGE != reported / ONE_MESSAGE) {
            return false;
        }
        if (atomic_compare_exchange_strong(&list->actual, &actual, reported)) {
            return true;
        }
    }
}

void vb_tag_list_add(struct vb_tag_list *list, uint32_t index, uint64_t tag, uint64_t mask,
                     struct vb_tagged_buffer buffer)
{
    struct vb_tag *entry = &list->tags[index];
    entry->tag = tag;
    entry->mask = mask;
    entry->buffer = buffer;
    atomic_store(&entry->fetching_qpn, 0);
    atomic_store(&entry->turn, buffer.position + 1);
}

bool vb_tag_list_remove(struct vb_tag_list *list, uint32_t index)
{
    return atomic_exchange(&list->tags[index].turn, 0) != 0;
}

bool vb_tag_list_report(struct vb_tag_list *list, uint32_t unexpected, uint32_t end)
{
    atomic_store(&list->reported, unexpected * ONE_MESSAGE + end);
    return activate(list);
}

static uint32_t find_oldest(const struct vb_tag_list *list, uint64_t tag, uint32_t active_end,
                            uint32_t *oldest_turn)
{
    const uint32_t size = (uint32_t)vb_min(list->size, VB_MAX_TAGS);
    uint32_t found = VB_NO_TAG;
    for (uint32_t index = 0; index < size; index++) {
        const struct vb_tag *entry = &list->tags[index];
        const uint32_t turn = atomic_load_explicit(&entry->turn, memory_order_acquire);
        if (turn != 0 && (int32_t)(turn - active_end) <= 0 &&
            ((tag ^ entry->tag) & entry->mask) == 0 &&
            (found == VB_NO_TAG || (int32_t)(turn - *oldest_turn) < 0)) {
            found = index;
            *oldest_turn = turn;
        }
    }
    return found;
}

uint32_t vb_tag_list_match(struct vb_tag_list *list, uint64_t tag, struct vb_tagged_buffer *buffer)
{
    for (;;) {
        uint64_t actual = atomic_load(&list->actual);
        uint32_t turn = 0;
        const uint32_t index = find_oldest(list, tag, (uint32_t)actual, &turn);
        if (index == VB_NO_TAG) {
            if (atomic_compare_exchange_strong(&list->actual, &actual, actual + ONE_MESSAGE)) {
                return VB_NO_TAG;
            }
            continue;
        }
        *buffer = list->tags[index].buffer;
        if (atomic_compare_exchange_strong(&list->tags[index].turn, &turn, 0)) {
            return index;
        }
    }
}

void vb_tag_list_unmatch(struct vb_tag_list *list, uint32_t index,
                         const struct vb_tagged_buffer *buffer)
{
    if (index != VB_NO_TAG) {
        atomic_store(&list->tags[index].turn, buffer->position + 1);
        return;
    }
    atomic_fetch_sub(&list->actual, ONE_MESSAGE);
    activate(list);
}

uint32_t vb_tag_list_lag(const struct vb_tag_list *list)
{
    const uint64_t reported = atomic_load(&list->reported) / ONE_MESSAGE;
    return (uint32_t)(atomic_load(&list->actual) / ONE_MESSAGE - reported);
}
