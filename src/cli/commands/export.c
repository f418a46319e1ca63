#include "model/export/export.h"

#include "cli/commands/commands.h"
#include "cli/results/output.h"
#include "model/load.h"
#include "model/words.h"

#include <string.h>
#include <strings.h>

static const struct format {
    const char *name;
    const char *extension;
    void (*write)(FILE *out, const struct vb_graph *graph);
    bool infiniband_only;
} formats[] = {
    {"yaml", ".yaml", vb_write_yaml, false},
    {"ibnetdiscover", ".ibnetdiscover", vb_write_ibnetdiscover, true},
    {"ibsim", ".net", vb_write_ibsim, true},
    {"slurm", ".conf", vb_write_slurm, false},
    {"graphviz", ".dot", vb_write_graphviz, false},
};

static const char *format_name(VB_UNUSED const void *choices, size_t index)
{
    return index < VB_COUNT(formats) ? formats[index].name : NULL;
}

static bool choose_format(const struct vb_options *options, size_t *index, struct vb_error *error)
{
    const char *name = options->value[VB_OPTION_FORMAT];
    const char *path = options->value[VB_OPTION_OUTPUT];
    const char *extension = path != NULL ? strrchr(path, '.') : NULL;
    for (size_t i = 0; extension != NULL && i < VB_COUNT(formats); i++) {
        *index = strcasecmp(extension, formats[i].extension) == 0 ? i : *index;
    }
    return name == NULL || vb_pick("format", name, format_name, NULL, index, error);
}

static bool write_graph(const struct vb_graph *graph, const struct format *format, const char *path,
                        struct vb_error *error)
{
    struct vb_output output;
    if (format->infiniband_only && graph->link_layer != VB_INFINIBAND) {
        return vb_fail_usage(
            error, "the %s format describes InfiniBand, and this fabric is Ethernet", format->name);
    }
    if (!vb_output_open(&output, path, error)) {
        return false;
    }
    format->write(output.stream, graph);
    return vb_output_close(&output, error);
}

int vb_command_export(const struct vb_options *options)
{
    const struct vb_graph_choice choice = vb_options_fabric(options);
    struct vb_graph graph = {0};
    struct vb_error error;
    size_t format = 0;
    const bool written =
        choose_format(options, &format, &error) && vb_graph_load(&graph, &choice, &error) &&
        write_graph(&graph, &formats[format], options->value[VB_OPTION_OUTPUT], &error);
    vb_graph_free(&graph);
    return written ? VB_EXIT_OK : vb_error_report(&error);
}
