/* The headers come in the specification's order. Selective repeat's is Verbena's own, since NVIDIA
 * does not publish theirs, and comes last, where other decoders take it for payload. */
#include "wire/extensions.h"

#include "wire/cursor.h"

static void encode_request(const struct vb_packet *packet, unsigned traits, uint8_t *at)
{
    if ((traits & VB_HAS_DETH) != 0) {
        vb_put(&at, 4, packet->key);
    }
    if ((traits & (VB_HAS_DETH | VB_HAS_XRCETH)) != 0) {
        vb_put(&at, 4, packet->number & VB_QPN_MASK);
    }
    if ((traits & (VB_HAS_RETH | VB_HAS_ATOMIC_ETH)) != 0) {
        vb_put(&at, 8, packet->address);
        vb_put(&at, 4, packet->key);
    }
    if ((traits & VB_HAS_RETH) != 0) {
        vb_put(&at, 4, packet->length);
    }
    if ((traits & VB_HAS_ATOMIC_ETH) != 0) {
        vb_put(&at, 8, packet->swap_add);
        vb_put(&at, 8, packet->compare);
    }
    if ((traits & (VB_HAS_IMMEDIATE | VB_HAS_IETH)) != 0) {
        vb_put(&at, 4, packet->immediate);
    }
    if ((packet->flags & VB_PACKET_SELECTIVE) != 0) {
        vb_put(&at, 4, packet->offset);
        vb_put(&at, 4, packet->key);
        vb_put(&at, 8, packet->address);
    }
}

static void decode_request(const uint8_t *at, unsigned traits, struct vb_packet *packet)
{
    if ((traits & VB_HAS_DETH) != 0) {
        packet->key = (uint32_t)vb_take(&at, 4);
    }
    if ((traits & (VB_HAS_DETH | VB_HAS_XRCETH)) != 0) {
        packet->number = vb_take(&at, 4) & VB_QPN_MASK;
    }
    if ((traits & (VB_HAS_RETH | VB_HAS_ATOMIC_ETH)) != 0) {
        packet->address = vb_take(&at, 8);
        packet->key = (uint32_t)vb_take(&at, 4);
    }
    if ((traits & VB_HAS_RETH) != 0) {
        packet->length = (uint32_t)vb_take(&at, 4);
    }
    if ((traits & VB_HAS_ATOMIC_ETH) != 0) {
        packet->swap_add = vb_take(&at, 8);
        packet->compare = vb_take(&at, 8);
    }
    if ((traits & (VB_HAS_IMMEDIATE | VB_HAS_IETH)) != 0) {
        packet->immediate = (uint32_t)vb_take(&at, 4);
    }
    if ((packet->flags & VB_PACKET_SELECTIVE) != 0) {
        packet->offset = (uint32_t)vb_take(&at, 4);
        packet->key = (uint32_t)vb_take(&at, 4);
        packet->address = vb_take(&at, 8);
    }
}

static void encode_answer(const struct vb_packet *packet, unsigned traits, uint8_t *at)
{
    if ((traits & VB_HAS_AETH) != 0) {
        vb_put(&at, 4, (uint32_t)packet->syndrome << 24 | packet->msn);
    }
    if ((traits & VB_HAS_ATOMIC_ACK_ETH) != 0) {
        vb_put(&at, 8, packet->original);
    }
    if ((packet->flags & VB_PACKET_SELECTIVE) != 0) {
        vb_put(&at, 4, packet->cause_psn);
        vb_put(&at, 4, packet->arrived_from);
        vb_put(&at, 8, packet->arrived);
    }
}

static void decode_answer(const uint8_t *at, unsigned traits, struct vb_packet *packet)
{
    if ((traits & VB_HAS_AETH) != 0) {
        const uint64_t word = vb_take(&at, 4);
        packet->syndrome = (uint8_t)(word >> 24);
        packet->msn = word & VB_PSN_MASK;
    }
    if ((traits & VB_HAS_ATOMIC_ACK_ETH) != 0) {
        packet->original = vb_take(&at, 8);
    }
    if ((packet->flags & VB_PACKET_SELECTIVE) != 0) {
        packet->cause_psn = vb_take(&at, 4) & VB_PSN_MASK;
        packet->arrived_from = vb_take(&at, 4) & VB_PSN_MASK;
        packet->arrived = vb_take(&at, 8);
    }
}

void vb_extensions_encode(const struct vb_packet *packet, uint8_t *at)
{
    const unsigned traits = vb_opcode_traits(packet->opcode);
    if ((traits & VB_IS_CNP) != 0) {
        memset(at, 0, vb_packet_extension_bytes(packet));
    } else if ((traits & VB_IS_ANSWER) != 0) {
        encode_answer(packet, traits, at);
    } else {
        encode_request(packet, traits, at);
    }
}

void vb_extensions_decode(const uint8_t *at, struct vb_packet *packet)
{
    const unsigned traits = vb_opcode_traits(packet->opcode);
    if ((traits & VB_IS_ANSWER) != 0) {
        decode_answer(at, traits, packet);
    } else {
        decode_request(at, traits, packet);
    }
}
