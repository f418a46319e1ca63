/* Holding buffers for the receive ring of a UD queue pair.
 *
 * Its CQEs must come in the order of its WQEs. But each sender fills the receive that it has taken
 * at its own pace, and may be stopped halfway. So senders fill these buffers instead, and a
 * datagram gets its WQE only once it is complete. */
#pragma once

#include "live/memory/keys.h"

struct vb_holding {
    char *buffers; /* NULL where there are none. */
    uint16_t *unused;
    uint32_t unused_count;
    uint32_t count;
    struct vb_key_record *key;
};

size_t vb_holding_bytes(uint32_t count);
/* These two need the control lock. `memory` has that many bytes. */
bool vb_holding_start(struct vb_holding *holding, void *memory, uint32_t count, uint32_t pd);
void vb_holding_stop(struct vb_holding *holding);

/* The caller keeps two threads from using the rest at once. */
void vb_holding_reset(struct vb_holding *holding);
/* Aims a receive at a buffer that is as long, and makes that its `wr_id`. False when none is free.
 */
bool vb_holding_divert(struct vb_holding *holding, struct ibv_recv_wr *request);
bool vb_holding_has(const struct vb_holding *holding, uint64_t wr_id);
void vb_holding_free(struct vb_holding *holding, uint64_t wr_id);
/* Copies a completed datagram to a WQE's scatter list, which it shortens. Gives the status. */
enum ibv_wc_status vb_holding_hand_over(const struct vb_holding *holding, const struct ibv_wc *wc,
                                        struct ibv_sge *sges, int count);
