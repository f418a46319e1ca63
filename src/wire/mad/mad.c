#include "wire/mad/mad.h"

#include "wire/mad/rmpp.h"
#include "wire/mad/sa.h"

#include <string.h>

enum class_info_field {
    CLASS_INFO_BASE_VERSION = VB_FIELD(0, 8),
    CLASS_INFO_VERSION = VB_FIELD(8, 8),
    CLASS_INFO_CAPABILITIES = VB_FIELD(16, 16),
    CLASS_INFO_CAPABILITIES2 = VB_FIELD(32, 27),
    CLASS_INFO_RESPONSE_TIME = VB_FIELD(59, 5),
};

uint8_t vb_class_header_bytes(uint8_t class)
{
    switch (class) {
    case UMAD_CLASS_SUBN_ADM:
        return VB_SA_HEADER_BYTES;
    case UMAD_CLASS_SUBN_LID_ROUTED:
    case UMAD_CLASS_SUBN_DIRECTED_ROUTE:
    case UMAD_CLASS_PERF_MGMT:
    case UMAD_CLASS_DEVICE_MGMT:
    case UMAD_CLASS_DEVICE_ADM:
    case UMAD_CLASS_BIS:
        return 64;
    default:
        return vb_class_has_vendor(class) ? 40 : VB_MAD_COMMON_BYTES;
    }
}

bool vb_class_has_rmpp(uint8_t class)
{
    return class == UMAD_CLASS_SUBN_ADM || class == UMAD_CLASS_DEVICE_MGMT ||
           class == UMAD_CLASS_DEVICE_ADM || class == UMAD_CLASS_BIS || vb_class_has_vendor(class);
}

bool vb_mad_decode(const uint8_t *bytes, size_t length, struct vb_mad *mad)
{
    if (length < VB_MAD_COMMON_BYTES || vb_field_get(bytes, VB_MAD_BASE_VERSION) != 1) {
        return false;
    }
    const uint8_t class = vb_field_get(bytes, VB_MAD_CLASS);
    const uint8_t method = vb_field_get(bytes, VB_MAD_METHOD);
    if (length < vb_class_header_bytes(class) ||
        (class == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
         vb_field_get(bytes, VB_MAD_HOP_COUNT) > VB_MAD_MAX_HOPS)) {
        return false;
    }
    *mad = (struct vb_mad){
        .class = class,
        .version = vb_field_get(bytes, VB_MAD_CLASS_VERSION),
        .method = method,
        .attribute = vb_field_get(bytes, VB_MAD_ATTRIBUTE),
        .modifier = vb_field_get(bytes, VB_MAD_MODIFIER),
        .vendor = vb_class_has_vendor(class) ? vb_field_get(bytes, VB_MAD_VENDOR) : 0,
        .transaction = vb_field_get(bytes, VB_MAD_TRANSACTION),
        .is_response = (method & UMAD_METHOD_RESP_MASK) != 0 || method == UMAD_METHOD_TRAP_REPRESS,
        .is_rmpp = vb_class_has_rmpp(class) && vb_field_get(bytes, VB_RMPP_ACTIVE),
        .header_bytes = vb_class_header_bytes(class),
    };
    return length <= VB_MAD_BYTES || mad->is_rmpp;
}

void vb_mad_begin(uint8_t bytes[VB_MAD_BYTES], uint8_t class, uint8_t method, uint16_t attribute)
{
    memset(bytes, 0, VB_MAD_BYTES);
    vb_field_set(bytes, VB_MAD_BASE_VERSION, 1);
    vb_field_set(bytes, VB_MAD_CLASS, class);
    vb_field_set(bytes, VB_MAD_CLASS_VERSION,
                 class == UMAD_CLASS_SUBN_ADM ? UMAD_SA_CLASS_VERSION : 1);
    vb_field_set(bytes, VB_MAD_METHOD, method);
    vb_field_set(bytes, VB_MAD_ATTRIBUTE, attribute);
}

void vb_mad_turn_round(uint8_t *bytes, uint16_t status)
{
    const uint8_t method = vb_field_get(bytes, VB_MAD_METHOD);
    vb_field_set(bytes, VB_MAD_METHOD,
                 method == UMAD_METHOD_SET    ? UMAD_METHOD_GET_RESP
                 : method == UMAD_METHOD_TRAP ? UMAD_METHOD_TRAP_REPRESS
                                              : method | UMAD_METHOD_RESP_MASK);
    vb_field_set(bytes, VB_MAD_RETURNING,
                 vb_field_get(bytes, VB_MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE);
    vb_field_set(bytes, VB_MAD_STATUS, status);
}

void vb_class_info_write(uint8_t bytes[VB_MAD_BYTES], uint16_t capabilities, uint32_t capabilities2)
{
    const size_t header = vb_class_header_bytes(vb_field_get(bytes, VB_MAD_CLASS));
    uint8_t *info = memset(bytes + header, 0, VB_MAD_BYTES - header);
    vb_field_set(info, CLASS_INFO_BASE_VERSION, 1);
    vb_field_set(info, CLASS_INFO_VERSION, vb_field_get(bytes, VB_MAD_CLASS_VERSION));
    vb_field_set(info, CLASS_INFO_CAPABILITIES, capabilities);
    vb_field_set(info, CLASS_INFO_CAPABILITIES2, capabilities2);
    vb_field_set(info, CLASS_INFO_RESPONSE_TIME, VB_MAD_RESPONSE_TIME);
}
