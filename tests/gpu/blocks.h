/* Memory of each kind that GPUDirect takes, and calls to whichever CUDA driver is there. */
#pragma once

#include "fixture/traffic.h"

/* For functions whose arguments are all integers or pointers. */
#define CUDA_TRY(name, ...) cuda_call(#name, (uint64_t[12]){__VA_ARGS__})
#define CUDA(name, ...) assert_int_equal(CUDA_TRY(name, __VA_ARGS__), 0)
#define AT(variable) ((uint64_t) & (variable))

/* The first call in a process initialises CUDA, so it must come after start_team. */
int cuda_call(const char *name, const uint64_t *arguments);

enum kind {
    HOST,
    MEMFD,       /* Registered as a dma-buf. */
    CUDA_MALLOC, /* The kinds from here on are on the GPU. */
    CUDA_CREATE, /* Shareable, in allocations of SEGMENT bytes side by side. */
    CUDA_PRIVATE,
    CUDA_DMABUF,
};

enum {
    SEGMENT = 2 * MIB,
};

struct block {
    enum kind kind;
    uint64_t address;
    size_t length;
    int descriptor;
};

/* On the GPU, `length` is a multiple of SEGMENT. */
struct block new_block(enum kind kind, size_t length);
struct ibv_mr *register_block(struct ibv_pd *pd, const struct block *block, unsigned access);

/* Gives an end a new block as its region. Only its owner's process calls it. */
struct block expose_block(struct end *end, enum kind kind, size_t length);

void store_in_block(const struct block *block, size_t offset, const void *bytes, size_t length);
void load_from_block(const struct block *block, size_t offset, void *bytes, size_t length);
void fill_block(const struct block *block, uint32_t position);
void expect_in_block(const struct block *block, size_t offset, size_t length, uint32_t position);
