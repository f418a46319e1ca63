#include "live/fabric/services.h"

#include "base/clock.h"
#include "live/fabric/directory.h"

#include <errno.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    UNBOUND_GRACE_MS = 300,
    BOUND_GRACE_MS = 1000,
};

struct flock vb_cm_service_cells(struct vb_cm_service service)
{
    const bool all = service.family == VB_CM_ALL_FAMILIES;
    const off_t first = service.port * VB_CM_ALL_FAMILIES + (all ? 0 : service.family);
    return (struct flock){.l_start = first * (off_t)sizeof(uint32_t),
                          .l_len = (all ? VB_CM_ALL_FAMILIES : 1) * (off_t)sizeof(uint32_t)};
}

static int open_table(const char *folder, uint32_t host, enum rdma_port_space space, int flags)
{
    char name[VB_CM_NAME_SIZE];
    char path[PATH_MAX];
    snprintf(name, sizeof name, "ports-%u-%x", host, space);
    return vb_path_join(path, folder, name) ? open(path, O_RDWR | O_CLOEXEC | flags, 0600) : -1;
}

int vb_cm_service_open_table(const char *folder, uint32_t host, enum rdma_port_space space)
{
    return open_table(folder, host, space, O_CREAT);
}

static bool is_bound(const char *folder, struct vb_cm_service service)
{
    const int table = open_table(folder, service.host, service.space, 0);
    if (table < 0) {
        return false;
    }
    struct flock holder = vb_cm_service_cells(service);
    holder.l_type = F_WRLCK;
    const bool bound = fcntl(table, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    close(table);
    return bound;
}

/* A datagram service is agreed on over another port space, so its port may not even be bound. */
bool vb_cm_service_may_yet_listen(const char *folder, struct vb_cm_service service,
                                  enum ibv_qp_type type, uint64_t since_ns)
{
    const uint64_t waited_ms = (vb_now_ns() - since_ns) / VB_NS_PER_MS;
    return (type == IBV_QPT_UD && waited_ms < UNBOUND_GRACE_MS) ||
           (waited_ms < BOUND_GRACE_MS && is_bound(folder, service));
}

void vb_cm_service_name(char name[VB_CM_NAME_SIZE], struct vb_cm_service service,
                        enum ibv_qp_type type)
{
    snprintf(name, VB_CM_NAME_SIZE, "listener-%u-%x-%u-%u-%u", service.host, service.space,
             service.port, service.family, type);
}

static int knock(int connection, int folder, struct vb_cm_service service, enum ibv_qp_type type)
{
    char name[VB_CM_NAME_SIZE];
    vb_cm_service_name(name, service, type);
    struct sockaddr_un door = {.sun_family = AF_UNIX};
    snprintf(door.sun_path, sizeof door.sun_path, "/proc/self/fd/%d/%s", folder, name);
    if (connect(connection, (const struct sockaddr *)&door, sizeof door) == 0) {
        return 0;
    }
    return errno == ENOENT ? ECONNREFUSED : errno;
}

int vb_cm_service_connect(const char *folder, struct vb_cm_service service, enum ibv_qp_type type,
                          int *connection)
{
    const int place = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (place < 0) {
        return errno;
    }
    const int opened = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int cause = opened < 0 ? errno : knock(opened, place, service, type);
    if (cause == ECONNREFUSED) {
        service.family = VB_CM_ALL_FAMILIES;
        cause = knock(opened, place, service, type);
    }
    close(place);
    if (cause == 0) {
        *connection = opened;
    } else if (opened >= 0) {
        close(opened);
    }
    return cause;
}
