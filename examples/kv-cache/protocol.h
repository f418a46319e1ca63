/* What the two sides tell each other. Both must have the same byte order.
 *
 *   prefill                                   decode
 *      │── offer, worker address, key ── TCP ──>│   once
 *      │── a request's block table ───── TCP ──>│   for each request
 *      │<═ one get for each block and layer ═══ │   the prefill side takes no part
 *      │<─ "done" ──────────── active message ──│   the pages may now be used again */
#pragma once

#include <stdint.h>

enum {
    PROTOCOL_VERSION = 1,
    DONE_MESSAGE = 1, /* Its header is the request's number, as a uint32_t. */
    MAX_LAYERS = 256,
    MAX_BLOCKS = 4096,
    MAX_BLOCK_KIB = 16 * 1024,
    MAX_HANDLE_SIZE = 64 * 1024,
};

/* A block holds the keys and values of a few tokens in one layer. A block table has a uint32_t for
 * each block of a request: the page that holds it, which is the same in every layer. */
struct shape {
    uint32_t layers;
    uint32_t blocks; /* Of one request. */
    uint32_t block_kib;
};

struct offer {
    uint32_t version;
    uint32_t requests;
    uint32_t worker_address_size;
    uint32_t key_size;
    uint64_t cache_address;
    struct shape shape;
    uint32_t unused;
};
