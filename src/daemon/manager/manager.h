/* The built-in subnet manager, which on Ethernet stands in for the switches' routing protocol. It
 * reads and edits the fabric's state directly, and sends no management packets. */
#pragma once

#include "daemon/editor.h"
#include "daemon/loop.h"
#include "routing/tables.h"
#include "routing/tree.h"

struct vb_lid_range {
    uint16_t base; /* 0 for a port that gets none. */
    uint8_t lmc;
};

struct vb_manager {
    /* The caller fills these, and leaves the rest zero. */
    struct vb_loop *loop;
    struct vb_editor *editor;
    const struct vb_partitions *partitions;
    void (*swept)(struct vb_manager *manager); /* Called after each sweep but the first, if set. */

    struct vb_graph graph;
    struct vb_link_observer observer;
    struct vb_timer timer; /* Set while a sweep is due. */
    struct vb_tables *tables;
    struct vb_lid_range *lids; /* By port state. A port keeps its LIDs for the fabric's life. */
    uint32_t linear_top;
    uint32_t *masters; /* By port: the end port whose manager is in charge of it, or VB_NONE. */
    uint32_t *queue;
    bool *link_up; /* By port. */
    uint8_t *row;  /* By column. */
    uint64_t sweeps;
    uint64_t moved_entries; /* Of the forwarding tables, in the last sweep. */
};

/* Returns with the ports active. It sweeps again whenever a link goes up or down. Whether or not it
 * succeeds, vb_manager_stop frees what it took. */
bool vb_manager_start(struct vb_manager *manager, struct vb_error *error);
void vb_manager_stop(struct vb_manager *manager);

/* Rewrites one subnet's tree for `mlid`, over the links of the last sweep; no members clear it.
 * Members may be virtual functions, and may be down. False when memory runs out. */
bool vb_manager_route_group(struct vb_manager *manager, uint8_t subnet, uint16_t mlid,
                            const struct vb_tree_member *members, uint32_t count);

/* Of the paths in the partition that `pkey` names. */
uint8_t vb_service_level_of(const struct vb_partitions *partitions, uint16_t pkey);
