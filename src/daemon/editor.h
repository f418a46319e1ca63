/* Every change to a running fabric's state. Changes are seen as they are made, but members hear
 * of them together, at the next commit. The daemon commits after each event that it handles. */
#pragma once

#include "base/list.h"
#include "live/shared/arena.h"

/* Told at once when the link of `port` has gone up or down; each end is told of in turn. It should
 * only take note, or set a timer, since more changes may be under way. */
struct vb_link_observer {
    void (*changed)(struct vb_link_observer *observer, uint32_t port);
    struct vb_list link;
};

struct vb_editor {
    struct vb_fabric *fabric;
    struct vb_arena *arena;
    struct vb_list observers; /* Append to it. */
    bool changed;
    /* How much has ever been used of the arena's processes and of the switches' tables. */
    uint32_t process_slots;
    uint32_t linear_rows;
    uint32_t multicast_rows;
};

void vb_editor_init(struct vb_editor *editor, struct vb_fabric *fabric, struct vb_arena *arena);
/* Every edit calls this before it changes anything. */
void vb_edit_begin(struct vb_editor *editor);
/* If anything has changed, raises the epoch and alerts the members. */
void vb_edit_commit(struct vb_editor *editor);
/* Alerts all members; `reasons` is of enum vb_attention. */
void vb_editor_alert(struct vb_editor *editor, uint32_t reasons);

/* What a subnet manager sets. None of these checks that a change is one that the port allows,
 * and each does nothing when the value is the same. */

struct vb_port_addresses {
    uint64_t subnet_prefix;
    uint16_t lid;
    uint16_t sm_lid;
    uint8_t lmc;
    uint8_t sm_sl;
};

void vb_edit_addresses(struct vb_editor *editor, uint32_t port, struct vb_port_addresses addresses);
void vb_edit_logical(struct vb_editor *editor, uint32_t port, enum vb_logical_state logical);
void vb_edit_capabilities(struct vb_editor *editor, uint32_t port, uint32_t capabilities);
void vb_edit_net_sl(struct vb_editor *editor, uint32_t port, uint8_t level);
void vb_edit_reregister(struct vb_editor *editor, uint32_t port);
void vb_edit_pkeys(struct vb_editor *editor, uint32_t port, uint32_t first, const uint16_t *pkeys,
                   uint32_t count);
void vb_edit_lanes(struct vb_editor *editor, uint32_t port, uint8_t data_lanes, uint64_t sl_to_vl);
void vb_edit_mtu(struct vb_editor *editor, uint32_t port, uint8_t mtu);

void vb_edit_linear_top(struct vb_editor *editor, uint32_t node, uint32_t top);
/* One switch's port numbers for `count` LIDs. */
void vb_edit_linear(struct vb_editor *editor, uint32_t node, uint32_t first_lid,
                    const uint8_t *numbers, uint32_t count);
/* All switches' port numbers for one LID, by column. Gives how many entries changed. */
uint32_t vb_edit_linear_row(struct vb_editor *editor, uint32_t lid, const uint8_t *numbers);
void vb_edit_multicast(struct vb_editor *editor, uint32_t port, uint16_t mlid, bool forwards);
void vb_edit_gateway(struct vb_editor *editor, uint32_t from_subnet, uint32_t to_subnet,
                     struct vb_gateway gateway);

/* The physical layer. A link is up while its cable is in, and both ends have power and are not
 * disabled. It comes up in the INIT state, at the best rate that both ends offer. */

void vb_edit_unplugged(struct vb_editor *editor, uint32_t port, bool unplugged);
void vb_edit_disabled(struct vb_editor *editor, uint32_t port, bool disabled);
/* A switch that loses power forgets its tables and its LID. */
void vb_edit_power(struct vb_editor *editor, uint32_t node, bool on);
void vb_edit_power_all(struct vb_editor *editor);
/* Takes effect when the link next trains. */
void vb_edit_enabled_rate(struct vb_editor *editor, uint32_t port, struct vb_link_rate enabled);
/* For both directions of a cabled port's link. */
void vb_edit_impairment(struct vb_editor *editor, uint32_t port, struct vb_impairment impairment);
/* Takes the link down, and brings it up again if it can come up. */
void vb_edit_retrain(struct vb_editor *editor, uint32_t port);
/* Changes the rate of a link that is up to the best now offered, without taking it down. */
void vb_edit_renegotiate(struct vb_editor *editor, uint32_t port);
