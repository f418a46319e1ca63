#include "daemon/agents/segments.h"

#include "base/clock.h"
#include "daemon/agents/delivery.h"
#include "wire/mad/rmpp.h"

#include <string.h>

#define SILENCE_NS (40 * VB_NS_PER_S) /* After which a transfer is given up, as in Linux. */

enum {
    WINDOW = 64,
    TRANSFERS_MAX = 1024,
};

struct transfer {
    struct vb_list link;
    struct vb_timer timer;
    struct vb_datagram first; /* As it arrived, but for its bytes. */
    struct vb_rmpp_assembly message;
    vb_receiver *fed; /* NULL while gathering. */
};

static void end_transfer(struct transfer *transfer)
{
    vb_list_remove(&transfer->link);
    vb_timer_cancel(&transfer->timer);
    free(transfer->message.message);
    free(transfer);
}

static void give_up(struct vb_timer *timer)
{
    end_transfer(VB_CONTAINER(timer, struct transfer, timer));
}

static void keep_alive(struct vb_agents *agents, struct transfer *transfer)
{
    vb_timer_set(agents->setup.loop, &transfer->timer, vb_now_ns() + SILENCE_NS);
}

static struct transfer *find(struct vb_agents *agents, const struct vb_mad *mad, bool feeding)
{
    VB_LIST_EACH (link, &agents->transfers) {
        struct transfer *transfer = VB_CONTAINER(link, struct transfer, link);
        if (transfer->first.mad.transaction == mad->transaction &&
            transfer->first.mad.class == mad->class && (transfer->fed != NULL) == feeding) {
            return transfer;
        }
    }
    return NULL;
}

static struct transfer *begin(struct vb_agents *agents, const struct vb_datagram *first,
                              vb_receiver *fed)
{
    size_t count = 0;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what was freed has left the list. */
    VB_LIST_EACH (link, &agents->transfers) {
        count++;
    }
    struct transfer *transfer = count < TRANSFERS_MAX ? malloc(sizeof *transfer) : NULL;
    if (transfer != NULL) {
        *transfer = (struct transfer){.timer.expired = give_up, .first = *first, .fed = fed};
        vb_list_append(&agents->transfers, &transfer->link);
    }
    return transfer;
}

void vb_segments_gather(struct vb_agents *agents, struct vb_datagram *segment,
                        vb_receiver *receiver)
{
    if (vb_field_get(segment->bytes, VB_RMPP_TYPE) != VB_RMPP_DATA) {
        return;
    }
    struct transfer *transfer = find(agents, &segment->mad, false);
    if (transfer == NULL && (!vb_field_get(segment->bytes, VB_RMPP_FIRST) ||
                             (transfer = begin(agents, segment, NULL)) == NULL)) {
        return;
    }
    const enum vb_rmpp_progress progress = vb_rmpp_add(&transfer->message, segment->bytes);
    const uint32_t received = transfer->message.segments;
    struct vb_datagram whole = transfer->first;
    whole.whole = true;
    whole.length = transfer->message.length;
    whole.bytes = progress == VB_RMPP_WHOLE ? transfer->message.message : NULL;
    if (progress == VB_RMPP_WHOLE) {
        transfer->message.message = NULL;
    }
    if (progress == VB_RMPP_WHOLE || progress == VB_RMPP_BROKEN) {
        end_transfer(transfer);
    } else {
        keep_alive(agents, transfer);
    }
    if (progress != VB_RMPP_MORE || received % WINDOW == 1) {
        vb_rmpp_answer(segment->bytes, progress == VB_RMPP_BROKEN ? VB_RMPP_ABORT : VB_RMPP_ACK,
                       received, received + WINDOW);
        vb_transmit(agents, segment);
    }
    if (whole.bytes != NULL) {
        uint8_t *message = whole.bytes;
        receiver(agents, &whole);
        free(message);
    }
}

static void feed_up_to(struct vb_agents *agents, struct transfer *transfer, uint32_t window)
{
    struct vb_rmpp_assembly *message = &transfer->message;
    const uint32_t last = vb_min(window, vb_rmpp_segment_count(message->message, message->length));
    keep_alive(agents, transfer);
    while (message->segments < last) {
        uint8_t bytes[VB_MAD_BYTES];
        struct vb_datagram segment = transfer->first;
        vb_rmpp_cut(message->message, message->length, ++message->segments, bytes);
        segment.bytes = bytes;
        segment.length = sizeof bytes;
        segment.whole = false;
        transfer->fed(agents, &segment);
    }
}

void vb_segments_feed(struct vb_agents *agents, const struct vb_datagram *message,
                      vb_receiver *receiver)
{
    struct transfer *transfer = find(agents, &message->mad, true);
    if (transfer != NULL) {
        end_transfer(transfer);
    }
    uint8_t *copy = malloc(message->length);
    transfer = copy != NULL ? begin(agents, message, receiver) : NULL;
    if (transfer == NULL) {
        free(copy);
        return;
    }
    transfer->message.message = memcpy(copy, message->bytes, message->length);
    transfer->message.length = message->length;
    feed_up_to(agents, transfer, 1);
}

bool vb_segments_steer(struct vb_agents *agents, const struct vb_datagram *datagram)
{
    const uint8_t type = vb_field_get(datagram->bytes, VB_RMPP_TYPE);
    struct transfer *transfer =
        datagram->mad.is_rmpp && type != VB_RMPP_DATA ? find(agents, &datagram->mad, true) : NULL;
    if (transfer == NULL) {
        return false;
    }
    struct vb_rmpp_assembly *message = &transfer->message;
    const uint32_t received = vb_field_get(datagram->bytes, VB_RMPP_SEGMENT);
    if (type != VB_RMPP_ACK ||
        received >= vb_rmpp_segment_count(message->message, message->length)) {
        end_transfer(transfer);
    } else {
        feed_up_to(agents, transfer, vb_field_get(datagram->bytes, VB_RMPP_WINDOW));
    }
    return true;
}
