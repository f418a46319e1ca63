#include "base/signals.h"
#include "capture/recorder.h"
#include "cli/commands/commands.h"
#include "cli/fabric/running.h"
#include "cli/fabric/shape.h"
#include "cli/launch/run.h"
#include "model/hostlist.h"
#include "model/words.h"
#include "wire/sizes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct capture {
    struct vb_run_watcher watcher;
    const struct vb_options *options;
    struct vb_recorder recorder;
};

static bool choose_hosts(struct vb_capture_filter *filter, const char *list, struct vb_error *error)
{
    filter->hosts = calloc(filter->fabric->host_count, sizeof *filter->hosts);
    if (filter->hosts == NULL) {
        return vb_fail_errno(error, "cannot start the capture");
    }
    struct vb_hostlist names;
    bool chosen = vb_hostlist_parse(&names, list, error);
    for (size_t i = 0; chosen && i < names.count; i++) {
        uint32_t host = 0;
        chosen = vb_fabric_find_host(filter->fabric, names.names[i], &host, error);
        filter->hosts[host] = true;
    }
    vb_hostlist_free(&names);
    return chosen;
}

static bool read_conditions(struct capture *capture, const struct vb_fabric *fabric,
                            struct vb_error *error)
{
    const char *const *value = capture->options->value;
    const char *hosts = value[VB_OPTION_HOSTS] ? value[VB_OPTION_HOSTS] : value[VB_OPTION_HOST];
    const struct vb_graph graph = vb_fabric_graph(fabric);
    struct vb_capture_filter *filter = &capture->recorder.filter;
    uint64_t qp = VB_NONE;
    *filter = (struct vb_capture_filter){.fabric = fabric, .port = VB_NONE};
    capture->recorder.most_frames = UINT64_MAX;
    const bool read = (hosts == NULL || choose_hosts(filter, hosts, error)) &&
                      (value[VB_OPTION_PORT] == NULL ||
                       vb_graph_find_port(&graph, value[VB_OPTION_PORT], &filter->port, error)) &&
                      (value[VB_OPTION_QP] == NULL ||
                       vb_parse_number("--qp", value[VB_OPTION_QP], 0, VB_QPN_MASK, &qp, error)) &&
                      (value[VB_OPTION_PACKETS] == NULL ||
                       vb_parse_number("--packets", value[VB_OPTION_PACKETS], 1, UINT32_MAX,
                                       &capture->recorder.most_frames, error));
    filter->qp = (uint32_t)qp;
    return read;
}

/* When the capture goes to stdout, a command's output goes to stderr. */
static FILE *open_output(const char *path, struct vb_error *error)
{
    const bool streams = strcmp(path, "-") == 0;
    if (streams && isatty(STDOUT_FILENO)) {
        vb_fail_usage(error, "a capture is not text; pipe it, as in: | wireshark -k -i -");
        return NULL;
    }
    FILE *stream =
        streams ? fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "w") : fopen(path, "we");
    if (stream == NULL) {
        vb_fail_errno(error, "cannot write %s", path);
    } else if (streams) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    return stream;
}

/* The file comes last, so that a mistake elsewhere does not empty it. */
static bool begin(struct vb_run_watcher *watcher, const char *folder,
                  const struct vb_fabric *fabric, struct vb_error *error)
{
    struct capture *capture = VB_CONTAINER(watcher, struct capture, watcher);
    if (!read_conditions(capture, fabric, error) ||
        !vb_recorder_tap(&capture->recorder, folder, error)) {
        return false;
    }
    FILE *stream = open_output(capture->options->value[VB_OPTION_WRITE], error);
    return stream != NULL && vb_recorder_start(&capture->recorder, stream, error);
}

static bool end(struct vb_run_watcher *watcher, struct vb_error *error)
{
    struct vb_recorder *recorder = &VB_CONTAINER(watcher, struct capture, watcher)->recorder;
    const bool whole = vb_recorder_stop(recorder, error);
    if (whole) {
        fprintf(stderr, "%" PRIu64 " packets captured\n", recorder->frames);
    }
    if (recorder->missed != 0) {
        fprintf(stderr, "%" PRIu64 " missed while the capture was held up\n", recorder->missed);
    }
    return whole;
}

static int capture_until_stopped(struct capture *capture)
{
    char folder[PATH_MAX];
    struct vb_error error;
    const struct vb_fabric *fabric = vb_running_open(capture->options, folder, &error);
    if (fabric == NULL || !vb_shape_matches(capture->options, fabric, &error) ||
        !begin(&capture->watcher, folder, fabric, &error)) {
        return vb_error_report(&error);
    }
    const sigset_t signals = vb_stop_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    struct pollfd ends[] = {{signalfd(-1, &signals, SFD_CLOEXEC), POLLIN, 0},
                            {capture->recorder.control, POLLIN, 0},
                            {capture->recorder.inlet, POLLIN, 0}};
    fprintf(stderr, "Capturing on fabric '%s'\n", fabric->name);
    TEMP_FAILURE_RETRY(poll(ends, VB_COUNT(ends), -1));
    return end(&capture->watcher, &error) ? EXIT_SUCCESS : vb_error_report(&error);
}

int vb_command_capture(const struct vb_options *options)
{
    struct capture capture = {.watcher = {begin, end}, .options = options};
    if (options->value[VB_OPTION_WRITE] == NULL) {
        struct vb_error error;
        vb_fail_usage(&error, "capture needs -w FILE, or -w - for stdout");
        return vb_error_report(&error);
    }
    const int status = options->command[0] == NULL ? capture_until_stopped(&capture)
                                                   : vb_run_watched(options, &capture.watcher);
    free(capture.recorder.filter.hosts);
    return status;
}
