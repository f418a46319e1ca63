#include "cli/fabric/faults.h"

#include "base/clock.h"
#include "live/fabric/control.h"

static bool ask(const struct vb_fault_target *target, struct vb_request request,
                struct vb_reply *reply, struct vb_error *error)
{
    return vb_control_ask(target->folder, request, reply, NULL) ||
           vb_fail_errno(error, "the daemon of fabric '%s' did not take the request",
                         target->fabric->name);
}

bool vb_fault_send(const struct vb_fault_target *target, const struct vb_fault *fault,
                   struct vb_error *error)
{
    struct vb_reply reply;
    return ask(target, (struct vb_request){.kind = VB_REQUEST_FAULT, .fault = *fault}, &reply,
               error);
}

/* Another link may flap meanwhile, so this waits for one sweep and not for calm. */
static bool await_sweep(const struct vb_fault_target *target, struct vb_error *error)
{
    const struct vb_request request = {.kind = VB_REQUEST_USAGE};
    const struct timespec pause = vb_timespec(2 * VB_NS_PER_MS);
    struct vb_reply reply;
    bool answered = ask(target, request, &reply, error);
    const uint64_t before = answered ? reply.usage.sweeps : 0;
    while (answered && reply.usage.sweep_due && reply.usage.sweeps == before) {
        nanosleep(&pause, NULL);
        answered = ask(target, request, &reply, error);
    }
    return answered;
}

int vb_faults_command(const struct vb_options *options, vb_fault_action *act)
{
    struct vb_error error;
    struct vb_fault_target target;
    target.fabric = vb_running_open(options, target.folder, &error);
    if (target.fabric == NULL) {
        return vb_error_report(&error);
    }
    target.graph = vb_fabric_graph(target.fabric);
    const bool done = act(options, &target, &error) &&
                      (options->value[VB_OPTION_NO_WAIT] != NULL || await_sweep(&target, &error));
    vb_fabric_close(target.fabric);
    return done ? VB_EXIT_OK : vb_error_report(&error);
}
