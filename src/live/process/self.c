#include "live/process/self.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

struct vb_self vb_self;

static pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER;

void vb_control_lock(void)
{
    pthread_mutex_lock(&control_lock);
}

void vb_control_unlock(void)
{
    pthread_mutex_unlock(&control_lock);
}

bool vb_self_locate(void)
{
    struct vb_error error;
    if (vb_self.fabric != NULL) {
        return true;
    }
    if (!vb_placement_from_environment(&vb_self.placement, &error)) {
        vb_error_report(&error);
        return false;
    }
    vb_self.fabric = vb_self.placement.fabric;
    vb_self.copy_only = vb_self.fabric->settings.memory == VB_MEMORY_COPY;
    vb_self.page_size = (size_t)sysconf(_SC_PAGESIZE);
    return true;
}

static bool ask_to_join(int control)
{
    const int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    const struct vb_request request = {.kind = VB_REQUEST_JOIN, .subject = vb_self.placement.host};
    struct vb_reply reply = {0};
    vb_self.arena_file = memory;
    const bool joined = vb_control_exchange(control, request, &reply, &vb_self.arena_file);
    const int cause = errno;
    if (memory >= 0) {
        close(memory);
    }
    vb_self.id = reply.process;
    errno = cause;
    return joined;
}

static bool map_arena(void)
{
    struct vb_arena *arena = vb_arena_map(vb_self.arena_file);
    vb_self.slice = arena == NULL ? NULL
                                  : vb_arena_map_range(vb_self.arena_file,
                                                       vb_area_offset(vb_self.id), VB_SLICE_BYTES);
    if (vb_self.slice == NULL) {
        if (arena != NULL) {
            munmap(arena, sizeof *arena);
        }
        close(vb_self.arena_file);
        errno = ENOMEM;
        return false;
    }
    vb_self.arena = arena;
    return true;
}

bool vb_self_join(void)
{
    if (vb_self.arena != NULL) {
        return true;
    }
    if (!vb_self_locate()) {
        return false;
    }
    vb_self.control = vb_socket_connect(vb_self.placement.folder, VB_CONTROL_SOCKET);
    if (vb_self.control < 0 || !ask_to_join(vb_self.control) || !map_arena()) {
        struct vb_error error;
        vb_fail_errno(&error, "cannot join the fabric in %s", vb_self.placement.folder);
        vb_error_report(&error);
        const int cause = errno;
        close(vb_self.control);
        errno = cause;
        return false;
    }

    struct stat pid_namespace = {0};
    stat("/proc/self/ns/pid", &pid_namespace);
    vb_self.record = vb_process_record(vb_self.arena, vb_self.id);
    vb_self.record->pid = getpid();
    vb_self.record->pid_namespace = pid_namespace.st_ino;
    /* Under Yama, peers that are not our ancestors may use process_vm_* only with this leave. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    return true;
}

void vb_self_forget(void)
{
    /* The connection stands for the parent's life, which this child must not prolong. */
    if (vb_self.arena != NULL) {
        close(vb_self.control);
        close(vb_self.arena_file);
    }
    vb_self = (struct vb_self){0};
}

void *vb_sparse_array(size_t bytes)
{
    void *array = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (array == MAP_FAILED) {
        return NULL;
    }
    madvise(array, bytes, MADV_NOHUGEPAGE);
    return array;
}
