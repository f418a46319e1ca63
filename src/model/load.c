#include "model/load.h"

#include "model/design/design.h"
#include "model/words.h"

static bool take_choices(struct vb_builder *builder, const struct vb_graph_choice *choice)
{
    size_t index = 0;
    if (choice->adapter != NULL) {
        if (!vb_adapter_model_find(choice->adapter, &index, builder->error)) {
            return false;
        }
        builder->adapter = (uint32_t)index;
        builder->graph->link_layer = vb_adapter_model(index)->default_link_layer;
    }
    if (choice->link_layer != NULL) {
        if (!vb_pick("link layer", choice->link_layer, vb_listed_name, vb_link_layer_names, &index,
                     builder->error)) {
            return false;
        }
        builder->link_layer_chosen = true;
        builder->graph->link_layer = (enum vb_link_layer)index;
    }
    return true;
}

bool vb_graph_load(struct vb_graph *graph, const struct vb_graph_choice *choice,
                   struct vb_error *error)
{
    struct vb_builder builder;
    vb_builder_init(&builder, graph, error);
    const bool loaded = take_choices(&builder, choice) &&
                        vb_build_preset(&builder, choice->fabric ? choice->fabric : "pair") &&
                        vb_builder_finish(&builder);
    vb_name_index_free(&builder.boxes);
    if (!loaded) {
        vb_graph_free(graph);
    }
    return loaded;
}
