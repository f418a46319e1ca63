#include "wire/mad/cm.h"

#include "base/compiler.h"

#include <string.h>

enum {
    CLASS_VERSION = 2,
    DATA_BYTES = VB_MAD_BYTES - VB_MAD_COMMON_BYTES,
    /* What Linux promises: an answer in 4.3 s, 15 retries, and a program's answer in 69 s. */
    RESPONSE_TIME = 20,
    MOST_RETRIES = 15,
    SERVICE_TIME = 24,

    IP_HEADER_BYTES = 36,
    IP_PORT_AT = 2,
    IP_SOURCE_AT = 4,
    IP_DESTINATION_AT = 20,
    IP_ADDRESS_BYTES = 16,

    LOCAL_GID_AT = 56,
    REMOTE_GID_AT = 72,
    REJECT_INFO_AT = 12,
    TRANSPORT_UC = 1,
    TRANSPORT_EXTENDED = 3,
};

/* A field of the datagram, and the member of struct vb_cm_mad that has it. */
struct field {
    uint32_t place;
    uint16_t member;
    uint8_t size;
    uint8_t shift; /* For a member that is spread over several fields. */
    bool is_big_endian;
};

#define AT(byte, bit, width) VB_FIELD((byte)*8 + (bit), width)
#define MEMBER(name) \
    .member = offsetof(struct vb_cm_mad, name), .size = sizeof((struct vb_cm_mad){0}.name)

static const struct field request[] = {
    {AT(0, 0, 32), MEMBER(local_id)},
    {AT(5, 0, 24), MEMBER(message.terms.ece.vendor_id)},
    {AT(8, 0, 64), MEMBER(message.service_id)},
    {AT(16, 0, 64), MEMBER(guid)},
    {AT(32, 0, 24), MEMBER(message.terms.qp_num)},
    {AT(35, 0, 8), MEMBER(message.terms.responder_resources)},
    {AT(39, 0, 8), MEMBER(message.terms.initiator_depth)},
    {AT(43, 7, 1), MEMBER(message.terms.flow_control)},
    {AT(44, 0, 24), MEMBER(message.terms.first_psn)},
    {AT(47, 5, 3), MEMBER(message.terms.retry_count)},
    {AT(48, 0, 16), MEMBER(message.path.pkey), .is_big_endian = true},
    {AT(50, 0, 4), MEMBER(message.path.mtu)},
    {AT(50, 5, 3), MEMBER(message.terms.rnr_retry_count)},
    {AT(51, 4, 1), MEMBER(message.terms.srq)},
    {AT(52, 0, 16), MEMBER(message.path.slid), .is_big_endian = true},
    {AT(54, 0, 16), MEMBER(message.path.dlid), .is_big_endian = true},
    {AT(88, 0, 20), MEMBER(message.path.flow_label), .is_big_endian = true},
    {AT(91, 2, 6), MEMBER(message.path.rate)},
    {AT(92, 0, 8), MEMBER(message.path.traffic_class)},
    {AT(93, 0, 8), MEMBER(message.path.hop_limit)},
    {AT(94, 0, 4), MEMBER(message.path.sl)},
    {0},
};

enum request_field {
    REMOTE_RESPONSE_TIME = AT(43, 0, 5),
    TRANSPORT = AT(43, 5, 2),
    LOCAL_RESPONSE_TIME = AT(47, 0, 5),
    RETRIES = AT(51, 0, 4),
    EXTENDED_TRANSPORT = AT(51, 5, 3),
    SUBNET_LOCAL = AT(94, 4, 1),
    ACK_TIMEOUT = AT(95, 0, 5),
};

