/* `frame-tool samples N` prints a frame of each opcode in framing N, in hexadecimal.
 * `frame-tool decode N` reads such lines, and prints each frame's fields under tshark's names. */
#include "channel.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void print_samples(const struct vb_frame_address *address)
{
    static const uint8_t payload[VB_MAX_PAYLOAD_BYTES] = {0x55, 0x55, 0x55, 0x55};
    struct vb_random random = {1};
    for (unsigned opcode = 0; opcode <= UINT8_MAX; opcode++) {
        if (vb_opcode_traits((uint8_t)opcode) == 0) {
            continue;
        }
        uint8_t bytes[VB_MAX_FRAME_BYTES];
        const struct vb_packet packet = random_packet((uint8_t)opcode, &random);
        const uint32_t length = encode_frame(address, &packet, payload, bytes);
        if (!address->is_ethernet) {
            vb_frame_seal(bytes, length);
        }
        for (uint32_t i = 0; i < length; i++) {
            printf("%02x", bytes[i]);
        }
        printf("\n");
    }
}

static void print_if(bool is_there, const char *name, uint64_t value)
{
    if (is_there) {
        printf(" infiniband.%s=%" PRIu64, name, value);
    }
}

static void print_address(const struct vb_frame_address *address)
{
    print_if(!address->is_ethernet, "lrh.vl", address->lane);
    print_if(!address->is_ethernet, "lrh.sl", address->sl);
    print_if(!address->is_ethernet, "lrh.dlid", address->dlid);
    print_if(!address->is_ethernet, "lrh.slid", address->slid);
    print_if(true, "bth.p_key", address->pkey);
    if (address->is_global && address->route.kind == VB_ROUTE_GRH) {
        char text[INET6_ADDRSTRLEN];
        print_if(true, "grh.tclass", address->route.traffic_class);
        print_if(true, "grh.flowlabel", address->route.flow_label);
        print_if(true, "grh.hoplmt", address->route.hop_limit);
        printf(" infiniband.grh.sgid=%s",
               inet_ntop(AF_INET6, &address->route.source, text, sizeof text));
        printf(" infiniband.grh.dgid=%s",
               inet_ntop(AF_INET6, &address->route.destination, text, sizeof text));
    }
}

static void print_packet(const struct vb_packet *packet)
{
    const unsigned traits = vb_opcode_traits(packet->opcode);
    print_if(true, "bth.opcode", packet->opcode);
    print_if(true, "bth.destqp", packet->dest_qp);
    print_if(true, "bth.psn", packet->psn);
    print_if(true, "bth.padcnt", -packet->payload_bytes & 3U);
    print_if(true, "bth.a", (packet->flags & VB_PACKET_ACK_REQUEST) != 0);
    print_if(true, "bth.se", (packet->flags & VB_PACKET_SOLICITED) != 0);
    print_if(traits & VB_HAS_DETH, "deth.q_key", packet->key);
    print_if(traits & VB_HAS_DETH, "deth.srcqp", packet->number);
    print_if(traits & (VB_HAS_RETH | VB_HAS_ATOMIC_ETH), "reth.va", packet->address);
    print_if(traits & (VB_HAS_RETH | VB_HAS_ATOMIC_ETH), "reth.r_key", packet->key);
    print_if(traits & VB_HAS_RETH, "reth.dmalen", packet->length);
    print_if(traits & VB_HAS_ATOMIC_ETH, "atomiceth.swapdt", packet->swap_add);
    print_if(traits & VB_HAS_ATOMIC_ETH, "atomiceth.cmpdt", packet->compare);
    print_if(traits & VB_HAS_AETH, "aeth.syndrome", packet->syndrome);
    print_if(traits & VB_HAS_AETH, "aeth.msn", packet->msn);
    print_if(traits & VB_HAS_ATOMIC_ACK_ETH, "atomicacketh.origremdt", packet->original);
    if ((traits & (VB_HAS_IMMEDIATE | VB_HAS_IETH)) != 0) {
        printf(" infiniband.%s=%08x", (traits & VB_HAS_IETH) != 0 ? "ieth" : "immdt",
               packet->immediate);
    }
}

static void decode_line(const char *line, bool is_ethernet)
{
    uint8_t bytes[VB_MAX_FRAME_BYTES] = {0};
    uint32_t length = 0;
    for (; line[0] > ' ' && line[1] > ' ' && length < sizeof bytes; line += 2) {
        bytes[length++] = (uint8_t)strtoul((char[]){line[0], line[1], '\0'}, NULL, 16);
    }
    struct vb_frame frame;
    const enum vb_frame_verdict verdict = vb_frame_decode(bytes, length, is_ethernet, &frame);
    printf("verdict=%d", verdict);
    if (verdict == VB_FRAME_GOOD) {
        print_address(&frame.address);
        print_packet(&frame.packet);
        if (!is_ethernet) {
            vb_frame_seal(bytes, length);
            printf(" vcrc=%02x%02x", bytes[length - 2], bytes[length - 1]);
        }
    }
    printf("\n");
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        return 2;
    }
    const struct vb_frame_address address = framing((unsigned)strtoul(argv[2], NULL, 10));
    if (argv[1][0] == 's') {
        print_samples(&address);
        return 0;
    }
    static char line[2 * VB_MAX_FRAME_BYTES + 2];
    while (fgets(line, sizeof line, stdin) != NULL) {
        decode_line(line, address.is_ethernet);
    }
    return 0;
}
