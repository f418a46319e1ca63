/* Sending and receiving datagrams. */
#include "base/clock.h"
#include "compat/umad/port.h"
#include "wire/mad/rmpp.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A manager may log each failure to receive and try again at once, for ever. */
#define PAUSE_WITHOUT_DAEMON_MS 1000

/* Gives an errno value. */
static int post_mad(struct vb_umad_port *port, const ib_user_mad_t *mad, uint32_t length)
{
    if (mad->agent_id >= UMAD_CA_MAX_AGENTS || (port->registered >> mad->agent_id & 1) == 0 ||
        length < VB_MAD_RMPP_BYTES || length > VB_RMPP_MAX_BYTES) {
        return EINVAL;
    }
    if (length > VB_MAD_BYTES && ((port->whole_messages >> mad->agent_id & 1) == 0 ||
                                  !vb_field_get(mad->data, VB_RMPP_ACTIVE))) {
        return EINVAL;
    }
    struct vb_letter *letter = vb_umad_blank_letter(port);
    if (letter == NULL) {
        return ENODEV;
    }
    letter->kind = VB_LETTER_MAD;
    letter->agent = mad->agent_id;
    letter->timeout_ms = mad->timeout_ms;
    letter->retries = mad->retries;
    letter->address = mad->addr;
    if (!vb_letter_fill(&port->mail, letter, mad->data, length)) {
        return ENOMEM;
    }
    return vb_umad_post(port) ? 0 : ENODEV;
}

VB_EXPORT int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms,
                        int retries)
{
    ib_user_mad_t *mad = umad;
    mad->agent_id = agentid;
    mad->timeout_ms = timeout_ms;
    mad->retries = retries;
    if (umad_debug(-1) > 1) {
        umad_dump(mad);
    }
    struct vb_umad_port *port = vb_umad_port_hold(portid);
    if (port == NULL) {
        return -EIO;
    }
    const int cancel_state = vb_umad_begin_sending(port);
    const int cause = post_mad(port, mad, length);
    vb_umad_end_sending(port, cancel_state);
    errno = cause;
    return cause == 0 ? 0 : -EIO;
}

static uint64_t deadline_after(int timeout_ms)
{
    return timeout_ms < 0 ? VB_NEVER : vb_now_ns() + timeout_ms * VB_NS_PER_MS;
}

/* Returns once a letter waits. Gives an errno value. A cancellation point. */
static int await_letter(struct vb_umad_port *port, uint64_t deadline_ns)
{
    struct vb_letter_ring *ring = &port->mail.box->to_process;
    const uint64_t start_ns = vb_now_ns();
    while (atomic_load(&ring->waiting) == 0) {
        if (start_ns < deadline_ns && vb_linger(start_ns)) {
            continue;
        }
        struct pollfd bell = {.fd = port->socket, .events = POLLIN};
        const struct timespec left = vb_timespec(deadline_ns - vb_min(vb_now_ns(), deadline_ns));
        const int ready = ppoll(&bell, 1, deadline_ns == VB_NEVER ? NULL : &left, NULL);
        if (ready <= 0) {
            return ready == 0 ? ETIMEDOUT : errno;
        }
        if (bell.revents != POLLIN && atomic_load(&ring->waiting) == 0) {
            poll(NULL, 0, deadline_ns == VB_NEVER ? PAUSE_WITHOUT_DAEMON_MS : 0);
            return ENODEV;
        }
    }
    return 0;
}

/* Gives an errno value. */
static int unpack(struct vb_umad_port *port, ib_user_mad_t *mad, int *length)
{
    struct vb_letter_ring *ring = &port->mail.box->to_process;
    const struct vb_letter *letter = vb_ring_oldest(ring);
    if (letter == NULL) {
        return EAGAIN;
    }
    const uint32_t room = *length;
    if (*length < 0 || room < vb_min(letter->length, VB_MAD_BYTES)) {
        return EINVAL;
    }
    *mad = (ib_user_mad_t){.agent_id = letter->agent,
                           .status = letter->status,
                           .timeout_ms = letter->timeout_ms,
                           .retries = letter->retries,
                           .length = sizeof *mad + letter->length,
                           .addr = letter->address};
    *length = (int)letter->length;
    if (room < letter->length) {
        memcpy(mad->data, letter->bytes, VB_MAD_BYTES);
        return ENOSPC;
    }
    const bool whole = vb_letter_read(&port->mail, letter, mad->data, letter->length);
    if (vb_ring_release(ring)) {
        /* The daemon may be just about to send the byte. */
        char byte = 0;
        struct pollfd bell = {.fd = port->socket, .events = POLLIN};
        while (recv(port->socket, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN) {
            poll(&bell, 1, -1);
        }
    }
    return whole ? 0 : EIO;
}

static int take_letter(struct vb_umad_port *port, ib_user_mad_t *mad, int *length)
{
    int cancel_state = 0;
    pthread_testcancel();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&port->receiving);
    const int cause = unpack(port, mad, length);
    pthread_mutex_unlock(&port->receiving);
    pthread_setcancelstate(cancel_state, NULL);
    return cause;
}

static int receive(struct vb_umad_port *port, ib_user_mad_t *mad, int *length, int timeout_ms)
{
    const uint64_t deadline_ns = deadline_after(timeout_ms);
    int cause = 0;
    while ((cause = take_letter(port, mad, length)) == EAGAIN && timeout_ms != 0 &&
           (cause = await_letter(port, deadline_ns)) == 0) {
    }
    return cause;
}

static void release_port(void *port)
{
    vb_umad_port_release(port);
}

/* Only waits if `mad` is NULL. Gives 0 or a negative errno value. */
static int attend(int portid, ib_user_mad_t *mad, int *length, int timeout_ms)
{
    struct vb_umad_port *port = vb_umad_port_hold(portid);
    if (port == NULL) {
        return -EBADF;
    }
    int cause = 0;
    pthread_cleanup_push(release_port, port);
    cause = mad != NULL ? receive(port, mad, length, timeout_ms)
                        : await_letter(port, deadline_after(timeout_ms));
    pthread_cleanup_pop(true);
    errno = cause;
    return cause == EINTR ? -EIO : -cause;
}

VB_EXPORT int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
    if (umad == NULL || length == NULL) {
        errno = EINVAL;
        return -EINVAL;
    }
    const int result = attend(portid, umad, length, timeout_ms);
    return result == 0 ? (int)((const ib_user_mad_t *)umad)->agent_id : result;
}

VB_EXPORT int umad_poll(int portid, int timeout_ms)
{
    return attend(portid, NULL, NULL, timeout_ms);
}
