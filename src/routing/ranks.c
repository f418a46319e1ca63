#include "routing/ranks.h"

#include <string.h>

/* A spine with a storage or management host on it is still no leaf. */
static bool is_leaf(const struct vb_mesh *mesh, uint32_t column)
{
    for (uint32_t link = mesh->first[column]; link < mesh->first[column + 1]; link++) {
        if (mesh->hosts[mesh->sorted.to[link]] > mesh->hosts[column]) {
            return false;
        }
    }
    return mesh->hosts[column] > 0;
}

/* A breadth-first search, with `order` as its queue and each switch's distance in `height`. */
struct search {
    const struct vb_mesh *mesh;
    struct vb_ranks *ranks;
    uint32_t queued;
    uint32_t done;
};

static struct search begin(const struct vb_mesh *mesh, struct vb_ranks *ranks)
{
    memset(ranks->height, 0xff, mesh->count * sizeof *ranks->height);
    return (struct search){.mesh = mesh, .ranks = ranks};
}

static void reach(struct search *search, uint32_t column, uint32_t distance)
{
    if (search->ranks->height[column] == VB_NONE) {
        search->ranks->height[column] = distance;
        search->ranks->order[search->queued++] = column;
    }
}

static void spread(struct search *search)
{
    const struct vb_mesh *mesh = search->mesh;
    for (; search->done < search->queued; search->done++) {
        const uint32_t column = search->ranks->order[search->done];
        for (uint32_t link = mesh->first[column]; link < mesh->first[column + 1]; link++) {
            reach(search, mesh->sorted.to[link], search->ranks->height[column] + 1);
        }
    }
}

static void reach_the_rest(struct search *search)
{
    for (uint32_t column = 0; column < search->mesh->count; column++) {
        spread(search);
        reach(search, column, 0);
    }
}

static void find_tiers(const struct vb_mesh *mesh, struct vb_ranks *ranks)
{
    struct search search = begin(mesh, ranks);
    for (uint32_t column = 0; column < mesh->count; column++) {
        if (is_leaf(mesh, column)) {
            reach(&search, column, 0);
        }
    }
    reach_the_rest(&search);
}

static void set_heights(const struct vb_mesh *mesh, struct vb_ranks *ranks)
{
    for (uint32_t place = 0; place < mesh->count; place++) {
        ranks->height[ranks->order[place]] = mesh->count - place;
    }
}

void vb_rank_from_leaves(const struct vb_mesh *mesh, struct vb_ranks *ranks)
{
    find_tiers(mesh, ranks);
    for (uint32_t place = 0; place < mesh->count / 2; place++) {
        const uint32_t low = ranks->order[place];
        ranks->order[place] = ranks->order[mesh->count - 1 - place];
        ranks->order[mesh->count - 1 - place] = low;
    }
    set_heights(mesh, ranks);
}

/* Under a spine as the root, the other spines would hang below the leaves and carry nothing. Under
 * a leaf, all of them lie between it and the other leaves. */
void vb_rank_from_root(const struct vb_mesh *mesh, struct vb_ranks *ranks)
{
    struct search search = begin(mesh, ranks);
    for (uint32_t column = 0; column < mesh->count; column++) {
        if (is_leaf(mesh, column)) {
            reach(&search, column, 0);
            spread(&search);
        }
    }
    reach_the_rest(&search);
    set_heights(mesh, ranks);
}

void vb_rank_divisors(const struct vb_mesh *mesh, struct vb_ranks *scratch, uint32_t *divisors)
{
    find_tiers(mesh, scratch);
    const uint32_t *tier = scratch->height;
    uint64_t hosts = 0;
    for (uint32_t column = 0; column < mesh->count; column++) {
        divisors[column] = tier[column] == 0;
        hosts += mesh->hosts[column];
    }
    for (uint32_t place = 0; place < mesh->count; place++) {
        const uint32_t column = scratch->order[place];
        const uint32_t first = mesh->first[column];
        const uint32_t end = mesh->first[column + 1];
        const uint32_t *to = mesh->sorted.to;
        uint64_t ways = 0;
        for (uint32_t link = first; link < end; link++) {
            if (tier[to[link]] == tier[column]) {
                divisors[column] = 0;
            }
            ways += tier[to[link]] > tier[column] && (link == first || to[link] != to[link - 1]);
        }
        ways = vb_min(ways * divisors[column], hosts);
        for (uint32_t link = first; link < end; link++) {
            if (tier[to[link]] > tier[column]) {
                divisors[to[link]] = (uint32_t)vb_max(divisors[to[link]], ways);
            }
        }
    }
}
