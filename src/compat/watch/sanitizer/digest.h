/* A quick hash, to see whether bytes have changed. It is no defence against an adversary. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t vb_hash_step(uint64_t hash, uint64_t word)
{
    const uint64_t mixed = (hash ^ word) * UINT64_C(0x9fb21c651e98df25);
    return mixed << 29 | mixed >> 35;
}

static inline uint64_t vb_hash_word(const char *bytes)
{
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint64_t vb_hash(uint64_t hash, const void *bytes, size_t length)
{
    enum {
        WORD = sizeof hash,
        LANES = 8
    };
    const char *at = bytes;
    const char *end = at + length;
    if (length >= 2 * LANES * WORD) {
        /* These do not wait for one another's multiplications. */
        uint64_t lanes[LANES] = {0};
        for (; end - at >= LANES * WORD; at += LANES * WORD) {
#pragma GCC unroll 8
            for (int i = 0; i < LANES; i++) {
                lanes[i] = vb_hash_step(lanes[i], vb_hash_word(at + i * WORD));
            }
        }
        for (int i = 0; i < LANES; i++) {
            hash = vb_hash_step(hash, lanes[i]);
        }
    }
    for (; end - at >= WORD; at += WORD) {
        hash = vb_hash_step(hash, vb_hash_word(at));
    }
    uint64_t rest = 1;
    for (; at < end; at++) {
        rest = rest << 8 | (uint8_t)*at;
    }
    return vb_hash_step(hash, rest);
}
