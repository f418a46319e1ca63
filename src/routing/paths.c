#include "routing/paths.h"

#include <string.h>

static bool is_above(const struct vb_paths *paths, uint32_t upper, uint32_t lower)
{
    return paths->ranks->height[upper] > paths->ranks->height[lower];
}

/* Widens the search from the queue's switches: upward only, or without ranks in every direction. */
static uint32_t spread(struct vb_paths *paths, uint32_t queued)
{
    const struct vb_mesh *mesh = paths->mesh;
    for (uint32_t done = 0; done < queued; done++) {
        const uint32_t column = paths->queue[done];
        const struct vb_path own = paths->from[column];
        if (paths->ranks != NULL && own.kind != VB_PATH_DOWN) {
            continue;
        }
        for (uint32_t link = mesh->first[column]; link < mesh->first[column + 1]; link++) {
            const uint32_t to = mesh->sorted.to[link];
            if (paths->from[to].kind == VB_PATH_NONE &&
                (paths->ranks == NULL || is_above(paths, to, column))) {
                paths->from[to] = (struct vb_path){own.hops + 1, own.kind};
                paths->queue[queued++] = to;
            }
        }
    }
    return queued;
}

/* From the top down, so that each switch finds those above it settled. */
static uint32_t climb(struct vb_paths *paths, uint32_t queued)
{
    const struct vb_mesh *mesh = paths->mesh;
    for (uint32_t place = 0; place < mesh->count; place++) {
        const uint32_t column = paths->ranks->order[place];
        if (paths->from[column].kind != VB_PATH_NONE) {
            continue;
        }
        uint32_t best = VB_NONE;
        for (uint32_t link = mesh->first[column]; link < mesh->first[column + 1]; link++) {
            const uint32_t to = mesh->sorted.to[link];
            if (paths->from[to].kind != VB_PATH_NONE && is_above(paths, to, column)) {
                best = (uint32_t)vb_min(best, paths->from[to].hops);
            }
        }
        if (best != VB_NONE) {
            paths->from[column] = (struct vb_path){best + 1, VB_PATH_UP};
            paths->queue[queued++] = column;
        }
    }
    return queued;
}

static uint32_t kind_before(struct vb_path path)
{
    return (uint32_t)vb_max(path.kind, VB_PATH_UP) + 1;
}

/* Management packets between spines need a way too. Their lane has no credits to run out of. */
static void lead_strays(struct vb_paths *paths, uint32_t queued)
{
    const struct vb_mesh *mesh = paths->mesh;
    for (uint32_t done = 0; done < queued; done++) {
        const uint32_t column = paths->queue[done];
        const struct vb_path way = {paths->from[column].hops + 1, kind_before(paths->from[column])};
        for (uint32_t link = mesh->first[column]; link < mesh->first[column + 1]; link++) {
            struct vb_path *other = &paths->from[mesh->sorted.to[link]];
            if (other->kind == VB_PATH_NONE) {
                *other = way;
                paths->queue[queued++] = mesh->sorted.to[link];
            } else if (other->kind == way.kind && other->hops > way.hops) {
                *other = way;
            }
        }
    }
}

void vb_paths_find(struct vb_paths *paths, uint32_t target)
{
    const struct vb_mesh *mesh = paths->mesh;
    memset(paths->from, 0, mesh->count * sizeof *paths->from);
    uint32_t queued = 0;
    for (uint32_t link = mesh->first[target]; link < mesh->first[target + 1]; link++) {
        const uint32_t to = mesh->sorted.to[link];
        if (paths->from[to].kind == VB_PATH_NONE) {
            const bool down = paths->ranks != NULL && is_above(paths, to, target);
            paths->from[to] = (struct vb_path){1, down ? VB_PATH_DOWN : VB_PATH_UP};
            paths->queue[queued++] = to;
        }
    }
    queued = spread(paths, queued);
    if (paths->ranks != NULL && (queued = climb(paths, queued)) < mesh->count) {
        lead_strays(paths, queued);
    }
}

static bool may_follow(const struct vb_paths *paths, uint32_t column, uint32_t to)
{
    const struct vb_path next = paths->from[to];
    switch (paths->from[column].kind) {
    case VB_PATH_DOWN:
        return next.kind == VB_PATH_DOWN && is_above(paths, column, to);
    case VB_PATH_UP:
        return paths->ranks == NULL || (next.kind < VB_PATH_STRAY && is_above(paths, to, column));
    default:
        return kind_before(next) == paths->from[column].kind;
    }
}

uint32_t vb_paths_next_hops(const struct vb_paths *paths, uint32_t column, uint8_t numbers[256])
{
    const struct vb_mesh *mesh = paths->mesh;
    const uint32_t hops = paths->from[column].hops;
    uint32_t count = 0;
    for (uint32_t link = mesh->first[column]; link < mesh->first[column + 1]; link++) {
        const uint32_t to = mesh->dealt.to[link];
        if (paths->from[to].hops + 1 == hops && may_follow(paths, column, to)) {
            numbers[count++] = mesh->dealt.numbers[link];
        }
    }
    return count;
}
