/* Slurm's topology.conf, for its tree and block plugins. It names neither hardware nor ports. */
#include "model/design/design.h"
#include "model/files/readers.h"
#include "model/hostlist.h"
#include "model/words.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum key {
    SWITCH_NAME,
    BLOCK_NAME,
    BLOCK_SIZES,
    NODES,
    SWITCHES,
    LINK_SPEED,
    KEY_COUNT,
};

static const char *const key_names[] = {"SwitchName", "BlockName", "BlockSizes", "Nodes",
                                        "Switches",   "LinkSpeed", NULL};

/* A host, a switch or a block. */
struct item {
    char name[VB_NODE_NAME_MAX];
    const char *nodes;
    const char *switches;
    uint32_t line;
    uint32_t cables;
    uint32_t first_node; /* In the graph. */
    uint32_t cabled;
    uint32_t block; /* A host's, or for a block its first host. */
    uint32_t first_edge;
    uint32_t last_parent; /* Plus one. */
};

struct items {
    struct item *list;
    uint32_t count;
    struct vb_name_index index;
};

struct edge {
    uint32_t parent;
    uint32_t child;
    bool to_host;
};

struct reader {
    struct vb_builder *builder;
    struct vb_source *source;
    struct items parents; /* Switches, or else blocks. */
    struct items hosts;
    struct edge *edges;
    uint32_t edge_count;
    uint32_t expanded;
    bool blocks;
};

bool vb_is_slurm(const char *line)
{
    const size_t length = strcspn(line, " \t=\n");
    bool known = false;
    for (size_t key = 0; key < KEY_COUNT; key++) {
        known |= length == strlen(key_names[key]) && strncasecmp(line, key_names[key], length) == 0;
    }
    return known && *vb_skip_blanks(line + length) == '=';
}

static const char *item_name(const void *choices, size_t index)
{
    const struct items *items = choices;
    return index < items->count ? items->list[index].name : NULL;
}

static bool add_item(const struct reader *reader, struct items *items, const char *name)
{
    struct vb_error *error = reader->builder->error;
    if (items->count == VB_GRAPH_HOSTS_MAX) {
        return vb_fail_usage(error, "more than %u hosts or switches", VB_GRAPH_HOSTS_MAX);
    }
    if (!vb_check_name(name, error) ||
        !vb_grow(&items->list, items->count, sizeof *items->list, error)) {
        return false;
    }
    items->list[items->count] = (struct item){.line = reader->source->line, .block = VB_NONE};
    memcpy(items->list[items->count].name, name, strlen(name));
    return vb_name_index_add(&items->index, items->count++, error);
}

static bool split_pairs(char *line, const char *values[KEY_COUNT], struct vb_error *error)
{
    while (*(line = vb_skip_blanks(line)) != '\0') {
        char *end = line + strcspn(line, " \t=");
        char *sign = vb_skip_blanks(end);
        const bool assigns = *sign == '=';
        size_t key = 0;
        *end = '\0';
        if (!assigns) {
            return vb_fail_usage(error, "expected KEY=VALUE, not '%.100s'; a list has no blanks",
                                 line);
        }
        if (!vb_pick("key", line, vb_listed_name, key_names, &key, error)) {
            return false;
        }
        if (values[key] != NULL) {
            return vb_fail_usage(error, "%s is given twice", key_names[key]);
        }
        line = vb_skip_blanks(sign + 1);
        const bool quoted = *line == '"';
        line += quoted;
        values[key] = strsep(&line, quoted ? "\"" : " \t");
        if (line == NULL) {
            break;
        }
    }
    return true;
}

