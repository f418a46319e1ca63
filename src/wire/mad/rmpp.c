#include "wire/mad/rmpp.h"

#include "base/compiler.h"

#include <stdlib.h>
#include <string.h>

enum {
    NO_RESPONSE_TIME = 31,
    /* A payload length counts each segment's class header, and leaves out RMPP's. */
    SEGMENT_PAYLOAD = VB_MAD_BYTES - VB_MAD_RMPP_BYTES,
};

static size_t header_bytes(const uint8_t *mad)
{
    return vb_class_header_bytes(vb_field_get(mad, VB_MAD_CLASS));
}

uint32_t vb_rmpp_segment_count(const uint8_t *message, size_t length)
{
    const size_t header = header_bytes(message);
    const size_t room = VB_MAD_BYTES - header;
    return vb_max((length - header + room - 1) / room, 1);
}

static void write_header(uint8_t *mad, enum vb_rmpp_type type, uint32_t number)
{
    memset(mad + VB_MAD_COMMON_BYTES, 0, VB_MAD_RMPP_BYTES - VB_MAD_COMMON_BYTES);
    vb_field_set(mad, VB_RMPP_VERSION, UMAD_RMPP_VERSION);
    vb_field_set(mad, VB_RMPP_TYPE, type);
    vb_field_set(mad, VB_RMPP_RESPONSE_TIME, NO_RESPONSE_TIME);
    vb_field_set(mad, VB_RMPP_ACTIVE, 1);
    vb_field_set(mad, VB_RMPP_SEGMENT, number);
}

static void describe_segment(uint8_t *segment, size_t length, uint32_t number)
{
    const size_t header = header_bytes(segment);
    const uint32_t count = vb_rmpp_segment_count(segment, length);
    const size_t padding = count * (VB_MAD_BYTES - header) - (length - header);
    write_header(segment, VB_RMPP_DATA, number);
    vb_field_set(segment, VB_RMPP_FIRST, number == 1);
    vb_field_set(segment, VB_RMPP_LAST, number == count);
    if (number == 1 || number == count) {
        vb_field_set(segment, VB_RMPP_PAYLOAD, (count - number + 1) * SEGMENT_PAYLOAD - padding);
    }
}

void vb_rmpp_stamp(uint8_t *message, size_t length)
{
    describe_segment(message, length, 1);
}

void vb_rmpp_cut(const uint8_t *message, size_t length, uint32_t number,
                 uint8_t segment[VB_MAD_BYTES])
{
    const size_t header = header_bytes(message);
    const size_t room = VB_MAD_BYTES - header;
    const size_t start = header + (number - 1) * room;
    memset(segment, 0, VB_MAD_BYTES);
    memcpy(segment, message, header);
    memcpy(segment + header, message + start, vb_min(room, length - start));
    describe_segment(segment, length, number);
}

static bool append(struct vb_rmpp_assembly *assembly, const uint8_t *bytes, size_t count)
{
    if (assembly->length + count > assembly->capacity) {
        const size_t capacity = vb_max(2 * assembly->capacity, VB_MAD_BYTES);
        uint8_t *grown = capacity > VB_RMPP_MAX_BYTES ? NULL : realloc(assembly->message, capacity);
        if (grown == NULL) {
            return false;
        }
        assembly->message = grown;
        assembly->capacity = capacity;
    }
    memcpy(assembly->message + assembly->length, bytes, count);
    assembly->length += count;
    return true;
}

enum vb_rmpp_progress vb_rmpp_add(struct vb_rmpp_assembly *assembly,
                                  const uint8_t segment[VB_MAD_BYTES])
{
    const uint32_t number = vb_field_get(segment, VB_RMPP_SEGMENT);
    if (vb_field_get(segment, VB_RMPP_VERSION) != UMAD_RMPP_VERSION ||
        vb_field_get(segment, VB_RMPP_TYPE) != VB_RMPP_DATA ||
        vb_field_get(segment, VB_RMPP_FIRST) != (number == 1)) {
        return VB_RMPP_BROKEN;
    }
    if (number != assembly->segments + 1) {
        return VB_RMPP_OUT_OF_TURN;
    }
    const bool last = vb_field_get(segment, VB_RMPP_LAST);
    const size_t header = header_bytes(segment);
    const size_t start = number == 1 ? 0 : header;
    const size_t stated = VB_MAD_RMPP_BYTES + vb_field_get(segment, VB_RMPP_PAYLOAD);
    /* As in Linux, a last segment with an impossible length counts as full. */
    const size_t end = last && stated >= header && stated < VB_MAD_BYTES ? stated : VB_MAD_BYTES;
    if (!append(assembly, segment + start, end - start)) {
        return VB_RMPP_BROKEN;
    }
    assembly->segments = number;
    return last ? VB_RMPP_WHOLE : VB_RMPP_MORE;
}

void vb_rmpp_answer(uint8_t segment[VB_MAD_BYTES], enum vb_rmpp_type type, uint32_t received,
                    uint32_t window)
{
    const size_t header = header_bytes(segment);
    memset(segment + header, 0, VB_MAD_BYTES - header);
    vb_field_set(segment, VB_MAD_METHOD,
                 vb_field_get(segment, VB_MAD_METHOD) ^ UMAD_METHOD_RESP_MASK);
    write_header(segment, type, received);
    vb_field_set(segment, VB_RMPP_WINDOW, window);
}
