#include "base/clock.h"
#include "base/signals.h"
#include "cli/commands/commands.h"
#include "cli/fabric/running.h"
#include "live/shared/counters.h"
#include "model/words.h"
#include "plan/tiers.h"
#include "ui/snapshot.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define HEADING_LINES 3
#define ROWS_IN_A_FILE 40
#define LEAST_INTERVAL_NS (10 * VB_NS_PER_MS)

/* A link, seen from its first end. */
struct row {
    uint32_t port;
    const char *state;
    struct vb_port_counters counters;
    uint64_t lost; /* At both ends. */
    double sent_bps, received_bps, packets_per_s, load;
};

struct table {
    struct row *rows;
    size_t count;
    int name_width;
    uint64_t nonce;
    uint64_t time_ns;
};

static bool make_table(struct table *table, const struct vb_snapshot *snapshot,
                       struct vb_error *error)
{
    const struct vb_graph *graph = &snapshot->graph;
    *table = (struct table){.rows = calloc(graph->port_count / 2 + 1, sizeof *table->rows),
                            .nonce = snapshot->fabric->nonce};
    if (table->rows == NULL) {
        return vb_fail_errno(error, "cannot hold the counters");
    }
    for (uint32_t port = 0; port < graph->port_count; port++) {
        char name[VB_PORT_NAME_MAX];
        table->name_width =
            (int)vb_max(table->name_width, strlen(vb_graph_port_name(graph, port, name)));
        if (vb_starts_cable(graph, port)) {
            table->rows[table->count++].port = port;
        }
    }
    return true;
}

static void update_row(struct row *row, const struct vb_snapshot *snapshot, double seconds)
{
    const struct vb_port_counters then = row->counters;
    const struct vb_port_counters now = vb_counters_settled(snapshot->arena, row->port);
    const struct vb_port_counters far =
        vb_counters_settled(snapshot->arena, snapshot->graph.ports[row->port].peer);
    const double capacity_bps = vb_snapshot_capacity_bps(snapshot, row->port);
    row->state = vb_snapshot_link_state(snapshot, row->port);
    row->counters = now;
    row->lost = vb_lost_packets(&now) + vb_lost_packets(&far);
    row->sent_bps = 8 * (double)(now.sent_bytes - then.sent_bytes) / seconds;
    row->received_bps = 8 * (double)(now.received_bytes - then.received_bytes) / seconds;
    row->packets_per_s = (double)(now.sent_packets - then.sent_packets + now.received_packets -
                                  then.received_packets) /
                         seconds;
    const double most_bps = row->sent_bps > row->received_bps ? row->sent_bps : row->received_bps;
    row->load = capacity_bps > 0 ? most_bps / capacity_bps : 0;
}

/* The busiest come first; of those that are idle, the faulty. */
static int compare_rows(const void *one, const void *other)
{
    const struct row *a = one;
    const struct row *b = other;
    if (a->load != b->load) {
        return a->load < b->load ? 1 : -1;
    }
    const int soundness = (strcmp(a->state, "active") == 0) - (strcmp(b->state, "active") == 0);
    return soundness != 0 ? soundness : (a->port > b->port) - (a->port < b->port);
}

static void update_table(struct table *table, const struct vb_snapshot *snapshot)
{
    for (size_t i = 0; i < table->count; i++) {
        update_row(&table->rows[i], snapshot,
                   (double)(snapshot->time_ns - table->time_ns) / VB_NS_PER_S);
    }
    table->time_ns = snapshot->time_ns;
    qsort(table->rows, table->count, sizeof *table->rows, compare_rows);
}

/* Clears the screen, if there is one. */
static size_t begin_screen(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) {
        return ROWS_IN_A_FILE;
    }
    fputs("\033[H\033[J", stdout);
    return size.ws_row > HEADING_LINES + 2 ? size.ws_row - HEADING_LINES - 2U : 1;
}

