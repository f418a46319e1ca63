#include "daemon/agents/client.h"

#include "base/clock.h"
#include "daemon/agents/agent.h"
#include "wire/mad/rmpp.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* After which the daemon lets its other events in. */
#define TURN_NS (500 * VB_NS_PER_US)

struct client_agent {
    struct vb_agent agent;
    struct client *client; /* NULL: the slot is free. */
};

struct client {
    struct vb_caller caller;
    struct vb_mail_link mail;
    bool answered; /* Since its last letter. */
    struct client_agent slots[UMAD_CA_MAX_AGENTS];
};

static bool post(struct vb_agent *agent, const struct vb_datagram *datagram, int status)
{
    const struct client_agent *slot = VB_CONTAINER(agent, struct client_agent, agent);
    struct client *client = slot->client;
    struct vb_letter *letter = vb_ring_blank(&client->mail.box->to_process);
    if (letter == NULL ||
        !vb_letter_fill(&client->mail, letter, datagram->bytes, datagram->length)) {
        return false;
    }
    letter->agent = slot - client->slots;
    letter->status = status;
    letter->address = datagram->address;
    client->answered = true;
    if (vb_ring_post(&client->mail.box->to_process)) {
        send(client->caller.watch.descriptor, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    return true;
}

static void send_letter(struct client *client, struct vb_agent *agent,
                        const struct vb_letter *letter)
{
    uint8_t small[VB_MAD_BYTES] = {0};
    const uint32_t length = vb_min(letter->length, VB_RMPP_MAX_BYTES);
    uint8_t *large = length > sizeof small ? malloc(length) : NULL;
    struct vb_datagram datagram = {.bytes = length > sizeof small ? large : small,
                                   .length = length,
                                   .address = letter->address};
    if (datagram.bytes != NULL && vb_letter_read(&client->mail, letter, datagram.bytes, length)) {
        vb_agent_send(agent, &datagram, letter->timeout_ms, letter->retries);
    }
    free(large);
}

static int change_registration(struct client *client, struct client_agent *slot,
                               const struct vb_letter *letter)
{
    const bool registers = letter->kind == VB_LETTER_REGISTER;
    if (slot == NULL || registers != (slot->client == NULL)) {
        return EINVAL;
    }
    if (!registers) {
        vb_agent_unregister(&slot->agent);
        slot->client = NULL;
        return 0;
    }
    slot->agent = (struct vb_agent){.agents = client->caller.agents,
                                    .port = client->caller.port,
                                    .registration = letter->registration,
                                    .take = post};
    /* A process may have left any byte there, which is no bool. */
    slot->agent.registration.whole_messages =
        *(const uint8_t *)&letter->registration.whole_messages != 0;
    const int cause = vb_agent_register(&slot->agent);
    slot->client = cause == 0 ? client : NULL;
    return cause;
}

static bool handle_letter(struct client *client)
{
    struct vb_mailbox *box = client->mail.box;
    const struct vb_letter *letter = vb_ring_oldest(&box->to_daemon);
    if (letter == NULL) {
        return false;
    }
    const uint32_t agent = letter->agent;
    struct client_agent *slot = agent < UMAD_CA_MAX_AGENTS ? &client->slots[agent] : NULL;
    client->answered = false;
    if (letter->kind != VB_LETTER_MAD) {
        atomic_store(&box->verdict, change_registration(client, slot, letter));
        syscall(SYS_futex, &box->verdict, FUTEX_WAKE, 1, NULL, NULL, 0);
    } else if (slot != NULL && slot->client != NULL) {
        send_letter(client, &slot->agent, letter);
    }
    vb_ring_release(&box->to_daemon);
    return true;
}

static void close_client(struct client *client)
{
    for (unsigned left = VB_RING_LETTERS; left > 0 && handle_letter(client); left--) {
    }
    for (size_t i = 0; i < VB_COUNT(client->slots); i++) {
        if (client->slots[i].client != NULL) {
            vb_agent_unregister(&client->slots[i].agent);
        }
    }
    vb_mail_link_close(&client->mail);
    vb_caller_dismiss(&client->caller);
}

/* False once the client has gone quiet; true when only the turn has ended. */
static bool serve_turn(struct client *client)
{
    uint64_t now_ns = vb_now_ns();
    uint64_t busy_ns = now_ns;
    for (const uint64_t end_ns = now_ns + TURN_NS; now_ns < end_ns; now_ns = vb_now_ns()) {
        if (handle_letter(client)) {
            busy_ns = now_ns;
        } else if (!client->answered || !vb_linger(busy_ns)) {
            return false;
        }
    }
    return true;
}

/* The byte that woke the daemon stays in the socket, and brings it back, for as long as
 * `daemon_awake` is set. */
static void serve(struct vb_watch *watch)
{
    struct client *client = VB_CONTAINER(watch, struct client, caller.watch);
    struct vb_mailbox *box = client->mail.box;
    /* Only a spoilt ring holds more than fits, and it would keep the daemon busy for hours. */
    if (atomic_load(&box->to_daemon.waiting) > VB_RING_LETTERS) {
        close_client(client);
        return;
    }
    if (serve_turn(client)) {
        return;
    }
    atomic_store(&box->daemon_awake, false);
    if (vb_ring_oldest(&box->to_daemon) != NULL && !atomic_exchange(&box->daemon_awake, true)) {
        return;
    }
    if (vb_caller_has_left(&client->caller)) {
        close_client(client);
    }
}

void vb_client_open(const struct vb_caller *caller)
{
    struct client *client = vb_caller_adopt(caller, sizeof *client, serve);
    if (client == NULL) {
        return;
    }
    client->mail.file = -1;
    if (!vb_mail_link_open(&client->mail) ||
        !vb_caller_answer(caller, (struct vb_call){.error = 0}, client->mail.file)) {
        vb_mail_link_close(&client->mail);
        vb_caller_dismiss(&client->caller);
    }
}