static bool read_line(struct reader *reader, char *line)
{
    struct vb_error *error = reader->builder->error;
    struct items *parents = &reader->parents;
    const char *values[KEY_COUNT] = {NULL};
    if (!split_pairs(line, values, error)) {
        return false;
    }
    const bool is_block = values[BLOCK_NAME] != NULL;
    const char *name = values[is_block ? BLOCK_NAME : SWITCH_NAME];
    if (name == NULL) {
        return (values[NODES] == NULL && values[SWITCHES] == NULL) ||
               vb_fail_usage(error, "the line has no SwitchName or BlockName");
    }
    if ((parents->count > 0 && is_block != reader->blocks) ||
        (is_block && (values[SWITCH_NAME] != NULL || values[SWITCHES] != NULL))) {
        return vb_fail_usage(error, "a file has either switches or blocks, not both");
    }
    if (vb_name_index_find(&parents->index, name) != VB_NONE) {
        return vb_fail_usage(error, "the name '%s' is used twice", name);
    }
    reader->blocks = is_block;
    if (!add_item(reader, parents, name)) {
        return false;
    }
    parents->list[parents->count - 1].nodes = values[NODES];
    parents->list[parents->count - 1].switches = values[SWITCHES];
    return true;
}

static bool read_lines(struct reader *reader)
{
    struct vb_source *source = reader->source;
    uint32_t last = 0;
    for (char *line = NULL; (line = vb_next_line(source)) != NULL; source->line = last) {
        const uint32_t first = source->line;
        *strchrnul(line, '#') = '\0';
        char *end = line + strlen(vb_trim(line));
        /* A backslash joins the next line on. */
        for (char *more = NULL; end > line && end[-1] == '\\' && (more = vb_next_line(source));) {
            *strchrnul(more, '#') = '\0';
            const size_t length = strlen(vb_trim(more));
            end = (char *)memmove(end - 1, more, length + 1) + length;
        }
        last = source->line;
        source->line = first;
        if (!read_line(reader, line)) {
            return false;
        }
    }
    return true;
}

/* Files that tools write often list a pair of switches from both sides. */
static bool is_joined(const struct reader *reader, uint32_t parent, uint32_t child)
{
    const struct item *other = &reader->parents.list[child];
    for (uint32_t i = other->first_edge; child < parent && i < other[1].first_edge; i++) {
        if (!reader->edges[i].to_host && reader->edges[i].child == parent) {
            return true;
        }
    }
    return false;
}

static bool find_child(struct reader *reader, const char *name, struct edge *edge)
{
    struct items *children = edge->to_host ? &reader->hosts : &reader->parents;
    size_t unused = 0;
    edge->child = vb_name_index_find(&children->index, name);
    if (edge->child != VB_NONE) {
        return edge->to_host || edge->child != edge->parent ||
               vb_fail_usage(reader->builder->error, "switch %s lists itself", name);
    }
    edge->child = children->count;
    return edge->to_host
               ? add_item(reader, children, name)
               : vb_pick("switch", name, item_name, children, &unused, reader->builder->error);
}

static bool add_edge(struct reader *reader, const char *name, struct edge edge)
{
    struct vb_error *error = reader->builder->error;
    if (reader->expanded++ == VB_GRAPH_PORTS_MAX / 2) {
        return vb_fail_usage(error, "the lists make more than %u names", VB_GRAPH_PORTS_MAX / 2);
    }
    if (!find_child(reader, name, &edge)) {
        return false;
    }
    struct item *parent = &reader->parents.list[edge.parent];
    struct item *child = &(edge.to_host ? &reader->hosts : &reader->parents)->list[edge.child];
    if (child->last_parent == edge.parent + 1 ||
        (!edge.to_host && is_joined(reader, edge.parent, edge.child))) {
        return true;
    }
    child->last_parent = edge.parent + 1;
    if (reader->blocks) {
        parent->block = (uint32_t)vb_min(parent->block, edge.child);
        child->block = parent->block;
        return child->cables++ == 0 || vb_fail_usage(error, "host %s is in two blocks", name);
    }
    child->cables++;
    if (++parent->cables > VB_NODE_PORTS_MAX) {
        return vb_fail_usage(error,
                             "switch %s needs more than %d ports, the most that one can have",
                             parent->name, VB_NODE_PORTS_MAX);
    }
    if (!vb_grow(&reader->edges, reader->edge_count, sizeof edge, error)) {
        return false;
    }
    reader->edges[reader->edge_count++] = edge;
    return true;
}

