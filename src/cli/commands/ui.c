#include "base/signals.h"
#include "cli/commands/commands.h"
#include "cli/fabric/running.h"
#include "ui/http.h"

#include <errno.h>
#include <unistd.h>

#define USUAL_PORT 7700

static bool serve(const struct vb_options *options, struct vb_error *error)
{
    const char *place = options->value[VB_OPTION_LISTEN];
    union vb_address address;
    if (!vb_parse_loopback(place != NULL ? place : "localhost", USUAL_PORT, &address)) {
        return vb_fail_usage(error,
                             "--listen '%.100s' is not a loopback address and a port, such as "
                             "127.0.0.1:7700; from another machine, use `ssh -L`",
                             place);
    }
    char folder[PATH_MAX];
    const struct vb_fabric *fabric = vb_running_open(options, folder, error);
    if (fabric == NULL) {
        return false;
    }
    vb_fabric_close(fabric);

    const sigset_t signals = vb_stop_signals();
    struct vb_http http;
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (!vb_http_start(&http, folder, address, error)) {
        return false;
    }
    printf("%s#token=%s\n", http.url, http.token);
    fflush(stdout);
    fprintf(stderr, "Open that address. Metrics are at %smetrics. Ctrl-C stops.\n", http.url);
    TEMP_FAILURE_RETRY(sigwaitinfo(&signals, NULL));
    vb_http_stop(&http);
    return true;
}

int vb_command_ui(const struct vb_options *options)
{
    struct vb_error error;
    return serve(options, &error) ? VB_EXIT_OK : vb_error_report(&error);
}
