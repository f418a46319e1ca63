#include "compat/umad/port.h"

#include "base/spinlock.h"
#include "compat/umad/devices.h"
#include "compat/umad/newer.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

static struct vb_spinlock ports_lock;
static struct vb_list ports = {&ports, &ports};

struct vb_umad_port *vb_umad_port_hold(int id)
{
    vb_spin_lock(&ports_lock);
    for (struct vb_list *link = ports.next; link != &ports; link = link->next) {
        struct vb_umad_port *port = VB_CONTAINER(link, struct vb_umad_port, link);
        if (port->socket == id) {
            port->users++;
            vb_spin_unlock(&ports_lock);
            return port;
        }
    }
    vb_spin_unlock(&ports_lock);
    errno = EBADF;
    return NULL;
}

void vb_umad_port_release(struct vb_umad_port *port)
{
    vb_spin_lock(&ports_lock);
    const bool last = --port->users == 0;
    vb_spin_unlock(&ports_lock);
    if (last) {
        vb_mail_link_close(&port->mail);
        if (port->socket >= 0) {
            close(port->socket);
        }
        free(port);
    }
}

static bool forget_port(int id, bool owns_socket)
{
    struct vb_umad_port *port = vb_umad_port_hold(id);
    if (port == NULL) {
        return false;
    }
    vb_spin_lock(&ports_lock);
    port->users -= !vb_list_is_empty(&port->link);
    vb_list_remove(&port->link);
    port->socket = owns_socket ? id : -1;
    vb_spin_unlock(&ports_lock);
    vb_umad_port_release(port);
    return true;
}

static int open_port(const char *name, int number, bool needs_smi)
{
    struct vb_call call = {.kind = VB_CALL_OPEN,
                           .adapter = vb_umad_choose(name, number, needs_smi)};
    if (call.adapter == VB_NO_ADAPTER) {
        return -ENODEV;
    }
    struct vb_umad_port *port = malloc(sizeof *port);
    if (port == NULL) {
        return -ENOMEM;
    }
    *port = (struct vb_umad_port){.users = 1,
                                  .mail.file = -1,
                                  .receiving = PTHREAD_MUTEX_INITIALIZER,
                                  .sending = PTHREAD_MUTEX_INITIALIZER};
    const int id = vb_call_agents(vb_umad_placement()->folder, &call, &port->mail.file);
    port->socket = id;
    if (id < 0 || port->mail.file < 0 || !vb_mail_link_open(&port->mail)) {
        vb_umad_port_release(port);
        return -EIO;
    }
    /* The program may have given an earlier port of this number to close(). */
    forget_port(id, false);
    vb_spin_lock(&ports_lock);
    vb_list_append(&ports, &port->link);
    vb_spin_unlock(&ports_lock);
    return id;
}

VB_EXPORT int umad_open_port(const char *ca_name, int portnum)
{
    return open_port(ca_name, portnum, false);
}

VB_EXPORT int vb_umad_open_smi_port(const char *name, int port)
{
    return open_port(name, port, true);
}

VB_EXPORT int umad_close_port(int portid)
{
    return forget_port(portid, true) ? 0 : -EINVAL;
}

VB_EXPORT int umad_get_fd(int portid)
{
    return portid;
}

int vb_umad_begin_sending(struct vb_umad_port *port)
{
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&port->sending);
    return cancel_state;
}

void vb_umad_end_sending(struct vb_umad_port *port, int cancel_state)
{
    pthread_mutex_unlock(&port->sending);
    vb_umad_port_release(port);
    pthread_setcancelstate(cancel_state, NULL);
}

bool vb_umad_daemon_has_gone(const struct vb_umad_port *port, int wait_ms)
{
    struct pollfd hang_up = {.fd = port->socket};
    return poll(&hang_up, 1, wait_ms) > 0;
}

struct vb_letter *vb_umad_blank_letter(struct vb_umad_port *port)
{
    struct vb_letter *letter = NULL;
    while ((letter = vb_ring_blank(&port->mail.box->to_daemon)) == NULL &&
           !vb_umad_daemon_has_gone(port, 1)) {
    }
    return letter;
}

bool vb_umad_post(struct vb_umad_port *port)
{
    struct vb_mailbox *box = port->mail.box;
    vb_ring_post(&box->to_daemon);
    if (atomic_load(&box->daemon_awake) || atomic_exchange(&box->daemon_awake, true) ||
        TEMP_FAILURE_RETRY(send(port->socket, "", 1, MSG_NOSIGNAL)) == 1) {
        return true;
    }
    atomic_store(&box->daemon_awake, false);
    return false;
}
