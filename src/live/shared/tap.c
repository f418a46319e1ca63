#include "live/shared/tap.h"

#include "base/clock.h"
#include "live/fabric/control.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

/* The descriptor keeps its number from one capture to the next, since threads share it unlocked. */
static _Atomic int tap_socket = -1;
static _Atomic uint32_t tapped_capture;
static _Atomic uint32_t missed;

void vb_tap_use(int socket, uint32_t capture)
{
    int kept = -1;
    if (socket >= 0 && !atomic_compare_exchange_strong(&tap_socket, &kept, socket)) {
        dup3(socket, kept, O_CLOEXEC);
        close(socket);
    }
    atomic_store(&missed, 0);
    atomic_store(&tapped_capture, capture);
}

void vb_tap_copy(const struct vb_heading *heading, uint32_t source_qp, const uint8_t *frame,
                 uint32_t length)
{
    struct vb_tap_record record = {.time_ns = vb_clock_ns(CLOCK_REALTIME),
                                   .heading = *heading,
                                   .source_qp = source_qp,
                                   .missed = atomic_exchange(&missed, 0)};
    struct iovec parts[] = {{&record, sizeof record}, {(void *)frame, length}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    /* Once the reader has kept us waiting in vain, we wait no more until it takes a frame. */
    const int flags = MSG_NOSIGNAL | (record.missed != 0 ? MSG_DONTWAIT : 0);
    if (TEMP_FAILURE_RETRY(sendmsg(atomic_load(&tap_socket), &message, flags)) < 0) {
        atomic_fetch_add(&missed, record.missed + 1);
    }
}

void vb_tap(const struct vb_placement *placement, const struct vb_heading *heading,
            uint32_t source_qp, const uint8_t *frame, uint32_t length)
{
    const int saved_errno = errno;
    const uint32_t capture = atomic_load(&placement->fabric->capture);
    if (capture != atomic_load(&tapped_capture)) {
        const struct vb_request request = {.kind = VB_REQUEST_TAP};
        struct vb_reply reply;
        int fetched = -1;
        vb_tap_use(vb_control_ask(placement->folder, request, &reply, &fetched) ? fetched : -1,
                   capture);
    }
    vb_tap_copy(heading, source_qp, frame, length);
    errno = saved_errno;
}
