#include "association.h"

#include "../common/program.h"

#include <poll.h>
#include <sys/param.h>

bool association_add_queue(struct association *association, struct queue shape)
{
    struct queue *queue = &association->queues[association->queue_count];
    *queue = shape;
    queue->id = association->queue_count++;
    return queue_open(queue, &association->settings->target);
}

void association_close(struct association *association)
{
    while (association->queue_count > 0) {
        queue_close(&association->queues[--association->queue_count]);
    }
    *association = (struct association){.settings = association->settings};
}

/* When the next Keep Alive is to be sent, or when the one that is out counts as lost. */
static int64_t keep_alive_due_ms(const struct association *association)
{
    const uint32_t timeout_ms = association->settings->keep_alive_ms;
    if (!association->keeping_alive) {
        return INT64_MAX;
    }
    return association->keep_alive_sent_ms +
           (association->keep_alive_is_out ? timeout_ms : timeout_ms / 2);
}

static bool keep_alive(struct association *association)
{
    if (now_ms() < keep_alive_due_ms(association)) {
        return true;
    }
    if (association->keep_alive_is_out) {
        return fail("keep-alive timeout");
    }
    association->keep_alive = (struct request){.command.opcode = NVME_KEEP_ALIVE};
    association->keep_alive_is_out = true;
    association->keep_alive_sent_ms = now_ms();
    return queue_submit(&association->queues[0], &association->keep_alive);
}

/* The queues take turns, so that a busy one cannot hide the others' answers. */
static enum poll_result reap_any(struct association *association, struct request **finished)
{
    enum poll_result found = POLL_NOTHING;
    for (int i = 0; i < association->queue_count && found == POLL_NOTHING; i++) {
        association->next_to_reap = (association->next_to_reap + 1) % association->queue_count;
        found = queue_reap(&association->queues[association->next_to_reap], finished);
    }
    return found;
}

static bool sleep_until(const struct association *association, int64_t wake_ms)
{
    const int count = association->queue_count;
    struct pollfd sources[2 * (1 + MAX_IO_QUEUES)];
    for (int i = 0; i < count; i++) {
        sources[i] = (struct pollfd){association->queues[i].events->fd, POLLIN, 0};
        sources[count + i] =
            (struct pollfd){association->queues[i].endpoint.channel->fd, POLLIN, 0};
    }
    poll(sources, 2 * count, ms_until(wake_ms));
    for (int i = 0; i < count; i++) {
        if (sources[i].revents != 0) {
            return fail("the target disconnected");
        }
    }
    return true;
}

struct request *association_await(struct association *association, int64_t deadline_ms)
{
    bool alive = true;
    while (alive && keep_alive(association)) {
        struct request *finished = NULL;
        if (reap_any(association, &finished) == POLL_FAILED) {
            return NULL;
        }
        if (finished == &association->keep_alive) {
            association->keep_alive_is_out = false;
            alive = finished->response.status == NVME_SUCCESS || fail("Keep Alive was refused");
        } else if (finished != NULL) {
            return finished;
        } else if (now_ms() >= deadline_ms) {
            alive = fail("a command timed out");
        } else {
            alive = sleep_until(association, MIN(deadline_ms, keep_alive_due_ms(association)));
        }
    }
    return NULL;
}
