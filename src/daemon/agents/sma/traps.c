#include "daemon/agents/sma/traps.h"

#include "base/clock.h"
#include "daemon/agents/delivery.h"

#include <string.h>

/* OpenSM ignores a port that repeats a trap more than ten times in as many seconds. */
#define FIRST_PAUSE_NS (125 * VB_NS_PER_MS)
#define LONGEST_PAUSE_NS (2 * VB_NS_PER_S)

struct trap {
    struct vb_list link;
    uint32_t port;
    uint64_t due_ns;
    uint64_t pause_ns;
    uint8_t bytes[VB_MAD_BYTES];
};

static void send_trap(struct vb_agents *agents, const struct trap *trap)
{
    const struct vb_port_state *state = vb_port_state(agents->fabric, trap->port);
    uint8_t bytes[VB_MAD_BYTES];
    struct vb_datagram datagram = {.bytes = memcpy(bytes, trap->bytes, sizeof bytes),
                                   .length = sizeof bytes,
                                   .port = trap->port,
                                   .address = {.lid = htobe16(state->sm_lid), .sl = state->sm_sl}};
    vb_transmit(agents, &datagram);
}

static void send_due(struct vb_timer *timer)
{
    struct vb_agents *agents = VB_CONTAINER(timer, struct vb_agents, trap_timer);
    const uint64_t now_ns = vb_now_ns();
    uint64_t next_ns = VB_NEVER;
    VB_LIST_EACH (link, &agents->traps) {
        struct trap *trap = VB_CONTAINER(link, struct trap, link);
        /* A switch that loses power forgets its manager. */
        if (vb_port_state(agents->fabric, trap->port)->sm_lid == 0) {
            vb_list_remove(link);
            free(trap);
            continue;
        }
        if (trap->due_ns <= now_ns) {
            trap->due_ns = now_ns + trap->pause_ns;
            trap->pause_ns = vb_min(2 * trap->pause_ns, LONGEST_PAUSE_NS);
            send_trap(agents, trap);
        }
        next_ns = vb_min(next_ns, trap->due_ns);
    }
    if (next_ns != VB_NEVER) {
        vb_timer_set(agents->setup.loop, timer, next_ns);
    }
}

void vb_traps_init(struct vb_agents *agents)
{
    vb_list_init(&agents->traps);
    agents->trap_timer.expired = send_due;
}

/* A new trap takes the place of the port's last one of that number. */
static struct trap *slot_for(struct vb_agents *agents, uint32_t port, uint16_t number)
{
    VB_LIST_EACH (link, &agents->traps) {
        struct trap *trap = VB_CONTAINER(link, struct trap, link);
        if (trap->port == port &&
            vb_field_get(trap->bytes + VB_SMP_DATA, VB_NOTICE_TRAP) == number) {
            return trap;
        }
    }
    struct trap *trap = malloc(sizeof *trap);
    if (trap != NULL) {
        vb_list_append(&agents->traps, &trap->link);
    }
    return trap;
}

/* `notice` has the details filled in. */
static void raise_trap(struct vb_agents *agents, uint32_t port, uint16_t number,
                       enum vb_notice_type type, uint8_t notice[VB_SMP_DATA_BYTES])
{
    const struct vb_port_state *state = vb_port_state(agents->fabric, port);
    const bool heard = agents->fabric->settings.manager == VB_MANAGER_NONE && state->sm_lid != 0;
    struct trap *trap = heard ? slot_for(agents, port, number) : NULL;
    if (trap == NULL) {
        return;
    }
    vb_field_set(notice, VB_NOTICE_GENERIC, 1);
    vb_field_set(notice, VB_NOTICE_TYPE, type);
    vb_field_set(notice, VB_NOTICE_PRODUCER, IBV_NODE_CA + vb_node_of(agents->fabric, port)->kind);
    vb_field_set(notice, VB_NOTICE_TRAP, number);
    vb_field_set(notice, VB_NOTICE_ISSUER, state->lid);
    vb_mad_begin(trap->bytes, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE);
    vb_field_set(trap->bytes, VB_MAD_TRANSACTION, ++agents->serial);
    memcpy(trap->bytes + VB_SMP_DATA, notice, VB_SMP_DATA_BYTES);
    trap->port = port;
    trap->due_ns = 0;
    trap->pause_ns = FIRST_PAUSE_NS;
    vb_timer_set(agents->setup.loop, &agents->trap_timer, vb_now_ns());
}

void vb_trap_link_change(struct vb_agents *agents, uint32_t port)
{
    uint8_t notice[VB_SMP_DATA_BYTES] = {0};
    vb_field_set(notice, VB_NOTICE_SWITCH_LID, vb_port_state(agents->fabric, port)->lid);
    raise_trap(agents, port, UMAD_SM_LINK_STATE_CHANGED_TRAP, VB_NOTICE_URGENT, notice);
}

void vb_trap_capability_change(struct vb_agents *agents, uint32_t port)
{
    const struct vb_port_state *state = vb_port_state(agents->fabric, port);
    uint8_t notice[VB_SMP_DATA_BYTES] = {0};
    vb_field_set(notice, VB_NOTICE_LID, state->lid);
    vb_field_set(notice, VB_NOTICE_CAPABILITIES, state->capabilities);
    raise_trap(agents, port, UMAD_SM_LOCAL_CHANGES_TRAP, VB_NOTICE_INFORMATION, notice);
}

void vb_trap_bad_key(struct vb_agents *agents, const struct vb_datagram *offender)
{
    uint8_t notice[VB_SMP_DATA_BYTES] = {0};
    vb_field_set(notice, VB_NOTICE_LID, be16toh(offender->address.lid));
    vb_field_set(notice, VB_NOTICE_METHOD, offender->mad.method);
    vb_field_set(notice, VB_NOTICE_ATTRIBUTE, offender->mad.attribute);
    vb_field_set(notice, VB_NOTICE_MODIFIER, offender->mad.modifier);
    vb_field_set(notice, VB_NOTICE_KEY, vb_field_get(offender->bytes, VB_SMP_KEY));
    raise_trap(agents, offender->port, UMAD_SM_BAD_MKEY_TRAP, VB_NOTICE_SECURITY, notice);
}

void vb_trap_repress(struct vb_agents *agents, const struct vb_datagram *repression)
{
    VB_LIST_EACH (link, &agents->traps) {
        struct trap *trap = VB_CONTAINER(link, struct trap, link);
        if (trap->port == repression->port &&
            vb_field_get(trap->bytes, VB_MAD_TRANSACTION) == repression->mad.transaction) {
            vb_list_remove(link);
            free(trap);
        }
    }
}
