/* The commands of `verbena`, one file each. Each returns the exit status. */
#pragma once

#include "cli/options/options.h"

int vb_command_run(const struct vb_options *options);
int vb_command_ssh(const struct vb_options *options);
int vb_command_up(const struct vb_options *options);
int vb_command_sim(const struct vb_options *options);
int vb_command_down(const struct vb_options *options);
int vb_command_status(const struct vb_options *options);
int vb_command_top(const struct vb_options *options);
int vb_command_ui(const struct vb_options *options);
int vb_command_export(const struct vb_options *options);
int vb_command_plan(const struct vb_options *options);
int vb_command_check(const struct vb_options *options);
int vb_command_compare(const struct vb_options *options);
int vb_command_capture(const struct vb_options *options);
int vb_command_link(const struct vb_options *options);
int vb_command_switch(const struct vb_options *options);
int vb_command_scenario(const struct vb_options *options);
int vb_command_device(const struct vb_options *options);
int vb_command_cdi(const struct vb_options *options);
int vb_command_doctor(const struct vb_options *options);
