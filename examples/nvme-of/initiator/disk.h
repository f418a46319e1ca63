/* A namespace that outlives its associations. When one is lost, the disk makes another and sends
 * again whatever was outstanding, so its user sees only a delay. It ends the program if nothing
 * succeeds for as long as the settings allow. */
#pragma once

#include "controller.h"

enum {
    MAX_OUTSTANDING = MAX_IO_QUEUES * MAX_QUEUE_SIZE
};

struct disk {
    struct controller_facts facts;
    struct association association;
    /* Oldest first. The association has been given the first `issued` of them. */
    struct request *outstanding[MAX_OUTSTANDING];
    unsigned outstanding_count;
    unsigned issued;
    uint16_t last_queue;
    int64_t progress_ms;
    unsigned recoveries;
};

void disk_open(struct disk *disk, const struct settings *settings);
/* For a disk with nothing outstanding. */
void disk_close(struct disk *disk);

/* How many requests keep the queues full. */
unsigned disk_depth(const struct disk *disk);
/* As on any NVMe device, outstanding requests take effect in no particular order. */
void disk_submit(struct disk *disk, struct request *request);
/* Returns a request that has finished, or NULL if none is outstanding. */
struct request *disk_await(struct disk *disk);