static const struct field reply[] = {
    {AT(0, 0, 32), MEMBER(local_id)},
    {AT(4, 0, 32), MEMBER(remote_id)},
    {AT(12, 0, 24), MEMBER(message.terms.qp_num)},
    {AT(15, 0, 8), MEMBER(message.terms.ece.vendor_id), .shift = 16},
    {AT(19, 0, 8), MEMBER(message.terms.ece.vendor_id), .shift = 8},
    {AT(20, 0, 24), MEMBER(message.terms.first_psn)},
    {AT(23, 0, 8), MEMBER(message.terms.ece.vendor_id)},
    {AT(24, 0, 8), MEMBER(message.terms.responder_resources)},
    {AT(25, 0, 8), MEMBER(message.terms.initiator_depth)},
    {AT(26, 7, 1), MEMBER(message.terms.flow_control)},
    {AT(27, 0, 3), MEMBER(message.terms.rnr_retry_count)},
    {AT(27, 3, 1), MEMBER(message.terms.srq)},
    {AT(28, 0, 64), MEMBER(guid)},
    {0},
};

static const struct field ids_only[] = {
    {AT(0, 0, 32), MEMBER(local_id)},
    {AT(4, 0, 32), MEMBER(remote_id)},
    {0},
};

static const struct field patience[] = {
    {AT(0, 0, 32), MEMBER(local_id)},
    {AT(4, 0, 32), MEMBER(remote_id)},
    {AT(8, 0, 2), MEMBER(subject)},
    {0},
};

static const struct field rejection[] = {
    {AT(0, 0, 32), MEMBER(local_id)},
    {AT(4, 0, 32), MEMBER(remote_id)},
    {AT(8, 0, 2), MEMBER(subject)},
    {AT(10, 0, 16), MEMBER(message.reason)},
    {0},
};

static const struct field disconnection[] = {
    {AT(0, 0, 32), MEMBER(local_id)},
    {AT(4, 0, 32), MEMBER(remote_id)},
    {AT(8, 0, 24), MEMBER(message.terms.qp_num)},
    {0},
};

static const struct field lookup[] = {
    {AT(0, 0, 32), MEMBER(local_id)},
    {AT(4, 0, 16), MEMBER(message.path.pkey), .is_big_endian = true},
    {AT(8, 0, 64), MEMBER(message.service_id)},
    {0},
};

static const struct field lookup_reply[] = {
    {AT(0, 0, 32), MEMBER(remote_id)},
    {AT(4, 0, 8), MEMBER(message.reason)},
    {AT(8, 0, 24), MEMBER(message.terms.qp_num)},
    {AT(12, 0, 64), MEMBER(message.service_id)},
    {AT(20, 0, 32), MEMBER(message.terms.qkey)},
    {0},
};

static const struct layout {
    const struct field *fields;
    uint8_t private_bytes; /* The last of the datagram; 0 where rdma_cm has no use for them. */
} layouts[] = {
    [UMAD_CM_ATTR_REQ] = {request, 92},
    [UMAD_CM_ATTR_MRA] = {patience, 0},
    [UMAD_CM_ATTR_REJ] = {rejection, 148},
    [UMAD_CM_ATTR_REP] = {reply, 196},
    [UMAD_CM_ATTR_RTU] = {ids_only, 0},
    [UMAD_CM_ATTR_DREQ] = {disconnection, 0},
    [UMAD_CM_ATTR_DREP] = {ids_only, 0},
    [UMAD_CM_ATTR_SIDR_REQ] = {lookup, VB_CM_PRIVATE_MAX},
    [UMAD_CM_ATTR_SIDR_REP] = {lookup_reply, 136},
};

static bool has_addresses(uint16_t kind)
{
    return kind == UMAD_CM_ATTR_REQ || kind == UMAD_CM_ATTR_SIDR_REQ;
}

uint8_t vb_cm_private_bytes(uint16_t kind, int family)
{
    return layouts[kind].private_bytes -
           (has_addresses(kind) && family != AF_IB ? IP_HEADER_BYTES : 0);
}

/* Whether the member's first byte is its most significant. */
static bool runs_downward(const struct field *field)
{
    return field->is_big_endian || BYTE_ORDER == BIG_ENDIAN;
}

static void encode_fields(const struct vb_cm_mad *mad, uint8_t *data)
{
    for (const struct field *field = layouts[mad->message.kind].fields; field->size != 0; field++) {
        const uint8_t *member = (const uint8_t *)mad + field->member;
        uint64_t value = 0;
        for (unsigned i = 0; i < field->size; i++) {
            value = value << 8 | member[runs_downward(field) ? i : field->size - 1 - i];
        }
        vb_field_set(data, field->place, value >> field->shift);
    }
}

