#include "workload.h"

#include "../common/program.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

static uint64_t word_at(uint64_t index, unsigned pass)
{
    return (((uint64_t)pass << 44) + index) * UINT64_C(0x9e3779b97f4a7c15);
}

static uint64_t first_word(const struct disk *disk, const struct request *request)
{
    return request->command.io.lba * (disk->facts.block_size / sizeof(uint64_t));
}

static void fill(const struct disk *disk, struct request *request, unsigned pass)
{
    uint64_t *words = request->data;
    const uint64_t first = first_word(disk, request);
    for (size_t i = 0; i < request->length / sizeof *words; i++) {
        words[i] = word_at(first + i, pass);
    }
}

static void compare(const struct disk *disk, const struct request *request, unsigned pass)
{
    const uint64_t *words = request->data;
    const uint64_t first = first_word(disk, request);
    for (size_t i = 0; i < request->length / sizeof *words; i++) {
        if (words[i] != word_at(first + i, pass)) {
            die(EXIT_FAILURE,
                "pass %u: the word at byte %" PRIu64 " is %#" PRIx64 ", not %#" PRIx64, pass,
                (first + i) * sizeof *words, words[i], word_at(first + i, pass));
        }
    }
}

/* Returns a request that has succeeded, or NULL if none is outstanding. */
static struct request *finish_one(struct disk *disk, unsigned pass)
{
    struct request *request = disk_await(disk);
    if (request == NULL) {
        return NULL;
    }
    if (request->response.status != NVME_SUCCESS) {
        die(EXIT_FAILURE, "command %#04x at block %" PRIu64 " failed with status %#05x",
            request->command.opcode, request->command.io.lba, request->response.status);
    }
    if (request->command.opcode == NVME_READ) {
        compare(disk, request, pass);
    }
    return request;
}

/* Small sizes are as likely as large ones, so data goes both in capsules and by RDMA. */
static uint32_t choose_blocks(const struct disk *disk, unsigned *seed)
{
    const uint32_t most = (disk->facts.max_transfer / disk->facts.block_size) >> rand_r(seed) % 8;
    return 1 + rand_r(seed) % MAX(most, 1);
}

static void sweep(struct disk *disk, enum nvme_opcode opcode, unsigned pass)
{
    const unsigned depth = disk_depth(disk);
    const uint64_t end = disk->facts.namespace_page.blocks;
    struct request *requests = allocate(depth, sizeof *requests);
    char *memory = allocate(depth, MAX_TRANSFER);
    unsigned seed = pass << 2 | opcode;
    for (uint64_t lba = 0, started = 0; lba < end; started++) {
        struct request *request = started < depth ? &requests[started] : finish_one(disk, pass);
        const uint32_t wanted = choose_blocks(disk, &seed);
        const uint32_t blocks = MIN(wanted, end - lba);
        *request = (struct request){
            .command = {.opcode = opcode, .io = {.lba = lba, .last_block = blocks - 1}},
            .data = memory + (request - requests) * MAX_TRANSFER,
            .length = blocks * disk->facts.block_size,
        };
        if (opcode == NVME_WRITE) {
            fill(disk, request, pass);
        }
        disk_submit(disk, request);
        lba += blocks;
    }
    while (finish_one(disk, pass) != NULL) {
    }
    free(memory);
    free(requests);
}

void workload_write(struct disk *disk, unsigned pass)
{
    struct request flush = {.command.opcode = NVME_FLUSH};
    sweep(disk, NVME_WRITE, pass);
    disk_submit(disk, &flush);
    finish_one(disk, pass);
}

void workload_check(struct disk *disk, unsigned pass)
{
    sweep(disk, NVME_READ, pass);
}
