/* The requests of a session, and the checks of what they bring. */
#include "chaos.h"

#include <string.h>

union request_id {
    uint64_t word;
    struct {
        uint32_t position;
        uint32_t serial : 24;
        uint32_t other : 7;
        uint32_t is_receive : 1;
    };
};

/* Bytes of the pattern, and where in a slot they land. */
struct stretch {
    uint32_t from;
    uint32_t to;
    uint32_t length;
    bool is_written; /* A message is a send, or a write with immediate data. */
};

static struct stretch stretch_of(uint32_t serial, uint32_t round, enum step step)
{
    /* Each class of size takes another way: in the completion, a mailbox, a stage, by halves. */
    static const uint32_t sizes[][2] = {
        {1, 80}, {1, 4 << 10}, {4 << 10, 4 << 10}, {32 << 10, 4 << 10}};
    struct vb_random random = {(uint64_t)serial << 32 | (round * STEPS + step)};
    const uint32_t *size = sizes[vb_random_below(&random, VB_COUNT(sizes))];
    struct stretch stretch = {.length = size[0] + vb_random_below(&random, size[1])};
    stretch.from = vb_random_below(&random, SLOT_BYTES);
    stretch.is_written = step != STEP_MESSAGE || vb_random_below(&random, 3) == 0;
    stretch.to = stretch.is_written ? vb_random_below(&random, SLOT_BYTES - stretch.length) : 0;
    return stretch;
}

void make_pattern(uint8_t pattern[2 * SLOT_BYTES], uint32_t serial)
{
    struct vb_random random = {(uint64_t)serial << 40};
    for (size_t at = 0; at < 2 * (size_t)SLOT_BYTES; at += sizeof(uint64_t)) {
        memcpy(pattern + at, &(uint64_t){vb_random_next(&random)}, sizeof(uint64_t));
    }
}

static uint64_t id_of(const struct link *link, uint32_t position, bool is_receive)
{
    const union request_id id = {.position = position,
                                 .serial = link->serial,
                                 .other = link->other,
                                 .is_receive = is_receive};
    return id.word;
}

/* Only half as many as there may be messages, so that senders are sometimes told to wait. */
void post_receives(struct link *link)
{
    struct queue_counts *queue = &link->receives;
    for (; queue->posted < queue->completed + DEPTH / 2; queue->posted++) {
        struct ibv_sge sge = {(uint64_t)link->memory->slots[STEP_MESSAGE][queue->posted % DEPTH],
                              SLOT_BYTES, link->mr->lkey};
        struct ibv_recv_wr request = {id_of(link, queue->posted, true), NULL, &sge, 1};
        struct ibv_recv_wr *refused = NULL;
        if (ibv_post_recv(link->qp, &request, &refused) != 0) {
            broken(link, "a receive was refused");
        }
    }
}

static void post_step(struct link *link, uint32_t round, enum step step)
{
    const struct notice *theirs = notice_of(link, link->partner);
    const struct stretch stretch = stretch_of(link->serial, round, step);
    struct memory *near = link->memory;
    const struct memory *far = (const struct memory *)theirs->memory;
    struct ibv_sge sge = {(uint64_t)(near->pattern + stretch.from), stretch.length, link->mr->lkey};
    struct ibv_send_wr request = {.wr_id = id_of(link, link->sends.posted++, false),
                                  .sg_list = &sge,
                                  .num_sge = 1,
                                  .imm_data = round,
                                  .wr.rdma.rkey = theirs->rkey};
    if (step == STEP_ADD) {
        request.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
        request.wr.atomic.remote_addr = (uint64_t)&far->counter;
        request.wr.atomic.compare_add = 1;
        request.wr.atomic.rkey = theirs->rkey;
        sge.addr = (uint64_t)&near->fetched[round % DEPTH];
        sge.length = sizeof near->counter;
    } else if (step == STEP_READ) {
        request.opcode = IBV_WR_RDMA_READ;
        request.wr.rdma.remote_addr = (uint64_t)(far->pattern + stretch.from);
        sge.addr = (uint64_t)(near->slots[step][round % DEPTH] + stretch.to);
    } else {
        request.opcode = step == STEP_WRITE   ? IBV_WR_RDMA_WRITE
                         : stretch.is_written ? IBV_WR_RDMA_WRITE_WITH_IMM
                                              : IBV_WR_SEND_WITH_IMM;
        request.wr.rdma.remote_addr = (uint64_t)(far->slots[step][round % DEPTH] + stretch.to);
    }
    struct ibv_send_wr *refused = NULL;
    if (ibv_post_send(link->qp, &request, &refused) != 0) {
        broken(link, "a request was refused");
    }
}

