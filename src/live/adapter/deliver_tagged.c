/* A message's arrival at a tag-matching queue: into the buffer of the tag that it matches, without
 * its header, or else whole into an ordinary receive. */
#include "live/adapter/deliver.h"

#include "live/adapter/cq.h"
#include "live/shared/tag_list.h"

#include <endian.h>

enum {
    /* A ConnectX counts in 16 bits, and asks for a report well before they wrap. */
    GREATEST_LAG = 0x3fff,
};

/* A message's first part, and what it has matched. */
struct arrival {
    const struct vb_delivery *delivery;
    struct vb_open_receive *open;
    struct vb_tag_list *list;
    struct vb_rendezvous_headers headers;
    uint32_t index;
    struct vb_tagged_buffer buffer;
};

static struct vb_message part_of(const struct vb_message *whole, uint32_t from, uint32_t to)
{
    struct vb_message part = {.intact = whole->intact};
    uint64_t start = 0;
    for (uint32_t i = 0; i < whole->count; start += whole->pieces[i++].length) {
        const uint64_t first = vb_max(from, start);
        const uint64_t end = vb_min(to, start + whole->pieces[i].length);
        if (first < end) {
            vb_message_add(&part, whole->pieces[i].bytes + (first - start),
                           (uint32_t)(end - first));
        }
    }
    return part;
}

void vb_tagging_apply(const struct vb_tagging *tagging, struct vb_completion_draft *draft)
{
    struct vb_completion_header *header = &draft->header;
    header->queue = tagging->queue != 0 ? tagging->queue : header->queue;
    header->slot &= ~VB_TAGGED_SLOT;
    header->opcode = tagging->opcode;
    header->wc_flags |= tagging->wc_flags;
    header->marks |= VB_MARK_TAGGED;
    draft->body = &tagging->outcome;
    draft->body_length = sizeof tagging->outcome;
}

/* `part` has the bytes from its `offset` on, headers and all. */
static enum ibv_wc_status place(struct vb_delivery part, struct vb_open_receive *open)
{
    const uint32_t skipped = open->tagging.skipped;
    const struct vb_message data =
        part_of(part.message, part.offset == 0 ? skipped : 0, part.message->length);
    part.message = &data;
    part.offset -= part.offset == 0 ? 0 : skipped;
    part.open = open;
    part.is_tagged = true;
    return vb_deliver_plainly(&part);
}

static enum ibv_wc_status place_unexpected(const struct arrival *arrival)
{
    const bool lags = vb_tag_list_lag(arrival->list) > GREATEST_LAG;
    arrival->open->tagging.wc_flags = lags ? IBV_WC_TM_SYNC_REQ : 0;
    return place(*arrival->delivery, arrival->open);
}

static void open_tagged_receive(const struct arrival *arrival)
{
    const struct vb_target *receiver = arrival->delivery->receiver;
    const struct vb_receive_ring *ring =
        vb_slice_at(receiver->visit.peer->slice, receiver->record->receive_ring);
    struct vb_open_receive *open = arrival->open;
    open->taken = (struct vb_taken_receive){.position = arrival->buffer.position,
                                            .slot = (uint16_t)(arrival->index | VB_TAGGED_SLOT),
                                            .sge_count = 1,
                                            .length = arrival->buffer.sge.length,
                                            .sges = {arrival->buffer.sge}};
    open->queue = ring->number;
    open->tagging.queue = arrival->list->number;
    open->tagging.wc_flags = IBV_WC_TM_MATCH | IBV_WC_TM_DATA_VALID;
    open->tagging.outcome =
        (struct vb_tagged_outcome){.wr_id = arrival->buffer.wr_id,
                                   .tag = be64toh(arrival->headers.tag.tag),
                                   .context = be32toh(arrival->headers.tag.app_ctx)};
    atomic_store(&receiver->record->slot_in_use, vb_slot_in_use(&open->taken));
}

/* When the data takes longer than one packet, the match has a completion of its own. */
static void report_match(const struct arrival *arrival)
{
    const struct vb_target *receiver = arrival->delivery->receiver;
    struct vb_slice *slice = receiver->visit.peer->slice;
    struct vb_tagging *tagging = &arrival->open->tagging;
    struct vb_completion_draft draft = {.header.qpn = receiver->number};
    tagging->wc_flags = IBV_WC_TM_MATCH;
    vb_tagging_apply(tagging, &draft);
    vb_cq_complete((struct vb_cq_address){slice, vb_slice_at(slice, receiver->record->receive_cq),
                                          receiver->visit.peer->record},
                   &draft, false);
    tagging->wc_flags = IBV_WC_TM_DATA_VALID;
    tagging->outcome = (struct vb_tagged_outcome){0};
}