static bool add_edges(struct reader *reader, const char *text, struct edge edge)
{
    struct vb_hostlist names = {0};
    bool added =
        text == NULL || *text == '\0' || vb_hostlist_parse(&names, text, reader->builder->error);
    for (uint32_t i = 0; added && i < names.count; i++) {
        added = add_edge(reader, names.names[i], edge);
    }
    vb_hostlist_free(&names);
    return added;
}

/* A host has an adapter for each switch that lists it. */
static bool add_host(struct reader *reader, struct item *host, size_t model)
{
    struct vb_builder *builder = reader->builder;
    char name[VB_NODE_NAME_MAX];
    reader->source->line = host->line;
    host->first_node = builder->graph->node_count;
    bool added = vb_add_host(builder, host->name);
    if (added && reader->blocks) {
        builder->graph->hosts[builder->graph->host_count - 1].nvlink_domain = host->block;
    }
    for (uint32_t i = 0; added && i < host->cables; i++) {
        added = vb_add_adapter(builder, vb_next_device(builder, name), model, 1);
    }
    return added;
}

static bool add_tree(struct reader *reader, size_t adapter)
{
    struct vb_builder *builder = reader->builder;
    const struct vb_graph *graph = builder->graph;
    const size_t model = vb_switch_model_for(
        graph->link_layer, vb_adapter_model(adapter)->rate[graph->link_layer].speed);
    bool added = true;
    for (uint32_t i = 0; added && i < reader->parents.count; i++) {
        struct item *item = &reader->parents.list[i];
        const struct vb_box_shape shape = {
            .kind = VB_NODE_SWITCH,
            .model = model,
            .ports = (uint32_t)vb_max(item->cables, vb_switch_model(model)->ports)};
        reader->source->line = item->line;
        item->first_node = graph->node_count;
        added = vb_add_box(builder, item->name, &shape);
    }
    for (uint32_t i = 0; added && i < reader->edge_count; i++) {
        const struct edge *edge = &reader->edges[i];
        struct item *parent = &reader->parents.list[edge->parent];
        struct item *child =
            &(edge->to_host ? &reader->hosts : &reader->parents)->list[edge->child];
        const uint32_t far = edge->to_host
                                 ? graph->nodes[child->first_node + child->cabled++].first_port + 1
                                 : graph->nodes[child->first_node].first_port + ++child->cabled;
        added =
            vb_add_cable(builder, graph->nodes[parent->first_node].first_port + ++parent->cabled,
                         far, VB_CABLE_CM);
    }
    return added;
}

static bool build(struct reader *reader)
{
    const size_t adapter = vb_adapter_or(reader->builder, VB_DEFAULT_ADAPTER);
    const struct vb_design tree = {.kind = VB_DESIGN_FAT_TREE, .switch_model = VB_NONE};
    bool built = true;
    for (uint32_t i = 0; built && i < reader->parents.count; i++) {
        struct item *parent = &reader->parents.list[i];
        reader->source->line = parent->line;
        parent->first_edge = reader->edge_count;
        built = add_edges(reader, parent->nodes, (struct edge){.parent = i, .to_host = true}) &&
                add_edges(reader, parent->switches, (struct edge){.parent = i});
    }
    for (uint32_t i = 0; built && i < reader->hosts.count; i++) {
        built = add_host(reader, &reader->hosts.list[i], adapter);
    }
    /* Blocks say nothing of the network between them. */
    return built &&
           (reader->blocks ? vb_generate(reader->builder, &tree) : add_tree(reader, adapter));
}

bool vb_read_slurm(struct vb_builder *builder, struct vb_source *source)
{
    struct reader reader = {.builder = builder, .source = source};
    reader.parents.index = (struct vb_name_index){.name = item_name, .owner = &reader.parents};
    reader.hosts.index = (struct vb_name_index){.name = item_name, .owner = &reader.hosts};
    const bool read = read_lines(&reader) && build(&reader);
    vb_name_index_free(&reader.parents.index);
    vb_name_index_free(&reader.hosts.index);
    free(reader.parents.list);
    free(reader.hosts.list);
    free(reader.edges);
    return read;
}
