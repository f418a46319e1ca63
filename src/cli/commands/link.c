#include "base/clock.h"
#include "base/signals.h"
#include "cli/commands/commands.h"
#include "cli/fabric/faults.h"
#include "model/words.h"
#include "wire/crc.h"

#include <errno.h>

enum action {
    DOWN,
    UP,
    DEGRADE,
    DROP,
    FLAP,
};

static const char *const action_names[] = {"down", "up", "degrade", "drop", "flap", NULL};
static const uint64_t default_phase_ns = 500 * VB_NS_PER_MS;

static bool read_action(const struct vb_options *options, size_t *action, struct vb_error *error)
{
    static const struct {
        enum vb_option option;
        enum action action;
    } owners[] = {
        {VB_OPTION_RATE, DEGRADE},   {VB_OPTION_TIMES, FLAP},   {VB_OPTION_DOWN_TIME, FLAP},
        {VB_OPTION_UP_TIME, FLAP},   {VB_OPTION_LOSS, DROP},    {VB_OPTION_CORRUPT, DROP},
        {VB_OPTION_DUPLICATE, DROP}, {VB_OPTION_REORDER, DROP}, {VB_OPTION_SEED, DROP}};
    const char *word = options->operands[0];
    if (options->operands[1] == NULL) {
        return vb_fail_usage(error, "link needs an action and a port, as in: verbena link down "
                                    "node1/mlx5_0");
    }
    if (!vb_pick("action", word, vb_listed_name, action_names, action, error)) {
        return false;
    }
    for (size_t i = 0; i < VB_COUNT(owners); i++) {
        if (options->value[owners[i].option] != NULL && owners[i].action != *action) {
            return vb_fail_usage(error, "%s goes with link %s", vb_option_name(owners[i].option),
                                 action_names[owners[i].action]);
        }
    }
    return *action != DEGRADE || options->value[VB_OPTION_RATE] != NULL ||
           vb_fail_usage(error, "link degrade needs a rate, as in --rate 100 or --rate 1xNDR");
}

static bool read_phase(const struct vb_options *options, enum vb_option option, uint64_t *ns,
                       struct vb_error *error)
{
    *ns = default_phase_ns;
    return options->value[option] == NULL || vb_parse_duration(options->value[option], ns, error) ||
           vb_fail_within(error, "%s", vb_option_name(option));
}

static bool read_impairment(const struct vb_options *options, struct vb_fault *fault,
                            struct vb_error *error)
{
    double *const shares[] = {&fault->loss, &fault->corruption, &fault->duplication,
                              &fault->reordering};
    bool has_any = false;
    for (unsigned i = 0; i < VB_COUNT(shares); i++) {
        const char *text = options->value[VB_OPTION_LOSS + i];
        if (text != NULL && !vb_parse_fraction(text, shares[i], error)) {
            return vb_fail_within(error, "%s", vb_option_name(VB_OPTION_LOSS + i));
        }
        has_any |= text != NULL;
    }
    const char *text = options->value[VB_OPTION_SEED];
    uint64_t seed = 0;
    if (text != NULL && !vb_parse_number("--seed", text, 0, UINT32_MAX, &seed, error)) {
        return false;
    }
    fault->seed = (uint32_t)seed;
    return has_any ||
           vb_fail_usage(
               error,
               "link drop needs --loss, --corrupt, --duplicate or --reorder, as in --loss 1%%");
}

/* False when one of the signals came. */
static bool pause_for(uint64_t ns, const sigset_t *signals)
{
    const struct timespec time = vb_timespec(ns);
    return TEMP_FAILURE_RETRY(sigtimedwait(signals, NULL, &time)) < 0;
}

/* It ends with the link up, even when it is interrupted. */
static bool flap(const struct vb_options *options, const struct vb_fault_target *target,
                 uint32_t port, struct vb_error *error)
{
    const char *count = options->value[VB_OPTION_TIMES];
    uint64_t left = UINT64_MAX;
    uint64_t down_ns = 0;
    uint64_t up_ns = 0;
    if ((count != NULL && !vb_parse_number("--count", count, 1, UINT32_MAX, &left, error)) ||
        !read_phase(options, VB_OPTION_DOWN_TIME, &down_ns, error) ||
        !read_phase(options, VB_OPTION_UP_TIME, &up_ns, error)) {
        return false;
    }
    const sigset_t signals = vb_stop_signals();
    sigset_t before;
    sigprocmask(SIG_BLOCK, &signals, &before);
    const struct vb_fault down = {.kind = VB_FAULT_LINK_DOWN, .target = port};
    const struct vb_fault up = {.kind = VB_FAULT_LINK_UP, .target = port};
    bool sent = true;
    for (bool goes_on = true; goes_on;) {
        sent = vb_fault_send(target, &down, error);
        goes_on = sent && pause_for(down_ns, &signals);
        sent = sent && vb_fault_send(target, &up, error);
        goes_on = goes_on && sent && --left > 0 && pause_for(up_ns, &signals);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return sent;
}

static bool degrade(const struct vb_fault_target *target, uint32_t port, const char *rate,
                    struct vb_error *error)
{
    const struct vb_link whole = vb_graph_link(&target->graph, port);
    struct vb_fault fault = {.kind = VB_FAULT_LINK_DEGRADE, .target = port, .rate = whole.rate};
    if (!vb_lower_rate(&fault.rate, rate, target->graph.link_layer, error)) {
        return false;
    }
    return vb_link_data_bps(fault.rate) < whole.data_bps
               ? vb_fault_send(target, &fault, error)
               : vb_fail_usage(error,
                               "--rate %s is not below the link's %g Gb/s; `link up` restores that",
                               rate, vb_gbps(whole.rate));
}

static bool act(const struct vb_options *options, const struct vb_fault_target *target,
                struct vb_error *error)
{
    const struct vb_graph *graph = &target->graph;
    struct vb_fault fault = {0};
    size_t action = DOWN;
    if (!read_action(options, &action, error) ||
        !vb_graph_find_port(graph, options->operands[1], &fault.target, error)) {
        return false;
    }
    if (graph->ports[fault.target].peer == VB_NONE) {
        return vb_fail_usage(error, "%s has no cable", options->operands[1]);
    }
    switch (action) {
    case FLAP:
        return flap(options, target, fault.target, error);
    case DROP:
        fault.kind = VB_FAULT_LINK_DROP;
        return read_impairment(options, &fault, error) && vb_crc32_load(error) &&
               vb_fault_send(target, &fault, error);
    case DEGRADE:
        return degrade(target, fault.target, options->value[VB_OPTION_RATE], error);
    default:
        fault.kind = action == UP ? VB_FAULT_LINK_UP : VB_FAULT_LINK_DOWN;
        return vb_fault_send(target, &fault, error);
    }
}

int vb_command_link(const struct vb_options *options)
{
    struct vb_error error;
    size_t action = DOWN;
    return read_action(options, &action, &error) ? vb_faults_command(options, act)
                                                 : vb_error_report(&error);
}