static void print_table(const struct table *table, const struct vb_snapshot *snapshot)
{
    const struct vb_graph *graph = &snapshot->graph;
    const size_t shown = vb_min(begin_screen(), table->count);
    const int width = table->name_width;
    size_t faulty = 0;
    for (size_t i = 0; i < table->count; i++) {
        faulty += strcmp(table->rows[i].state, "active") != 0;
    }
    printf("Fabric '%s': processes %" PRIu64 ", queue pairs %" PRIu64 ", links %zu, faulty %zu\n\n",
           snapshot->fabric->name, snapshot->usage.processes, snapshot->usage.queue_pairs,
           table->count, faulty);
    printf("%-*s %-*s %-8s %6s %7s %7s %9s %4s\n", width, "PORT", width, "PEER", "STATE", "LOAD",
           "TX Gb/s", "RX Gb/s", "PACKETS/s", "LOST");
    for (const struct row *row = table->rows; row < table->rows + shown; row++) {
        char near[VB_PORT_NAME_MAX];
        char far[VB_PORT_NAME_MAX];
        printf("%-*s %-*s %-8s %5.1f%% %7.3f %7.3f %9.0f %4" PRIu64 "\n", width,
               vb_graph_port_name(graph, row->port, near), width,
               vb_graph_port_name(graph, graph->ports[row->port].peer, far), row->state,
               100 * row->load, row->sent_bps / 1e9, row->received_bps / 1e9, row->packets_per_s,
               row->lost);
    }
    putchar('\n');
}

/* The first look only sets the counters that the next one starts from. */
static bool look(struct table *table, const char *folder, struct vb_error *error)
{
    struct vb_snapshot snapshot;
    if (!vb_snapshot_take(&snapshot, folder, error)) {
        return vb_daemon_is_running(folder) ? false : vb_fail(error, "the fabric has stopped");
    }
    const bool is_first = table->rows == NULL;
    const bool is_ready = is_first ? make_table(table, &snapshot, error)
                                   : table->nonce == snapshot.fabric->nonce ||
                                         vb_fail(error, "the fabric was started anew");
    if (is_ready) {
        update_table(table, &snapshot);
    }
    if (is_ready && !is_first) {
        print_table(table, &snapshot);
    }
    vb_snapshot_free(&snapshot);
    return is_ready && (fflush(stdout) == 0 || vb_fail_errno(error, "cannot write the output"));
}

static bool watch(const struct vb_options *options, struct table *table, struct vb_error *error)
{
    const char *interval = options->value[VB_OPTION_INTERVAL];
    const char *count = options->value[VB_OPTION_FRAMES];
    uint64_t interval_ns = VB_NS_PER_S;
    uint64_t left = UINT64_MAX;
    if (interval != NULL && !vb_parse_duration(interval, &interval_ns, error)) {
        return vb_fail_within(error, "--interval");
    }
    if (interval_ns < LEAST_INTERVAL_NS) {
        return vb_fail_usage(error, "--interval is at least 10ms");
    }
    char folder[PATH_MAX];
    if ((count != NULL && !vb_parse_number("--count", count, 1, UINT32_MAX, &left, error)) ||
        !vb_running_locate(options, folder, error)) {
        return false;
    }
    const sigset_t signals = vb_stop_signals();
    const struct timespec pause = vb_timespec(interval_ns);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    setvbuf(stdout, NULL, _IOFBF, 0);
    bool goes_on = look(table, folder, error);
    while (goes_on && left-- > 0 && TEMP_FAILURE_RETRY(sigtimedwait(&signals, NULL, &pause)) < 0) {
        goes_on = look(table, folder, error);
    }
    return goes_on;
}

int vb_command_top(const struct vb_options *options)
{
    struct table table = {0};
    struct vb_error error;
    const bool watched = watch(options, &table, &error);
    free(table.rows);
    return watched ? VB_EXIT_OK : vb_error_report(&error);
}
