/* Runs a command without the system calls that a container engine's default seccomp profile
 * refuses to a process with no capabilities, on the kernels where it is strictest. Calls that
 * nobody but root could make anyway are left out. */
#include "base/compiler.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REFUSE(call, cause)                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (cause))

int main(int argc, char **argv)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        REFUSE(process_vm_readv, EPERM),
        REFUSE(process_vm_writev, EPERM),
        REFUSE(process_madvise, EPERM),
        REFUSE(ptrace, EPERM),
        REFUSE(kcmp, EPERM),
        REFUSE(pidfd_getfd, EPERM),
        REFUSE(userfaultfd, EPERM),
        REFUSE(io_uring_setup, EPERM),
        REFUSE(perf_event_open, EPERM),
        REFUSE(bpf, EPERM),
        REFUSE(fanotify_init, EPERM),
        REFUSE(unshare, EPERM),
        REFUSE(setns, EPERM),
        REFUSE(add_key, EPERM),
        REFUSE(request_key, EPERM),
        REFUSE(keyctl, EPERM),
        REFUSE(mbind, EPERM),
        REFUSE(get_mempolicy, EPERM),
        REFUSE(set_mempolicy, EPERM),
        REFUSE(move_pages, EPERM),
        REFUSE(migrate_pages, EPERM),
        REFUSE(clone3, ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {VB_COUNT(rules), rules};
    if (argc < 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        perror("container-profile COMMAND...");
        return EXIT_FAILURE;
    }
    execvp(argv[1], argv + 1);
    perror(argv[1]);
    return EXIT_FAILURE;
}
