#include "model/topology.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool read_preset(struct vb_topology *topology, const char *word, struct vb_error *error)
{
    static const char star[] = "star:";

    if (strcasecmp(word, "pair") == 0) {
        topology->host_count = 2;
        snprintf(topology->preset, sizeof topology->preset, "pair");
        return true;
    }
    if (strncasecmp(word, star, strlen(star)) != 0) {
        return vb_fail_usage(error, "unknown fabric '%.100s'; choose from: pair, star:N", word);
    }
    if (!vb_parse_count(word + strlen(star), VB_STAR_HOSTS_MAX, &topology->host_count) ||
        topology->host_count == 0) {
        return vb_fail_usage(error, "fabric '%.100s': star:N takes a number of hosts from 1 to %d",
                             word, VB_STAR_HOSTS_MAX);
    }
    snprintf(topology->preset, sizeof topology->preset, "star:%u", topology->host_count);
    return true;
}

bool vb_topology_init(struct vb_topology *topology, const struct vb_topology_choice *choice,
                      struct vb_error *error)
{
    size_t model_index = 0;
    if (!read_preset(topology, choice->fabric ? choice->fabric : "pair", error) ||
        !vb_adapter_model_find(choice->adapter ? choice->adapter : "connectx-7", &model_index,
                               error)) {
        return false;
    }

    const struct vb_adapter_model *model = vb_adapter_model(model_index);
    size_t link_layer = model->default_link_layer;
    if (choice->link_layer != NULL && !vb_choose("link layer", choice->link_layer, vb_listed_name,
                                                 vb_link_layer_names, &link_layer, error)) {
        return false;
    }
    if (model->rate[link_layer].lanes == 0) {
        return vb_fail_usage(error, "adapter %s has no %s link layer; it supports only %s",
                             model->name, vb_link_layer_names[link_layer],
                             vb_link_layer_names[model->default_link_layer]);
    }

    topology->adapter_model = (uint32_t)model_index;
    topology->link_layer = (enum vb_link_layer)link_layer;
    topology->switch_model =
        (uint32_t)vb_switch_model_for(topology->link_layer, model->rate[link_layer].speed);
    return true;
}
