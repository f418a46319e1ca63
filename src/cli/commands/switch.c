#include "cli/commands/commands.h"
#include "cli/fabric/faults.h"
#include "model/words.h"

static bool read_action(const struct vb_options *options, struct vb_fault *fault,
                        struct vb_error *error)
{
    static const char *const names[] = {"down", "up", NULL};
    size_t up = 0;
    if (options->operands[1] == NULL) {
        return vb_fail_usage(
            error, "switch needs an action and a name, as in: verbena switch down spine1");
    }
    const bool known = vb_pick("action", options->operands[0], vb_listed_name, names, &up, error);
    fault->kind = up ? VB_FAULT_SWITCH_UP : VB_FAULT_SWITCH_DOWN;
    return known;
}

static bool act(const struct vb_options *options, const struct vb_fault_target *target,
                struct vb_error *error)
{
    struct vb_fault fault = {0};
    return read_action(options, &fault, error) &&
           vb_graph_find_switch(&target->graph, options->operands[1], &fault.target, error) &&
           vb_fault_send(target, &fault, error);
}

int vb_command_switch(const struct vb_options *options)
{
    struct vb_error error;
    struct vb_fault fault;
    return read_action(options, &fault, &error) ? vb_faults_command(options, act)
                                                : vb_error_report(&error);
}
