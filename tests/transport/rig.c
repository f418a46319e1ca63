#include "rig.h"

#include "congestion/algorithms.h"
#include "unit.h"

#include <stdlib.h>

static const uint8_t *contents(const struct rig *rig, uint32_t message)
{
    return rig->pattern + message * 61 % SLOT_BYTES;
}

static uint8_t *memory_at(struct rig *rig, uint32_t key, uint64_t address, uint64_t length,
                          unsigned needed)
{
    struct vb_grant grant = {0};
    uint8_t *memory = NULL;
    if (key == WRITE_KEY) {
        grant = (struct vb_grant){0, WRITABLE_BYTES, IBV_ACCESS_REMOTE_WRITE};
        memory = rig->writable;
    } else if (key == READ_KEY) {
        grant = (struct vb_grant){0, PATTERN_BYTES, IBV_ACCESS_REMOTE_READ};
        memory = rig->pattern;
    } else if (key == COUNTER_KEY) {
        grant = (struct vb_grant){0, sizeof rig->counter, IBV_ACCESS_REMOTE_ATOMIC};
        memory = (uint8_t *)&rig->counter;
    }
    return vb_grant_allows(grant, address, length, needed) ? memory + address : NULL;
}

/* An unreliable service may skip messages, and numbers each in its immediate. */
static void judge_arrival(struct rig *rig, const struct vb_fragment *fragment, const uint8_t *data)
{
    const bool is_reliable = vb_service_is_reliable(rig->settings.service);
    const uint32_t message = is_reliable ? rig->executed : fragment->packet->immediate;
    const uint32_t length = fragment->offset + fragment->packet->payload_bytes;
    rig->executed = message + 1;
    rig->arrived++;
    if (data != NULL) {
        assert_true(memcmp(data, contents(rig, message), length) == 0);
    }
    if (!is_reliable) {
        return;
    }
    const struct vb_work *work = vb_requester_work(&rig->requester, message);
    assert_true(message < rig->requester.posted);
    assert_int_equal(fragment->opcode, work->opcode);
    assert_int_equal(data != NULL ? length : VB_ATOMIC_BYTES, work->length);
    if ((vb_opcode_traits(fragment->packet->opcode) & (VB_HAS_IMMEDIATE | VB_HAS_IETH)) != 0) {
        assert_int_equal(fragment->packet->immediate, message);
    }
}

/* Reads may be repeated, and change nothing, so the judge passes over them. */
static void skip_reads(struct rig *rig)
{
    rig->executed = vb_max(rig->executed, rig->succeeded);
    while (rig->executed < rig->requester.posted &&
           vb_requester_work(&rig->requester, rig->executed)->opcode == IBV_WR_RDMA_READ) {
        rig->executed++;
    }
}

static enum ibv_wc_status store(struct rig *rig, const struct vb_fragment *fragment, uint8_t **data)
{
    const bool is_write = vb_remote_access_for(fragment->opcode) != 0;
    const uint64_t end = (uint64_t)fragment->offset + fragment->packet->payload_bytes;
    const bool needs_receive =
        is_write ? fragment->opcode == IBV_WR_RDMA_WRITE_WITH_IMM : fragment->first;
    if (needs_receive && rig->no_receive_in != 0 &&
        vb_random_below(&rig->random, rig->no_receive_in) == 0) {
        return IBV_WC_RNR_RETRY_EXC_ERR;
    }
    /* Only the first fragment's key is checked, so that the engine must keep the rest in bounds. */
    if (is_write && fragment->first &&
        memory_at(rig, fragment->key, fragment->address, fragment->length,
                  IBV_ACCESS_REMOTE_WRITE) == NULL) {
        return IBV_WC_REM_ACCESS_ERR;
    }
    if (!is_write && end > SLOT_BYTES) {
        return IBV_WC_REM_INV_REQ_ERR;
    }
    *data = is_write ? rig->writable + fragment->address : rig->received;
    assert_true(!is_write || fragment->address + end <= WRITABLE_BYTES);
    memcpy(*data + fragment->offset, fragment->payload, fragment->packet->payload_bytes);
    rig->placed_early += fragment->packet->psn != (rig->responder.expected_psn & VB_PSN_MASK);
    return IBV_WC_SUCCESS;
}

