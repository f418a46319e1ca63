#include "cli/launch/child.h"

#include "cli/launch/environment.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static sigset_t passed_signals(void)
{
    /* Job control stops and continues the whole process group, this process included. */
    static const int left_alone[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < VB_COUNT(left_alone); i++) {
        sigdelset(&signals, left_alone[i]);
    }
    return signals;
}

void vb_child_tie(pid_t parent)
{
    /* SIGKILL cannot be passed on by hand. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) {
        _exit(VB_EXIT_FAILED);
    }
}

bool vb_child_run(char **command, int *wait_status, struct vb_error *error)
{
    const sigset_t signals = passed_signals();
    const pid_t parent = getpid();
    sigset_t original;
    sigprocmask(SIG_BLOCK, &signals, &original);
    signal(SIGCHLD, SIG_DFL);

    const pid_t child = fork();
    if (child < 0) {
        return vb_fail_errno(error, "cannot start %s", command[0]);
    }
    if (child == 0) {
        vb_child_tie(parent);
        sigprocmask(SIG_SETMASK, &original, NULL);
        vb_execute(command);
    }

    while (waitpid(child, wait_status, WNOHANG) == 0) {
        siginfo_t origin;
        const int number = sigwaitinfo(&signals, &origin);
        /* What the terminal sends has reached the child already. */
        if (number > 0 && number != SIGCHLD && origin.si_code != SI_KERNEL) {
            kill(child, number);
        }
    }
    return true;
}

int vb_child_mirror(int wait_status)
{
    if (WIFEXITED(wait_status)) {
        return WEXITSTATUS(wait_status);
    }
    const int number = WTERMSIG(wait_status);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, number);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* The child's core is the one of interest. */
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    return 128 + number;
}
