/* What comes over a link: frames, the tunnel's datagrams, and management datagrams. */
#include "fuzz.h"

#include "../model/support.h"
#include "../transport/rig.h"
#include "daemon/bring_up.h"
#include "live/fabric/address.h"
#include "live/tunnel/arrivals.h"
#include "relay/cipher.h"
#include "wire/crc.h"
#include "wire/mad/cm.h"
#include "wire/mad/rmpp.h"

#include <netinet/udp.h>

static void start_frames(void)
{
    static const uint8_t payload[VB_MAX_PAYLOAD_BYTES];
    struct vb_random random = {1};
    struct vb_error error;
    assert_true(vb_crc32_load(&error));
    for (unsigned opcode = 0; opcode < 256; opcode += opcode < 32 ? 1 : 4) {
        if (vb_opcode_traits(opcode) != 0) {
            const struct vb_frame_address address = framing(opcode % FRAMINGS);
            struct vb_packet packet = random_packet(opcode, &random);
            uint8_t bytes[VB_MAX_FRAME_BYTES];
            packet.payload_bytes %= 40;
            add_sample(bytes, encode_frame(&address, &packet, payload, bytes));
        }
    }
}

/* Anyone can work out an ICRC. All framings share what lies behind it, so one is mended here. */
static enum vb_frame_verdict decode(uint8_t *bytes, uint32_t length, bool is_ethernet,
                                    struct vb_frame *frame)
{
    const enum vb_frame_verdict verdict = vb_frame_decode(bytes, length, is_ethernet, frame);
    if (verdict != VB_FRAME_BAD_ICRC || !is_ethernet || length < VB_BARE_OFFSET + 16) {
        return verdict;
    }
    const uint32_t wrong = vb_frame_ipv4_icrc_error(bytes, length);
    for (unsigned i = 0; i < VB_ICRC_BYTES; i++) {
        bytes[length - VB_ICRC_BYTES + i] ^= wrong >> 8 * i;
    }
    return vb_frame_decode(bytes, length, true, frame);
}

static bool take_frame(const uint8_t *bytes, size_t length)
{
    bool is_good = false;
    for (int is_ethernet = 0; is_ethernet < 2; is_ethernet++) {
        uint8_t *copy = copy_of(bytes, length);
        struct vb_frame frame;
        if (decode(copy, length, is_ethernet, &frame) == VB_FRAME_GOOD) {
            uint8_t again[VB_MAX_FRAME_BYTES];
            struct vb_frame second;
            assert_true(frame.payload + frame.packet.payload_bytes + VB_ICRC_BYTES <=
                        copy + length);
            const uint32_t size = encode_frame(&frame.address, &frame.packet, frame.payload, again);
            assert_int_equal(vb_frame_decode(again, size, is_ethernet, &second), VB_FRAME_GOOD);
            assert_int_equal(second.packet.payload_bytes, frame.packet.payload_bytes);
            is_good = true;
        }
        free(copy);
    }
    return is_good;
}

static struct vb_arrivals arrivals;

/* An input is a segment size, as receive offload gives one, and a message from node2 to node1. */
static void start_tunnel(void)
{
    struct vb_fabric_plan plan = {
        .name = "fuzz", .local_hosts = (bool[]){true, false}, .settings.tunnel.udp_port = 1};
    const struct vb_graph_choice choice = {.fabric = "pair", .link_layer = "ethernet"};
    struct vb_error error;
    assert_true(vb_crc32_load(&error) && vb_graph_load(&plan.graph, &choice, &error));
    arrivals.fabric = vb_bring_up(&plan, 77, &(int){0}, &error);
    arrivals.arena = vb_arena_map(vb_arena_create(&error));
    vb_graph_free(&plan.graph);

    struct vb_frame_address address = framing(FRAMINGS - 1);
    address.route.source = vb_gid_of_ipv4(vb_fabric_host(arrivals.fabric, 1)->ipv4);
    address.route.destination = vb_gid_of_ipv4(vb_fabric_host(arrivals.fabric, 0)->ipv4);
    uint8_t whole[1 + VB_WRAPPER_BYTES + VB_MAX_FRAME_BYTES] = {0};
    uint8_t *frame = whole + 1 + VB_WRAPPER_BYTES;
    const uint32_t length =
        encode_frame(&address, &(struct vb_packet){.opcode = VB_OP_SEND_ONLY}, "", frame);
    vb_wrapper_write(whole + 1, VB_DATAGRAM_WHOLE, 0);
    add_sample(whole, 1 + VB_WRAPPER_BYTES + length);
    const uint8_t bare = length - VB_BARE_OFFSET;
    uint8_t segments[256] = {bare};
    for (uint16_t i = 0; i < 4; i++) {
        uint8_t copy[256];
        vb_bare_depart(memcpy(copy, frame, length), length, i, 0);
        memcpy(segments + 1 + (size_t)i * bare, copy + VB_BARE_OFFSET, bare);
    }
    add_sample(segments, 1 + 4 * bare);
}

static void pretend_to_fetch(int segment_bytes, const uint8_t *bytes, size_t length)
{
    struct vb_arrival_slot *slot = &arrivals.slots[0];
    struct cmsghdr *control = (struct cmsghdr *)slot->control;
    *control = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_UDP, UDP_GRO};
    memcpy(CMSG_DATA(control), &segment_bytes, sizeof segment_bytes);
    memcpy(slot->bytes, bytes, length);
    slot->from.sin_addr.s_addr = vb_fabric_host(arrivals.fabric, 1)->ipv4;
    arrivals.messages[0] = (struct mmsghdr){
        {.msg_control = control, .msg_controllen = CMSG_SPACE(sizeof(int))}, length};
    arrivals.count = 1;
    arrivals.next = 0;
    arrivals.is_congested = length % 2 != 0;
}