static void decode_fields(const uint8_t *data, struct vb_cm_mad *mad)
{
    for (const struct field *field = layouts[mad->message.kind].fields; field->size != 0; field++) {
        uint8_t *member = (uint8_t *)mad + field->member;
        uint64_t value = vb_field_get(data, field->place) << field->shift;
        for (unsigned i = 0; i < field->size; i++, value >>= 8) {
            member[runs_downward(field) ? field->size - 1 - i : i] |= (uint8_t)value;
        }
    }
}

static void encode_request(const struct vb_cm_message *message, uint8_t *data)
{
    const bool is_xrc =
        message->served_type == IBV_QPT_XRC_RECV || message->served_type == IBV_QPT_XRC_SEND;
    vb_field_set(data, REMOTE_RESPONSE_TIME, RESPONSE_TIME);
    vb_field_set(data, LOCAL_RESPONSE_TIME, RESPONSE_TIME);
    vb_field_set(data, RETRIES, MOST_RETRIES);
    vb_field_set(data, TRANSPORT,
                 is_xrc                               ? TRANSPORT_EXTENDED
                 : message->served_type == IBV_QPT_UC ? TRANSPORT_UC
                                                      : 0);
    vb_field_set(data, EXTENDED_TRANSPORT, is_xrc);
    vb_field_set(data, SUBNET_LOCAL, message->path.hop_limit <= 1);
    vb_field_saturate(data, ACK_TIMEOUT, message->path.packet_life_time + 1U);
    memcpy(data + LOCAL_GID_AT, &message->path.sgid, sizeof message->path.sgid);
    memcpy(data + REMOTE_GID_AT, &message->path.dgid, sizeof message->path.dgid);
}

static void decode_request(const uint8_t *data, struct vb_cm_message *message)
{
    const uint8_t select_exactly = 2;
    const uint64_t transport = vb_field_get(data, TRANSPORT);
    const bool is_xrc =
        transport == TRANSPORT_EXTENDED && vb_field_get(data, EXTENDED_TRANSPORT) == 1;
    struct ibv_sa_path_rec *path = &message->path;
    /* No listener serves the type 0. */
    message->served_type = is_xrc                      ? IBV_QPT_XRC_RECV
                           : transport == TRANSPORT_UC ? IBV_QPT_UC
                           : transport == 0            ? IBV_QPT_RC
                                                       : 0;
    path->packet_life_time = (uint8_t)(vb_max(vb_field_get(data, ACK_TIMEOUT), 1) - 1);
    path->reversible = 1;
    path->numb_path = 1;
    path->mtu_selector = path->rate_selector = path->packet_life_time_selector = select_exactly;
    memcpy(&path->sgid, data + LOCAL_GID_AT, sizeof path->sgid);
    memcpy(&path->dgid, data + REMOTE_GID_AT, sizeof path->dgid);
}

static void encode_ip(const union vb_cm_address *address, uint8_t bytes[IP_ADDRESS_BYTES])
{
    if (address->any.sa_family == AF_INET6) {
        memcpy(bytes, &address->ipv6.sin6_addr, IP_ADDRESS_BYTES);
    } else {
        memcpy(bytes + IP_ADDRESS_BYTES - sizeof(in_addr_t), &address->ipv4.sin_addr,
               sizeof(in_addr_t));
    }
}

static union vb_cm_address decode_ip(const uint8_t *bytes, sa_family_t family, in_port_t port)
{
    union vb_cm_address address = {.ib = {.sib_family = family}};
    if (family == AF_INET6) {
        memcpy(&address.ipv6.sin6_addr, bytes, IP_ADDRESS_BYTES);
        address.ipv6.sin6_port = port;
    } else if (family == AF_INET) {
        memcpy(&address.ipv4.sin_addr, bytes + IP_ADDRESS_BYTES - sizeof(in_addr_t),
               sizeof(in_addr_t));
        address.ipv4.sin_port = port;
    }
    return address;
}

