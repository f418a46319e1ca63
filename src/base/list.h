/* An intrusive, circular, doubly linked list. The head is a link that belongs to no item. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

struct vb_list {
    struct vb_list *next;
    struct vb_list *previous;
};

static inline void vb_list_init(struct vb_list *head)
{
    head->next = head;
    head->previous = head;
}

static inline bool vb_list_is_empty(const struct vb_list *head)
{
    return head->next == head;
}

static inline void vb_list_append(struct vb_list *head, struct vb_list *link)
{
    link->next = head;
    link->previous = head->previous;
    head->previous->next = link;
    head->previous = link;
}

/* Leaves `link` as an empty list, so removing twice is harmless. */
static inline void vb_list_remove(struct vb_list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    vb_list_init(link);
}

/* The body may remove the current link. */
#define VB_LIST_EACH(link, head)                                                                \
    for (struct vb_list * (link) = (head)->next, *link##_next = (link)->next; (link) != (head); \
         (link) = link##_next, link##_next = (link)->next)
