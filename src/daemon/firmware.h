/* A card's configuration. As on hardware, a change is stored, and takes effect at a reset.
 *
 * A fabric speaks one link layer at a time, and a port that speaks the other has no link. A fabric
 * of cards alone follows them, once no cable joins two ports of its layer and one joins two of the
 * other. */
#pragma once

#include "daemon/manager/manager.h"
#include "daemon/members.h"

struct vb_firmware {
    const char *folder;
    const struct vb_members *members;
    struct vb_manager *manager; /* NULL without the built-in one. */
};

/* Each gives an errno value or 0. */

/* EOPNOTSUPP: the card lacks that link layer, or the fabric spans machines. */
int vb_firmware_configure(const struct vb_firmware *firmware, uint32_t port, uint32_t link_layer);
/* EBUSY: a process on the card's host has joined the fabric, or a capture runs. */
int vb_firmware_reset(const struct vb_firmware *firmware, uint32_t node);
