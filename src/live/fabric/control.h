/* Requests to a fabric's daemon: one packet each way on a Unix socket in the fabric's folder. */
#pragma once

#include "live/fabric/state.h"
#include "model/scenario.h"
#include "transport/counters.h"

enum vb_request_kind {
    /* Joins as a process on host `subject`, until the connection closes. Carries a descriptor of
     * the caller's /proc/self/mem, if it has one. The reply has the process id and the arena. */
    VB_REQUEST_JOIN,
    /* The reply carries the /proc/self/mem descriptor of process `subject`. */
    VB_REQUEST_MEMORY,
    /* The counters of adapter `subject`'s port. */
    VB_REQUEST_COUNTERS,
    VB_REQUEST_USAGE,
    VB_REQUEST_STOP,
    /* The reply carries the descriptor of the state. */
    VB_REQUEST_STATE,
    /* Applies `fault`. The reply comes at once, before the manager's sweep. */
    VB_REQUEST_FAULT,
    /* Starts a capture, until the connection closes. Carries the socket that frames are copied to.
     */
    VB_REQUEST_CAPTURE,
    /* The reply carries that socket. */
    VB_REQUEST_TAP,
    /* Settles the ports' counters. The reply has the usage, and carries the arena. */
    VB_REQUEST_OBSERVE,
    /* The reply carries the UDP socket of host `subject`, on a fabric that spans machines. */
    VB_REQUEST_TUNNEL,
    /* Appoints the asking member as relay. Carries a socket for the frames of queue pairs 1. */
    VB_REQUEST_RELAY,
    /* The reply carries a socket of the daemon's network namespace, of the enum vb_socket_kind in
     * `subject`. It reaches that namespace's loopback device and nothing else. */
    VB_REQUEST_SOCKET,
    /* The reply carries the kernel's table of those sockets, as in /proc/net/tcp. */
    VB_REQUEST_SOCKET_TABLE,
    /* Stores the link layer `value` in the firmware of the card that has port `subject`. */
    VB_REQUEST_CONFIGURE,
    /* Resets the card that is node `subject`, which then runs as it was configured. */
    VB_REQUEST_RESET,
};

enum vb_socket_kind {
    VB_SOCKET_TCP,
    VB_SOCKET_UDP,
    VB_SOCKET_TCP6,
    VB_SOCKET_UDP6,
    VB_SOCKET_KINDS,
};

struct vb_request {
    uint32_t kind;
    uint32_t subject;
    uint32_t value;
    struct vb_fault fault;
};

/* What has crossed a port. Bytes include headers. */
struct vb_port_counters {
    uint64_t sent_bytes;
    uint64_t sent_packets;
    uint64_t received_bytes;
    uint64_t received_packets;
    uint64_t multicast_sent_packets;
    uint64_t multicast_received_packets;
    uint64_t discarded_packets;  /* It should have sent them, but was down or had no lane. */
    uint64_t unroutable_packets; /* They came in, and the switch knew no way on. */
    uint64_t receive_errors;     /* Packets that its faulty link lost. */
};

/* The ways to another process's memory. */
enum vb_way {
    VB_WAY_COPY,
    VB_WAY_HELPED,
    VB_WAY_MAPPED,
    VB_WAY_GPU, /* One copy to or from GPU memory or a dma-buf. */
    VB_WAY_COUNT,
};

struct vb_usage {
    uint64_t processes;
    uint64_t process_slots; /* No process has had a later one. */
    uint64_t queue_pairs;
    uint64_t memory_keys;
    uint64_t shared_bytes;
    uint64_t moved_bytes[VB_WAY_COUNT];
    int32_t daemon_pid;
    uint32_t routing; /* The engine in effect. */
    uint64_t sweeps;
    uint64_t moved_entries; /* Of the forwarding tables, in the last sweep. */
    bool sweep_due;
    uint64_t tunnel[VB_TUNNEL_COUNTERS];
};

struct vb_reply {
    int32_t error; /* An errno value, or 0. */
    union {
        uint32_t process;
        struct {
            struct vb_port_counters counters;
            uint64_t hw_counters[VB_TRANSPORT_COUNTERS];
        };
        struct vb_usage usage;
    };
};

/* The file that lists the sockets of a kind in the reader's network namespace. */
const char *vb_socket_table(enum vb_socket_kind kind);
/* The calling thread's network namespace, as an inode; 0 when it cannot be told. */
uint64_t vb_network_namespace(void);

/* Unix sockets at `name` inside `folder`, however long that path is. Both give a close-on-exec
 * SOCK_SEQPACKET socket, or -1 and errno. */
int vb_socket_listen(const char *folder, const char *name);
int vb_socket_connect(const char *folder, const char *name);

/* One packet of exactly `size` bytes, with a descriptor unless that is -1. False and errno
 * otherwise; the end of the connection is ECONNRESET. */
bool vb_packet_send(int socket, const void *packet, size_t size, int descriptor);
bool vb_packet_receive(int socket, void *packet, size_t size, int *descriptor);

/* Sends a request on a connection and waits, for a limited time, for its reply. `descriptor` is
 * NULL, or holds what to send (or -1) and is given what came back (or -1). False and errno. */
bool vb_control_exchange(int socket, struct vb_request request, struct vb_reply *reply,
                         int *descriptor);
/* The same on a connection of its own. */
bool vb_control_ask(const char *folder, struct vb_request request, struct vb_reply *reply,
                    int *descriptor);
