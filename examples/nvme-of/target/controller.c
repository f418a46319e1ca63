#include "controller.h"

#include "../common/program.h"

#include <stdlib.h>

enum {
    LAST_CONTROLLER_ID = 0xffef
};

void controller_create(struct queue *admin, const struct nvme_connect_data *host,
                       uint32_t keep_alive_ms)
{
    struct subsystem *subsystem = admin->subsystem;
    do {
        subsystem->last_controller_id = subsystem->last_controller_id % LAST_CONTROLLER_ID + 1;
    } while (controller_find(subsystem, subsystem->last_controller_id) != NULL);

    struct controller *controller = allocate(1, sizeof *controller);
    *controller = (struct controller){
        .id = subsystem->last_controller_id,
        .host = *host,
        .io_queue_limit = MAX_IO_QUEUES,
        .keep_alive_ms = keep_alive_ms,
        .queues = {admin},
    };
    admin->controller = controller;
    controller_restart_timer(controller);
    note("controller %u began", controller->id);
}

struct controller *controller_find(const struct subsystem *subsystem, uint16_t id)
{
    for (int i = 0; i < MAX_CONNECTIONS; i++) {
        const struct queue *queue = subsystem->queues[i];
        if (queue != NULL && queue->controller != NULL && queue->controller->id == id) {
            return queue->controller;
        }
    }
    return NULL;
}

void controller_restart_timer(struct controller *controller)
{
    controller->deadline_ms =
        now_ms() + nvme_round_keep_alive(controller->keep_alive_ms, KEEP_ALIVE_STEP);
}

bool controller_is_ready(const struct controller *controller)
{
    return controller->state == NVME_READY;
}

bool controller_has_io_queues(const struct controller *controller)
{
    for (int id = 1; id <= MAX_IO_QUEUES; id++) {
        if (controller->queues[id] != NULL) {
            return true;
        }
    }
    return false;
}

static void end_queue(struct queue *queue)
{
    queue->controller = NULL;
    queue->ended = true;
}

void controller_end_io_queues(struct controller *controller)
{
    for (int id = 1; id <= MAX_IO_QUEUES; id++) {
        if (controller->queues[id] != NULL) {
            end_queue(controller->queues[id]);
            controller->queues[id] = NULL;
        }
    }
}

void association_end(struct queue *queue, const char *reason)
{
    struct controller *controller = queue->controller;
    if (controller == NULL) {
        end_queue(queue);
        return;
    }
    note("controller %u ended: %s", controller->id,
         controller->state & NVME_SHUTDOWN_COMPLETE ? "shut down" : reason);
    controller_end_io_queues(controller);
    end_queue(controller->queues[0]);
    free(controller);
}

int64_t association_deadline_ms(const struct queue *queue)
{
    return queue->controller != NULL ? queue->controller->deadline_ms : queue->connect_deadline_ms;
}

bool association_check(struct queue *queue)
{
    if (now_ms() >= association_deadline_ms(queue)) {
        association_end(queue, "keep-alive timeout");
    }
    return !queue->ended;
}
