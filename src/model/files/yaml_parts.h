/* The parts of the reader of fabric files in YAML. */
#pragma once

#include "model/design/design.h"
#include "model/files/fields.h"
#include "model/hostlist.h"

/* The keys that vb_yaml_node reads. */
#define VB_YAML_NODE_KEYS \
    "description", "guid", "system_guid", "vendor_id", "device_id", "rate", "mtu", "lid", "lmc"

/* Applies the keys that all nodes have to the last one. */
bool vb_yaml_node(struct vb_builder *builder, const struct vb_value *map);
/* Calls `add` for each name in the range under "name". */
typedef bool vb_named_reader(void *context, const struct vb_value *map, const char *name);
bool vb_yaml_each_name(const struct vb_value *map, vb_named_reader *add, void *context);

/* `manual` gets one flag for each host. Free it even when this fails. */
bool vb_yaml_hosts(struct vb_builder *builder, const struct vb_value *root, bool **manual);
bool vb_yaml_boxes(struct vb_builder *builder, const struct vb_value *root);
bool vb_yaml_links(struct vb_builder *builder, const struct vb_value *root);
bool vb_yaml_partitions(struct vb_builder *builder, const struct vb_value *root);
