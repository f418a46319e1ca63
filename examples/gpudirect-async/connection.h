/* A reliable connection through librdmacm, over which the server says where to write. */
#pragma once

#include <rdma/rdma_cma.h>
#include <stdbool.h>

struct target {
    uint64_t address;
    uint32_t key;
};

/* Ends the program, with errno's text, unless the condition holds. */
void require(bool condition, const char *what);

/* Returns once a client has made a write with immediate data to `memory`. */
void await_writes(void *memory, size_t bytes);

struct rdma_cm_id *connect_to(const char *host, struct target *target);