static void encode_ip_header(const struct vb_cm_message *message, uint8_t *header)
{
    header[1] = message->source.any.sa_family == AF_INET6 ? 6 << 4 : 4 << 4;
    memcpy(header + IP_PORT_AT, &message->source.ipv4.sin_port, sizeof(in_port_t));
    encode_ip(&message->source, header + IP_SOURCE_AT);
    encode_ip(&message->destination, header + IP_DESTINATION_AT);
}

/* As for Linux, private data that does not start like the header is from an AF_IB address. */
static void decode_ip_header(const uint8_t *header, struct vb_cm_message *message)
{
    const unsigned version = header[0] == 0 ? header[1] >> 4 : 0;
    const sa_family_t family = version == 4 ? AF_INET : version == 6 ? AF_INET6 : AF_IB;
    in_port_t port = 0;
    memcpy(&port, header + IP_PORT_AT, sizeof port);
    message->source = decode_ip(header + IP_SOURCE_AT, family, port);
    message->destination =
        decode_ip(header + IP_DESTINATION_AT, family, htons((uint16_t)message->service_id));
}

void vb_cm_mad_encode(const struct vb_cm_mad *mad, uint8_t bytes[VB_MAD_BYTES])
{
    const struct vb_cm_message *message = &mad->message;
    const int family = message->source.any.sa_family;
    const uint8_t private_bytes = vb_cm_private_bytes(message->kind, family);
    uint8_t *data = bytes + VB_MAD_COMMON_BYTES;
    vb_mad_begin(bytes, UMAD_CLASS_CM, UMAD_METHOD_SEND, message->kind);
    vb_field_set(bytes, VB_MAD_CLASS_VERSION, CLASS_VERSION);
    vb_field_set(bytes, VB_MAD_TRANSACTION, mad->transaction);
    vb_field_set(bytes, VB_MAD_MODIFIER, message->terms.ece.options);
    encode_fields(mad, data);
    memcpy(data + DATA_BYTES - private_bytes, message->private_data, private_bytes);
    if (has_addresses(message->kind) && family != AF_IB) {
        encode_ip_header(message, data + DATA_BYTES - private_bytes - IP_HEADER_BYTES);
    }
    if (message->kind == UMAD_CM_ATTR_REQ) {
        encode_request(message, data);
    } else if (message->kind == UMAD_CM_ATTR_MRA) {
        vb_field_set(data, AT(9, 0, 5), SERVICE_TIME);
    } else if (message->kind == UMAD_CM_ATTR_REJ && message->reason == VB_CM_REJECT_TIMEOUT) {
        /* The receiver may not have told its id yet, so it finds the request by the card. */
        vb_field_set(data, AT(9, 0, 7), sizeof mad->guid);
        vb_field_set(data, AT(REJECT_INFO_AT, 0, 64), mad->guid);
    }
}

bool vb_cm_mad_decode(const uint8_t *bytes, size_t length, struct vb_cm_mad *mad)
{
    struct vb_mad header;
    if (length != VB_MAD_BYTES || !vb_mad_decode(bytes, length, &header) ||
        header.class != UMAD_CLASS_CM || header.version != CLASS_VERSION ||
        header.method != UMAD_METHOD_SEND || header.attribute >= VB_COUNT(layouts) ||
        layouts[header.attribute].fields == NULL) {
        return false;
    }
    const uint8_t *data = bytes + VB_MAD_COMMON_BYTES;
    struct vb_cm_message *message = &mad->message;
    memset(mad, 0, sizeof *mad);
    mad->transaction = header.transaction;
    message->kind = header.attribute;
    message->terms.ece.options = header.modifier;
    decode_fields(data, mad);
    if (message->kind == UMAD_CM_ATTR_REQ) {
        decode_request(data, message);
    } else if (message->kind == UMAD_CM_ATTR_SIDR_REQ) {
        message->served_type = IBV_QPT_UD;
    }
    if (has_addresses(message->kind)) {
        decode_ip_header(data + DATA_BYTES - layouts[message->kind].private_bytes, message);
    }
    const uint8_t private_bytes = vb_cm_private_bytes(message->kind, message->source.any.sa_family);
    memcpy(message->private_data, data + DATA_BYTES - private_bytes, private_bytes);
    return true;
}
