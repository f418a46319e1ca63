#include "cli/launch/ranks.h"

#include "base/clock.h"
#include "cli/launch/child.h"
#include "cli/launch/environment.h"
#include "cli/launch/labels.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STREAMS = 2,
    /* Between SIGTERM and SIGKILL. */
    GRACE_MS = 2000,
};

/* Each leads a process group, so that what it has started is stopped with it. */
struct rank {
    const struct vb_host *host;
    pid_t pid;
    bool ended; /* It stays a zombie until all have, so that its group's id is not reused. */
    struct vb_labelled output[STREAMS];
};

struct job {
    const struct vb_ranks_plan *plan;
    struct rank *ranks;
    struct pollfd *watched; /* The signals, then each rank's streams. */
    uint32_t started;
    uint32_t running;
    int signals;
    sigset_t original_mask;
    const struct rank *failed;
    uint64_t kill_ns;
};

static bool set_number(const char *variable, uint32_t value)
{
    char text[16];
    snprintf(text, sizeof text, "%u", value);
    return setenv(variable, text, 1) == 0;
}

_Noreturn static void become_rank(const struct job *job, int pipes[STREAMS][2])
{
    const struct vb_ranks_plan *plan = job->plan;
    struct vb_error error;
    /* Outside the terminal's process group, reading from it would stop the rank. */
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (setpgid(0, 0) != 0 || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(pipes[0][1], STDOUT_FILENO) < 0 || dup2(pipes[1][1], STDERR_FILENO) < 0 ||
        !set_number(VB_ENV_RANK, job->started) || !set_number(VB_ENV_SIZE, plan->hosts->count)) {
        vb_fail_errno(&error, "cannot start %s", plan->command[0]);
    } else if (vb_environment_enter(plan->folder, plan->fabric, job->ranks[job->started].host,
                                    &error)) {
        sigprocmask(SIG_SETMASK, &job->original_mask, NULL);
        vb_execute(plan->command);
    }
    _exit(vb_error_report(&error));
}

static bool start_next(struct job *job, struct vb_error *error)
{
    struct rank *rank = &job->ranks[job->started];
    const pid_t parent = getpid();
    int pipes[STREAMS][2];
    if (pipe2(pipes[0], O_CLOEXEC) != 0 || pipe2(pipes[1], O_CLOEXEC) != 0 ||
        (rank->pid = fork()) < 0) {
        return vb_fail_errno(error, "cannot start %s on %s", job->plan->command[0],
                             rank->host->name);
    }
    if (rank->pid == 0) {
        vb_child_tie(parent);
        become_rank(job, pipes);
    }
    setpgid(rank->pid, 0); /* Both do this, so that it holds whichever runs first. */
    for (int i = 0; i < STREAMS; i++) {
        close(pipes[i][1]);
        rank->output[i].pipe = pipes[i][0];
        rank->output[i].label = rank->host->name;
        rank->output[i].stream = i == 0 ? stdout : stderr;
    }
    job->started++;
    job->running++;
    return true;
}

static void signal_all(const struct job *job, int number)
{
    for (uint32_t i = 0; i < job->started; i++) {
        killpg(job->ranks[i].pid, number);
    }
}

static void stop_the_rest(struct job *job, struct rank *failed, const siginfo_t *end)
{
    job->failed = failed;
    for (int i = 0; i < STREAMS; i++) {
        vb_labelled_finish(&failed->output[i]);
    }
    vb_warn("%s on %s %s %d%s", job->plan->command[0], failed->host->name,
            end->si_code == CLD_EXITED ? "exited with status" : "was ended by signal",
            end->si_status, job->running > 0 ? "; stopping the rest" : "");
    signal_all(job, SIGTERM);
    signal_all(job, SIGCONT);
    job->kill_ns = vb_now_ns() + GRACE_MS * VB_NS_PER_MS;
}

