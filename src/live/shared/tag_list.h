/* The shared part of a tag-matching queue: its owner adds and removes tags, and senders match them.
 *
 * A tag that is added while the program has yet to see an unexpected message must not match, since
 * that message may have been meant for it. So tags become active only when the program's count of
 * unexpected messages agrees with ours, and one word decides between that and the next message. */
#pragma once

#include "live/shared/slice.h"

#include <infiniband/tm_types.h>
#include <infiniband/verbs.h>

/* As a ConnectX-5 reports them. */
enum {
    VB_MAX_TAGS = 127,
    VB_MAX_TAG_OPERATIONS = 32768,
    VB_MAX_RENDEZVOUS_BYTES = 64,
};

struct vb_rendezvous_headers {
    struct ibv_tmh tag;
    struct ibv_rvh data;
};

/* What a sender needs of a tagged receive. */
struct vb_tagged_buffer {
    uint64_t wr_id;
    struct ibv_sge sge;
    uint32_t position; /* Among all that have been added. */
};

struct vb_tag {
    _Atomic uint32_t turn; /* Its position plus one while it is listed, stored last; otherwise 0. */
    uint64_t tag;
    uint64_t mask;
    struct vb_tagged_buffer buffer;

    /* A sender that has matched it leaves these, and then the queue pair that is to fetch the data.
     */
    struct vb_rendezvous_headers rendezvous;
    _Atomic uint32_t fetching_qpn;
};

struct vb_tag_list {
    uint32_t number; /* Of the receive queue that keeps the tagged receives. */
    uint32_t size;
    /* Each has a count of unexpected messages above a position. */
    _Atomic uint64_t reported; /* The program's count; where the tags end. */
    _Atomic uint64_t actual;   /* Ours; where the active tags end. */
    struct vb_tag tags[];
};

/* The owner's side. */

/* It is not active before the next vb_tag_list_report(). */
void vb_tag_list_add(struct vb_tag_list *list, uint32_t index, uint64_t tag, uint64_t mask,
                     struct vb_tagged_buffer buffer);
/* False when it is not listed, as when a message has taken it. */
bool vb_tag_list_remove(struct vb_tag_list *list, uint32_t index);
/* `end` is the next tag's position. True when the counts agree, and so all tags are active. */
bool vb_tag_list_report(struct vb_tag_list *list, uint32_t unexpected, uint32_t end);

/* The senders' side. */

#define VB_NO_TAG UINT32_MAX

/* Takes the oldest active tag that matches, and gives its index. Otherwise it counts an unexpected
 * message, and gives VB_NO_TAG. */
uint32_t vb_tag_list_match(struct vb_tag_list *list, uint64_t tag, struct vb_tagged_buffer *buffer);
/* Undoes that, for a message that has not arrived after all. */
void vb_tag_list_unmatch(struct vb_tag_list *list, uint32_t index,
                         const struct vb_tagged_buffer *buffer);
/* How many unexpected messages the program has yet to report. */
uint32_t vb_tag_list_lag(const struct vb_tag_list *list);
