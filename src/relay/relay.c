#include "relay/relay.h"

#include "live/fabric/control.h"
#include "relay/parts.h"
#include "wire/crc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct vb_relay vb_relay = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool start_thread(void *(*run)(void *argument), void *argument)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, argument);
    return errno == 0;
}

/* Greeting the peers now spares the first frames from being lost. */
static bool make_ciphers(struct vb_terminal *terminal, const struct vb_key *key)
{
    const struct vb_fabric *fabric = vb_self.fabric;
    const uint32_t own_address = ntohl(vb_fabric_host(fabric, terminal->arrivals.host)->ipv4);
    if ((terminal->ciphers = calloc(fabric->host_count, sizeof(struct vb_cipher *))) == NULL) {
        return false;
    }
    for (uint32_t peer = 0; peer < fabric->host_count; peer++) {
        const struct vb_host *host = vb_fabric_host(fabric, peer);
        uint8_t greeting[VB_SEAL_BYTES];
        if (!host->is_remote) {
            continue;
        }
        if ((terminal->ciphers[peer] = vb_cipher_new(key, own_address, ntohl(host->ipv4))) ==
            NULL) {
            return false;
        }
        vb_relay_send_payload(terminal, peer, greeting,
                              vb_cipher_seal(terminal->ciphers[peer], NULL, 0, greeting));
    }
    vb_relay_flush();
    return true;
}

static bool open_terminal(uint32_t host, const struct vb_key *key)
{
    struct vb_terminal *terminal = vb_sparse_array(sizeof *terminal);
    if (terminal == NULL) {
        return false;
    }
    vb_relay.terminals[host] = terminal;
    return vb_arrivals_open(&terminal->arrivals, &vb_self.placement, vb_self.arena, host) &&
           (key == NULL || make_ciphers(terminal, key)) &&
           start_thread(vb_relay_read_socket, terminal);
}

static bool take_office(void)
{
    struct vb_reply reply;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return false;
    }
    vb_relay.daemon = ends[0];
    const bool taken = vb_control_exchange(
        vb_self.control, (struct vb_request){.kind = VB_REQUEST_RELAY}, &reply, &(int){ends[1]});
    close(ends[1]);
    return taken;
}

bool vb_relay_start(const char *folder, const struct vb_key *key, struct vb_error *error)
{
    const struct vb_fabric *fabric = vb_fabric_open(folder, error);
    if (fabric == NULL || !vb_crc32_load(error)) {
        return false;
    }
    snprintf(vb_self.placement.folder, sizeof vb_self.placement.folder, "%s", folder);
    vb_self.placement.fabric = fabric;
    vb_self.fabric = fabric;
    vb_relay.terminals = calloc(fabric->host_count, sizeof(struct vb_terminal *));
    bool started = vb_relay.terminals != NULL && vb_self_join() && take_office();
    pthread_mutex_lock(&vb_relay.lock);
    for (uint32_t host = 0; started && host < fabric->host_count; host++) {
        started = vb_fabric_host(fabric, host)->is_remote || open_terminal(host, key);
    }
    pthread_mutex_unlock(&vb_relay.lock);
    return (started && start_thread(vb_relay_read_lanes, NULL)) ||
           vb_fail_errno(error, "cannot start the relay to other machines");
}

void vb_relay_run(void)
{
    uint8_t frame[VB_MAX_FRAME_BYTES];
    for (ssize_t length;
         (length = TEMP_FAILURE_RETRY(recv(vb_relay.daemon, frame, sizeof frame, 0))) > 0;) {
        pthread_mutex_lock(&vb_relay.lock);
        vb_relay_send_frame(frame, (uint32_t)length);
        vb_relay_flush();
        pthread_mutex_unlock(&vb_relay.lock);
    }
}
