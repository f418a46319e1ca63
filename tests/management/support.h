/* What the programs that use libibumad on a fabric share. */
#pragma once

#include "../unit/unit.h"
#include "wire/mad/rmpp.h"
#include "wire/mad/sa.h"
#include "wire/mad/smp.h"

#include <errno.h>
#include <infiniband/umad.h>

enum {
    PATIENCE_MS = 60000,
    MESSAGE_MAX = 1 << 16,
};

/* An agent on a port of its own. */
struct endpoint {
    int port;
    uint32_t agent;
};

struct message {
    _Alignas(8) uint8_t header[sizeof(ib_user_mad_t)];
    uint8_t bytes[MESSAGE_MAX];
    int length;
};

/* The host's first port. */
const umad_port_t *own_port(void);

struct endpoint open_with(struct umad_reg_attr registration);
/* One that only asks. It takes whole messages, in the classes that have them. */
struct endpoint open_asker(uint8_t class);

void begin(struct message *message, uint8_t class, uint8_t method, uint16_t attribute,
           uint16_t lid);
/* `path` has the port numbers, and ends with 0. */
void begin_directed(struct message *message, uint8_t method, uint16_t attribute,
                    const uint8_t *path);

void send_message(struct endpoint from, struct message *message, int timeout_ms);
void receive_message(struct endpoint at, struct message *message);
/* Replaces a request with its response, and gives that one's status. */
uint16_t ask(struct message *message);
/* Whether a request comes back as timed out. Agents answer before a timer can run. */
bool goes_unanswered(struct message *message);
