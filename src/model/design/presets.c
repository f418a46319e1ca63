#include "model/design/design.h"
#include "model/words.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum preset {
    PAIR,
    STAR,
    FAT_TREE,
    FIRST_SYSTEM,
    /* The largest whose hosts stay within the limit. */
    FAT_TREE_PORTS_MAX = 100,
};

static const char *preset_name(VB_UNUSED const void *choices, size_t index)
{
    static const char *const plain[FIRST_SYSTEM] = {"pair", "star", "fat-tree"};
    if (index < FIRST_SYSTEM) {
        return plain[index];
    }
    const struct vb_system_model *system = vb_system_model(index - FIRST_SYSTEM);
    return system != NULL ? system->name : NULL;
}

static bool find_preset(const char *word, size_t *preset, struct vb_error *error)
{
    char name[104];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, ":"), word);
    return vb_pick("fabric", name, preset_name, NULL, preset, error);
}

bool vb_is_preset(const char *word)
{
    struct vb_error unused;
    size_t preset = 0;
    return find_preset(word, &preset, &unused);
}

bool vb_add_hosts(struct vb_builder *builder, uint32_t count, size_t system, bool north_south)
{
    const size_t model = vb_adapter_or(
        builder, system == VB_NO_SYSTEM ? VB_DEFAULT_ADAPTER : vb_system_model(system)->adapter);
    bool added = true;
    for (uint32_t index = 0; added && index < count; index++) {
        char name[VB_NODE_NAME_MAX];
        snprintf(name, sizeof name, "node%u", index + 1);
        added = vb_add_host(builder, name);
        if (added && system != VB_NO_SYSTEM) {
            vb_set_system(builder, system);
            added = vb_add_rails(builder, model) && (!north_south || vb_add_north_south(builder));
        } else if (added) {
            added = vb_add_adapter(builder, "mlx5_0", model, 1);
        }
    }
    return added;
}

static bool read_size(const char *word, const char *meaning, uint32_t least, uint32_t most,
                      uint32_t *size, struct vb_error *error)
{
    const char *colon = strchr(word, ':');
    return (colon != NULL && vb_parse_count(colon + 1, most, size) && *size >= least &&
            *size % least == 0) ||
           vb_fail_usage(error, "fabric '%.100s': %.*s:%s from %u to %u", word,
                         (int)strcspn(word, ":"), word, meaning, least, most);
}

bool vb_build_preset(struct vb_builder *builder, const char *word)
{
    struct vb_error *error = builder->error;
    struct vb_design design = {.kind = VB_DESIGN_STAR, .switch_model = VB_NONE};
    size_t preset = PAIR;
    size_t system = VB_NO_SYSTEM;
    uint32_t hosts = 2;
    bool sized = find_preset(word, &preset, error);
    if (sized && preset == PAIR) {
        sized = strchr(word, ':') == NULL ||
                vb_fail_usage(error, "fabric '%.100s': pair takes no size; use star:N", word);
    } else if (preset == STAR) {
        sized = read_size(word, "N takes a number of hosts", 1, VB_NODE_PORTS_MAX, &hosts, error);
    } else if (preset == FAT_TREE) {
        design.kind = VB_DESIGN_FAT_TREE;
        design.tiers = 3;
        sized = read_size(word, "K takes an even number of ports", 2, FAT_TREE_PORTS_MAX,
                          &design.ports, error);
        hosts = design.ports * design.ports * design.ports / 4;
    } else if (sized) {
        system = preset - FIRST_SYSTEM;
        const struct vb_system_model *model = vb_system_model(system);
        const uint32_t rack = model->domain_hosts;
        design.kind = VB_DESIGN_RAIL_OPTIMIZED;
        sized =
            read_size(word, rack > 1 ? "N takes a number of racks" : "N takes a number of servers",
                      1, VB_GRAPH_HOSTS_MAX / model->gpus / rack, &hosts, error);
        hosts *= rack;
    }
    return sized && vb_add_hosts(builder, hosts, system, false) && vb_generate(builder, &design);
}
