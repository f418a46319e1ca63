#include "compat/rdmacm/ports.h"

#include "live/fabric/control.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    /* Linux's default ip_local_port_range. */
    EPHEMERAL_FIRST = 32768,
    EPHEMERAL_COUNT = 28232,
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

static int lock_cells(int table, struct vb_cm_service service, short type)
{
    struct flock cells = vb_cm_service_cells(service);
    cells.l_type = type;
    if (fcntl(table, F_OFD_SETLK, &cells) == 0) {
        return 0;
    }
    return errno == EAGAIN ? EADDRINUSE : errno;
}

int vb_cm_port_open_table(uint32_t host, enum rdma_port_space space)
{
    return vb_cm_make_room(vb_cm_service_open_table(vb_cm_placement()->folder, host, space));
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
        char name[VB_CM_NAME_SIZE];
        vb_cm_service_name(name, binding->service, binding->listening);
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
    char name[VB_CM_NAME_SIZE];
    vb_cm_service_name(name, binding->service, type);
    remove_listener(name); /* We hold the port, so any such file is a dead process's. */
    *listener = vb_cm_make_room(vb_socket_listen(vb_cm_placement()->folder, name));
    if (*listener < 0) {
        return errno;
    }
    binding->listening = type;
    fcntl(*listener, F_SETFL, O_NONBLOCK);
    return 0;
}

int vb_cm_port_publish(const struct vb_cm_binding *binding, uint32_t qp_num)
{
    const uint32_t numbers[VB_CM_ALL_FAMILIES] = {qp_num, qp_num, qp_num};
    const struct flock cells = vb_cm_service_cells(binding->service);
    return pwrite(binding->lock, numbers, (size_t)cells.l_len, cells.l_start) < 0 ? errno : 0;
}

uint32_t vb_cm_port_published(int table, struct vb_cm_service service)
{
    uint32_t qp_num = 0;
    return pread(table, &qp_num, sizeof qp_num, vb_cm_service_cells(service).l_start) > 0 ? qp_num
                                                                                          : 0;
}
