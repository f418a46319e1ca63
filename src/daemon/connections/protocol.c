#include "daemon/connections/protocol.h"

#include "base/compiler.h"

enum {
    REQ = UMAD_CM_ATTR_REQ,
    MRA = UMAD_CM_ATTR_MRA,
    REJ = UMAD_CM_ATTR_REJ,
    REP = UMAD_CM_ATTR_REP,
    RTU = UMAD_CM_ATTR_RTU,
    DREQ = UMAD_CM_ATTR_DREQ,
    DREP = UMAD_CM_ATTR_DREP,
    LOOKUP = UMAD_CM_ATTR_SIDR_REQ,
    HANG_UP = VB_EXCHANGE_HANG_UP,
};

struct rule {
    enum vb_exchange_state state;
    uint16_t kind;
    struct vb_exchange_step step;
};

static const struct rule program_rules[] = {
    {VB_EXCHANGE_NEW, REQ, {VB_EXCHANGE_REQUEST_SENT, .send = REQ}},
    {VB_EXCHANGE_NEW, LOOKUP, {VB_EXCHANGE_LOOKUP_SENT, .send = LOOKUP}},
    {VB_EXCHANGE_NEW, HANG_UP, {.next = VB_EXCHANGE_CLOSED}},
    {VB_EXCHANGE_REQUEST_SENT, HANG_UP, {VB_EXCHANGE_ANSWERED, .send = REJ}},
    {VB_EXCHANGE_REQUEST_RECEIVED, REP, {VB_EXCHANGE_REPLY_SENT, .send = REP}},
    {VB_EXCHANGE_REQUEST_RECEIVED, REJ, {VB_EXCHANGE_ANSWERED, .send = REJ}},
    {VB_EXCHANGE_REQUEST_RECEIVED, HANG_UP, {VB_EXCHANGE_ANSWERED, .send = REJ}},
    {VB_EXCHANGE_REPLY_SENT, HANG_UP, {VB_EXCHANGE_ANSWERED, .send = REJ}},
    {VB_EXCHANGE_REPLY_RECEIVED, RTU, {VB_EXCHANGE_ESTABLISHED, .send = RTU}},
    {VB_EXCHANGE_REPLY_RECEIVED, REJ, {VB_EXCHANGE_ANSWERED, .send = REJ}},
    {VB_EXCHANGE_REPLY_RECEIVED, HANG_UP, {VB_EXCHANGE_ANSWERED, .send = REJ}},
    {VB_EXCHANGE_ESTABLISHED, HANG_UP, {VB_EXCHANGE_DISCONNECT_SENT, .send = DREQ}},
    {VB_EXCHANGE_DISCONNECT_RECEIVED, HANG_UP, {VB_EXCHANGE_CLOSED, .send = DREP}},
    {VB_EXCHANGE_LOOKUP_SENT, HANG_UP, {.next = VB_EXCHANGE_CLOSED}},
    {VB_EXCHANGE_LOOKUP_RECEIVED, REP, {VB_EXCHANGE_ANSWERED, .send = REP}},
    {VB_EXCHANGE_LOOKUP_RECEIVED, REJ, {VB_EXCHANGE_ANSWERED, .send = REJ}},
    {VB_EXCHANGE_LOOKUP_RECEIVED, HANG_UP, {VB_EXCHANGE_ANSWERED, .send = REJ}},
};

