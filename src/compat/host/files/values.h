/* Templates, filled in from the fabric's state at the moment of asking. */
#pragma once

#include "compat/host/view.h"

/* No machine has this PCI domain. Each adapter has a bus of its own in it, or NCCL would take
 * adapters for the ports of one card. */
#define VB_PCI_DOMAIN "7700"

/* What a file speaks of. */
struct vb_subject {
    const struct vb_view *view;
    uint32_t number; /* Of the adapter, within its host. */
    uint32_t entry;  /* Of a table. */
};

struct vb_text {
    size_t length;
    char bytes[1024]; /* Followed by a null byte. */
};

/* Replaces each {variable}; a number takes a printf conversion, as in {lid:04x}. False and errno
 * when a variable has no value. */
bool vb_expand(struct vb_text *text, const char *template, const struct vb_subject *subject);