static void note_endings(struct job *job)
{
    for (uint32_t i = 0; i < job->started; i++) {
        struct rank *rank = &job->ranks[i];
        siginfo_t end = {0};
        if (rank->ended || waitid(P_PID, rank->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            end.si_pid == 0) {
            continue;
        }
        rank->ended = true;
        job->running--;
        if (end.si_status != 0 && job->failed == NULL) {
            stop_the_rest(job, rank, &end);
        }
    }
}

static void take_signal(struct job *job)
{
    struct signalfd_siginfo taken;
    if (read(job->signals, &taken, sizeof taken) != sizeof taken) {
        return;
    }
    if (taken.ssi_signo == SIGCHLD) {
        note_endings(job);
        return;
    }
    signal_all(job, (int)taken.ssi_signo);
    if (taken.ssi_signo == SIGTSTP) {
        raise(SIGSTOP);
    }
}

static struct vb_labelled *output_at(const struct job *job, size_t index)
{
    return &job->ranks[index / STREAMS].output[index % STREAMS];
}

static void watch(struct job *job)
{
    const size_t outputs = (size_t)job->started * STREAMS;
    job->watched[0] = (struct pollfd){.fd = job->signals, .events = POLLIN};
    for (size_t i = 0; i < outputs; i++) {
        job->watched[1 + i] = (struct pollfd){.fd = output_at(job, i)->pipe, .events = POLLIN};
    }
    const uint64_t now_ns = vb_now_ns();
    if (now_ns >= job->kill_ns) {
        signal_all(job, SIGKILL);
        job->kill_ns = VB_NEVER;
    }
    const struct timespec left = vb_timespec(job->kill_ns - now_ns);
    if (ppoll(job->watched, 1 + outputs, job->kill_ns == VB_NEVER ? NULL : &left, NULL) <= 0) {
        return;
    }
    for (size_t i = 0; i < outputs; i++) {
        if (job->watched[1 + i].revents != 0) {
            vb_labelled_copy(output_at(job, i));
        }
    }
    if (job->watched[0].revents != 0) {
        take_signal(job);
    }
}

static bool prepare(struct job *job, struct vb_error *error)
{
    const struct vb_ranks_plan *plan = job->plan;
    for (uint32_t i = 0; i < plan->hosts->count; i++) {
        uint32_t host = 0;
        if (!vb_fabric_find_host(plan->fabric, plan->hosts->names[i], &host, error)) {
            return false;
        }
        job->ranks[i].host = vb_fabric_host(plan->fabric, host);
    }
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &job->original_mask);
    signal(SIGCHLD, SIG_DFL);
    job->signals = signalfd(-1, &all, SFD_CLOEXEC);
    return job->signals >= 0 || vb_fail_errno(error, "cannot watch for signals");
}

static bool run_job(struct job *job, int *wait_status, struct vb_error *error)
{
    bool started = true;
    while (started && job->started < job->plan->hosts->count) {
        started = start_next(job, error);
    }
    while (started && job->running > 0) {
        watch(job);
    }
    if (!started || job->failed != NULL) {
        signal_all(job, SIGKILL);
    }
    *wait_status = 0;
    for (struct rank *rank = job->ranks; rank < job->ranks + job->started; rank++) {
        waitpid(rank->pid, rank == job->failed ? wait_status : NULL, 0);
        for (int i = 0; i < STREAMS; i++) {
            vb_labelled_finish(&rank->output[i]);
        }
    }
    close(job->signals);
    return started && (job->failed != NULL || !ferror(stdout) ||
                       vb_fail(error, "cannot write the output of %s", job->plan->command[0]));
}

bool vb_ranks_run(const struct vb_ranks_plan *plan, int *wait_status, struct vb_error *error)
{
    const size_t count = plan->hosts->count;
    struct job job = {
        .plan = plan,
        .ranks = calloc(count, sizeof *job.ranks),
        .watched = calloc(1 + count * STREAMS, sizeof *job.watched),
        .kill_ns = VB_NEVER,
    };
    /* One write a line, so that lines stay whole where both streams go to one place. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    const bool ran = job.ranks != NULL && job.watched != NULL
                         ? prepare(&job, error) && run_job(&job, wait_status, error)
                         : vb_fail_errno(error, "cannot run on %zu hosts", count);
    free(job.ranks);
    free(job.watched);
    return ran;
}
