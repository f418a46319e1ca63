/* The two ends of a transfer: a reliable connection of RDMA writes, run by the transport's engines.
 * Each end exists only while it has work. */
#include "congestion/algorithms.h"
#include "sim/packet/state.h"
#include "transport/requester.h"
#include "transport/responder_engine.h"

#include <stdlib.h>

enum {
    MOST_WORKS = 128, /* perftest's depth. */
    USUAL_WORKS = 8,
    TURN_PACKETS = 4, /* Chosen: an adapter sends a few packets of one connection at a time. */
};

struct vb_sender {
    struct vb_requester requester;
    uint64_t timer_ps; /* The earliest that is set. */
    uint64_t unsent_packets;
    uint64_t path;
    uint32_t destination;
    uint8_t lane;
    uint8_t turn_packets;
    bool is_on_host;
    struct vb_work works[]; /* Then selective repeat's records, and the algorithm's flow. */
};

struct vb_receiver {
    struct vb_responder responder;
    uint64_t path;
    uint32_t port;
    uint32_t destination;
    bool has_ended;
    struct vb_early early[];
};

static size_t sent_bytes(const struct vb_transport_settings *settings)
{
    return settings->selective ? settings->window * sizeof(struct vb_sent) : 0;
}

static size_t sender_bytes(const struct vb_transport_settings *settings, uint32_t works)
{
    return sizeof(struct vb_sender) + works * sizeof(struct vb_work) + sent_bytes(settings) +
           vb_cc_flow_bytes(settings->cc);
}

static size_t receiver_bytes(const struct vb_transport_settings *settings)
{
    return sizeof(struct vb_receiver) +
           (settings->selective ? settings->window / 64 * sizeof(struct vb_early) : 0);
}

size_t vb_connection_bytes(const struct vb_network *network)
{
    return sender_bytes(&network->transport, USUAL_WORKS) + receiver_bytes(&network->transport);
}

static uint32_t message_count(const struct vb_task *task)
{
    return task->chunks * vb_messages_per_chunk(task);
}

/* As a parcel carries it. Switches beyond the eighth look for themselves. */
static uint64_t fixed_path(const struct vb_part *part, struct vb_path_ends ends)
{
    const struct vb_cluster *cluster = part->network.cluster;
    struct vb_way way;
    uint64_t path = 0;
    if (part->network.paths_are_fixed && vb_find_way(cluster, cluster->routing, ends, &way)) {
        for (uint32_t hop = way.count - 1; hop > 0; hop--) {
            path = path << 8 | cluster->graph->ports[way.ports[hop]].number;
        }
    }
    return path;
}

static struct vb_cc_flow *start_cc(const struct vb_part *part, uint32_t task, void *room)
{
    const struct vb_cluster *cluster = part->network.cluster;
    struct vb_way way;
    if (cluster->settings.cc == &vb_cc_none) {
        return NULL;
    }
    vb_transfer_way(part->network.program, cluster->routing, task, &way);
    vb_cc_start(cluster->settings.cc, room, vb_way_measure(cluster, &way), part->now_ps);
    return room;
}

static struct vb_sender *new_sender(struct vb_part *part, uint32_t index)
{
    const struct vb_transport_settings *settings = &part->network.transport;
    const struct vb_task *task = &part->network.program->tasks[index];
    const uint32_t works = 1U << vb_log2_up(vb_min(message_count(task), MOST_WORKS));
    struct vb_sender *sender = vb_allocate(1, sender_bytes(settings, works));
    char *const sent = (char *)&sender->works[works];
    const struct vb_requester_setup setup = {.settings = settings,
                                             .works = sender->works,
                                             .work_capacity = works,
                                             .sent = (struct vb_sent *)sent,
                                             .cc =
                                                 start_cc(part, index, sent + sent_bytes(settings)),
                                             .qp_number = index};
    vb_requester_init(&sender->requester, &setup);
    sender->timer_ps = VB_NEVER;
    sender->unsent_packets = vb_transfer_packets(part->network.program, task);
    sender->path =
        fixed_path(part, (struct vb_path_ends){task->from, task->to,
                                               vb_flow_label(part->network.cluster, index, false)});
    sender->destination = task->to;
    sender->lane = part->network.lane_count > 1 ? task->job : 0;
    sender->is_on_host = task->node < part->network.cluster->graph->adapter_count;
    return sender;
}

