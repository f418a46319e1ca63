/* `verbena up --hosts`: this machine's part of a fabric that spans several. */
#pragma once

#include "cli/options/options.h"
#include "relay/relay.h"

/* Adds to a plan that has its graph. Without --hosts, it only refuses the tunnel's options. */
bool vb_machines_plan(const struct vb_options *options, struct vb_fabric_plan *plan,
                      struct vb_key *key, struct vb_error *error);

/* Starts the relay of a fabric that is up and needs one, or else stops the fabric. */
bool vb_machines_join(const struct vb_fabric_plan *plan, const char *folder,
                      const struct vb_key *key, struct vb_error *error);
