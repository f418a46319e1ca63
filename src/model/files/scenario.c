#include "model/scenario.h"

#include "model/design/builder.h"
#include "model/files/fields.h"
#include "model/port_names.h"
#include "model/words.h"

#include <stdlib.h>

enum action {
    DOWN,
    UP,
    DEGRADE,
    FLAP,
};

/* Its place in the file settles the order of faults at one time. */
struct entry {
    struct vb_fault fault;
    uint32_t order;
};

struct reader {
    const struct vb_graph *graph;
    struct vb_name_index boxes;
    struct vb_error *error;
    struct entry *entries;
    uint32_t count;
};

static bool add(struct reader *reader, struct vb_fault fault)
{
    if (reader->count == VB_SCENARIO_FAULTS_MAX) {
        return vb_fail_usage(reader->error, "more than %d faults", VB_SCENARIO_FAULTS_MAX);
    }
    if (!vb_grow(&reader->entries, reader->count, sizeof *reader->entries, reader->error)) {
        return false;
    }
    reader->entries[reader->count] = (struct entry){fault, reader->count};
    reader->count++;
    return true;
}

static bool find_switch(const struct reader *reader, const char *name, uint32_t *node)
{
    const uint32_t box = vb_name_index_find(&reader->boxes, name);
    *node = box - VB_BOX_NODE;
    return (box != VB_NONE && box >= VB_BOX_NODE) ||
           vb_graph_find_switch(reader->graph, name, node, reader->error);
}

/* Leaves the kind as that which takes the target down. */
static bool read_target(const struct reader *reader, const struct vb_value *map,
                        struct vb_fault *fault)
{
    const char *name = NULL;
    if (vb_field(map, "link") == NULL) {
        fault->kind = VB_FAULT_SWITCH_DOWN;
        return vb_field_text(map, "switch", &name) &&
               (name != NULL
                    ? find_switch(reader, name, &fault->target)
                    : vb_fail_usage(vb_blame(map), "a fault needs a 'link' or a 'switch'"));
    }
    fault->kind = VB_FAULT_LINK_DOWN;
    return vb_forbid(map, "switch", "cannot go with 'link'") && vb_field_text(map, "link", &name) &&
           vb_find_port(reader->graph, &reader->boxes, name, &fault->target, reader->error) &&
           (reader->graph->ports[fault->target].peer != VB_NONE ||
            vb_fail_usage(reader->error, "port %s has no cable", name));
}

static struct vb_fault mending(struct vb_fault fault)
{
    fault.kind = fault.kind == VB_FAULT_LINK_DOWN ? VB_FAULT_LINK_UP : VB_FAULT_SWITCH_UP;
    return fault;
}

static bool add_degrade(struct reader *reader, const struct vb_value *map, struct vb_fault fault)
{
    const char *rate = "";
    if (fault.kind != VB_FAULT_LINK_DOWN) {
        return vb_fail_usage(vb_blame(map), "only a link can degrade");
    }
    const struct vb_link link = vb_graph_link(reader->graph, fault.target);
    fault.kind = VB_FAULT_LINK_DEGRADE;
    fault.rate = link.rate;
    return vb_require(map, "rate") && vb_field_text(map, "rate", &rate) &&
           vb_lower_rate(&fault.rate, rate, reader->graph->link_layer, reader->error) &&
           (vb_link_data_bps(fault.rate) < link.data_bps ||
            vb_fail_usage(reader->error, "rate %s is not below the link's %ux%s", rate,
                          link.rate.lanes, vb_speed_info(link.rate.speed)->name)) &&
           add(reader, fault);
}

static bool add_flap(struct reader *reader, const struct vb_value *map, struct vb_fault fault)
{
    uint32_t count = 1;
    uint64_t down_ns = 0;
    bool added = vb_field_u32(map, "count", 1, VB_SCENARIO_FAULTS_MAX / 2, &count) &&
                 vb_require(map, "down") && vb_field_duration(map, "down", &down_ns);
    uint64_t up_ns = down_ns;
    added = added && vb_field_duration(map, "up", &up_ns);
    if (added && down_ns + up_ns > (INT64_MAX / 2) / count) {
        return vb_fail_usage(vb_blame(map), "this flap would last over a century");
    }
    for (; added && count > 0; count--) {
        struct vb_fault end = mending(fault);
        end.at_ns += down_ns;
        added = add(reader, fault) && add(reader, end);
        fault.at_ns = end.at_ns + up_ns;
    }
    return added;
}

static bool read_fault(void *context, const struct vb_value *map)
{
    static const char *const keys[] = {"at",    "link", "switch", "action", "rate",
                                       "count", "down", "up",     NULL};
    static const char *const actions[] = {"down", "up", "degrade", "flap", NULL};
    static const char flap_only[] = "is only for the action flap";
    struct reader *reader = context;
    struct vb_fault fault = {.line = map->line};
    size_t action = DOWN;
    if (!vb_check_keys(map, "a fault", keys) || !vb_require(map, "at") ||
        !vb_field_duration(map, "at", &fault.at_ns) || !read_target(reader, map, &fault) ||
        !vb_require(map, "action") || !vb_field_choice(map, "action", actions, &action) ||
        (action != DEGRADE && !vb_forbid(map, "rate", "is only for the action degrade"))) {
        return false;
    }
    if (action == FLAP) {
        return add_flap(reader, map, fault);
    }
    return vb_forbid(map, "count", flap_only) && vb_forbid(map, "down", flap_only) &&
           vb_forbid(map, "up", flap_only) &&
           (action == DEGRADE ? add_degrade(reader, map, fault)
                              : add(reader, action == UP ? mending(fault) : fault));
}

static int compare_entries(const void *one, const void *other)
{
    const struct entry *a = one;
    const struct entry *b = other;
    if (a->fault.at_ns != b->fault.at_ns) {
        return a->fault.at_ns < b->fault.at_ns ? -1 : 1;
    }
    return (int)a->order - (int)b->order;
}

static bool put_in_order(const struct reader *reader, struct vb_scenario *scenario)
{
    if (reader->count == 0) {
        return true;
    }
    scenario->faults = calloc(reader->count, sizeof *scenario->faults);
    if (scenario->faults == NULL) {
        return vb_fail_errno(reader->error, "cannot hold it");
    }
    qsort(reader->entries, reader->count, sizeof *reader->entries, compare_entries);
    for (; scenario->count < reader->count; scenario->count++) {
        scenario->faults[scenario->count] = reader->entries[scenario->count].fault;
    }
    return true;
}

bool vb_scenario_load(struct vb_scenario *scenario, const char *path, const struct vb_graph *graph,
                      struct vb_error *error)
{
    static const char *const keys[] = {"version", "faults", NULL};
    struct reader reader = {.graph = graph, .error = error};
    struct vb_source source;
    struct vb_document document = {0};
    *scenario = (struct vb_scenario){0};
    const bool read =
        vb_source_open(&source, path, error) && vb_index_boxes(&reader.boxes, graph, error) &&
        vb_document_parse(&document, &source) && vb_check_root(document.root, "a scenario", keys) &&
        vb_require(document.root, "faults") &&
        vb_field_each(document.root, "faults", read_fault, &reader) &&
        put_in_order(&reader, scenario);
    free(reader.entries);
    vb_name_index_free(&reader.boxes);
    vb_document_free(&document);
    return vb_source_close(&source, read);
}

void vb_scenario_free(struct vb_scenario *scenario)
{
    free(scenario->faults);
    *scenario = (struct vb_scenario){0};
}