static enum ibv_wc_status execute(void *user, const struct vb_fragment *fragment,
                                  uint64_t *original)
{
    struct rig *rig = user;
    const unsigned needed = vb_remote_access_for(fragment->opcode);
    uint8_t *data = NULL;
    if (needed == IBV_ACCESS_REMOTE_READ) {
        return memory_at(rig, fragment->key, fragment->address, fragment->length, needed) != NULL
                   ? IBV_WC_SUCCESS
                   : IBV_WC_REM_ACCESS_ERR;
    }
    if (needed == IBV_ACCESS_REMOTE_ATOMIC) {
        if (memory_at(rig, fragment->key, fragment->address, VB_ATOMIC_BYTES, needed) == NULL) {
            return IBV_WC_REM_ACCESS_ERR;
        }
        *original = rig->counter++;
    } else {
        const enum ibv_wc_status status = store(rig, fragment, &data);
        if (status != IBV_WC_SUCCESS) {
            return status;
        }
    }
    if (fragment->last && rig->judges) {
        skip_reads(rig);
        judge_arrival(rig, fragment, data);
    }
    return IBV_WC_SUCCESS;
}

static bool hold(void *user, uint32_t slot, const struct vb_packet *packet, const void *payload)
{
    struct rig *rig = user;
    assert_true(slot < WINDOW);
    rig->held[slot].packet = *packet;
    memcpy(rig->held[slot].payload, payload, packet->payload_bytes);
    return true;
}

static const void *release(void *user, uint32_t slot, struct vb_packet *packet)
{
    struct rig *rig = user;
    *packet = rig->held[slot].packet;
    return rig->held[slot].payload;
}

struct rig *rig_open(enum vb_service service, bool selective, struct vb_impairment link)
{
    static const struct vb_responder_calls calls = {execute, hold, release};
    struct rig *rig = calloc(1, sizeof *rig);
    if (rig == NULL) {
        abort();
    }
    rig->writable = calloc(1, WRITABLE_BYTES);
    rig->received = calloc(1, SLOT_BYTES);
    rig->random.state = link.seed;
    rig->judges = true;
    for (size_t i = 0; i < PATTERN_BYTES; i++) {
        rig->pattern[i] = (uint8_t)vb_random_next(&rig->random);
    }
    rig->out = (struct channel){.hop = {link, RIG_MTU},
                                .random = {vb_random_next(&rig->random)},
                                .address = framing(link.seed % FRAMINGS)};
    rig->back = rig->out;
    rig->back.random.state = vb_random_next(&rig->random);
    rig->settings = (struct vb_transport_settings){
        .service = service,
        .limits = {IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
                   IBV_MTU_256, VB_MOST_READS},
        .selective = selective,
        .window = selective ? WINDOW : 16,
        .counters = rig->counters,
        .retry = {.timeout = 4, .retry_count = 7, .rnr_retry = VB_RNR_RETRY_FOR_EVER},
        .max_rd_atomic = 4,
        .ack_every = 4,
        .reorder_ps = 4 * TICK_PS,
        .cc = &vb_cc_dcqcn,
        .sends_cnps = true,
        .cnp_interval_ps = 4 * TICK_PS,
        .min_rnr_timer = 1,
        .qkey = RIG_QKEY,
        .calls = &calls};
    const struct vb_cc_path path = {.line_rate_bps = UINT64_C(8000000) * RIG_MTU,
                                    .base_rtt_ps = 2 * CHANNEL_DELAY * TICK_PS,
                                    .mtu_bytes = RIG_MTU};
    rig->congestion = malloc(vb_cc_flow_bytes(&vb_cc_dcqcn));
    vb_cc_start(&vb_cc_dcqcn, rig->congestion, path, 0);
    /* Every run crosses the end of the sequence numbers. */
    const uint32_t psn = VB_PSN_MASK - (uint32_t)vb_random_below(&rig->random, 100);
    vb_requester_init(&rig->requester,
                      &(struct vb_requester_setup){&rig->settings, rig->works, DEPTH, rig->sent,
                                                   rig->congestion, 2, psn});
    vb_responder_init(&rig->responder, &(struct vb_responder_setup){
                                           &rig->settings, rig, &rig->replies, rig->early, 3, psn});
    return rig;
}

void rig_close(struct rig *rig)
{
    channel_close(&rig->out);
    channel_close(&rig->back);
    free(rig->congestion);
    free(rig->writable);
    free(rig->received);
    free(rig);
}

