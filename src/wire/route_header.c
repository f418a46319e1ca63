#include "wire/route_header.h"

#include <arpa/inet.h>
#include <netinet/ip.h>
#include <string.h>

enum {
    NEXT_HEADER_IBA = 0x1b,
    IPV4_AT = VB_GRH_BYTES - VB_IPV4_BYTES,
    IPV4_IN_GID = 12,
    FLOW_LABEL_MASK = 0xfffff,
};

/* RFC 1071. Over a header that holds its right checksum, it gives 0. */
static uint16_t ipv4_checksum(const struct iphdr *header)
{
    uint16_t words[VB_IPV4_BYTES / 2];
    uint32_t sum = 0;
    memcpy(words, header, sizeof words);
    for (size_t i = 0; i < VB_IPV4_BYTES / 2; i++) {
        sum += words[i];
    }
    sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t) ~(sum + (sum >> 16));
}

static void encode_ipv4(const struct vb_route_header *header, uint32_t transport_bytes,
                        uint8_t bytes[VB_GRH_BYTES])
{
    struct iphdr ip = {
        .version = 4,
        .ihl = VB_IPV4_BYTES / 4,
        .tos = header->traffic_class,
        .tot_len = htons((uint16_t)(VB_IPV4_BYTES + VB_UDP_BYTES + transport_bytes)),
        .frag_off = htons(IP_DF),
        .ttl = header->hop_limit,
        .protocol = IPPROTO_UDP,
    };
    memcpy(&ip.saddr, header->source.raw + IPV4_IN_GID, sizeof ip.saddr);
    memcpy(&ip.daddr, header->destination.raw + IPV4_IN_GID, sizeof ip.daddr);
    ip.check = ipv4_checksum(&ip);
    memset(bytes, 0, IPV4_AT);
    memcpy(bytes + IPV4_AT, &ip, sizeof ip);
}

void vb_route_header_encode(const struct vb_route_header *header, uint32_t transport_bytes,
                            uint8_t bytes[VB_GRH_BYTES])
{
    if (header->kind == VB_ROUTE_IPV4) {
        encode_ipv4(header, transport_bytes, bytes);
        return;
    }
    const bool udp = header->kind == VB_ROUTE_IPV6;
    const struct ibv_grh grh = {
        .version_tclass_flow = htonl(6U << 28 | (uint32_t)header->traffic_class << 20 |
                                     (header->flow_label & FLOW_LABEL_MASK)),
        .paylen = htons((uint16_t)(transport_bytes + (udp ? VB_UDP_BYTES : 0))),
        .next_hdr = udp ? IPPROTO_UDP : NEXT_HEADER_IBA,
        .hop_limit = header->hop_limit,
        .sgid = header->source,
        .dgid = header->destination,
    };
    memcpy(bytes, &grh, sizeof grh);
}

static bool read_ipv4(const struct iphdr *ip, struct vb_route_header *header)
{
    header->kind = VB_ROUTE_IPV4;
    header->source = vb_gid_of_ipv4(ip->saddr);
    header->destination = vb_gid_of_ipv4(ip->daddr);
    header->flow_label = 0;
    header->traffic_class = ip->tos;
    header->hop_limit = ip->ttl;
    return ip->version == 4 && ip->ihl == VB_IPV4_BYTES / 4 && ipv4_checksum(ip) == 0;
}

static bool read_grh(const struct ibv_grh *grh, struct vb_route_header *header)
{
    const uint32_t first_word = ntohl(grh->version_tclass_flow);
    header->kind = grh->next_hdr == IPPROTO_UDP ? VB_ROUTE_IPV6 : VB_ROUTE_GRH;
    header->source = grh->sgid;
    header->destination = grh->dgid;
    header->flow_label = first_word & FLOW_LABEL_MASK;
    header->traffic_class = (uint8_t)(first_word >> 20);
    header->hop_limit = grh->hop_limit;
    return first_word >> 28 == 6;
}

bool vb_route_header_parse(const uint8_t *bytes, enum vb_route_kind kind,
                           struct vb_route_header *header, uint32_t *rest)
{
    if (kind == VB_ROUTE_IPV4) {
        struct iphdr ip;
        memcpy(&ip, bytes, sizeof ip);
        *rest = ntohs(ip.tot_len) - VB_IPV4_BYTES;
        return read_ipv4(&ip, header) && ip.protocol == IPPROTO_UDP &&
               (ntohs(ip.frag_off) & (IP_MF | IP_OFFMASK)) == 0;
    }
    struct ibv_grh grh;
    memcpy(&grh, bytes, sizeof grh);
    *rest = ntohs(grh.paylen);
    return read_grh(&grh, header) &&
           grh.next_hdr == (kind == VB_ROUTE_IPV6 ? IPPROTO_UDP : NEXT_HEADER_IBA);
}

bool vb_route_header_decode(const uint8_t bytes[VB_GRH_BYTES], struct vb_route_header *header)
{
    struct iphdr ip;
    struct ibv_grh grh;
    memcpy(&ip, bytes + IPV4_AT, sizeof ip);
    memcpy(&grh, bytes, sizeof grh);
    /* The bytes in front of an IPv4 header are undefined, so only its checksum can tell. */
    return read_ipv4(&ip, header) || read_grh(&grh, header);
}
