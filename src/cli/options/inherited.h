/* The options that travel in the environment: from `run` to all that its command starts, and from
 * `up` to every command on the fabric. */
#pragma once

#include "cli/options/options.h"

#define VB_ENV_SHARP "VERBENA_SHARP"

/* Puts those that are given into this process's environment. */
bool vb_inherited_export(const struct vb_options *options, struct vb_error *error);
/* Writes those that are in this process's environment as options for a shell, each after a space.
 */
void vb_inherited_print(FILE *stream);

/* Keeps those that are given with a new fabric. */
bool vb_inherited_store(const struct vb_options *options, struct vb_fabric_settings *settings,
                        struct vb_error *error);
/* Puts the fabric's into this process's environment, unless a command has chosen otherwise. */
bool vb_inherited_restore(const struct vb_fabric *fabric, struct vb_error *error);
