#include "daemon/members.h"

#include "live/shared/reclaim.h"

#include <errno.h>
#include <unistd.h>

int vb_members_admit(struct vb_members *members, uint32_t host, int *memory, uint32_t *process)
{
    struct vb_editor *editor = members->editor;
    uint32_t slot = 0;
    while (slot < VB_PROCESS_SLOTS && members->slots[slot].id != 0) {
        slot++;
    }
    if (slot == VB_PROCESS_SLOTS) {
        return EUSERS;
    }
    editor->process_slots = (uint32_t)vb_max(editor->process_slots, slot + 1);
    members->joins = members->joins % (UINT32_MAX >> VB_PROCESS_SLOT_BITS) + 1;
    *process = members->joins << VB_PROCESS_SLOT_BITS | slot;
    members->slots[slot] = (struct vb_member_slot){*process, true, *memory};
    *memory = -1;

    struct vb_process_record *record = &editor->arena->processes[slot];
    record->host = host;
    atomic_store(&record->life, 0);
    atomic_store(&record->attention, 0);
    atomic_store(&record->id, *process);
    return 0;
}

void vb_members_dismiss(struct vb_members *members, uint32_t process)
{
    struct vb_member_slot *member = &members->slots[vb_process_slot(process)];
    if (member->memory >= 0) {
        close(member->memory);
    }
    member->present = false;
    vb_reclaim_process(members->editor->arena, members->editor->fabric, members->arena_file,
                       process);
    vb_members_tidy(members);
    vb_editor_alert(members->editor, VB_ATTEND_DEATH);
}

void vb_members_tidy(struct vb_members *members)
{
    for (uint32_t slot = 0; slot < members->editor->process_slots; slot++) {
        struct vb_member_slot *member = &members->slots[slot];
        if (member->id != 0 && !member->present &&
            !vb_process_has_visitors(members->editor->arena, member->id)) {
            vb_arena_discard(members->arena_file, vb_area_offset(member->id), VB_AREA_BYTES);
            member->id = 0;
        }
    }
}

int vb_members_memory(const struct vb_members *members, uint32_t process)
{
    const struct vb_member_slot *member = &members->slots[vb_process_slot(process)];
    return member->id == process && member->present ? member->memory : -1;
}

uint32_t vb_members_count(const struct vb_members *members)
{
    uint32_t count = 0;
    for (uint32_t slot = 0; slot < members->editor->process_slots; slot++) {
        count += members->slots[slot].present;
    }
    return count;
}
