/* A fabric file's top level, and its generated topology. */
#include "model/design/tiers.h"
#include "model/files/readers.h"
#include "model/files/yaml_parts.h"
#include "model/words.h"

#include <stdlib.h>

static bool read_link_layer(struct vb_builder *builder, const struct vb_value *root)
{
    size_t index = builder->graph->link_layer;
    const bool read = vb_field_choice(root, "link_layer", vb_link_layer_names, &index);
    if (!builder->link_layer_chosen) {
        builder->graph->link_layer = (enum vb_link_layer)index;
    }
    return read;
}

static bool check_kind(const struct vb_value *map, enum vb_design_kind kind)
{
    static const char dragonfly_only[] = "is only for the kind dragonfly+";
    static const char not_star[] = "means nothing for a star, which has one switch";
    if (kind == VB_DESIGN_DRAGONFLY_PLUS) {
        return vb_forbid(map, "tiers", "means nothing for dragonfly+, whose groups have two");
    }
    return vb_forbid(map, "groups", dragonfly_only) &&
           vb_forbid(map, "global_cable", dragonfly_only) &&
           (kind != VB_DESIGN_STAR ||
            (vb_forbid(map, "tiers", not_star) && vb_forbid(map, "spines", not_star) &&
             vb_forbid(map, "hosts_per_leaf", not_star) &&
             vb_forbid(map, "oversubscription", not_star)));
}

static bool read_design(const struct vb_value *map, struct vb_design *design)
{
    static const char *const keys[] = {
        "kind",   "switch",           "ports",          "split",
        "tiers",  "oversubscription", "hosts_per_leaf", "spines",
        "groups", "host_cable",       "switch_cable",   "global_cable",
        NULL};
    /* In the order of enum vb_design_kind. */
    static const char *const kinds[] = {"star",        "fat-tree",   "rail-optimized",
                                        "top-of-rack", "dragonfly+", NULL};
    size_t kind = 0;
    size_t model = VB_NONE;
    bool split = false;
    const char *ratio = "1";
    if (!vb_check_keys(map, "a topology", keys) || !vb_require(map, "kind") ||
        !vb_field_choice(map, "kind", kinds, &kind) ||
        !vb_field_model(map, "switch", vb_switch_model_find, &model) ||
        !vb_field_flag(map, "split", &split)) {
        return false;
    }
    design->kind = (enum vb_design_kind)kind;
    design->switch_model = (uint32_t)model;
    design->split = vb_field(map, "split") == NULL ? 0 : 1 + split;
    return check_kind(map, design->kind) &&
           vb_field_u32(map, "ports", 2, VB_NODE_PORTS_MAX, &design->ports) &&
           vb_field_u32(map, "tiers", 1, VB_TIERS_MAX, &design->tiers) &&
           (design->tiers != 1 || vb_forbid(map, "spines", "needs two tiers or more")) &&
           vb_field_u32(map, "hosts_per_leaf", 1, VB_NODE_PORTS_MAX, &design->hosts_per_leaf) &&
           vb_field_u32(map, "spines", 1, VB_NODE_PORTS_MAX, &design->spines) &&
           vb_field_u32(map, "groups", 2, VB_NODE_PORTS_MAX, &design->groups) &&
           vb_field_text(map, "oversubscription", &ratio) &&
           vb_parse_ratio(ratio, &design->oversubscription, map->source->error) &&
           vb_field_length(map, "host_cable", &design->host_cable_cm) &&
           vb_field_length(map, "switch_cable", &design->switch_cable_cm) &&
           vb_field_length(map, "global_cable", &design->global_cable_cm);
}

static bool read_topology(struct vb_builder *builder, const struct vb_value *root,
                          const bool *manual)
{
    const struct vb_value *map = vb_field(root, "topology");
    struct vb_design design = {.manual_hosts = manual};
    if (map == NULL) {
        return vb_field(root, "links") != NULL ||
               vb_fail_usage(vb_blame(root), "nothing cables the hosts; add 'topology' or 'links'");
    }
    if (!read_design(map, &design)) {
        return false;
    }
    vb_blame(map);
    return vb_generate(builder, &design);
}

static bool read_root(struct vb_builder *builder, const struct vb_value *root)
{
    static const char *const keys[] = {
        "version",           "link_layer", "hosts", "topology",   "switches", "routers",
        "aggregation_nodes", "links",      "ports", "partitions", NULL};
    bool *manual = NULL;
    const bool read =
        vb_check_root(root, "ibnetdiscover output, a Slurm topology.conf or a YAML fabric", keys) &&
        read_link_layer(builder, root) && vb_require(root, "hosts") &&
        vb_yaml_hosts(builder, root, &manual) && read_topology(builder, root, manual) &&
        vb_yaml_boxes(builder, root) && vb_yaml_links(builder, root) &&
        vb_yaml_partitions(builder, root);
    free(manual);
    return read;
}

bool vb_read_yaml(struct vb_builder *builder, struct vb_source *source)
{
    struct vb_document document;
    const bool read = vb_document_parse(&document, source) && read_root(builder, document.root);
    vb_document_free(&document);
    return read;
}
