/* The reliable multi-packet protocol (RMPP): cutting a long MAD into segments and joining them
 * again. A whole message is one header followed by all its data. InfiniBand vol. 1, 13.6. */
#pragma once

#include "wire/mad/mad.h"

enum vb_rmpp_field {
    VB_RMPP_VERSION = VB_FIELD(192, 8),
    VB_RMPP_TYPE = VB_FIELD(200, 8),
    VB_RMPP_RESPONSE_TIME = VB_FIELD(208, 5),
    VB_RMPP_LAST = VB_FIELD(213, 1),
    VB_RMPP_FIRST = VB_FIELD(214, 1),
    VB_RMPP_ACTIVE = VB_FIELD(215, 1),
    VB_RMPP_SEGMENT = VB_FIELD(224, 32),
    VB_RMPP_PAYLOAD = VB_FIELD(256, 32), /* Of data. */
    VB_RMPP_WINDOW = VB_FIELD(256, 32),  /* Of an acknowledgement: the last segment allowed. */
};

enum vb_rmpp_type {
    VB_RMPP_DATA = 1,
    VB_RMPP_ACK,
    VB_RMPP_STOP,
    VB_RMPP_ABORT,
};

#define VB_RMPP_MAX_BYTES (256U << 20)

/* In all of these `length` covers at least the class's header. */
uint32_t vb_rmpp_segment_count(const uint8_t *message, size_t length);
/* Gives a whole message the RMPP header of its first segment, as its receiver sees it. */
void vb_rmpp_stamp(uint8_t *message, size_t length);
/* Segments count from 1. */
void vb_rmpp_cut(const uint8_t *message, size_t length, uint32_t number,
                 uint8_t segment[VB_MAD_BYTES]);

/* Starts out zeroed. The caller frees `message`. */
struct vb_rmpp_assembly {
    uint8_t *message;
    size_t length;
    size_t capacity;
    uint32_t segments;
};

enum vb_rmpp_progress {
    VB_RMPP_MORE,
    VB_RMPP_OUT_OF_TURN, /* Repeated, or after a gap: ignored. */
    VB_RMPP_WHOLE,
    VB_RMPP_BROKEN, /* Malformed or too long. */
};

enum vb_rmpp_progress vb_rmpp_add(struct vb_rmpp_assembly *assembly,
                                  const uint8_t segment[VB_MAD_BYTES]);

/* Turns a segment into an answer to its sender, of any type but data. */
void vb_rmpp_answer(uint8_t segment[VB_MAD_BYTES], enum vb_rmpp_type type, uint32_t received,
                    uint32_t window);
