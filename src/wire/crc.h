/* The two checksums of InfiniBand. */
#pragma once

#include "base/error.h"

/* Loads a library's CRC-32, once. It must have succeeded before a frame is encoded or decoded. */
bool vb_crc32_load(struct vb_error *error);

/* Ethernet's CRC, which is also the ICRC's. `crc` is 0, or the result for the bytes before. */
uint32_t vb_crc32(uint32_t crc, const void *bytes, size_t length);

uint16_t vb_vcrc(const uint8_t *bytes, size_t length);
