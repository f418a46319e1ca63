/* Names for the twin of a real fabric, from what its nodes call themselves. */
#pragma once

#include "model/files/survey.h"

bool vb_is_aggregation_node(const struct vb_seen_node *node);

/* Splits the likes of `gpu01 mlx5_3` and `gpu01 HCA-4`. Returns false for a description that
 * names no host, such as a card's factory setting. */
bool vb_described_host(const char *description, char host[VB_NODE_NAME_MAX],
                       char device[VB_NODE_NAME_MAX]);
/* Takes `leaf1` from `MF0;leaf1:MQM9700/U1`, or a description that is a name; else gives "". */
void vb_described_switch(const char *description, char name[VB_NODE_NAME_MAX]);

/* Leaves a good name that is free as it is, and else makes one of the node's id. */
void vb_make_name_free(const struct vb_builder *builder, const struct vb_seen_node *node,
                       char name[VB_NODE_NAME_MAX]);
