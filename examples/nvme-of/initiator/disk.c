#include "disk.h"

#include "../common/program.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    RETRY_INTERVAL_MS = 100
};

static void pause_for(int64_t duration_ms)
{
    const int64_t end_ms = now_ms() + duration_ms;
    while (now_ms() < end_ms) {
        poll(NULL, 0, ms_until(end_ms));
    }
}

static int64_t give_up_ms(const struct disk *disk)
{
    return disk->progress_ms + disk->association.settings->give_up_s * INT64_C(1000);
}

static void close_or_give_up(struct disk *disk)
{
    association_close(&disk->association);
    if (now_ms() >= give_up_ms(disk)) {
        die(EXIT_FAILURE, "giving up after %u s: %s", disk->association.settings->give_up_s,
            last_failure());
    }
}

static void connect_patiently(struct disk *disk)
{
    for (bool first = true; !controller_start(&disk->association, &disk->facts); first = false) {
        if (first) {
            note("cannot connect yet: %s", last_failure());
        }
        close_or_give_up(disk);
        pause_for(RETRY_INTERVAL_MS);
    }
}

/* The old controller may have heard of no fault, and may still hold writes. Were one of them to
 * land after its second copy had finished, it could undo a newer write. So wait until the old
 * controller's timer must have ended it: one timeout, during which it may yet execute the last
 * Keep Alive, and one more from then. */
static void outwait_old_controller(const struct disk *disk)
{
    pause_for(2 * nvme_round_keep_alive(disk->association.settings->keep_alive_ms,
                                        disk->facts.page.keep_alive_step));
}

static bool is_same_namespace(const struct controller_facts *a, const struct controller_facts *b)
{
    return memcmp(a->namespace_page.guid, b->namespace_page.guid, sizeof a->namespace_page.guid) ==
               0 &&
           a->namespace_page.blocks == b->namespace_page.blocks && a->block_size == b->block_size &&
           a->max_transfer == b->max_transfer;
}

static void recover(struct disk *disk)
{
    const struct controller_facts before = disk->facts;
    note("lost the controller: %s", last_failure());
    close_or_give_up(disk);
    outwait_old_controller(disk);
    connect_patiently(disk);
    if (!is_same_namespace(&before, &disk->facts)) {
        die(EXIT_FAILURE, "the target came back with another namespace");
    }
    note("connected to controller %u; reissuing %u commands", disk->facts.page.controller_id,
         disk->outstanding_count);
    disk->issued = 0;
    disk->recoveries++;
}

void disk_open(struct disk *disk, const struct settings *settings)
{
    *disk = (struct disk){.association.settings = settings, .progress_ms = now_ms()};
    connect_patiently(disk);
}

void disk_close(struct disk *disk)
{
    if (!controller_shut_down(&disk->association)) {
        note("the controller did not shut down: %s", last_failure());
    }
    association_close(&disk->association);
}

unsigned disk_depth(const struct disk *disk)
{
    return disk->facts.io_queues * (disk->facts.queue_size - 1U);
}

void disk_submit(struct disk *disk, struct request *request)
{
    assert(disk->outstanding_count < MAX_OUTSTANDING);
    if (disk->outstanding_count == 0) {
        disk->progress_ms = now_ms();
    }
    request->command.namespace_id = NAMESPACE_ID;
    disk->outstanding[disk->outstanding_count++] = request;
}

static struct queue *next_queue_with_room(struct disk *disk)
{
    for (int i = 0; i < disk->facts.io_queues; i++) {
        disk->last_queue = disk->last_queue % disk->facts.io_queues + 1;
        if (queue_has_room(&disk->association.queues[disk->last_queue])) {
            return &disk->association.queues[disk->last_queue];
        }
    }
    return NULL;
}

static bool issue_waiting_requests(struct disk *disk)
{
    struct queue *queue = NULL;
    while (disk->issued < disk->outstanding_count && (queue = next_queue_with_room(disk))) {
        if (!queue_submit(queue, disk->outstanding[disk->issued++])) {
            return false;
        }
    }
    return true;
}

static void retire(struct disk *disk, const struct request *request)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < disk->outstanding_count; i++) {
        if (disk->outstanding[i] != request) {
            disk->outstanding[kept++] = disk->outstanding[i];
        }
    }
    disk->outstanding_count = kept;
    disk->issued--;
    disk->progress_ms = now_ms();
}

struct request *disk_await(struct disk *disk)
{
    while (disk->outstanding_count > 0) {
        struct request *finished = issue_waiting_requests(disk)
                                       ? association_await(&disk->association, give_up_ms(disk))
                                       : NULL;
        if (finished != NULL) {
            retire(disk, finished);
            return finished;
        }
        recover(disk);
    }
    return NULL;
}
