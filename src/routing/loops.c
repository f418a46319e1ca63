#include "routing/loops.h"

#include <stdlib.h>
#include <string.h>

enum {
    PORT_NUMBERS = 256
};

enum visit {
    UNSEEN,
    ON_PATH,
    CLEARED,
};

struct channel {
    uint64_t waits_for[PORT_NUMBERS / 64]; /* Port numbers on the switch beyond. */
    uint16_t next_number;                  /* Where the search goes on. */
    uint8_t visit;
};

struct vb_dependencies {
    const struct vb_mesh *mesh;
    struct channel *channels; /* By the port that sends. */
    uint32_t *path;
    /* What the mesh knows too, packed so that adding a row stays in the cache. */
    uint32_t *beyond;      /* By port: the column at the cable's other end, or VB_NONE. */
    uint32_t *first_ports; /* By column. */
    uint8_t *port_counts;
    uint32_t *onward; /* By column, for the row in hand: the port that leads to another switch. */
    bool *followed;
};

struct vb_dependencies *vb_dependencies_new(const struct vb_mesh *mesh)
{
    struct vb_dependencies *dependencies = malloc(sizeof *dependencies);
    if (dependencies == NULL) {
        return NULL;
    }
    *dependencies = (struct vb_dependencies){
        .mesh = mesh,
        .channels = calloc(mesh->graph.port_count + 1, sizeof(struct channel)),
        .path = calloc(mesh->graph.port_count + 1, sizeof(uint32_t)),
        .beyond = calloc(mesh->graph.port_count + 1, sizeof(uint32_t)),
        .first_ports = calloc(mesh->count + 1, sizeof(uint32_t)),
        .port_counts = calloc(mesh->count + 1, 1),
        .onward = calloc(mesh->count + 1, sizeof(uint32_t)),
        .followed = calloc(mesh->count + 1, sizeof(bool)),
    };
    if (!dependencies->channels || !dependencies->path || !dependencies->beyond ||
        !dependencies->first_ports || !dependencies->port_counts || !dependencies->onward ||
        !dependencies->followed) {
        vb_dependencies_free(dependencies);
        return NULL;
    }
    for (uint32_t port = 0; port < mesh->graph.port_count; port++) {
        dependencies->beyond[port] = vb_mesh_column_beyond(mesh, port);
    }
    for (uint32_t column = 0; column < mesh->count; column++) {
        dependencies->first_ports[column] = vb_mesh_port(mesh, column, 0);
        dependencies->port_counts[column] = mesh->graph.nodes[mesh->nodes[column]].port_count;
    }
    return dependencies;
}

void vb_dependencies_free(struct vb_dependencies *dependencies)
{
    if (dependencies != NULL) {
        free(dependencies->channels);
        free(dependencies->path);
        free(dependencies->beyond);
        free(dependencies->first_ports);
        free(dependencies->port_counts);
        free(dependencies->onward);
        free(dependencies->followed);
        free(dependencies);
    }
}

void vb_dependencies_add(struct vb_dependencies *dependencies, const uint8_t *row)
{
    const struct vb_dependencies own = *dependencies;
    const uint32_t count = own.mesh->count;
    for (uint32_t column = 0; column < count; column++) {
        const uint32_t port = own.first_ports[column] + row[column];
        own.onward[column] =
            row[column] <= own.port_counts[column] && own.beyond[port] != VB_NONE ? port : VB_NONE;
    }
    memset(own.followed, 0, count);
    for (uint32_t source = 0; source < count; source++) {
        uint32_t column = source;
        uint32_t port = own.mesh->hosts[source] > 0 ? own.onward[source] : VB_NONE;
        while (port != VB_NONE && !own.followed[column]) {
            struct channel *channel = &own.channels[port];
            own.followed[column] = true;
            column = own.beyond[port];
            port = own.onward[column];
            if (port != VB_NONE) {
                channel->waits_for[row[column] / 64] |= UINT64_C(1) << row[column] % 64;
            }
        }
    }
}

static uint32_t next_awaited(struct vb_dependencies *dependencies, uint32_t port)
{
    struct channel *channel = &dependencies->channels[port];
    while (channel->next_number < PORT_NUMBERS) {
        const uint32_t number = channel->next_number++;
        if ((channel->waits_for[number / 64] >> number % 64 & 1) != 0) {
            const struct vb_mesh *mesh = dependencies->mesh;
            return vb_mesh_port(mesh, vb_mesh_column_beyond(mesh, port), (uint8_t)number);
        }
    }
    return VB_NONE;
}

static uint32_t search_from(struct vb_dependencies *dependencies, uint32_t start,
                            const uint32_t **ports)
{
    struct channel *channels = dependencies->channels;
    uint32_t *path = dependencies->path;
    uint32_t depth = 0;
    path[depth++] = start;
    channels[start].visit = ON_PATH;
    while (depth > 0) {
        const uint32_t next = next_awaited(dependencies, path[depth - 1]);
        if (next == VB_NONE) {
            channels[path[--depth]].visit = CLEARED;
        } else if (channels[next].visit == UNSEEN) {
            channels[next].visit = ON_PATH;
            path[depth++] = next;
        } else if (channels[next].visit == ON_PATH) {
            uint32_t first = 0;
            while (path[first] != next) {
                first++;
            }
            *ports = path + first;
            return depth - first;
        }
    }
    return 0;
}

uint32_t vb_dependencies_find_loop(struct vb_dependencies *dependencies, const uint32_t **ports)
{
    const uint32_t count = dependencies->mesh->graph.port_count;
    for (uint32_t port = 0; port < count; port++) {
        dependencies->channels[port].visit = UNSEEN;
        dependencies->channels[port].next_number = 0;
    }
    uint32_t length = 0;
    for (uint32_t port = 0; length == 0 && port < count; port++) {
        if (dependencies->channels[port].visit == UNSEEN) {
            length = search_from(dependencies, port, ports);
        }
    }
    return length;
}