static void post(struct vb_part *part, uint32_t index)
{
    const struct vb_task *task = &part->network.program->tasks[index];
    const struct vb_task_state *state = &part->network.tasks[index];
    struct vb_requester *requester = &state->sender->requester;
    struct vb_work work = {.opcode = IBV_WR_RDMA_WRITE};
    do {
        work.length = (uint32_t)vb_part_bytes(task->bytes, message_count(task), requester->posted);
    } while (requester->posted < state->ready * vb_messages_per_chunk(task) &&
             vb_requester_post(requester, &work));
}

static void line_up(struct vb_part *part, struct vb_lane *lane, uint32_t task)
{
    struct vb_task_state *states = part->network.tasks;
    if (lane->senders.head == 0) {
        lane->senders.head = task;
    } else {
        states[lane->senders.tail].next_sender = task;
    }
    lane->senders.tail = task;
    states[task].next_sender = 0;
    states[task].is_active = true;
}

static void activate(struct vb_part *part, uint32_t task)
{
    const struct vb_task_state *state = &part->network.tasks[task];
    if (!state->is_active) {
        const uint32_t port = part->network.program->tasks[task].from;
        line_up(part, &vb_lanes_of(part, port)[state->sender->lane], task);
        vb_port_kick(part, port);
    }
}

void vb_sender_release(struct vb_part *part, uint32_t task)
{
    struct vb_task_state *state = &part->network.tasks[task];
    if (state->sender == NULL) {
        state->sender = new_sender(part, task);
    }
    post(part, task);
    activate(part, task);
}

void vb_sender_on_timer(struct vb_part *part, uint32_t task)
{
    struct vb_sender *sender = part->network.tasks[task].sender;
    if (sender != NULL && sender->timer_ps == part->now_ps) {
        sender->timer_ps = VB_NEVER;
        activate(part, task);
    }
}

/* False when the sender is gone. */
static bool reap(struct vb_part *part, uint32_t index)
{
    struct vb_task_state *state = &part->network.tasks[index];
    struct vb_requester *requester = &state->sender->requester;
    const uint32_t before = requester->reaped;
    uint32_t position = 0;
    enum ibv_wc_status status = IBV_WC_SUCCESS;
    while (vb_requester_reap(requester, &position, &status)) {
        if (status != IBV_WC_SUCCESS) {
            part->failed_task = (uint32_t)vb_max(part->failed_task, index);
            return true;
        }
    }
    if (requester->reaped == before) {
        return true;
    }
    if (requester->reaped < message_count(&part->network.program->tasks[index])) {
        post(part, index);
        return true;
    }
    free(state->sender);
    state->sender = NULL;
    vb_task_on_sent(part, index);
    return false;
}

VB_HOT_PATH void vb_sender_on_packet(struct vb_part *part, const struct vb_packet *packet)
{
    struct vb_sender *sender = part->network.tasks[packet->dest_qp].sender;
    struct vb_span unused;
    if (sender != NULL) {
        vb_requester_on_packet(&sender->requester, packet, part->now_ps, &unused);
        if (reap(part, packet->dest_qp)) {
            activate(part, packet->dest_qp);
        }
    }
}

static void rest(struct vb_part *part, uint32_t task, struct vb_sender *sender)
{
    const uint64_t wake_ps = vb_max(vb_requester_wake_ps(&sender->requester), part->now_ps + 1);
    if (wake_ps < sender->timer_ps) {
        sender->timer_ps = wake_ps;
        vb_timers_add(&part->site->timers,
                      (struct vb_timer){.due_ps = wake_ps, .task = task, .kind = VB_TIMER_SENDER});
    }
    if (sender->requester.error != IBV_WC_SUCCESS) {
        reap(part, task);
    }
}

static void count_sent(struct vb_part *part, struct vb_sender *sender, uint32_t bytes)
{
    part->counts[VB_SIM_DATA_PACKETS]++;
    part->counts[VB_SIM_BYTES_SENT] += bytes;
    part->counts[VB_SIM_ADAPTER_BYTES] += sender->is_on_host ? bytes : 0;
    if (--sender->unsent_packets == 0) {
        vb_task_on_left(part, sender->requester.qp_number);
    }
}

