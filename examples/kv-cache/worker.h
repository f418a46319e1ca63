/* UCX's context and worker, and waiting on them. Any failure ends the program. */
#pragma once

#include <stdbool.h>
#include <ucp/api/ucp.h>

struct worker {
    ucp_context_h context;
    ucp_worker_h handle;
    int channel; /* Its end says that the other side has gone. */
};

void require_ok(ucs_status_t status, const char *what);

struct worker worker_open(ucs_memory_type_t memory_type);
void worker_close(struct worker *worker);

/* Makes progress, or sleeps until it might. Returns false once the other side has gone. */
bool worker_step(const struct worker *worker);
/* Waits for the operation that a call of UCP's has begun. */
void worker_finish(const struct worker *worker, ucs_status_ptr_t operation, const char *what);
