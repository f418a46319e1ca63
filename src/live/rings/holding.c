#include "live/rings/holding.h"

#include "live/adapter/transfer.h"
#include "live/rings/attachment.h"

enum {
    /* The largest MTU and a route header, in whole cache lines. */
    BUFFER_BYTES = 4096 + VB_CACHE_LINE,
};

size_t vb_holding_bytes(uint32_t count)
{
    return count * (BUFFER_BYTES + sizeof(uint16_t));
}

bool vb_holding_start(struct vb_holding *holding, void *memory, uint32_t count, uint32_t pd)
{
    const size_t bytes = (size_t)count * BUFFER_BYTES;
    struct vb_key_record *key = vb_attachment_open_key(memory, bytes, pd, IBV_ACCESS_LOCAL_WRITE);
    if (key != NULL) {
        *holding = (struct vb_holding){.buffers = memory,
                                       .unused = (uint16_t *)((char *)memory + bytes),
                                       .count = count,
                                       .key = key};
        vb_holding_reset(holding);
    }
    return key != NULL;
}

void vb_holding_stop(struct vb_holding *holding)
{
    if (holding->buffers != NULL) {
        vb_attachment_close_key(holding->key);
        holding->buffers = NULL;
    }
}

void vb_holding_reset(struct vb_holding *holding)
{
    for (holding->unused_count = 0; holding->unused_count < holding->count;
         holding->unused_count++) {
        holding->unused[holding->unused_count] = (uint16_t)holding->unused_count;
    }
}

bool vb_holding_divert(struct vb_holding *holding, struct ibv_recv_wr *request)
{
    if (holding->unused_count == 0) {
        return false;
    }
    uint64_t length = 0;
    for (int i = 0; i < request->num_sge; i++) {
        length += request->sg_list[i].length;
    }
    const uint64_t index = holding->unused[--holding->unused_count];
    request->wr_id = (uint64_t)holding->buffers + index * BUFFER_BYTES;
    request->sg_list[0] = (struct ibv_sge){request->wr_id, (uint32_t)vb_min(length, BUFFER_BYTES),
                                           vb_key_of(holding->key)};
    request->num_sge = 1;
    return true;
}

bool vb_holding_has(const struct vb_holding *holding, uint64_t wr_id)
{
    return wr_id - (uint64_t)holding->buffers < (uint64_t)holding->count * BUFFER_BYTES;
}

void vb_holding_free(struct vb_holding *holding, uint64_t wr_id)
{
    if (holding->unused_count < holding->count) {
        holding->unused[holding->unused_count++] =
            (uint16_t)((wr_id - (uint64_t)holding->buffers) / BUFFER_BYTES);
    }
}

enum ibv_wc_status vb_holding_hand_over(const struct vb_holding *holding, const struct ibv_wc *wc,
                                        struct ibv_sge *sges, int count)
{
    uint32_t left = wc->byte_len;
    for (int i = 0; i < count; i++) {
        sges[i].length = (uint32_t)vb_min(sges[i].length, left);
        left -= sges[i].length;
    }
    if (left != 0) {
        return IBV_WC_LOC_LEN_ERR;
    }
    const struct ibv_send_wr list = {.sg_list = sges, .num_sge = count};
    struct vb_message message;
    vb_message_init(&message);
    const enum ibv_wc_status status = vb_message_gather(&message, &list, holding->key->pd, true);
    if (status == IBV_WC_SUCCESS) {
        vb_message_fill(&message, (const char *)wc->wr_id);
    }
    return status;
}