static enum ibv_wc_status place_eager(const struct arrival *arrival)
{
    const struct vb_delivery *delivery = arrival->delivery;
    arrival->open->tagging.skipped = sizeof arrival->headers.tag;
    if (!delivery->is_partial &&
        delivery->message->length <= vb_mtu_bytes(delivery->receiver->record->path_mtu)) {
        return place(*delivery, arrival->open);
    }
    struct vb_delivery part = *delivery;
    const struct ibv_send_wr unfinished = {.opcode = IBV_WR_SEND};
    part.request = &unfinished;
    part.is_partial = true;
    const enum ibv_wc_status status = place(part, arrival->open);
    if (status != IBV_WC_SUCCESS) {
        return status;
    }
    report_match(arrival);
    if (delivery->is_partial) {
        return status;
    }
    /* The direct path has placed it all, and only the end is left. */
    const struct vb_message nothing = {.intact = true};
    part = *delivery;
    part.message = &nothing;
    part.offset = delivery->message->length;
    return place(part, arrival->open);
}

static enum ibv_wc_status begin_rendezvous(const struct arrival *arrival)
{
    const struct vb_delivery *delivery = arrival->delivery;
    const struct vb_target *receiver = delivery->receiver;
    if (!receiver->record->fetches_rendezvous ||
        delivery->message->length < sizeof arrival->headers ||
        delivery->message->length > VB_MAX_RENDEZVOUS_BYTES ||
        be32toh(arrival->headers.data.len) > arrival->buffer.sge.length) {
        arrival->open->tagging.outcome.is_unfetched = true;
        return place(*delivery, arrival->open);
    }
    struct vb_tag *tag = &arrival->list->tags[arrival->index];
    report_match(arrival);
    tag->rendezvous = arrival->headers;
    arrival->open->queue = 0;
    atomic_store(&tag->fetching_qpn, receiver->number);
    atomic_store(&receiver->record->slot_in_use, VB_NO_SLOT);
    if (delivery->open == NULL) {
        return VB_RENDEZVOUS_BEGUN;
    }
    vb_process_alert(receiver->visit.peer->record, VB_ATTEND_QUEUES);
    return IBV_WC_SUCCESS;
}

static enum ibv_wc_status match(struct arrival *arrival)
{
    const uint64_t tag = be64toh(arrival->headers.tag.tag);
    arrival->index = vb_tag_list_match(arrival->list, tag, &arrival->buffer);
    if (arrival->index == VB_NO_TAG) {
        const enum ibv_wc_status status = place_unexpected(arrival);
        if (status != IBV_WC_SUCCESS) {
            vb_tag_list_unmatch(arrival->list, VB_NO_TAG, NULL);
        }
        return status;
    }
    open_tagged_receive(arrival);
    const enum ibv_wc_status status = arrival->headers.tag.opcode == IBV_TMH_EAGER
                                          ? place_eager(arrival)
                                          : begin_rendezvous(arrival);
    /* The queue pair was modified just then, and the message will come again. */
    uint32_t slot = vb_slot_in_use(&arrival->open->taken);
    if (status == IBV_WC_RETRY_EXC_ERR &&
        atomic_compare_exchange_strong(&arrival->delivery->receiver->record->slot_in_use, &slot,
                                       VB_NO_SLOT)) {
        vb_tag_list_unmatch(arrival->list, arrival->index, &arrival->buffer);
    }
    return status;
}

__attribute__((noinline)) enum ibv_wc_status vb_deliver_tagged(const struct vb_delivery *delivery)
{
    const struct vb_target *receiver = delivery->receiver;
    if (delivery->written != NULL) {
        return vb_deliver_plainly(delivery);
    }
    if (delivery->offset != 0) {
        return place(*delivery, delivery->open);
    }
    struct vb_open_receive whole = {0};
    struct arrival arrival = {
        .delivery = delivery,
        .open = delivery->open != NULL ? delivery->open : &whole,
        .list = vb_slice_at(receiver->visit.peer->slice, receiver->record->tag_list)};
    /* This thread may have been stopped since it entered, and the record reused. */
    atomic_thread_fence(memory_order_acquire);
    if (!vb_target_is_current(receiver)) {
        return IBV_WC_RETRY_EXC_ERR;
    }
    const struct vb_message start = part_of(delivery->message, 0, sizeof arrival.headers);
    vb_message_flatten(&start, (char *)&arrival.headers);
    const struct ibv_tmh *header = &arrival.headers.tag;
    const bool has_tag = start.length >= sizeof *header &&
                         (header->opcode == IBV_TMH_EAGER || header->opcode == IBV_TMH_RNDV);
    arrival.open->tagging =
        (struct vb_tagging){.opcode = has_tag ? IBV_WC_TM_RECV : IBV_WC_TM_NO_TAG};
    return has_tag ? match(&arrival) : place(*delivery, arrival.open);
}