static bool take_tunnel(const uint8_t *bytes, size_t length)
{
    uint8_t segment_bytes = 0;
    take_record(&bytes, &length, &segment_bytes, 1);
    length = vb_min(length, UINT16_MAX);
    pretend_to_fetch(segment_bytes, bytes, length);
    const struct vb_arrival_slot *slot = &arrivals.slots[0];
    struct vb_incoming incoming;
    bool is_accepted = false;
    for (struct vb_datagram datagram; vb_arrivals_next(&arrivals, &datagram);) {
        if (vb_arrivals_unpack(&arrivals, &datagram, &incoming)) {
            assert_true(incoming.frame >= slot->headroom && incoming.source == 1 &&
                        incoming.frame + incoming.length <= slot->bytes + length &&
                        incoming.length <= VB_MAX_FRAME_BYTES);
            is_accepted |= take_frame(incoming.frame, incoming.length);
        }
    }
    return is_accepted;
}

static void start_sealed(void)
{
    struct vb_error error;
    assert_true(vb_cipher_load(&error));
    add_sample((const uint8_t[VB_GRANT_BYTES]){0}, VB_GRANT_BYTES);
}

static uint32_t seal_secret(struct vb_cipher *cipher, uint8_t *sealed)
{
    return vb_cipher_seal(cipher, &(struct iovec){"a secret of 16 B", 16}, 1, sealed);
}

/* Nothing can be forged, so an input is the change to a real datagram: from one end's first to its
 * third, by the input's length. Only one that changes nothing may be opened. */
static bool take_sealed(const uint8_t *bytes, size_t length)
{
    static const struct vb_key key = {{1}};
    struct vb_cipher *ends[] = {vb_cipher_new(&key, 1, 2), vb_cipher_new(&key, 2, 1)};
    uint8_t datagram[VB_GRANT_BYTES];
    uint32_t size = vb_cipher_seal(ends[0], NULL, 0, datagram);
    for (unsigned to = 1; size != 0 && length % 3 == 0; to = !to) {
        const struct vb_opening opening = vb_cipher_open(ends[to], datagram, size);
        memcpy(datagram, opening.answer, size = opening.answer_bytes);
    }
    size = seal_secret(ends[0], datagram);
    if (length % 3 == 2) {
        memcpy(datagram, vb_cipher_open(ends[1], datagram, size).answer, size);
    }
    uint8_t *changed = copy_of(bytes, length);
    for (size_t i = 0; i < vb_min(length, size); i++) {
        changed[i] ^= datagram[i];
    }
    const bool is_same = length == size && memcmp(changed, datagram, size) == 0;
    const bool is_opened = vb_cipher_open(ends[length % 3 != 2], changed, length).end == VB_OPENED;
    assert_true(is_same || !is_opened);
    free(changed);
    vb_cipher_free(ends[0]);
    vb_cipher_free(ends[1]);
    return is_opened;
}

static void start_segments(void)
{
    uint8_t message[3 * VB_MAD_BYTES] = {0};
    uint8_t segments[3][VB_MAD_BYTES];
    vb_mad_begin(message, UMAD_CLASS_SUBN_ADM, UMAD_METHOD_GET, 1);
    vb_rmpp_stamp(message, 500);
    for (uint32_t i = 0; i < VB_COUNT(segments); i++) {
        vb_rmpp_cut(message, 500, i + 1, segments[i]);
    }
    add_sample(segments, sizeof segments);
}

static bool take_segments(const uint8_t *bytes, size_t length)
{
    struct vb_rmpp_assembly assembly = {0};
    enum vb_rmpp_progress progress = VB_RMPP_MORE;
    const size_t total = vb_round_up(length, VB_MAD_BYTES);
    uint8_t segment[VB_MAD_BYTES];
    struct vb_mad mad;
    while (progress < VB_RMPP_WHOLE && take_record(&bytes, &length, segment, sizeof segment) &&
           vb_mad_decode(segment, sizeof segment, &mad) && mad.is_rmpp) {
        progress = vb_rmpp_add(&assembly, segment);
        assert_true(assembly.length <= vb_min(assembly.capacity, total));
    }
    free(assembly.message);
    return progress == VB_RMPP_WHOLE;
}

static void start_cm(void)
{
    for (unsigned kind = UMAD_CM_ATTR_REQ; kind <= UMAD_CM_ATTR_SIDR_REP; kind++) {
        uint8_t bytes[VB_MAD_BYTES];
        vb_cm_mad_encode(&(struct vb_cm_mad){.message = {kind, .served_type = IBV_QPT_RC}}, bytes);
        add_sample(bytes, sizeof bytes);
    }
}

static bool take_cm(const uint8_t *bytes, size_t length)
{
    struct vb_cm_mad first;
    struct vb_cm_mad second;
    uint8_t again[VB_MAD_BYTES];
    if (!vb_cm_mad_decode(bytes, length, &first)) {
        return false;
    }
    /* A transport that nobody serves has no encoding. */
    if (first.message.kind != UMAD_CM_ATTR_REQ || first.message.served_type != 0) {
        vb_cm_mad_encode(&first, again);
        assert_true(vb_cm_mad_decode(again, sizeof again, &second));
        assert_memory_equal(&first, &second, sizeof first);
    }
    return true;
}

const struct target wire_targets[] = {
    {"frame", start_frames, take_frame, .cost = 1},
    {"tunnel", start_tunnel, take_tunnel, .cost = 1},
    {"sealed", start_sealed, take_sealed, .cost = 10},
    {"mad-segments", start_segments, take_segments, .cost = 1},
    {"cm-datagram", start_cm, take_cm, .cost = 1},
    {0},
};
