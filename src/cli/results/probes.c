#include "cli/results/probes.h"

#include "cli/launch/environment.h"
#include "daemon/folder.h"
#include "live/fabric/control.h"
#include "live/memory/guarded_copy.h"
#include "live/shared/arena.h"
#include "wire/crc.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

VB_PRINTF(3, 4)
static struct vb_diagnosis diagnose(enum vb_verdict verdict, const char *advice, const char *format,
                                    ...)
{
    struct vb_diagnosis diagnosis = {.verdict = verdict, .advice = advice};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnosis.found, sizeof diagnosis.found, format, arguments);
    va_end(arguments);
    return diagnosis;
}

#define FINE(...) diagnose(VB_VERDICT_OK, NULL, __VA_ARGS__)
#define LIMITED(...) diagnose(VB_VERDICT_LIMITED, __VA_ARGS__)
#define FAILED(...) diagnose(VB_VERDICT_FAILED, __VA_ARGS__)

/* The parent's word, which its children try to read, and the descriptor that it opened for them. */
static const uint64_t parents_word = 0x616e6562726576;
static int parents_memory = -1;
static int parents_errno;

static struct vb_diagnosis libraries(void)
{
    char folder[PATH_MAX];
    struct vb_error error;
    if (!vb_find_libraries(folder, &error)) {
        return FAILED("keep bin/ and lib/verbena/ together, in a path without a colon", "%s",
                      error.message);
    }
    struct statvfs system;
    return statvfs(folder, &system) == 0 && (system.f_flag & ST_NOEXEC) != 0
               ? FAILED("install Verbena elsewhere", "%s is mounted noexec", folder)
               : FINE("%s", folder);
}

static struct vb_diagnosis proc(void)
{
    return access("/proc/self/maps", R_OK) == 0
               ? FINE("mounted")
               : FAILED("mount /proc", "cannot read /proc/self/maps: %m");
}

static struct vb_diagnosis runtime_folder(void)
{
    static const char advice[] = "set " VB_ENV_RUNTIME_DIR " to a local folder that you may write";
    char name[32];
    char folder[PATH_MAX];
    struct vb_error error;
    struct statvfs system = {0};
    snprintf(name, sizeof name, VB_PRIVATE_PREFIX "doctor-%d", getpid());
    if (!vb_directory_of(name, folder, &error) || vb_folder_create(folder, &error) < 0) {
        return FAILED(advice, "%s", error.message);
    }
    const int cause = vb_socket_listen(folder, VB_CONTROL_SOCKET) < 0 ? errno : 0;
    statvfs(folder, &system);
    vb_folder_remove_own(folder);
    *strrchr(folder, '/') = '\0';
    return cause != 0 ? FAILED(advice, "cannot make a socket in %s: %s", folder, strerror(cause))
                      : FINE("%s, with %llu MiB free; fabrics keep only names there", folder,
                             (unsigned long long)system.f_bavail * system.f_frsize >> 20);
}

static struct vb_diagnosis memfd(void)
{
    struct vb_error error;
    return vb_arena_create(&error) >= 0
               ? FINE("a large sparse file can be made")
               : FAILED("allow memfd_create, and set `ulimit -f unlimited`", "%s", error.message);
}

/* A member maps the arena, its own slice and that of each peer. */
static struct vb_diagnosis address_space(void)
{
    struct vb_error error;
    const int file = vb_arena_create(&error);
    if (file < 0) {
        return FAILED(NULL, "not tried, for want of a memfd");
    }
    if (vb_arena_map(file) == NULL || vb_arena_map_range(file, 0, 2 * VB_SLICE_BYTES) == NULL) {
        return FAILED("set `ulimit -v unlimited`", "cannot map the fabric's memory: %m");
    }
    return vb_arena_map_range(file, 0, 256 * VB_SLICE_BYTES) != NULL
               ? FINE("there is room for hundreds of peers")
               : LIMITED("set `ulimit -v unlimited`",
                         "too small for 256 peers, which take %d GiB of addresses each",
                         (int)(VB_SLICE_BYTES >> 30));
}

static struct vb_diagnosis robust_futex(void)
{
    /* A kernel that has the call objects to the length. */
    return syscall(SYS_set_robust_list, NULL, 0) != 0 && errno == EINVAL
               ? FINE("peers learn of a death at once")
               : FAILED("allow set_robust_list", "set_robust_list: %m");
}

