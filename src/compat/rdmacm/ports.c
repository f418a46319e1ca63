#include "compat/rdmacm/ports.h"

#include "live/fabric/control.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    /* Linux's default ip_local_port_range. */
    EPHEMERAL_FIRST = 32768,
    EPHEMERAL_COUNT = 28232,
    NAME_SIZE = 48,
};

struct vb_cm_service vb_cm_service_at(const struct sockaddr *address, enum rdma_port_space space)
{
    return (struct vb_cm_service){
        .host = vb_cm_address_host(address),
        .space = space,
        .port = vb_cm_address_port(address),
        .family = vb_cm_address_family(address),
    };
}

static struct flock cells_of(struct vb_cm_service service)
{
    const bool all = service.family == VB_CM_ALL_FAMILIES;
    const off_t first = service.port * VB_CM_ALL_FAMILIES + (all ? 0 : service.family);
    return (struct flock){.l_start = first * (off_t)sizeof(uint32_t),
                          .l_len = (all ? VB_CM_ALL_FAMILIES : 1) * (off_t)sizeof(uint32_t)};
}

static int lock_cells(int table, struct vb_cm_service service, short type)
{
    struct flock cells = cells_of(service);
    cells.l_type = type;
    if (fcntl(table, F_OFD_SETLK, &cells) == 0) {
        return 0;
    }
    return errno == EAGAIN ? EADDRINUSE : errno;
}

int vb_cm_port_open_table(uint32_t host, enum rdma_port_space space)
{
    char name[NAME_SIZE];
    char path[PATH_MAX];
    snprintf(name, sizeof name, "ports-%u-%x", host, space);
    if (!vb_path_join(path, vb_cm_placement()->folder, name)) {
        return -1;
    }
    return vb_cm_make_room(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
}

static int lock_ephemeral(int table, struct vb_cm_service *service)
{
    const uint32_t start = vb_cm_random() % EPHEMERAL_COUNT;
    for (uint32_t tried = 0; tried < EPHEMERAL_COUNT; tried++) {
        service->port = (uint16_t)(EPHEMERAL_FIRST + (start + tried) % EPHEMERAL_COUNT);
        const int cause = lock_cells(table, *service, F_WRLCK);
        if (cause != EADDRINUSE) {
            return cause;
        }
    }
    return EADDRNOTAVAIL;
}

int vb_cm_port_bind(struct vb_cm_binding *binding, struct vb_cm_service service, bool shared)
{
    if (service.port != 0 && service.port < IPPORT_RESERVED && geteuid() != 0) {
        return EACCES;
    }
    const int table = vb_cm_port_open_table(service.host, service.space);
    if (table < 0) {
        return errno;
    }
    const int cause = service.port == 0 ? lock_ephemeral(table, &service)
                                        : lock_cells(table, service, shared ? F_RDLCK : F_WRLCK);
    if (cause != 0) {
        close(table);
        return cause;
    }
    *binding = (struct vb_cm_binding){.service = service, .lock = table};
    return 0;
}

bool vb_cm_port_is_bound(struct vb_cm_service service)
{
    const int table = vb_cm_port_open_table(service.host, service.space);
    if (table < 0) {
        return false;
    }
    struct flock holder = cells_of(service);
    holder.l_type = F_WRLCK;
    const bool bound = fcntl(table, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    close(table);
    return bound;
}

static void name_listener(char name[NAME_SIZE], struct vb_cm_service service, enum ibv_qp_type type)
{
    snprintf(name, NAME_SIZE, "listener-%u-%x-%u-%u-%u", service.host, service.space, service.port,
             service.family, type);
}

static void remove_listener(const char *name)
{
    char path[PATH_MAX];
    if (vb_path_join(path, vb_cm_placement()->folder, name)) {
        unlink(path);
    }
}

void vb_cm_port_release(struct vb_cm_binding *binding)
{
    if (binding->lock < 0) {
        return;
    }
    if (binding->listening != 0) {
        char name[NAME_SIZE];
        name_listener(name, binding->service, binding->listening);
        remove_listener(name);
    }
    /* Closing would not be enough: a forked child may hold a copy of the descriptor. */
    lock_cells(binding->lock, binding->service, F_UNLCK);
    close(binding->lock);
    *binding = (struct vb_cm_binding){.lock = -1};
}

int vb_cm_port_listen(struct vb_cm_binding *binding, enum ibv_qp_type type, int *listener)
{
    const int cause = lock_cells(binding->lock, binding->service, F_WRLCK);
    if (cause != 0) {
        return cause;
    }
    char name[NAME_SIZE];
    name_listener(name, binding->service, type);
    remove_listener(name); /* We hold the port, so any such file is a dead process's. */
    *listener = vb_cm_make_room(vb_socket_listen(vb_cm_placement()->folder, name));
    if (*listener < 0) {
        return errno;
    }
    binding->listening = type;
    fcntl(*listener, F_SETFL, O_NONBLOCK);
    return 0;
}

static int knock(int connection, int folder, struct vb_cm_service service, enum ibv_qp_type type)
{
    char name[NAME_SIZE];
    name_listener(name, service, type);
    struct sockaddr_un door = {.sun_family = AF_UNIX};
    snprintf(door.sun_path, sizeof door.sun_path, "/proc/self/fd/%d/%s", folder, name);
    if (connect(connection, (const struct sockaddr *)&door, sizeof door) == 0) {
        return 0;
    }
    return errno == ENOENT ? ECONNREFUSED : errno;
}

/* Unlike vb_socket_connect this never blocks, for the listener may be the caller itself. */
int vb_cm_port_connect(struct vb_cm_service service, enum ibv_qp_type type, int *connection)
{
    const int folder = open(vb_cm_placement()->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        return errno;
    }
    const int opened =
        vb_cm_make_room(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    int cause = opened < 0 ? errno : knock(opened, folder, service, type);
    if (cause == ECONNREFUSED) {
        service.family = VB_CM_ALL_FAMILIES;
        cause = knock(opened, folder, service, type);
    }
    close(folder);
    if (cause == 0) {
        *connection = opened;
    } else if (opened >= 0) {
        close(opened);
    }
    return cause;
}

int vb_cm_port_publish(const struct vb_cm_binding *binding, uint32_t qp_num)
{
    const uint32_t numbers[VB_CM_ALL_FAMILIES] = {qp_num, qp_num, qp_num};
    const struct flock cells = cells_of(binding->service);
    return pwrite(binding->lock, numbers, (size_t)cells.l_len, cells.l_start) < 0 ? errno : 0;
}

uint32_t vb_cm_port_published(int table, struct vb_cm_service service)
{
    uint32_t qp_num = 0;
    return pread(table, &qp_num, sizeof qp_num, cells_of(service).l_start) > 0 ? qp_num : 0;
}
