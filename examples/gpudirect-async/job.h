/* What the initiator does: it computes one message after another in the same buffer, and writes
 * each to its own place in the server's memory. gpu.cu does it in a kernel, cpu.c in a thread. */
#pragma once

#include "rings.h"

enum {
    MESSAGES = 200,
    MESSAGE_WORDS = 4096,
    MESSAGE_BYTES = MESSAGE_WORDS * sizeof(uint32_t),
    PATIENCE_S = 30,
};

struct job {
    struct rings rings;
    uint32_t *payload;
    struct write_request first;
    uint32_t completed;
    int result; /* Of the last poll. */
};

#define EXPECTED_WORD(message, index) (((message)*MESSAGE_WORDS + (index) + 1) * 2654435761U)

/* Each of `threads` threads fills its share. */
RING_CODE void compute_message(uint32_t *payload, uint32_t message, uint32_t thread,
                               uint32_t threads)
{
    for (uint32_t i = thread; i < MESSAGE_WORDS; i += threads) {
        payload[i] = EXPECTED_WORD(message, i);
    }
    ring_barrier();
}

RING_CODE void post_message(struct job *job, uint32_t message)
{
    struct write_request request = job->first;
    request.remote_address += (uint64_t)message * MESSAGE_BYTES;
    request.notifies = message == MESSAGES - 1;
    post_write(&job->rings, &request);
}

#ifdef __cplusplus
extern "C" {
#endif
extern const char initiator[];
uint32_t *allocate_payload(void);
void run_job(struct job *job);
#ifdef __cplusplus
}
#endif
