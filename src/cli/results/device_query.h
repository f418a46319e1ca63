/* What `verbena device query` shows of the cards of a running fabric. */
#pragma once

#include "cli/options/options.h"

/* As mlxconfig spells them: by enum vb_link_layer, "IB" and "ETH". Ends with NULL. */
extern const char *const vb_link_type_names[];

/* Prints the cards that are nodes `first` to `end` - 1. */
void vb_cards_print(const struct vb_options *options, const struct vb_fabric *fabric,
                    uint32_t first, uint32_t end);

/* Why a card's port has no link, where link layers are the cause; otherwise NULL. */
const char *vb_layer_obstacle(const struct vb_fabric *fabric, uint32_t port);
