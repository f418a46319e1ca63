#include "cli/results/report.h"

#include "routing/routing.h"

#include <stdlib.h>
#include <unistd.h>

static bool ask_daemon(struct vb_report *report, int socket)
{
    struct vb_reply reply;
    if (!vb_control_exchange(socket, (struct vb_request){.kind = VB_REQUEST_USAGE}, &reply, NULL)) {
        return false;
    }
    report->usage = reply.usage;
    for (uint32_t index = 0; index < report->fabric->adapter_count; index++) {
        const struct vb_request request = {.kind = VB_REQUEST_COUNTERS, .subject = index};
        if (!vb_control_exchange(socket, request, &reply, NULL)) {
            return false;
        }
        report->counters[index] = reply.counters;
    }
    return true;
}

/* The search takes seconds in the largest fabrics, too long for routes that cannot have a loop. */
static bool is_worth_checking(const struct vb_fabric *fabric)
{
    const uint64_t quick_entries = 10000000;
    return fabric->settings.manager != VB_MANAGER_BUILTIN ||
           fabric->settings.routing == VB_ROUTING_MIN_HOP ||
           (uint64_t)fabric->adapter_count * fabric->switch_count <= quick_entries;
}

bool vb_report_gather(struct vb_report *report, const char *folder, const struct vb_fabric *fabric,
                      struct vb_error *error)
{
    *report = (struct vb_report){
        .fabric = fabric,
        .graph = vb_fabric_graph(fabric),
        .counters = calloc(fabric->adapter_count, sizeof *report->counters),
    };
    report->loops_checked = is_worth_checking(fabric);
    if (report->counters == NULL ||
        (report->loops_checked && !vb_credit_loop_find(fabric, &report->credit_loop))) {
        return vb_fail_errno(error, "cannot hold the report");
    }
    const int socket = vb_socket_connect(folder, VB_CONTROL_SOCKET);
    const bool answered =
        (socket >= 0 && ask_daemon(report, socket)) ||
        vb_fail_errno(error, "no answer from the daemon of fabric '%s'", fabric->name);
    if (socket >= 0) {
        close(socket);
    }
    return answered;
}

void vb_report_free(struct vb_report *report)
{
    free(report->counters);
    free(report->credit_loop.ports);
}

const char *vb_report_address(uint32_t ipv4, char text[INET_ADDRSTRLEN])
{
    return inet_ntop(AF_INET, &ipv4, text, INET_ADDRSTRLEN);
}
