#include "wire/encapsulation.h"

#include "base/compiler.h"
#include "wire/cursor.h"

#include <net/ethernet.h>
#include <pthread.h>

#define CRC32_POLYNOMIAL 0xedb88320U /* With its bits reversed, as are all polynomials here. */
#define ONE 0x80000000U

enum {
    IDENTIFICATION_AT = ETHER_HDR_LEN + 4,
    CHECKSUM_AT = ETHER_HDR_LEN + 10,
    SOURCE_PORT_AT = ETHER_HDR_LEN + VB_IPV4_BYTES,
    KNOWN_ANSWERS = 16,
    MOST_WORDS = VB_MAX_FRAME_BYTES / 4 + 1,
};

/* Entry n is x^(32 n), or its inverse: what n words of zeros do to a CRC, and how to undo that. */
static uint32_t onward[MOST_WORDS];
static uint32_t backward[MOST_WORDS];

void vb_wrapper_write(uint8_t bytes[VB_WRAPPER_BYTES], enum vb_datagram_kind kind, uint32_t vni)
{
    vb_put(&bytes, 4, (uint32_t)kind << 24);
    vb_put(&bytes, 4, vni << 8);
}

bool vb_wrapper_matches(const uint8_t *bytes, uint32_t length, enum vb_datagram_kind kind,
                        uint32_t vni)
{
    /* A receiver ignores VXLAN's reserved bits. */
    return length >= VB_WRAPPER_BYTES && (vb_take(&bytes, 4) >> 24 & kind) == kind &&
           vb_take(&bytes, 4) >> 8 == vni;
}

bool vb_outline_read(const uint8_t *frame, uint32_t length, struct vb_outline *outline)
{
    if (length < VB_BARE_OFFSET + VB_BTH_BYTES || length > VB_MAX_FRAME_BYTES) {
        return false;
    }
    const uint8_t *at = frame + 2 * VB_MAC_BYTES;
    const uint64_t type = vb_take(&at, 2);
    const enum vb_route_kind kind = type == ETHERTYPE_IP     ? VB_ROUTE_IPV4
                                    : type == ETHERTYPE_IPV6 ? VB_ROUTE_IPV6
                                                             : VB_ROUTE_GRH;
    const uint32_t bth = kind == VB_ROUTE_IPV4   ? VB_BARE_OFFSET
                         : kind == VB_ROUTE_IPV6 ? ETHER_HDR_LEN + VB_GRH_BYTES + VB_UDP_BYTES
                                                 : ETHER_HDR_LEN + VB_GRH_BYTES;
    uint32_t rest = 0;
    if ((kind == VB_ROUTE_GRH && type != VB_ETHERTYPE_ROCE_V1) || length < bth + VB_BTH_BYTES ||
        !vb_route_header_parse(at, kind, &outline->route, &rest)) {
        return false;
    }
    at = frame + bth + 4;
    outline->dest_qp = vb_take(&at, 4) & VB_QPN_MASK;
    return true;
}

void vb_outline_mark(uint8_t *frame, const struct vb_outline *outline)
{
    const unsigned ecn = outline->route.traffic_class % 4;
    uint8_t *class = frame + ETHER_HDR_LEN + 1;
    if (ecn == 0 || outline->route.kind == VB_ROUTE_GRH) {
        return;
    }
    if (outline->route.kind == VB_ROUTE_IPV6) {
        *class |= VB_ECN_MARKED << 4;
        return;
    }
    /* RFC 1624. */
    uint32_t sum = ~vb_take(&(const uint8_t *){frame + CHECKSUM_AT}, 2) & 0xffff;
    sum += VB_ECN_MARKED - ecn;
    vb_put(&(uint8_t *){frame + CHECKSUM_AT}, 2, ~(sum + (sum >> 16)) & 0xffff);
    *class |= VB_ECN_MARKED;
}

static uint32_t times_x(uint32_t value)
{
    return value >> 1 ^ (-(value & 1) & CRC32_POLYNOMIAL);
}

static uint32_t over_x(uint32_t value)
{
    return (value & ONE) != 0 ? (value ^ CRC32_POLYNOMIAL) << 1 | 1 : value << 1;
}

static void fill_powers(void)
{
    uint32_t up = ONE;
    uint32_t down = ONE;
    for (size_t bit = 0; bit < 32 * (size_t)MOST_WORDS; bit++) {
        if (bit % 32 == 0) {
            onward[bit / 32] = up;
            backward[bit / 32] = down;
        }
        up = times_x(up);
        down = over_x(down);
    }
}

/* Carries a difference across the bytes between `at` and the ICRC. */
static uint32_t carry(uint32_t difference, const uint32_t *powers, uint32_t at, uint32_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_powers);
    uint32_t product = 0;
    for (uint32_t power = powers[(length - VB_ICRC_BYTES - at) / 4]; difference != 0;
         difference <<= 1) {
        product ^= -(difference >> 31) & power;
        power = times_x(power);
    }
    return product;
}

/* The 16-bit field at `at` changes in the bits of `difference`. */
static void mend(uint8_t *frame, uint32_t length, uint32_t at, uint16_t difference)
{
    /* A stream asks for the same few again and again. */
    static _Thread_local struct {
        uint64_t question;
        uint32_t answer;
    } known[KNOWN_ANSWERS];
    const uint64_t question = (uint64_t)length << 32 | at << 16 | difference;
    const size_t slot = at == IDENTIFICATION_AT ? 1 + difference % (KNOWN_ANSWERS - 1) : 0;
    if (known[slot].question != question) {
        known[slot].question = question;
        known[slot].answer = htole32(carry(__builtin_bswap16(difference), onward, at, length));
    }
    uint32_t icrc = 0;
    memcpy(&icrc, frame + length - VB_ICRC_BYTES, sizeof icrc);
    icrc ^= known[slot].answer;
    memcpy(frame + length - VB_ICRC_BYTES, &icrc, sizeof icrc);
}

void vb_bare_depart(uint8_t *frame, uint32_t length, uint16_t identification, uint16_t source_port)
{
    const uint64_t own_port = vb_take(&(const uint8_t *){frame + SOURCE_PORT_AT}, 2);
    mend(frame, length, IDENTIFICATION_AT, identification);
    mend(frame, length, SOURCE_PORT_AT, (uint16_t)(own_port ^ source_port));
}

bool vb_bare_identify(const uint8_t *frame, uint32_t length, uint16_t *identification)
{
    /* What is left over is a difference in the flags and the fragment offset. */
    const uint32_t word =
        carry(vb_frame_ipv4_icrc_error(frame, length), backward, IDENTIFICATION_AT, length);
    *identification = __builtin_bswap16((uint16_t)word);
    return word >> 16 == 0;
}

void vb_bare_arrive(uint8_t *frame, uint32_t length, uint16_t identification)
{
    mend(frame, length, IDENTIFICATION_AT, identification);
}
