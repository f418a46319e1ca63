/* The namespace's file, and the commands of the I/O queues. */
#pragma once

#include "target.h"

/* Ends the program if the file will not do. */
struct namespace_file namespace_open(const char *path);
enum nvme_status namespace_flush(const struct namespace_file *file);
enum nvme_status namespace_execute(struct request *request);
