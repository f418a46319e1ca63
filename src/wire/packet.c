#include "wire/packet.h"

enum {
    ONLY = VB_IS_FIRST | VB_IS_LAST,
    SEND = VB_IS_SEND | VB_HAS_PAYLOAD,
    WRITE = VB_IS_WRITE | VB_HAS_PAYLOAD,
    READ = VB_IS_ANSWER | VB_HAS_PAYLOAD,
};

static const uint16_t operation_traits[VB_OPERATION_MASK + 1] = {
    [VB_OP_SEND_FIRST] = SEND | VB_IS_FIRST,
    [VB_OP_SEND_MIDDLE] = SEND,
    [VB_OP_SEND_LAST] = SEND | VB_IS_LAST,
    [VB_OP_SEND_LAST_IMMEDIATE] = SEND | VB_IS_LAST | VB_HAS_IMMEDIATE,
    [VB_OP_SEND_ONLY] = SEND | ONLY,
    [VB_OP_SEND_ONLY_IMMEDIATE] = SEND | ONLY | VB_HAS_IMMEDIATE,
    [VB_OP_WRITE_FIRST] = WRITE | VB_IS_FIRST | VB_HAS_RETH,
    [VB_OP_WRITE_MIDDLE] = WRITE,
    [VB_OP_WRITE_LAST] = WRITE | VB_IS_LAST,
    [VB_OP_WRITE_LAST_IMMEDIATE] = WRITE | VB_IS_LAST | VB_HAS_IMMEDIATE,
    [VB_OP_WRITE_ONLY] = WRITE | ONLY | VB_HAS_RETH,
    [VB_OP_WRITE_ONLY_IMMEDIATE] = WRITE | ONLY | VB_HAS_RETH | VB_HAS_IMMEDIATE,
    [VB_OP_READ_REQUEST] = ONLY | VB_HAS_RETH,
    [VB_OP_READ_FIRST] = READ | VB_IS_FIRST | VB_HAS_AETH,
    [VB_OP_READ_MIDDLE] = READ,
    [VB_OP_READ_LAST] = READ | VB_IS_LAST | VB_HAS_AETH,
    [VB_OP_READ_ONLY] = READ | ONLY | VB_HAS_AETH,
    [VB_OP_ACK] = VB_IS_ANSWER | ONLY | VB_HAS_AETH,
    [VB_OP_ATOMIC_ACK] = VB_IS_ANSWER | ONLY | VB_HAS_AETH | VB_HAS_ATOMIC_ACK_ETH,
    [VB_OP_COMPARE_SWAP] = ONLY | VB_HAS_ATOMIC_ETH,
    [VB_OP_FETCH_ADD] = ONLY | VB_HAS_ATOMIC_ETH,
    [VB_OP_SEND_LAST_INVALIDATE] = SEND | VB_IS_LAST | VB_HAS_IETH,
    [VB_OP_SEND_ONLY_INVALIDATE] = SEND | ONLY | VB_HAS_IETH,
};

unsigned vb_opcode_traits(uint8_t opcode)
{
    const unsigned operation = opcode & VB_OPERATION_MASK;
    const unsigned traits = operation_traits[operation];
    switch (opcode & VB_SERVICE_MASK) {
    case VB_SERVICE_RC:
        return traits;
    case VB_SERVICE_UC:
        return operation < VB_OP_READ_REQUEST ? traits : 0;
    case VB_SERVICE_UD:
        return operation == VB_OP_SEND_ONLY || operation == VB_OP_SEND_ONLY_IMMEDIATE
                   ? traits | VB_HAS_DETH
                   : 0;
    case VB_SERVICE_XRC:
        return traits == 0 || (traits & VB_IS_ANSWER) != 0 ? traits : traits | VB_HAS_XRCETH;
    default:
        return opcode == VB_OPCODE_CNP || opcode == VB_OPCODE_CNP_INFINIBAND
                   ? VB_IS_ANSWER | VB_IS_CNP
                   : 0;
    }
}

uint32_t vb_packet_extension_bytes(const struct vb_packet *packet)
{
    const unsigned traits = vb_opcode_traits(packet->opcode);
    uint32_t bytes = 0;
    bytes += (traits & VB_HAS_DETH) != 0 ? VB_DETH_BYTES : 0;
    bytes += (traits & VB_HAS_XRCETH) != 0 ? VB_XRCETH_BYTES : 0;
    bytes += (traits & VB_HAS_RETH) != 0 ? VB_RETH_BYTES : 0;
    bytes += (traits & VB_HAS_ATOMIC_ETH) != 0 ? VB_ATOMIC_ETH_BYTES : 0;
    bytes += (traits & VB_HAS_AETH) != 0 ? VB_AETH_BYTES : 0;
    bytes += (traits & VB_HAS_ATOMIC_ACK_ETH) != 0 ? VB_ATOMIC_ACK_ETH_BYTES : 0;
    bytes += (traits & (VB_HAS_IMMEDIATE | VB_HAS_IETH)) != 0 ? VB_IMMEDIATE_BYTES : 0;
    bytes += packet->opcode == VB_OPCODE_CNP ? VB_CNP_RESERVED_BYTES : 0;
    return bytes + ((packet->flags & VB_PACKET_SELECTIVE) != 0 ? VB_SELECTIVE_BYTES : 0);
}

uint32_t vb_packet_body_bytes(const struct vb_packet *packet)
{
    return vb_packet_extension_bytes(packet) + ((packet->payload_bytes + 3U) & ~3U);
}
