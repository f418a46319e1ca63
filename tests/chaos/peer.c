/* chaos-peer BOARD RANK COUNT [threaded]: one end of the checked traffic. It takes orders on stdin,
 * a socket, a packet each, and ends when they do:
 *
 *   go                    send without end
 *   settle ROUNDS         answer once so many rounds have succeeded on each link, and rest
 *   strike SIGNAL MICROS  have a timer raise the signal, at whatever instruction is running then
 *   reconnect             end every session with whatever is in flight
 *   describe              show the links on stderr
 *   sabotage FAULT        see sabotage.c */
#include "chaos.h"

#include "base/clock.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* It polls this long for more work before it sleeps. */
static const uint64_t patience_ns = 100 * VB_NS_PER_US;

static struct peer peer;
static struct link links[MOST_PEERS];
static unsigned link_count;
static bool owes_answer;

void describe(const struct link *link)
{
    fprintf(
        stderr,
        "%u to %u: session %u with %u%s, requests %u of %u, receives %u of %u, %u rounds owed\n",
        peer.rank, link->other, link->serial, link->partner, link->is_ending ? " ends" : "",
        link->sends.completed, link->sends.posted, link->receives.completed, link->receives.posted,
        link->rounds_owed);
}

void broken(const struct link *link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    if (link != NULL) {
        describe(link);
    }
    _exit(1);
}

static void *idle(VB_UNUSED void *unused)
{
    pause();
    return NULL;
}

static void open_adapter(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    if (devices == NULL || (peer.context = ibv_open_device(devices[0])) == NULL ||
        (peer.pd = ibv_alloc_pd(peer.context)) == NULL) {
        broken(NULL, "cannot open the adapter");
    }
    struct ibv_comp_channel *channel = ibv_create_comp_channel(peer.context);
    peer.cq = ibv_create_cq(peer.context, MOST_PEERS * DEPTH * (STEPS + 1), NULL, channel, 0);
    if (peer.cq == NULL) {
        broken(NULL, "cannot make a completion queue");
    }
    ibv_free_device_list(devices);
}

static void open_board(const char *path)
{
    const int file = open(path, O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, sizeof *peer.board) != 0) {
        broken(NULL, "cannot open %s", path);
    }
    peer.board = mmap(NULL, sizeof *peer.board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
}

static void strike(int signal, uint64_t delay_us)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    const struct itimerspec due = {.it_value = vb_timespec(delay_us * VB_NS_PER_US + 1)};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
        timer_settime(timer, 0, &due, NULL) != 0) {
        broken(NULL, "cannot set a timer");
    }
}

static void obey(char *order)
{
    char *rest = NULL;
    const char *verb = strtok_r(order, " ", &rest);
    const uint32_t number = strtoul(rest, &rest, 10);
    if (strcmp(verb, "strike") == 0) {
        strike((int)number, strtoul(rest, NULL, 10));
    } else if (strcmp(verb, "sabotage") == 0) {
        sabotage(peer.context, rest);
    }
    owes_answer |= strcmp(verb, "settle") == 0;
    for (struct link *link = links; link < links + link_count; link++) {
        if (link->other == peer.rank) {
            continue;
        }
        if (strcmp(verb, "go") == 0) {
            link->rounds_owed = UINT32_MAX;
        } else if (strcmp(verb, "settle") == 0) {
            link->rounds_owed = number;
        } else if (strcmp(verb, "reconnect") == 0) {
            link_end(link);
        } else if (strcmp(verb, "describe") == 0) {
            describe(link);
        }
    }
}

static bool check_completions(void)
{
    struct ibv_wc completions[16];
    const int count = ibv_poll_cq(peer.cq, VB_COUNT(completions), completions);
    if (count < 0) {
        broken(NULL, "cannot poll");
    }
    for (int i = 0; i < count; i++) {
        check_completion(links, &completions[i]);
    }
    return count != 0;
}

static void advance_links(void)
{
    bool is_settled = true;
    for (struct link *link = links; link < links + link_count; link++) {
        if (link->other != peer.rank) {
            link_advance(link);
            is_settled &= link->rounds_owed == 0;
        }
    }
    if (owes_answer && is_settled) {
        owes_answer = false;
        dprintf(STDIN_FILENO, "%lu %lu %u\n", peer.board->completions, peer.board->bytes,
                peer.board->serials);
    }
}

/* Half of the peers sleep on their completion channel, and half just sleep. False at the end. */
static bool take_orders(bool may_sleep)
{
    if (may_sleep && peer.rank % 2 != 0) {
        ibv_req_notify_cq(peer.cq, 0);
        may_sleep = !check_completions();
    }
    struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {peer.cq->channel->fd, POLLIN, 0}};
    poll(watched, VB_COUNT(watched), may_sleep ? 2 : 0);
    if (watched[1].revents != 0) {
        ibv_get_cq_event(peer.cq->channel, &(struct ibv_cq *){NULL}, &(void *){NULL});
        ibv_ack_cq_events(peer.cq, 1);
    }
    char order[64] = "";
    if (watched[0].revents != 0) {
        if (read(STDIN_FILENO, order, sizeof order - 1) <= 0) {
            return false;
        }
        obey(order);
    }
    return true;
}

/* What is still posted must complete too. */
static void close_links(void)
{
    for (struct link *link = links; link < links + link_count; link++) {
        link_end(link);
    }
    for (struct link *link = links; link < links + link_count; link++) {
        while (link->serial != 0) {
            check_completions();
            link_advance(link);
        }
        link_check_retired(link);
    }
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        broken(NULL, "usage: chaos-peer BOARD RANK COUNT [threaded]");
    }
    peer.rank = strtoul(argv[2], NULL, 10);
    link_count = vb_min(strtoul(argv[3], NULL, 10), MOST_PEERS);
    if (argc > 4) {
        /* Beside a second thread no page is switched, and peers take the other ways. */
        pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    }
    open_board(argv[1]);
    open_adapter();
    for (unsigned other = 0; other < link_count; other++) {
        links[other].peer = &peer;
        links[other].other = other;
    }
    uint64_t worked_ns = 0;
    do {
        advance_links();
        if (check_completions()) {
            worked_ns = vb_now_ns();
        }
    } while (take_orders(vb_now_ns() > worked_ns + patience_ns));
    close_links();
    return 0;
}
