#include "listener.h"

#include "../common/binding.h"
#include "../common/program.h"
#include "controller.h"
#include "queue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    CONNECT_TIMEOUT_MS = 60 * 1000, /* For a new connection's Connect command. */
    MAX_READS_IN_FLIGHT = 16,
    RETRY_FOR_EVER = 7,
};

struct rdma_cm_id *listener_open(struct subsystem *subsystem, uint16_t port)
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    int ipv6_only = 0;
    struct rdma_cm_id *listener = NULL;
    struct rdma_event_channel *channel = rdma_create_event_channel();
    if (channel == NULL || fcntl(channel->fd, F_SETFL, O_NONBLOCK) != 0 ||
        rdma_create_id(channel, &listener, subsystem, RDMA_PS_TCP) != 0 ||
        rdma_set_option(listener, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &ipv6_only,
                        sizeof ipv6_only) != 0 ||
        rdma_bind_addr(listener, (struct sockaddr *)&address) != 0 ||
        rdma_listen(listener, MAX_CONNECTIONS) != 0) {
        die(EXIT_FAILURE, "cannot listen on RDMA port %u: %s", port, strerror(errno));
    }
    return listener;
}

static enum nvme_rdma_status read_request(const struct rdma_conn_param *offer,
                                          struct nvme_rdma_request *request)
{
    if (offer->private_data_len < sizeof *request) {
        return NVME_RDMA_INVALID_LENGTH;
    }
    memcpy(request, offer->private_data, sizeof *request);
    if (request->format != 0) {
        return NVME_RDMA_INVALID_FORMAT;
    }
    if (request->queue_id > MAX_IO_QUEUES) {
        return NVME_RDMA_INVALID_QUEUE_ID;
    }
    if (request->host_last_send == 0 || request->host_last_send >= MAX_QUEUE_SIZE) {
        return NVME_RDMA_INVALID_HSQSIZE;
    }
    if (request->host_receives < request->host_last_send) { /* Too few for a full queue. */
        return NVME_RDMA_INVALID_HRQSIZE;
    }
    /* An event gives the depths as this end sees them. Here, the host would answer no read. */
    return offer->initiator_depth == 0 ? NVME_RDMA_INVALID_IRD : NVME_RDMA_ACCEPTABLE;
}

static bool accept_queue(struct queue *queue, uint8_t host_reads)
{
    const struct nvme_rdma_accept reply = {.controller_receives = queue->size};
    struct rdma_conn_param terms = {
        .private_data = &reply,
        .private_data_len = sizeof reply,
        .initiator_depth = MIN(host_reads, MAX_READS_IN_FLIGHT),
        .rnr_retry_count = RETRY_FOR_EVER,
    };
    return queue_open(queue) &&
           (rdma_accept(queue->endpoint.id, &terms) == 0 || fail_with_errno("rdma_accept"));
}

static struct queue **find_room(struct subsystem *subsystem)
{
    for (int i = 0; i < MAX_CONNECTIONS; i++) {
        if (subsystem->queues[i] == NULL) {
            return &subsystem->queues[i];
        }
    }
    fail("all %d connections are in use", MAX_CONNECTIONS);
    return NULL;
}

static void destroy_queue(struct queue *queue)
{
    endpoint_close(&queue->endpoint);
    free(queue);
}

/* Returns the queue if it was rejected, to be destroyed once the event is acknowledged. */
static struct queue *answer(struct subsystem *subsystem, const struct rdma_cm_event *event)
{
    struct nvme_rdma_request request = {0};
    struct nvme_rdma_reject rejection = {.status = read_request(&event->param.conn, &request)};
    struct queue *queue = allocate(1, sizeof *queue);
    *queue = (struct queue){
        .subsystem = subsystem,
        .endpoint.id = event->id,
        .id = request.queue_id,
        .size = request.host_last_send + 1,
        .connect_deadline_ms = now_ms() + CONNECT_TIMEOUT_MS,
    };
    event->id->context = queue;
    if (rejection.status == NVME_RDMA_ACCEPTABLE) {
        struct queue **room = find_room(subsystem);
        if (room != NULL && accept_queue(queue, event->param.conn.initiator_depth)) {
            *room = queue;
            return NULL;
        }
        note("cannot accept a connection: %s", last_failure());
        rejection.status = NVME_RDMA_NO_RESOURCES;
    }
    rdma_reject(event->id, &rejection, sizeof rejection);
    return queue;
}

void listener_take_event(struct rdma_cm_id *listener)
{
    struct rdma_cm_event *event = NULL;
    struct queue *rejected = NULL;
    if (rdma_get_cm_event(listener->channel, &event) != 0) {
        return;
    }
    if (event->id == listener) {
        die(EXIT_FAILURE, "the listener got %s", rdma_event_str(event->event));
    }
    if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        rejected = answer(listener->context, event);
    } else if (event->event != RDMA_CM_EVENT_ESTABLISHED) {
        association_end(event->id->context, rdma_event_str(event->event));
    }
    rdma_ack_cm_event(event);
    if (rejected != NULL) {
        destroy_queue(rejected);
    }
}

void listener_destroy_ended_queues(struct rdma_cm_id *listener)
{
    struct subsystem *subsystem = listener->context;
    for (int i = 0; i < MAX_CONNECTIONS; i++) {
        if (subsystem->queues[i] != NULL && subsystem->queues[i]->ended) {
            destroy_queue(subsystem->queues[i]);
            subsystem->queues[i] = NULL;
        }
    }
}

void listener_close(struct rdma_cm_id *listener)
{
    struct subsystem *subsystem = listener->context;
    struct rdma_event_channel *channel = listener->channel;
    for (int i = 0; i < MAX_CONNECTIONS; i++) {
        if (subsystem->queues[i] != NULL) {
            association_end(subsystem->queues[i], "the target is stopping");
        }
    }
    listener_destroy_ended_queues(listener);
    rdma_destroy_id(listener);
    rdma_destroy_event_channel(channel);
}
