/* The host's half of the rdma_cm handshake. Calls that return false have called `fail`. */
#pragma once

#include "../common/binding.h"
#include "../common/endpoint.h"

/* Gives the endpoint an id, and a route to the target. */
bool connection_resolve(struct endpoint *endpoint, struct rdma_event_channel *events,
                        const struct sockaddr_storage *target);
/* Ends the program if the target would reject the request however often it came. */
bool connection_establish(struct endpoint *endpoint, const struct nvme_rdma_request *request);