static const struct rule peer_rules[] = {
    {VB_EXCHANGE_NEW, REQ, {VB_EXCHANGE_REQUEST_RECEIVED, .tell = REQ}},
    {VB_EXCHANGE_NEW, LOOKUP, {VB_EXCHANGE_LOOKUP_RECEIVED, .tell = LOOKUP}},
    {VB_EXCHANGE_NEW, REJ, {.next = VB_EXCHANGE_CLOSED}},
    {VB_EXCHANGE_REQUEST_SENT, REP, {VB_EXCHANGE_REPLY_RECEIVED, .tell = REP}},
    {VB_EXCHANGE_REQUEST_SENT, REJ, {VB_EXCHANGE_CLOSED, .tell = REJ}},
    {VB_EXCHANGE_REQUEST_RECEIVED, REQ, {VB_EXCHANGE_REQUEST_RECEIVED, .send = MRA}},
    {VB_EXCHANGE_REQUEST_RECEIVED, REJ, {VB_EXCHANGE_CLOSED, .tell = REJ}},
    {VB_EXCHANGE_REPLY_SENT, REQ, {VB_EXCHANGE_REPLY_SENT, .repeats = true}},
    {VB_EXCHANGE_REPLY_SENT, RTU, {VB_EXCHANGE_ESTABLISHED, .tell = RTU}},
    {VB_EXCHANGE_REPLY_SENT, REJ, {VB_EXCHANGE_CLOSED, .tell = REJ}},
    /* The RTU was lost, and the connection has been used all the same. */
    {VB_EXCHANGE_REPLY_SENT, DREQ, {VB_EXCHANGE_DISCONNECT_RECEIVED, .tell = RTU}},
    {VB_EXCHANGE_REPLY_RECEIVED, REP, {VB_EXCHANGE_REPLY_RECEIVED, .send = MRA}},
    {VB_EXCHANGE_REPLY_RECEIVED, REJ, {VB_EXCHANGE_CLOSED, .tell = REJ}},
    {VB_EXCHANGE_ESTABLISHED, REP, {VB_EXCHANGE_ESTABLISHED, .repeats = true}},
    {VB_EXCHANGE_ESTABLISHED, REJ, {.next = VB_EXCHANGE_CLOSED}},
    {VB_EXCHANGE_ESTABLISHED, DREQ, {.next = VB_EXCHANGE_DISCONNECT_RECEIVED}},
    {VB_EXCHANGE_DISCONNECT_SENT, REJ, {.next = VB_EXCHANGE_CLOSED}},
    {VB_EXCHANGE_DISCONNECT_SENT, DREQ, {VB_EXCHANGE_CLOSED, .send = DREP}},
    {VB_EXCHANGE_DISCONNECT_SENT, DREP, {.next = VB_EXCHANGE_CLOSED}},
    {VB_EXCHANGE_LOOKUP_SENT, REP, {VB_EXCHANGE_CLOSED, .tell = REP}},
    {VB_EXCHANGE_LOOKUP_SENT, REJ, {VB_EXCHANGE_CLOSED, .tell = REJ}},
    {VB_EXCHANGE_ANSWERED, REQ, {VB_EXCHANGE_ANSWERED, .repeats = true}},
    {VB_EXCHANGE_ANSWERED, LOOKUP, {VB_EXCHANGE_ANSWERED, .repeats = true}},
    {VB_EXCHANGE_ANSWERED, REP, {VB_EXCHANGE_ANSWERED, .repeats = true}},
    {VB_EXCHANGE_ANSWERED, RTU, {VB_EXCHANGE_ANSWERED, .repeats = true}},
    {VB_EXCHANGE_ANSWERED, DREQ, {VB_EXCHANGE_CLOSED, .send = DREP}},
    {VB_EXCHANGE_CLOSED, DREQ, {VB_EXCHANGE_CLOSED, .send = DREP}},
};

/* What no rule names is a late copy, or out of turn, and changes nothing. */
static struct vb_exchange_step follow(const struct rule *rules, size_t count,
                                      enum vb_exchange_state state, uint16_t kind)
{
    for (size_t i = 0; i < count; i++) {
        if (rules[i].state == state && rules[i].kind == kind) {
            return rules[i].step;
        }
    }
    return (struct vb_exchange_step){.next = state};
}

struct vb_exchange_step vb_exchange_on_program(enum vb_exchange_state state, uint16_t kind)
{
    return follow(program_rules, VB_COUNT(program_rules), state, kind);
}

struct vb_exchange_step vb_exchange_on_peer(enum vb_exchange_state state, uint16_t kind)
{
    return follow(peer_rules, VB_COUNT(peer_rules), state, kind);
}

bool vb_exchange_awaits_answer(enum vb_exchange_state state)
{
    return state == VB_EXCHANGE_REQUEST_SENT || state == VB_EXCHANGE_REPLY_SENT ||
           state == VB_EXCHANGE_DISCONNECT_SENT || state == VB_EXCHANGE_LOOKUP_SENT;
}
