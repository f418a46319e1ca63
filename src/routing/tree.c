#include "routing/tree.h"

#include <stdlib.h>

struct branch {
    bool reached;
    uint32_t port; /* Of the parent, toward this switch; VB_NONE at the root. */
};

static void grow(const struct vb_mesh *mesh, uint32_t root, uint32_t variant,
                 struct branch *branches, uint32_t *queue)
{
    uint32_t queued = 0;
    queue[queued++] = root;
    branches[root] = (struct branch){true, VB_NONE};
    for (uint32_t done = 0; done < queued; done++) {
        const uint32_t column = queue[done];
        const uint32_t count = mesh->first[column + 1] - mesh->first[column];
        for (uint32_t i = 0; i < count; i++) {
            const uint32_t link = mesh->first[column] + (i + variant) % count;
            const uint32_t to = mesh->dealt.to[link];
            if (!branches[to].reached) {
                branches[to] =
                    (struct branch){true, vb_mesh_port(mesh, column, mesh->dealt.numbers[link])};
                queue[queued++] = to;
            }
        }
    }
}

bool vb_tree_build(const struct vb_mesh *mesh, const struct vb_tree_member *members, size_t count,
                   uint32_t variant, bool *forwards)
{
    const struct vb_port *ports = mesh->graph.ports;
    struct branch *branches = calloc(mesh->count + 1, sizeof *branches);
    uint32_t *queue = calloc(mesh->count + 1, sizeof *queue);
    const bool allocated = branches != NULL && queue != NULL;
    for (size_t i = 0; allocated && i < count; i++) {
        const uint32_t column = vb_mesh_column_beyond(mesh, members[i].port);
        if (column == VB_NONE) {
            continue;
        }
        if (!branches[column].reached) {
            grow(mesh, column, variant, branches, queue);
        }
        forwards[ports[members[i].port].peer] |= members[i].receives;
        for (uint32_t port = branches[column].port; port != VB_NONE && !forwards[port];
             port = branches[mesh->columns[ports[port].node]].port) {
            forwards[port] = true;
            forwards[ports[port].peer] = true;
        }
    }
    free(branches);
    free(queue);
    return allocated;
}
