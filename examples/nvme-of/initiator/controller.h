/* Bringing a controller up, and shutting it down. A command that it refuses ends the program;
 * otherwise, calls that return false have called `fail`. */
#pragma once

#include "../common/identity.h"
#include "association.h"

/* What the controller said of itself and of the namespace, and what follows from that. */
struct controller_facts {
    struct nvme_controller_page page;
    struct nvme_namespace_page namespace_page;
    uint32_t block_size;
    uint32_t max_transfer;
    uint32_t in_capsule_size;
    uint16_t io_queues;
    uint16_t queue_size;
};

/* For a closed association. */
bool controller_start(struct association *association, struct controller_facts *facts);
/* For an association with no request outstanding. */
bool controller_shut_down(struct association *association);
