/* From other machines to this one's members. */
#include "live/packet/admission.h"
#include "live/process/waking.h"
#include "live/tunnel/loan.h"
#include "relay/parts.h"

#include <poll.h>
#include <sched.h>
#include <time.h>

/* While a full lane is waited for, all of the host's frames wait in the socket. */
enum {
    YIELDS = 4,
    NAPS = 300,
    NAP_NS = 100000,
};

/* Where each lane stood when its receiver last ran out of time. It gets no more until it moves. */
static struct {
    uint32_t process;
    uint64_t head;
} given_up[VB_PROCESS_SLOTS];

/* This lets go of the lock. */
static struct vb_lane *wait_for_room(struct vb_envelope envelope)
{
    struct vb_lane *lane = NULL;
    for (unsigned waits = 0;
         (lane = vb_admission_lane(envelope)) != NULL && !vb_lane_has_room(lane, 1); waits++) {
        if (waits == YIELDS + NAPS || (given_up[lane->slot].process == lane->process &&
                                       given_up[lane->slot].head == lane->head_seen)) {
            given_up[lane->slot].process = lane->process;
            given_up[lane->slot].head = lane->head_seen;
            vb_count_datagrams(vb_self.arena, VB_TUNNEL_OVERFLOWED, 1);
            return NULL;
        }
        vb_admission_settle();
        pthread_mutex_unlock(&vb_relay.lock);
        if (waits < YIELDS) {
            sched_yield();
        } else {
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
        }
        pthread_mutex_lock(&vb_relay.lock);
    }
    return lane;
}

static void deliver(const struct vb_incoming *incoming, struct vb_envelope envelope)
{
    struct vb_lane *lane = vb_admission_lane(envelope);
    if (lane != NULL && (vb_lane_has_room(lane, 1) || (lane = wait_for_room(envelope)) != NULL)) {
        vb_admission_pass(lane, incoming, envelope);
    }
}

static bool unseal(const struct vb_terminal *terminal, struct vb_datagram *datagram)
{
    const struct vb_opening opening =
        vb_cipher_open(terminal->ciphers[datagram->peer], datagram->bytes, datagram->length);
    if (opening.answer_bytes != 0) {
        vb_relay_send_payload(terminal, datagram->peer, opening.answer, opening.answer_bytes);
        vb_relay_flush();
    }
    vb_count_datagrams(vb_self.arena, VB_TUNNEL_UNAUTHENTIC, opening.end == VB_OPEN_UNAUTHENTIC);
    vb_count_datagrams(vb_self.arena, VB_TUNNEL_REPLAYED, opening.end == VB_OPEN_REPLAYED);
    datagram->bytes += VB_SEAL_HEADER_BYTES;
    datagram->length = opening.length;
    return opening.end == VB_OPENED;
}

static void take_batch(struct vb_terminal *terminal)
{
    struct vb_arrivals *arrivals = &terminal->arrivals;
    struct vb_datagram datagram;
    struct vb_incoming incoming;
    pthread_mutex_lock(&vb_relay.lock);
    while (vb_arrivals_next(arrivals, &datagram)) {
        if ((terminal->ciphers == NULL || unseal(terminal, &datagram)) &&
            vb_arrivals_unpack(arrivals, &datagram, &incoming)) {
            vb_admit(&incoming, arrivals->host, deliver);
        }
    }
    vb_admission_settle();
    pthread_mutex_unlock(&vb_relay.lock);
}

void *vb_relay_read_socket(void *terminal)
{
    struct vb_arrivals *arrivals = &((struct vb_terminal *)terminal)->arrivals;
    struct vb_socket_loan *loan = vb_socket_loan(vb_self.arena, arrivals->host);
    vb_ask_for_prompt_wakings();
    for (;;) {
        vb_loan_await_end(loan);
        if (vb_arrivals_fetch(arrivals)) {
            take_batch(terminal);
        }
        atomic_store(&loan->relay_is_reading, false);
        poll(&(struct pollfd){.fd = arrivals->socket, .events = POLLIN}, 1, -1);
    }
    return NULL;
}
