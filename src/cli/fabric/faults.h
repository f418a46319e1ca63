/* What the commands that make faults share. */
#pragma once

#include "cli/fabric/running.h"
#include "model/scenario.h"

struct vb_fault_target {
    char folder[PATH_MAX];
    const struct vb_fabric *fabric;
    struct vb_graph graph;
};

/* Opens the running fabric, calls `act` on it, and gives the exit status. */
typedef bool vb_fault_action(const struct vb_options *options, const struct vb_fault_target *target,
                             struct vb_error *error);
int vb_faults_command(const struct vb_options *options, vb_fault_action *act);

bool vb_fault_send(const struct vb_fault_target *target, const struct vb_fault *fault,
                   struct vb_error *error);
