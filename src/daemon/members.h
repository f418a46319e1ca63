/* The processes that have joined a fabric. */
#pragma once

#include "daemon/editor.h"

struct vb_member_slot {
    uint32_t id;  /* 0: the slot is free. */
    bool present; /* Otherwise the process has gone, but a visitor is still in its memory. */
    int memory;
};

struct vb_members {
    struct vb_editor *editor;
    int arena_file;
    uint32_t joins;
    struct vb_member_slot slots[VB_PROCESS_SLOTS];
};

/* Gives 0 or an errno value. Takes over `*memory`, the process's /proc/self/mem, on success. */
int vb_members_admit(struct vb_members *members, uint32_t host, int *memory, uint32_t *process);
void vb_members_dismiss(struct vb_members *members, uint32_t process);
/* Frees the slots of those that have gone and are no longer visited. */
void vb_members_tidy(struct vb_members *members);

/* A process's /proc/self/mem, or -1. */
int vb_members_memory(const struct vb_members *members, uint32_t process);
uint32_t vb_members_count(const struct vb_members *members);
