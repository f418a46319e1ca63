/* Joining and leaving. */
#include "live/fabric/control.h"
#include "sharp/health.h"
#include "sharp/meeting.h"
#include "sharp/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

int vb_locate_member(struct vb_placement *placement, const char *name, uint32_t *adapter)
{
    struct vb_error error;
    return vb_placement_from_environment(placement, &error)
               ? vb_find_reducing_adapter(placement, name, adapter)
               : vb_refuse(ENODEV, "%s", error.message);
}

VB_EXPORT int vb_sharp_probe(const char *adapter)
{
    struct vb_placement placement = {.fabric = NULL};
    const int result = vb_locate_member(&placement, adapter, &(uint32_t){0});
    if (placement.fabric != NULL) {
        vb_fabric_close(placement.fabric);
    }
    return result;
}

static int map_counters(struct vb_sharp_group *group)
{
    const struct vb_request request = {.kind = VB_REQUEST_OBSERVE};
    struct vb_reply reply;
    int file = -1;
    const bool is_mapped = vb_control_ask(group->placement.folder, request, &reply, &file) &&
                           (group->arena = vb_arena_map(file)) != NULL;
    const int result =
        is_mapped ? 0 : vb_refuse(errno, "cannot reach the ports' counters: %s", strerror(errno));
    if (file >= 0) {
        close(file);
    }
    return result;
}

static int map_board(struct vb_sharp_group *group)
{
    const size_t edges = group->size + group->graph.node_count - group->graph.adapter_count;
    const size_t merges_at = sizeof(struct vb_board) + group->size * sizeof(struct vb_seat);
    const size_t ups_at = merges_at + group->size * sizeof(struct vb_merge);
    const size_t stages_at = vb_round_up(ups_at + edges * sizeof(uint32_t), VB_CACHE_LINE);
    group->board_bytes = stages_at + VB_STAGES * vb_stage_bytes(group->size);
    char *start = group->file < 0 || (group->rank == 0 &&
                                      ftruncate(group->file, (off_t)group->board_bytes) != 0)
                      ? NULL
                      : vb_arena_map_range(group->file, 0, group->board_bytes);
    if (start == NULL) {
        return vb_refuse(errno, "cannot map the group's memory: %s", strerror(errno));
    }
    group->board = (struct vb_board *)start;
    group->merges = (struct vb_merge *)(start + merges_at);
    group->ups = (uint32_t *)(start + ups_at);
    group->stages = start + stages_at;
    return 0;
}

static uint32_t first_empty_seat(const struct vb_sharp_group *group)
{
    uint32_t rank = 0;
    while (rank < group->size && group->board->seats[rank].adapter != 0) {
        rank++;
    }
    return rank;
}

static bool is_gathering(const struct vb_sharp_group *group)
{
    return group->board->edges == 0 && !vb_group_is_broken(group);
}

static void watch_gathering(struct vb_sharp_group *group)
{
    const uint64_t now_ns = vb_now_ns();
    const uint32_t lost = vb_find_lost_member(group, now_ns);
    if (!is_gathering(group)) {
        return;
    }
    if (lost != VB_NONE) {
        vb_group_break(group, VB_BROKEN_BY_LOSS, lost);
    } else if (now_ns - group->moved_ns >= group->timeout_ns) {
        vb_group_break(group, VB_BROKEN_BY_DELAY, first_empty_seat(group) % group->size);
    }
}

static int gather(struct vb_sharp_group *group, struct vb_meeting *meeting, uint32_t adapter)
{
    group->file = memfd_create("verbena-sharp", MFD_CLOEXEC);
    int result = map_board(group);
    result = result != 0 ? result : vb_take_seat(group, adapter);
    result = result != 0 ? result : vb_meeting_open(meeting);
    while (result == 0 && is_gathering(group) && first_empty_seat(group) < group->size) {
        watch_gathering(group);
        result = vb_meeting_serve(meeting, group->file);
    }
    /* First, since a member that has its tree may at once use the name again. */
    vb_meeting_close(meeting);
    return result == 0 && is_gathering(group) ? vb_tree_form(group) : result;
}

static int attend(struct vb_sharp_group *group, const struct vb_meeting *meeting, uint32_t adapter)
{
    int result = vb_meeting_attend(meeting, group->timeout_ns, &group->file);
    result = result != 0 ? result : map_board(group);
    result = result != 0 ? result : vb_take_seat(group, adapter);
    while (result == 0 && is_gathering(group)) {
        const uint32_t heard = vb_bell_listen(group->board);
        watch_gathering(group);
        if (is_gathering(group)) {
            vb_bell_sleep(group->board, heard, VB_WATCH_NS);
        }
    }
    return result;
}

static int enter(struct vb_sharp_group *group, const char *name, const char *adapter_name)
{
    uint32_t adapter = 0;
    int result = vb_locate_member(&group->placement, adapter_name, &adapter);
    result = result != 0 ? result : map_counters(group);
    if (result != 0) {
        return result;
    }
    group->graph = vb_fabric_graph(group->placement.fabric);
    group->epoch = group->placement.fabric->epoch - 1;
    struct vb_meeting meeting = {group->placement.folder, name, group->size, -1};
    result = group->rank == 0 ? gather(group, &meeting, adapter) : attend(group, &meeting, adapter);
    /* What breaks a group that has its tree is for the operations to report. */
    return result != 0 || group->board->edges != 0 ? result : vb_group_verdict(group);
}

VB_EXPORT int vb_sharp_join(const char *name, uint32_t rank, uint32_t size, const char *adapter,
                            int64_t timeout_us, struct vb_sharp_group **group)
{
    const size_t length = name != NULL ? strspn(name, NAME_LETTERS) : 0;
    if (length == 0 || length > VB_SHARP_MAX_NAME || name[length] != '\0') {
        return vb_refuse(EINVAL, "a group's name is 1 to %d letters, digits, '-', '_' and '.'",
                         VB_SHARP_MAX_NAME);
    }
    if (size == 0 || size > VB_SHARP_MAX_MEMBERS) {
        return vb_refuse(EINVAL, "a group has 1 to %d members, and not %u", VB_SHARP_MAX_MEMBERS,
                         size);
    }
    if (rank >= size) {
        return vb_refuse(EINVAL, "a group of %u has no rank %u", size, rank);
    }
    struct vb_sharp_group *made = malloc(sizeof *made);
    if (made == NULL) {
        return vb_refuse(ENOMEM, "there is no memory for a group");
    }
    *made = (struct vb_sharp_group){.rank = rank,
                                    .size = size,
                                    .file = -1,
                                    .timeout_ns = vb_span_ns(timeout_us),
                                    .moved_ns = vb_now_ns(),
                                    .watched_rank = rank};
    const int result = enter(made, name, adapter);
    if (result == 0) {
        *group = made;
    } else {
        vb_sharp_leave(made);
    }
    return result;
}

VB_EXPORT void vb_sharp_set_timeout(struct vb_sharp_group *group, int64_t timeout_us)
{
    group->timeout_ns = vb_span_ns(timeout_us);
}

VB_EXPORT void vb_sharp_leave(struct vb_sharp_group *group)
{
    if (group == NULL) {
        return;
    }
    if (group->board != NULL) {
        munmap(group->board, group->board_bytes);
    }
    if (group->file >= 0) {
        close(group->file);
    }
    if (group->arena != NULL) {
        munmap(group->arena, sizeof *group->arena);
    }
    if (group->placement.fabric != NULL) {
        vb_fabric_close(group->placement.fabric);
    }
    free(group);
}