static struct vb_diagnosis seccomp(void)
{
    return FINE(prctl(PR_GET_SECCOMP) > 0 ? "a filter is in force" : "no filter");
}

static struct vb_diagnosis yama(void)
{
    const int file = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    char scope = 0;
    if (file < 0 || read(file, &scope, 1) != 1) {
        return FINE("not in this kernel");
    }
    return scope <= '1' ? FINE("ptrace_scope is %c", scope)
                        : LIMITED("set the sysctl kernel.yama.ptrace_scope to 1",
                                  "ptrace_scope is %c, which forbids process_vm_writev", scope);
}

static struct vb_diagnosis process_vm(void)
{
    uint64_t word = 0;
    const struct iovec local = {&word, sizeof word};
    const struct iovec remote = {(void *)&parents_word, sizeof word};
    const struct iovec spare = {&parents_errno, 1};
    return process_vm_readv(getppid(), &local, 1, &remote, 1, 0) > 0 && word == parents_word &&
                   process_vm_writev(getppid(), &spare, 1, &spare, 1, 0) > 0
               ? FINE("reaches another process")
               : LIMITED("for faster copies, allow process_vm_readv and process_vm_writev "
                         "(Docker on an old kernel: --cap-add SYS_PTRACE)",
                         "%m");
}

static struct vb_diagnosis proc_mem(void)
{
    uint64_t word = 0;
    errno = parents_errno;
    return parents_memory >= 0 &&
                   pread(parents_memory, &word, sizeof word, (off_t)&parents_word) > 0 &&
                   word == parents_word &&
                   pwrite(parents_memory, &parents_errno, 1, (off_t)&parents_errno) > 0
               ? FINE("a descriptor of it reaches another process")
               : LIMITED("allow reading and writing /proc/self/mem, which copies between process "
                         "namespaces need",
                         "%m");
}

static struct vb_diagnosis rseq(void)
{
    return vb_guarded_copy_is_available()
               ? FINE("registered")
               : LIMITED("for faster small moves, use x86-64 and glibc 2.35, and allow rseq",
                         "not available");
}

static struct vb_diagnosis loopback(void)
{
    /* Connecting a datagram socket finds a route, and sends nothing. */
    const struct sockaddr_in host = {
        .sin_family = AF_INET, .sin_port = htons(9), .sin_addr = {htonl(0x7f4d0001)}};
    const int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return probe >= 0 && connect(probe, (const struct sockaddr *)&host, sizeof host) == 0
               ? FINE("the hosts' addresses can be reached")
               : LIMITED("bring it up with `ip link set lo up`; TCP between hosts needs it",
                         "no route to 127.77.0.1: %m");
}

static struct vb_diagnosis open_files(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    /* The daemon holds a socket and a memory file for each member. */
    const unsigned long long members = limit.rlim_max / 2;
    return members >= VB_PROCESS_SLOTS
               ? FINE("enough for a full fabric of %d processes", VB_PROCESS_SLOTS)
               : LIMITED("raise `ulimit -Hn` for larger jobs",
                         "enough for fewer than %llu processes on a fabric", members);
}

static struct vb_diagnosis locked_memory(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? FINE("unlimited")
                                           : FINE("%llu KiB; it binds only with `--memlock ulimit`",
                                                  (unsigned long long)limit.rlim_cur >> 10);
}

static struct vb_diagnosis crc(void)
{
    struct vb_error error;
    return vb_crc32_load(&error)
               ? FINE("the packet path has its CRC")
               : LIMITED("install libisal2 or libdeflate0", "no library, so no packet path");
}

static struct vb_diagnosis library(const char *soname, const char *advice)
{
    return dlopen(soname, RTLD_LAZY) != NULL ? FINE("%s is installed", soname)
                                             : LIMITED(advice, "there is no %s", soname);
}

static struct vb_diagnosis dashboard(void)
{
    return library("libmicrohttpd.so.12", "install libmicrohttpd12 for `verbena ui`");
}

static struct vb_diagnosis capture(void)
{
    static const char advice[] = "install libpcap0.8 for `verbena capture`";
    const struct vb_diagnosis elsewhere = library("libpcap.so.1", advice);
    return elsewhere.verdict == VB_VERDICT_OK ? elsewhere : library("libpcap.so.0.8", advice);
}

