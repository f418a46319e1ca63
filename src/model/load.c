#include "model/load.h"

#include "model/design/design.h"
#include "model/files/readers.h"
#include "model/words.h"

#include <string.h>
#include <unistd.h>

bool vb_take_choices(struct vb_builder *builder, const struct vb_graph_choice *choice)
{
    size_t index = 0;
    builder->keeps_misfits = choice->keeps_misfits;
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

static bool read_any_format(struct vb_builder *builder, struct vb_source *source)
{
    const char *line = source->text + strspn(source->text, " \t\n");
    while (*line == '#') {
        line = strchrnul(line, '\n');
        line += strspn(line, " \t\n");
    }
    if (vb_is_slurm(line)) {
        return vb_read_slurm(builder, source);
    }
    if (vb_is_iblinkinfo(line)) {
        return vb_read_iblinkinfo(builder, source);
    }
    return (vb_is_ibnetdiscover(line) ? vb_read_ibnetdiscover : vb_read_yaml)(builder, source);
}

static bool read_file(struct vb_builder *builder, const char *path)
{
    struct vb_source source;
    builder->line = &source.line;
    bool read = vb_source_open(&source, path, builder->error) && read_any_format(builder, &source);
    if (read) {
        source.line = 0;
        read = vb_builder_finish(builder);
    }
    builder->line = NULL;
    return vb_source_close(&source, read);
}

/* A word that is neither gets the error that suits its looks. */
static bool is_file(const char *word)
{
    return !vb_is_preset(word) && (strpbrk(word, "./") != NULL || access(word, F_OK) == 0);
}

bool vb_graph_load(struct vb_graph *graph, const struct vb_graph_choice *choice,
                   struct vb_error *error)
{
    struct vb_builder builder;
    vb_builder_init(&builder, graph, error);
    const char *fabric = choice->fabric != NULL ? choice->fabric : "pair";
    const bool loaded =
        vb_take_choices(&builder, choice) &&
        (is_file(fabric) ? read_file(&builder, fabric)
                         : vb_build_preset(&builder, fabric) && vb_builder_finish(&builder));
    vb_builder_free(&builder);
    if (!loaded) {
        vb_graph_free(graph);
    }
    return loaded;
}
