#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/fabric/faults.h"

#include <errno.h>

static void print_fault(const struct vb_graph *graph, const struct vb_fault *fault)
{
    static const char *const names[] = {
        [VB_FAULT_LINK_DOWN] = "link down",       [VB_FAULT_LINK_UP] = "link up",
        [VB_FAULT_LINK_DEGRADE] = "link degrade", [VB_FAULT_SWITCH_DOWN] = "switch down",
        [VB_FAULT_SWITCH_UP] = "switch up",
    };
    const bool of_switch = fault->kind == VB_FAULT_SWITCH_DOWN || fault->kind == VB_FAULT_SWITCH_UP;
    char name[VB_PORT_NAME_MAX];
    printf("%.3f s: %s %s\n", (double)fault->at_ns / VB_NS_PER_S, names[fault->kind],
           of_switch ? vb_graph_node_name(graph, fault->target, name)
                     : vb_graph_port_name(graph, fault->target, name));
    fflush(stdout);
}

static bool play(const struct vb_options *options, const struct vb_fault_target *target,
                 struct vb_error *error)
{
    struct vb_scenario scenario;
    if (!vb_scenario_load(&scenario, options->operands[0], &target->graph, error)) {
        return false;
    }
    const uint64_t start_ns = vb_now_ns();
    bool sent = true;
    for (uint32_t i = 0; sent && i < scenario.count; i++) {
        const struct timespec due = vb_timespec(start_ns + scenario.faults[i].at_ns);
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR) {
        }
        sent = vb_fault_send(target, &scenario.faults[i], error);
        if (sent) {
            print_fault(&target->graph, &scenario.faults[i]);
        }
    }
    vb_scenario_free(&scenario);
    return sent;
}

int vb_command_scenario(const struct vb_options *options)
{
    if (options->operands[0] == NULL || options->operands[1] != NULL) {
        struct vb_error error;
        vb_fail_usage(&error, "scenario needs one file, as in: verbena scenario faults.yaml");
        return vb_error_report(&error);
    }
    return vb_faults_command(options, play);
}
