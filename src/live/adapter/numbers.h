/* The numbers of queue pairs and shared receive queues, and the way from one to its object. */
#pragma once

#include "live/process/self.h"

struct vb_numbered {
    struct vb_qp *qp;
    struct vb_receive_queue *receives;
};

extern struct vb_numbered *vb_numbered_table;

/* The entry may belong to a later holder of the same index: compare numbers. */
static inline struct vb_numbered *vb_numbered(uint32_t number)
{
    return &vb_numbered_table[number % VB_QP_SLOTS];
}

/* The rest needs the control lock. */
bool vb_numbers_init(void);

/* Gives a record in the reset state with a fresh number, or NULL. */
struct vb_qp_record *vb_number_take(uint8_t type, uint32_t adapter);
void vb_number_return(struct vb_qp_record *record);

/* The same for an XRC target, which lasts while any process has a claim on it. */
struct vb_qp_record *vb_number_take_shared(uint32_t adapter, struct vb_claim **claim);

void vb_numbers_forget(void);
