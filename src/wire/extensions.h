/* The extended transport headers. Both calls use vb_packet_extension_bytes() bytes, and go by the
 * packet's opcode and flags. */
#pragma once

#include "wire/packet.h"

void vb_extensions_encode(const struct vb_packet *packet, uint8_t *at);
void vb_extensions_decode(const uint8_t *at, struct vb_packet *packet);
