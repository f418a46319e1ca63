/* A fabric's state under the built-in manager, without a daemon around it. */
#pragma once

#include "../unit/unit.h"
#include "daemon/daemon.h"
#include "daemon/faults.h"
#include "daemon/manager/manager.h"
#include "live/fabric/trace.h"

/* Fill `plan.graph` and any settings, then call rig_start. */
struct rig {
    struct vb_fabric_plan plan;
    struct vb_loop loop;
    struct vb_editor editor;
    struct vb_manager manager;
    struct vb_fabric *fabric;
};

void rig_preset(struct rig *rig, const char *preset);
/* Switches with some hosts each and no cables between them yet. `hosts` is by switch. */
void rig_switches(struct rig *rig, uint32_t count, const uint8_t *hosts);
/* Joins two of those switches, unless either is full. */
void rig_cable(struct rig *rig, uint32_t one, uint32_t other);
/* Any cabling: parts that are not joined, parallel cables, switches without hosts. */
void rig_random(struct rig *rig);

void rig_start(struct rig *rig);
void rig_stop(struct rig *rig);

/* Applies a fault, and lets the manager sweep. */
void rig_fault(struct rig *rig, enum vb_fault_kind kind, uint32_t target);
void rig_random_fault(struct rig *rig);
void rig_mend(struct rig *rig);

uint32_t rig_port(const struct rig *rig, uint32_t adapter);
/* The fewest links that are up between two nodes, by a search of its own; VB_NONE for no way. */
uint32_t rig_distance(const struct rig *rig, uint32_t from_port, uint32_t to_port);