void post_rounds(struct link *link)
{
    const uint32_t done = link->sends.completed / STEPS;
    const uint32_t checked = notice_of(link, link->partner)->received;
    const uint64_t end = vb_min(vb_min(done, checked) + DEPTH, (uint64_t)done + link->rounds_owed);
    for (uint32_t round = link->sends.posted / STEPS; round < end; round++) {
        for (enum step step = 0; step < STEPS; step++) {
            post_step(link, round, step);
        }
    }
}

void expect_blank(const struct link *link, const uint8_t *bytes, size_t length, const char *what)
{
    if (length != 0 && (bytes[0] != BLANK || memcmp(bytes, bytes + 1, length - 1) != 0)) {
        broken(link, "a wrong byte: something has landed in %s", what);
    }
}

/* `serial` is the sender's. It leaves the slot blank again. */
static void check_slot(const struct link *link, uint32_t serial, uint32_t round, enum step step)
{
    const struct stretch stretch = stretch_of(serial, round, step);
    uint8_t *slot = link->memory->slots[step][round % DEPTH];
    if (memcmp(slot + stretch.to, link->partner_pattern + stretch.from, stretch.length) != 0) {
        broken(link, "a wrong byte among the %u of step %d in round %u", stretch.length, step,
               round);
    }
    memset(slot + stretch.to, BLANK, stretch.length);
    expect_blank(link, slot, SLOT_BYTES, "the rest of a slot");
    link->peer->board->bytes += stretch.length;
}

static void check_message(const struct link *link, uint32_t round, const struct ibv_wc *wc)
{
    if (wc->imm_data != round) {
        broken(link, "a completion was %s: message %u came in place of %u",
               wc->imm_data < round ? "repeated" : "lost", wc->imm_data, round);
    }
    if (wc->byte_len != stretch_of(link->partner, round, STEP_MESSAGE).length) {
        broken(link, "a wrong byte count, %u, in message %u", wc->byte_len, round);
    }
    check_slot(link, link->partner, round, STEP_WRITE);
    check_slot(link, link->partner, round, STEP_MESSAGE);
    notice_of(link, link->serial)->received = round + 1;
}

static void check_step(struct link *link, uint32_t round, enum step step)
{
    if (step == STEP_MESSAGE) {
        notice_of(link, link->serial)->acknowledged = round + 1;
    } else if (step == STEP_READ) {
        check_slot(link, link->serial, round, step);
    } else if (step == STEP_ADD) {
        const uint64_t fetched = link->memory->fetched[round % DEPTH];
        if (fetched != round) {
            broken(link, "a wrong byte: addition %u found %lu before it", round, fetched);
        }
        link->rounds_owed -= link->rounds_owed != 0;
    }
}

void check_completion(struct link links[MOST_PEERS], const struct ibv_wc *wc)
{
    const union request_id id = {wc->wr_id};
    struct link *link = &links[id.other % MOST_PEERS];
    struct queue_counts *queue = id.is_receive ? &link->receives : &link->sends;
    if (id.serial != link->serial || id.position != queue->completed) {
        broken(link, "a completion was %s: %s %u of session %u came, with status %d",
               id.serial == link->serial && id.position > queue->completed ? "lost" : "repeated",
               id.is_receive ? "receive" : "request", id.position, id.serial, wc->status);
    }
    queue->completed++;
    link->peer->board->completions++;
    /* Only a first failure has a cause, and no fault here gives any other. */
    const bool may_be_cause =
        wc->status == IBV_WC_SUCCESS || (wc->status == IBV_WC_RETRY_EXC_ERR && !id.is_receive);
    if (wc->status != IBV_WC_WR_FLUSH_ERR && (queue->has_failed || !may_be_cause)) {
        broken(link, "%s %u ended in %s", id.is_receive ? "receive" : "request", id.position,
               ibv_wc_status_str(wc->status));
    }
    if (wc->status != IBV_WC_SUCCESS) {
        queue->has_failed = true;
        link_end(link);
    } else if (id.is_receive) {
        check_message(link, id.position, wc);
    } else {
        check_step(link, id.position / STEPS, id.position % STEPS);
    }
}
