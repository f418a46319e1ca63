#include "namespace.h"

#include "../common/program.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct namespace_file namespace_open(const char *path)
{
    struct stat facts;
    const int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0 || fstat(descriptor, &facts) != 0) {
        die(EXIT_USAGE, "%s: %s", path, strerror(errno));
    }
    const uint64_t blocks = (uint64_t)facts.st_size >> BLOCK_SHIFT;
    if (!S_ISREG(facts.st_mode) || blocks == 0) {
        die(EXIT_USAGE, "%s: not a regular file of at least %d bytes", path, 1 << BLOCK_SHIFT);
    }
    return (struct namespace_file){descriptor, blocks, {facts.st_dev, facts.st_ino}};
}

/* The page cache is the controller's volatile write cache. */
enum nvme_status namespace_flush(const struct namespace_file *file)
{
    return fdatasync(file->descriptor) == 0 ? NVME_SUCCESS : NVME_WRITE_FAULT;
}

static enum nvme_status transfer(const struct namespace_file *file, struct request *request)
{
    const struct nvme_command *command = request->command;
    const uint64_t blocks = command->io.last_block + 1U;
    if (command->io.lba >= file->blocks || blocks > file->blocks - command->io.lba) {
        return NVME_LBA_OUT_OF_RANGE;
    }
    if (request->length != blocks << BLOCK_SHIFT) {
        return NVME_INVALID_SGL_LENGTH;
    }
    const off_t offset = (off_t)(command->io.lba << BLOCK_SHIFT);
    const ssize_t length = request->length;
    if (command->opcode == NVME_READ) {
        const bool whole = pread(file->descriptor, request->data, length, offset) == length;
        return whole ? NVME_SUCCESS : NVME_READ_ERROR;
    }
    if (pwrite(file->descriptor, request->data, length, offset) != length) {
        return NVME_WRITE_FAULT;
    }
    return command->io.control & NVME_FORCE_UNIT_ACCESS ? namespace_flush(file) : NVME_SUCCESS;
}

enum nvme_status namespace_execute(struct request *request)
{
    const struct namespace_file *file = &request->queue->subsystem->file;
    const bool exists = request->command->namespace_id == NAMESPACE_ID;
    switch (request->command->opcode) {
    case NVME_READ:
    case NVME_WRITE:
        return exists ? transfer(file, request) : NVME_INVALID_NAMESPACE;
    case NVME_FLUSH:
        return exists ? namespace_flush(file) : NVME_INVALID_NAMESPACE;
    default:
        return NVME_INVALID_OPCODE;
    }
}
