/* chaos-scribbler SEED: members that spoil all that is theirs, while the daemon is made to read it.
 */
#include "member.h"

#include "base/random.h"
#include "live/fabric/address.h"
#include "live/fabric/mailbox.h"
#include "live/shared/claims.h"

#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LIVES = 24,
    SCRIBBLES_IN_A_LIFE = 4,
    QUEUE_BYTES = 4 << 20, /* Where in its slice a small program's queues end. */
};

static struct vb_random chance;

static uint32_t draw(uint64_t bound)
{
    return (uint32_t)vb_random_below(&chance, bound);
}

/* Wholly random words would all fail the first check that they meet. */
static void spoil(void *memory, size_t bytes)
{
    for (uint32_t *word = memory; word < (uint32_t *)memory + bytes / sizeof *word; word++) {
        const uint32_t choices[] = {*word, 0, draw(8), draw(300), UINT32_MAX, draw(UINT32_MAX)};
        *word = choices[draw(VB_COUNT(choices))];
    }
}

static void spoil_queue_pair(struct vb_qp_record *qp)
{
    const struct vb_fabric *fabric = placement.fabric;
    spoil(qp, sizeof *qp);
    if (draw(2) == 0) {
        const uint32_t to = vb_fabric_adapter(fabric, draw(fabric->adapter_count))->port;
        qp->out.heading.dgid = vb_port_gid(fabric, to);
        qp->out.heading.dlid = vb_port_state(fabric, to)->lid;
        qp->out.heading.port = draw(fabric->port_count + fabric->function_count + 1);
    }
}

/* The marks are everyone's, and each member raises them. */
static void spoil_a_mark(void)
{
    _Atomic uint32_t *const marks[] = {&arena->visitors_used, &arena->claims_used,
                                       &arena->qp_chunks_used, &arena->key_chunks_used,
                                       &arena->xrc_targets_used};
    spoil((void *)marks[draw(VB_COUNT(marks))], sizeof **marks);
}

static void spoil_own(uint32_t self, uint32_t chunk)
{
    vb_raise_mark(&arena->qp_chunks_used, chunk + 1);
    vb_raise_mark(&arena->key_chunks_used, chunk + 1);
    vb_raise_mark(&arena->visitors_used, chunk + 1);
    vb_raise_mark(&arena->xrc_targets_used, chunk + 1);
    arena->qp_chunk_owners[chunk] = self;
    arena->key_chunk_owners[chunk] = self;
    for (size_t i = 0; i < VB_CHUNK_RECORDS; i++) {
        spoil_queue_pair(&arena->qps[(size_t)chunk * VB_CHUNK_RECORDS + i]);
        spoil(&arena->keys[(size_t)chunk * VB_CHUNK_RECORDS + i], sizeof *arena->keys);
    }
    spoil_queue_pair(&arena->qps[VB_XRC_TARGET_FIRST + chunk]);
    spoil(&arena->visitors[chunk], sizeof *arena->visitors);
    spoil(vb_claim_take(arena, self, &(struct vb_claim_subject){0}, 0), sizeof *arena->claims);
    spoil(vb_process_record(arena, self), sizeof *arena->processes);
    spoil_a_mark();

    uint32_t page[1024] = {0};
    spoil(page, sizeof page);
    if (pwrite(arena_file, page, sizeof page, (off_t)(vb_area_offset(self) + draw(QUEUE_BYTES))) <
        0) {
        err(1, "cannot write to the slice");
    }
}

/* All that makes the daemon read the arena. A change of a link settles every queue pair. */
static void stir_the_daemon(int socket)
{
    const uint32_t adapter = draw(placement.fabric->adapter_count);
    const uint32_t port = vb_fabric_adapter(placement.fabric, adapter)->cable_port;
    const struct vb_request requests[] = {
        {.kind = VB_REQUEST_OBSERVE},
        {.kind = VB_REQUEST_COUNTERS, .subject = adapter},
        {.kind = VB_REQUEST_FAULT,
         .fault = {.kind = VB_FAULT_LINK_DROP, .target = port, .loss = 1}},
        {.kind = VB_REQUEST_FAULT, .fault = {.kind = VB_FAULT_LINK_UP, .target = port}},
    };
    ask(socket, requests[draw(VB_COUNT(requests))], NULL);
}

/* An open management port has queues of its own, which the daemon reads. */
static int spoil_a_mailbox(void)
{
    struct vb_mail_link mail = {.file = -1};
    struct vb_call call = {.kind = VB_CALL_OPEN, .adapter = draw(placement.fabric->adapter_count)};
    const int socket = vb_call_agents(placement.folder, &call, &mail.file);
    if (socket < 0 || !vb_mail_link_open(&mail)) {
        err(1, "cannot open a management port");
    }
    struct vb_letter_ring *ring = &mail.box->to_daemon;
    spoil(ring->letters, 400 * sizeof *ring->letters);
    spoil(&mail.box->to_process, offsetof(struct vb_letter_ring, letters));
    spoil(mail.box, offsetof(struct vb_mailbox, to_daemon.letters));
    send(socket, "", 1, MSG_NOSIGNAL);
    vb_mail_link_close(&mail);
    return socket;
}

/* The daemon must come to the end of whatever it takes the queues to hold. */
static void await_hang_up(int socket)
{
    shutdown(socket, SHUT_WR);
    poll(&(struct pollfd){.fd = socket}, 1, -1);
    close(socket);
}

int main(int argc, char **argv)
{
    const int observer = observe();
    chance.state = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    for (unsigned life = 0; life < LIVES; life++) {
        int socket = -1;
        const uint32_t self = join(&socket);
        for (unsigned round = 0; round < SCRIBBLES_IN_A_LIFE; round++) {
            spoil_own(self, 1 + life % 4);
            stir_the_daemon(socket);
        }
        await_hang_up(socket);
        await_hang_up(spoil_a_mailbox());
        stir_the_daemon(observer);
    }
    if (ftruncate(arena_file, 0) == 0) {
        errx(1, "a member could take the arena from under the daemon");
    }
    return 0;
}
