/* The encrypted link between two hosts: AES-256-GCM, under keys that are derived from a shared one.
 * It has no I/O and no clock.
 *
 * Each direction has a session. Its key depends on a number that the sender draws, and on a salt
 * that the receiver grants and accepts only once. So nothing recorded is of use in a later session,
 * whichever end restarts; within one, a window of counters refuses what has come before.
 *
 *   sealed   kind, version, 2 zeros, session (8), counter (4), ciphertext, tag (16)
 *   grant    kind, version, 2 zeros, the session that it answers (8), 4 zeros, salt (16), tag (16)
 */
#pragma once

#include "base/error.h"

#include <sys/uio.h>

enum {
    VB_KEY_BYTES = 32,
    VB_SEAL_HEADER_BYTES = 16,
    VB_SEAL_TAG_BYTES = 16,
    VB_SEAL_BYTES = VB_SEAL_HEADER_BYTES + VB_SEAL_TAG_BYTES,
    VB_SALT_BYTES = 16,
    VB_GRANT_BYTES = VB_SEAL_BYTES + VB_SALT_BYTES,
    VB_REPLAY_WINDOW = 4096,
};

struct vb_key {
    uint8_t bytes[VB_KEY_BYTES];
};

/* Loads libcrypto. It comes before any other call here. */
bool vb_cipher_load(struct vb_error *error);

/* From a file of 64 hexadecimal digits, which only its owner may read. */
bool vb_key_load(struct vb_key *key, const char *path, struct vb_error *error);

struct vb_cipher;

/* The addresses tell the two directions, and all links, apart. NULL on failure. */
struct vb_cipher *vb_cipher_new(const struct vb_key *key, uint32_t own_address,
                                uint32_t peer_address);
void vb_cipher_free(struct vb_cipher *cipher);

/* `sealed` needs VB_SEAL_BYTES more than the parts. Gives its length, or 0 on failure. Sealing no
 * parts makes a greeting, which brings about sessions in both directions if the peer is there. */
uint32_t vb_cipher_seal(struct vb_cipher *cipher, const struct iovec *parts, size_t count,
                        uint8_t *sealed);

enum vb_opening_end {
    VB_OPENED,
    VB_OPENED_NOTHING, /* It served only to set up a session. */
    VB_OPEN_UNAUTHENTIC,
    VB_OPEN_REPLAYED,
};

struct vb_opening {
    enum vb_opening_end end;
    uint32_t length;       /* Of the contents, which are VB_SEAL_HEADER_BYTES into the datagram. */
    uint32_t answer_bytes; /* Unless this is 0, the answer is to be sent back. */
    uint8_t answer[VB_GRANT_BYTES];
};

/* Takes any bytes at all, and decrypts them in place. */
struct vb_opening vb_cipher_open(struct vb_cipher *cipher, uint8_t *bytes, uint32_t length);