struct vb_work rig_message(struct rig *rig, enum ibv_wr_opcode opcode, uint32_t most_bytes)
{
    const uint32_t message = rig->requester.posted;
    struct vb_work work = {.opcode = (uint8_t)opcode,
                           .length = (uint32_t)vb_random_below(&rig->random, most_bytes + 1),
                           .address = message % DEPTH * SLOT_BYTES,
                           .key = rig->settings.service == VB_SERVICE_UD ? RIG_QKEY : WRITE_KEY,
                           .immediate = message,
                           .number = 7};
    if (opcode == IBV_WR_RDMA_READ) {
        work.key = READ_KEY;
        work.address = (uint64_t)(contents(rig, message) - rig->pattern);
    } else if (vb_remote_access_for(opcode) == IBV_ACCESS_REMOTE_ATOMIC) {
        work = (struct vb_work){.opcode = work.opcode, .length = 8, .key = COUNTER_KEY};
    }
    return work;
}

void rig_post(struct rig *rig, struct vb_work work)
{
    assert_true(vb_requester_post(&rig->requester, &work));
}

static void judge_success(struct rig *rig, uint32_t message)
{
    const struct vb_work *work = vb_requester_work(&rig->requester, message);
    const uint8_t *fetched = rig->fetched[message % DEPTH];
    if (work->opcode == IBV_WR_RDMA_READ) {
        assert_true(memcmp(fetched, contents(rig, message), work->length) == 0);
    } else if (vb_remote_access_for(work->opcode) == IBV_ACCESS_REMOTE_ATOMIC) {
        assert_memory_equal(fetched, &rig->atomics_reaped, VB_ATOMIC_BYTES);
        rig->atomics_reaped++;
    } else if (vb_service_is_reliable(rig->settings.service)) {
        assert_true(rig->executed > message);
    }
}

static void reap(struct rig *rig)
{
    uint32_t message = 0;
    enum ibv_wc_status status = IBV_WC_SUCCESS;
    while (vb_requester_reap(&rig->requester, &message, &status)) {
        if (rig->error != IBV_WC_SUCCESS) {
            assert_int_equal(status, IBV_WC_WR_FLUSH_ERR);
            rig->flushed++;
            continue;
        }
        assert_int_equal(message, rig->succeeded);
        rig->error = status;
        if (status == IBV_WC_SUCCESS) {
            judge_success(rig, rig->succeeded++);
        }
    }
}

static bool step_requester(struct rig *rig, uint64_t now_ps)
{
    struct vb_frame frame;
    struct vb_span span;
    while (channel_receive(&rig->back, rig->tick, &frame)) {
        if (vb_requester_on_packet(&rig->requester, &frame.packet, now_ps, &span)) {
            const bool is_atomic = (frame.packet.opcode & VB_OPERATION_MASK) == VB_OP_ATOMIC_ACK;
            memcpy(rig->fetched[span.position % DEPTH] + span.offset,
                   is_atomic ? (const void *)&frame.packet.original : frame.payload,
                   is_atomic ? VB_ATOMIC_BYTES : frame.packet.payload_bytes);
        }
    }
    struct vb_packet packet;
    const bool sends = vb_requester_next(&rig->requester, now_ps, &packet, &span);
    if (sends) {
        channel_send(&rig->out, &packet, contents(rig, span.position) + span.offset, rig->tick);
    }
    reap(rig);
    return sends;
}

static bool step_responder(struct rig *rig, uint64_t now_ps)
{
    struct vb_frame frame;
    while (channel_receive(&rig->out, rig->tick, &frame)) {
        vb_responder_on_packet(&rig->responder, &frame.packet, frame.payload, now_ps);
    }
    struct vb_packet packet;
    struct vb_read_source source = {0};
    if (!vb_responder_next(&rig->responder, &packet, &source)) {
        return false;
    }
    assert_true(packet.payload_bytes == 0 ||
                source.address + packet.payload_bytes <= PATTERN_BYTES);
    channel_send(&rig->back, &packet, rig->pattern + source.address, rig->tick);
    return true;
}

void rig_step(struct rig *rig)
{
    const uint64_t now_ps = ++rig->tick * TICK_PS;
    const bool answered = step_responder(rig, now_ps);
    if (step_requester(rig, now_ps) || answered || rig->out.in_flight + rig->back.in_flight != 0 ||
        rig->requester.reaped == rig->requester.posted) {
        return;
    }
    /* With nothing on its way, a requester that sets no timer is stuck. */
    const uint64_t wake_ps = vb_requester_wake_ps(&rig->requester);
    assert_true(wake_ps != VB_NEVER);
    rig->tick = vb_max(rig->tick, (wake_ps - 1) / TICK_PS);
}

void rig_finish(struct rig *rig)
{
    const uint64_t limit = rig->tick + 10000000;
    while (rig->requester.reaped != rig->requester.posted ||
           rig->out.in_flight + rig->back.in_flight != 0) {
        assert_true(rig->tick < limit);
        rig_step(rig);
    }
}
