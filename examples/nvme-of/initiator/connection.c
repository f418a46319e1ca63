#include "connection.h"

#include "../common/program.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    RESOLVE_TIMEOUT_MS = 500,
    EVENT_TIMEOUT_MS = 5000,
    TRANSPORT_RETRIES = 7,
    RETRY_FOR_EVER = 7,
    REJECTED_BY_PROGRAM = 28, /* InfiniBand's "consumer reject". */
};

static bool explain_rejection(const struct rdma_cm_event *event)
{
    struct nvme_rdma_reject rejection = {0};
    if (event->status == REJECTED_BY_PROGRAM &&
        event->param.conn.private_data_len >= sizeof rejection) {
        memcpy(&rejection, event->param.conn.private_data, sizeof rejection);
    }
    switch (rejection.status) {
    case NVME_RDMA_ACCEPTABLE:
        return fail("no target is listening");
    case NVME_RDMA_NO_RESOURCES:
        return fail("the target is out of resources");
    default:
        die(EXIT_FAILURE, "the target rejected the connection with status %u", rejection.status);
    }
}

static bool await_event(struct rdma_event_channel *events, enum rdma_cm_event_type wanted)
{
    struct pollfd source = {events->fd, POLLIN, 0};
    struct rdma_cm_event *event = NULL;
    if (poll(&source, 1, EVENT_TIMEOUT_MS) != 1 || rdma_get_cm_event(events, &event) != 0) {
        return fail("the target does not answer");
    }
    const bool arrived = event->event == wanted;
    if (event->event == RDMA_CM_EVENT_REJECTED) {
        explain_rejection(event);
    } else if (!arrived) {
        fail("%s", rdma_event_str(event->event));
    }
    rdma_ack_cm_event(event);
    return arrived;
}

bool connection_resolve(struct endpoint *endpoint, struct rdma_event_channel *events,
                        const struct sockaddr_storage *target)
{
    if (rdma_create_id(events, &endpoint->id, NULL, RDMA_PS_TCP) != 0) {
        return fail_with_errno("rdma_create_id");
    }
    if (rdma_resolve_addr(endpoint->id, NULL, (struct sockaddr *)target, RESOLVE_TIMEOUT_MS) != 0) {
        return fail_with_errno("rdma_resolve_addr");
    }
    if (!await_event(events, RDMA_CM_EVENT_ADDR_RESOLVED)) {
        return false;
    }
    if (rdma_resolve_route(endpoint->id, RESOLVE_TIMEOUT_MS) != 0) {
        return fail_with_errno("rdma_resolve_route");
    }
    return await_event(events, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

bool connection_establish(struct endpoint *endpoint, const struct nvme_rdma_request *request)
{
    struct ibv_device_attr device;
    errno = ibv_query_device(endpoint->id->verbs, &device);
    if (errno != 0) {
        return fail_with_errno("ibv_query_device");
    }
    /* Only the target reads, so the host's own depth stays zero. */
    struct rdma_conn_param terms = {
        .private_data = request,
        .private_data_len = sizeof *request,
        .responder_resources = MIN(device.max_qp_rd_atom, UINT8_MAX),
        .flow_control = 1,
        .retry_count = TRANSPORT_RETRIES,
        .rnr_retry_count = RETRY_FOR_EVER,
    };
    if (rdma_connect(endpoint->id, &terms) != 0) {
        return fail_with_errno("rdma_connect");
    }
    return await_event(endpoint->id->channel, RDMA_CM_EVENT_ESTABLISHED);
}
