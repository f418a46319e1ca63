/* The packet level's state.
 *
 * A site is a switch, or the hosts of one NVLink domain. Time advances in windows no longer than
 * the quickest hop, so within a window no site can affect another, and each plays out all its
 * events while its ports are in the cache. A part is the sites that one thread runs. Nothing that a
 * site does depends on the order in which sites are visited, which is why the result is the same
 * however they are divided. */
#pragma once

#include "sim/core/faults.h"
#include "sim/core/outcome.h"
#include "sim/core/timers.h"
#include "sim/packet/calendar.h"
#include "switching/egress.h"
#include "switching/flow_control.h"
#include "transport/connection.h"

/* Beyond the lanes for data. */
enum {
    VB_LANE_CONTROL = VB_LANES_MAX, /* ACKs, CNPs and trimmed headers: first, and never held up. */
    VB_LANE_SIGNAL,                 /* Credits and pauses, which end at the cable's other end. */
    VB_LANE_NOTICE,                 /* Between parts: a task that `destination` waits for ended. */
};

/* A packet on its way; its `dest_qp` is its task. Parcels are known by their index in their part's
 * pool, and 0 is none.
 *
 * No memory is written, so a packet's `address` is free. Where a flow's path cannot change, it is
 * looked up once, and that field has the ports to leave the next switches by, a byte each. */
struct vb_parcel {
    struct vb_packet packet;
    uint32_t next;
    uint32_t destination; /* A port. */
    uint32_t gap_ps;      /* On a cable: how much later the next one arrives. */
    uint16_t wire_bytes;
    uint8_t lane;
    union {
        uint8_t gap_high; /* The bits of that beyond 32. */
        uint8_t ingress;  /* In a queue: the number of the port that it came in by. */
    };
};

struct vb_queue {
    uint32_t head, tail;
};

/* A port's two events. A cable is a queue, so it needs only one, for its first parcel. */
struct vb_agenda {
    uint64_t arrival_ps;
    uint64_t wake_ps;
    uint64_t last_arrival_ps;
    struct vb_queue cable;
};

#define VB_RATE_SHIFT 16
#define VB_OWN_PART UINT32_MAX

/* An adapter's port 0 stands for PCIe: what is for the host queues there. */
struct vb_sim_port {
    uint64_t busy_until_ps;
    uint64_t ready_ps; /* For more data; PCIe may make it later. */
    uint64_t hop_ps;
    uint64_t wire_bytes;
    uint32_t byte_time; /* Picoseconds, shifted by VB_RATE_SHIFT. */
    uint32_t peer;
    uint32_t peer_site;
    uint32_t peer_box; /* Where mail for the peer goes, or VB_OWN_PART. */
    uint32_t node;
    float loss;
    uint8_t number;
    uint8_t turn; /* The lane that goes next. */
} __attribute__((aligned(VB_CACHE_LINE)));

struct vb_lane {
    uint64_t queued_bytes;
    struct vb_queue queue;
    struct vb_queue senders; /* The tasks that may have a packet, in turn. */
    uint32_t peak_bytes;     /* Since the last sample. */
    bool is_paused;
    bool is_held; /* It has packets, and may not send them. */
    union {
        struct {
            struct vb_credits credits;
            uint32_t owed_blocks;
            uint32_t batch_blocks;
        };
        struct {
            struct vb_pfc ingress;
            struct vb_pfc_policy pfc;
        };
        uint64_t limit_bytes;
    };
} __attribute__((aligned(VB_CACHE_LINE)));

struct vb_site {
    uint32_t first_port;
    uint32_t port_count;
    struct vb_timers timers;
    struct vb_random random;
};

struct vb_home {
    uint32_t part; /* Among those of all processes. */
    uint32_t site; /* Within the part. */
};

/* A transfer's `receiver` belongs to the site where it ends, and the rest to its own. */
struct vb_task_state {
    uint32_t arrived;  /* Of what it waits for. */
    uint32_t released; /* Chunks: their inputs are there, */
    uint32_t ready;    /* and their delay is over. */
    uint32_t next_sender;
    bool is_active; /* A transfer is among its lane's senders; a local task is running. */
    union {
        struct vb_sender *sender;
        uint64_t moved_bytes;
    };
    struct vb_receiver *receiver;
};

enum vb_timer_kind {
    VB_TIMER_NOTICE,
    VB_TIMER_RELEASE,
    VB_TIMER_QUANTUM,
    VB_TIMER_SENDER,
};

/* What the parts of one process share. Each touches only its own sites' elements. */
struct vb_network {
    const struct vb_program *program;
    const struct vb_cluster *cluster;
    struct vb_outcome *outcome;
    struct vb_home *homes; /* By node. */
    struct vb_sim_port *ports;
    struct vb_agenda *agendas;
    struct vb_lane *lanes; /* By port, and then by lane. */
    uint64_t *held_since_ps;
    struct vb_telemetry *telemetry; /* NULL unless the algorithm wants it. */
    struct vb_port_use *sampled;    /* The counts at the last sample. */
    struct vb_bus_state {
        uint64_t out_free_ps, in_free_ps;
    } * buses;
    uint64_t *server_free_ps;
    struct vb_task_state *tasks;
    uint32_t *done; /* By task, where it ends: the chunks that have arrived. */
    struct vb_egress_policy egress;
    struct vb_transport_settings transport;
    enum vb_flow_control flow_control;
    bool paths_are_fixed;
    uint32_t lane_count;
    uint32_t largest_blocks; /* The credits for a full packet. */
    uint32_t threads;
    uint32_t first_part;
    uint64_t window_ps;
};