static bool take_packet(struct vb_part *part, struct vb_sender *sender, struct vb_parcel *parcel)
{
    const uint32_t fresh_psn = sender->requester.fresh_psn;
    struct vb_span unused;
    if (!vb_requester_next(&sender->requester, part->now_ps, &parcel->packet, &unused)) {
        return false;
    }
    parcel->packet.address = sender->path;
    parcel->destination = sender->destination;
    parcel->lane = sender->lane;
    if (sender->requester.fresh_psn != fresh_psn) {
        count_sent(part, sender, parcel->packet.payload_bytes);
    }
    return true;
}

VB_HOT_PATH bool vb_senders_next(struct vb_part *part, struct vb_lane *lane,
                                 struct vb_parcel *parcel)
{
    while (lane->senders.head != 0) {
        const uint32_t task = lane->senders.head;
        struct vb_task_state *state = &part->network.tasks[task];
        struct vb_sender *sender = state->sender;
        const bool has_packet = sender != NULL && take_packet(part, sender, parcel);
        if (has_packet && ++sender->turn_packets % TURN_PACKETS != 0) {
            return true;
        }
        lane->senders.head = state->next_sender;
        state->is_active = false;
        if (has_packet) {
            line_up(part, lane, task);
            return true;
        }
        if (sender != NULL) {
            rest(part, task, sender);
        }
    }
    return false;
}

static enum ibv_wc_status place(void *user, const struct vb_fragment *fragment,
                                VB_UNUSED uint64_t *original)
{
    struct vb_part *part = user;
    part->counts[VB_SIM_BYTES_DELIVERED] += fragment->packet->payload_bytes;
    return IBV_WC_SUCCESS;
}

const struct vb_responder_calls vb_receiver_calls = {.execute = place};

/* After the end, a receiver is made again only to acknowledge a duplicate. */
VB_COLD static struct vb_receiver *new_receiver(struct vb_part *part, uint32_t task)
{
    const struct vb_program *program = part->network.program;
    const bool has_ended = part->network.done[task] == program->tasks[task].chunks;
    struct vb_receiver *receiver = vb_allocate(1, receiver_bytes(&part->network.transport));
    const struct vb_responder_setup setup = {
        .settings = &part->network.transport,
        .user = part,
        .early = receiver->early,
        .qp_number = task,
        .first_psn = has_ended ? (uint32_t)vb_transfer_packets(program, &program->tasks[task]) : 0};
    vb_responder_init(&receiver->responder, &setup);
    receiver->has_ended = has_ended;
    receiver->port = program->tasks[task].to;
    receiver->destination = program->tasks[task].from;
    receiver->path =
        fixed_path(part, (struct vb_path_ends){receiver->port, receiver->destination,
                                               vb_flow_label(program->cluster, task, true)});
    return receiver;
}

static void answer(struct vb_part *part, struct vb_receiver *receiver)
{
    struct vb_packet packet;
    struct vb_read_source unused;
    while (vb_responder_next(&receiver->responder, &packet, &unused)) {
        const bool is_ack = packet.opcode == (VB_SERVICE_RC | VB_OP_ACK);
        if (is_ack && (packet.syndrome != VB_SYNDROME_ACK || (packet.flags & VB_PACKET_TRIMMED))) {
            vb_use_of(part, receiver->port)->naks++;
        } else {
            part->counts[is_ack ? VB_SIM_ACKS : VB_SIM_CNPS]++;
        }
        packet.address = receiver->path;
        vb_send_answer(part, receiver->port, receiver->destination, &packet);
    }
}

VB_HOT_PATH void vb_receiver_on_packet(struct vb_part *part, const struct vb_packet *packet)
{
    const uint32_t index = packet->dest_qp;
    const struct vb_task *task = &part->network.program->tasks[index];
    struct vb_task_state *state = &part->network.tasks[index];
    if (state->receiver == NULL) {
        state->receiver = new_receiver(part, index);
    }
    struct vb_responder *responder = &state->receiver->responder;
    const uint32_t messages = responder->messages;
    vb_responder_on_packet(responder, packet, NULL, part->now_ps);
    answer(part, state->receiver);
    if (responder->messages != messages) {
        vb_task_on_done(part, index, responder->messages / vb_messages_per_chunk(task));
        state->receiver->has_ended = responder->messages == message_count(task);
    }
    if (state->receiver->has_ended) {
        free(state->receiver);
        state->receiver = NULL;
    }
}
