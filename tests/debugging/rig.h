/* Connected queue pairs and registered memory on one adapter, for small programs. Whatever is not
 * meant to fail ends the program with status 3 if it does. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
_Noreturn void give_up(const char *condition, const char *file, int line);

enum {
    DEPTH = 16,
    AREA_BYTES = 1 << 16,
    ALL_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
    LINKS = 2,
};

/* `senders[i]` is connected to `receivers[i]`. */
struct rig {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_cq *send_cq;
    struct ibv_cq *receive_cq;
    struct ibv_qp *senders[LINKS];
    struct ibv_qp *receivers[LINKS];
    struct ibv_mr *source;
    struct ibv_mr *target;
};

void rig_open(struct rig *rig);
/* Leaves the device open. */
void rig_empty(struct rig *rig);
void rig_close(struct rig *rig);

struct ibv_qp *make_qp(const struct rig *rig, struct ibv_cq *send_cq);
/* To a queue pair of the same adapter. */
void connect_qp(struct ibv_qp *qp, uint32_t peer);

struct request {
    struct ibv_send_wr send;
    struct ibv_recv_wr receive;
    struct ibv_sge sge;
};

/* These fill in a request for `length` bytes at the start of `from` or `to`. Sends are signalled.
 */
struct ibv_send_wr *a_send(struct request *request, const struct ibv_mr *from, uint32_t length);
struct ibv_send_wr *a_write(struct request *request, const struct ibv_mr *from, uint32_t length,
                            const struct ibv_mr *to);
struct ibv_recv_wr *a_receive(struct request *request, const struct ibv_mr *to, uint32_t length);

struct ibv_wc await(struct ibv_cq *cq);

/* A process forked before any device is opened, and a socket to it. */
struct partner {
    int pid; /* 0 in that process. */
    int socket;
};

struct partner fork_partner(void);
/* Each side gives `size` bytes and gets the other's in their place. */
void swap(struct partner partner, void *bytes, size_t size);
void meet(struct partner partner);
/* Makes a queue pair on each side, and connects them. */
struct ibv_qp *link_up(struct partner partner, const struct rig *rig);
/* Ends the forked one, and waits for it. */
void part(struct partner partner);

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(name) \
    {                  \
#name, name    \
    }

/* `scenarios` ends with NULLs. */
int run_scenario(const struct scenario *scenarios, const char *name);