static struct vb_diagnosis encryption(void)
{
    return library("libcrypto.so.3", "install libssl3 for `verbena up --key`");
}

static struct vb_diagnosis cuda(void)
{
    static const char advice[] = "only GPUDirect needs it: a GPU, and NVIDIA's driver";
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if (driver == NULL) {
        return LIMITED(advice, "there is no libcuda.so.1");
    }
    int (*start)(unsigned) = dlsym(driver, "cuInit");
    int (*get_count)(int *) = dlsym(driver, "cuDeviceGetCount");
    int (*get_version)(int *) = dlsym(driver, "cuDriverGetVersion");
    if (start == NULL || get_count == NULL || get_version == NULL) {
        return LIMITED(advice, "libcuda.so.1 is not a CUDA driver");
    }
    int count = 0;
    int version = 0;
    const int result = start(0);
    return result == 0 && get_count(&count) == 0 && get_version(&version) == 0
               ? FINE("CUDA %d.%d; GPUs: %d", version / 1000, version % 1000 / 10, count)
               : LIMITED(advice, "the driver does not start (CUDA error %d)", result);
}

static const struct {
    const char *name;
    struct vb_diagnosis (*run)(void);
} probes[VB_PROBE_COUNT] = {
    [VB_PROBE_LIBRARIES] = {"libraries", libraries},
    [VB_PROBE_PROC] = {"proc", proc},
    [VB_PROBE_RUNTIME_FOLDER] = {"runtime_folder", runtime_folder},
    [VB_PROBE_MEMFD] = {"memfd", memfd},
    [VB_PROBE_ADDRESS_SPACE] = {"address_space", address_space},
    [VB_PROBE_ROBUST_FUTEX] = {"robust_futex", robust_futex},
    [VB_PROBE_SECCOMP] = {"seccomp", seccomp},
    [VB_PROBE_YAMA] = {"yama", yama},
    [VB_PROBE_PROCESS_VM] = {"process_vm", process_vm},
    [VB_PROBE_PROC_MEM] = {"proc_self_mem", proc_mem},
    [VB_PROBE_RSEQ] = {"rseq", rseq},
    [VB_PROBE_LOOPBACK] = {"loopback", loopback},
    [VB_PROBE_OPEN_FILES] = {"open_files", open_files},
    [VB_PROBE_LOCKED_MEMORY] = {"locked_memory", locked_memory},
    [VB_PROBE_CRC] = {"crc", crc},
    [VB_PROBE_DASHBOARD] = {"dashboard", dashboard},
    [VB_PROBE_CAPTURE] = {"capture", capture},
    [VB_PROBE_ENCRYPTION] = {"encryption", encryption},
    [VB_PROBE_CUDA] = {"cuda", cuda},
};

const char *vb_probe_name(enum vb_probe probe)
{
    return probes[probe].name;
}

/* As a member of a fabric does. */
static void open_to_children(void)
{
    if (parents_memory < 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        parents_memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
        parents_errno = errno;
    }
}

struct vb_diagnosis vb_probe_run(enum vb_probe probe)
{
    int ends[2];
    struct vb_diagnosis diagnosis;
    open_to_children();
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return FAILED(NULL, "cannot make a pipe: %m");
    }
    const pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        diagnosis = probes[probe].run(); /* Its advice is at the same address in the parent. */
        _exit(write(ends[1], &diagnosis, sizeof diagnosis) != sizeof diagnosis);
    }
    close(ends[1]);
    int status = 0;
    if (child < 0) {
        diagnosis = FAILED("raise the limit on processes", "cannot start a process: %m");
    } else if (waitpid(child, &status, 0) == child && WIFSIGNALED(status)) {
        diagnosis = FAILED(WTERMSIG(status) == SIGSYS
                               ? "make the seccomp filter return an error in place of killing"
                               : NULL,
                           "the trial was killed: %s", strsignal(WTERMSIG(status)));
    } else if (read(ends[0], &diagnosis, sizeof diagnosis) != sizeof diagnosis) {
        diagnosis = FAILED(NULL, "the trial gave no result");
    }
    close(ends[0]);
    return diagnosis;
}