struct vb_crossing {
    uint64_t at_ps;
    uint64_t port;
    struct vb_parcel parcel;
};

struct vb_mailbox {
    struct vb_crossing *items;
    size_t count, room;
};

/* What the parts tell each other after each window. */
struct vb_status {
    uint64_t due_ps;
    uint64_t endings; /* Of tasks; a transfer ends at both its ends. */
    uint64_t delivered_bytes;
    uint64_t failed_task;
    uint64_t samples;
};

#define VB_SITES_PER_GROUP 64

struct vb_part {
    struct vb_network network; /* A copy, to save a step. */
    uint32_t index;
    uint64_t now_ps;
    uint64_t start_ps; /* Of the window. */
    uint64_t end_ps;

    struct vb_site *site; /* The one being visited, */
    uint64_t later_ps;    /* and its first event after this window. */
    struct vb_site *sites;
    uint32_t site_count;
    uint64_t *site_due_ps;
    uint64_t *group_due_ps;
    uint32_t *due_sites; /* Those of this window. */

    struct vb_parcel *parcels;
    size_t parcel_count, parcel_room;
    uint32_t free_parcel;

    /* A box for each thread of this process, then one for each process. Windows alternate between
     * two sets, so that one is read while the other is filled. */
    struct vb_mailbox *mail[2];
    struct vb_mailbox *outgoing;
    uint64_t mail_due_ps;

    struct vb_faults faults;
    uint64_t endings;
    uint32_t failed_task;
    uint64_t counts[VB_SIM_COUNTS];
    uint64_t transport_counts[VB_TRANSPORT_COUNTERS];
    struct vb_sim_sample *samples;
    size_t sample_count, sample_room;
    struct vb_calendar calendar;
};

static inline struct vb_lane *vb_lanes_of(const struct vb_part *part, uint32_t port)
{
    return &part->network.lanes[(size_t)port * part->network.lane_count];
}

static inline struct vb_port_use *vb_use_of(const struct vb_part *part, uint32_t port)
{
    return &part->network.outcome->ports[port];
}

static inline void vb_site_expect(struct vb_part *part, uint32_t site, uint64_t at_ps)
{
    uint64_t *group = &part->group_due_ps[site / VB_SITES_PER_GROUP];
    part->site_due_ps[site] = vb_min(part->site_due_ps[site], at_ps);
    *group = vb_min(*group, at_ps);
}

/* setup.c */
void vb_network_init(struct vb_network *network, const struct vb_program *program,
                     struct vb_outcome *outcome);
void vb_network_free(struct vb_network *network);
struct vb_part *vb_part_new(const struct vb_network *network, uint32_t thread);
void vb_part_free(struct vb_part *part);
/* Brings the part's ports up to date with its faults. */
void vb_part_relink(struct vb_part *part);
uint32_t vb_box_for(const struct vb_network *network, uint32_t part);
VB_COLD void vb_parcels_grow(struct vb_part *part);

/* policies.c */
void vb_choose_policies(struct vb_network *network);
void vb_lane_init(const struct vb_network *network, uint32_t port, struct vb_lane *lane);

/* ports.c */
void vb_run_window(struct vb_part *part);
void vb_send_answer(struct vb_part *part, uint32_t port, uint32_t destination,
                    const struct vb_packet *packet);
/* The port may have something new to send. */
void vb_port_kick(struct vb_part *part, uint32_t port);

/* connections.c */
void vb_sender_release(struct vb_part *part, uint32_t task);
void vb_sender_on_timer(struct vb_part *part, uint32_t task);
void vb_sender_on_packet(struct vb_part *part, const struct vb_packet *packet);
/* Takes the next packet from a lane's senders. */
bool vb_senders_next(struct vb_part *part, struct vb_lane *lane, struct vb_parcel *parcel);
void vb_receiver_on_packet(struct vb_part *part, const struct vb_packet *packet);
size_t vb_connection_bytes(const struct vb_network *network);
extern const struct vb_responder_calls vb_receiver_calls;

/* tasks.c */
void vb_tasks_begin(struct vb_part *part);
void vb_task_on_timer(struct vb_part *part, struct vb_timer timer);
void vb_task_on_notice(struct vb_part *part, uint32_t task, uint64_t at_ps);
void vb_task_on_done(struct vb_part *part, uint32_t task, uint32_t chunks);
void vb_task_on_left(struct vb_part *part, uint32_t task);
void vb_task_on_sent(struct vb_part *part, uint32_t task);

/* records.c */
void vb_record_sample(struct vb_part *part, uint64_t end_ps);
/* Writes the part's share of the outcome's arrays. */
void vb_record_end(struct vb_part *part, bool has_stalled);
/* Adds up the parts of all processes. */
void vb_gather(struct vb_part *const *parts);
