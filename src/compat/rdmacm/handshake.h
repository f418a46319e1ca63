/* One end of a connection, as a state machine with no I/O and no clock. The states, events and
 * status values are those of the InfiniBand connection manager as Linux reports them. */
#pragma once

#include "wire/mad/cm.h"

#include <rdma/rdma_cma.h>

enum vb_cm_state {
    VB_CM_IDLE,
    VB_CM_REQUEST_SENT,
    VB_CM_REQUEST_RECEIVED,
    VB_CM_REPLY_SENT,
    VB_CM_REPLY_RECEIVED,
    VB_CM_ESTABLISHED,
    VB_CM_DISCONNECT_SENT,
    VB_CM_DISCONNECT_RECEIVED,
    VB_CM_TIMEWAIT,
    /* Datagram services only look up a queue pair number (SIDR), in one exchange. */
    VB_CM_LOOKUP_SENT,
    VB_CM_LOOKUP_RECEIVED,
    VB_CM_CLOSED,
    VB_CM_STATE_COUNT,
};

enum vb_cm_input {
    VB_CM_NOTHING,
    /* Messages. */
    VB_CM_REQUEST,
    VB_CM_LOOKUP,
    VB_CM_REPLY,
    VB_CM_READY,
    VB_CM_REJECT,
    /* The peer will send no more. This stands for DREQ and DREP, and for whatever the kernel sends
     * on behalf of an id that is destroyed or whose process has died. */
    VB_CM_HANG_UP,
    VB_CM_TIMEOUT,
    /* The program's calls. */
    VB_CM_CALL_CONNECT,
    VB_CM_CALL_LOOKUP,
    VB_CM_CALL_ACCEPT,
    VB_CM_CALL_REJECT,
    VB_CM_CALL_ESTABLISH,
    VB_CM_CALL_NOTIFY,
    VB_CM_CALL_DISCONNECT,
    VB_CM_INPUT_COUNT,
};

struct vb_cm_step {
    bool allowed; /* When false, the input changes nothing. */
    enum vb_cm_state next;
    enum vb_cm_input send;
    bool reports;
    enum rdma_cm_event_type event;
    int status;
};

/* `reason` is that of a VB_CM_REJECT. */
struct vb_cm_step vb_cm_step(enum vb_cm_state state, enum vb_cm_input input, int reason);

enum vb_cm_hearing {
    VB_CM_HEARS_NOTHING,
    VB_CM_HEARS_HANG_UP,
    VB_CM_HEARS_ALL,
};

enum vb_cm_timer {
    VB_CM_NO_TIMER,
    VB_CM_ANSWER_TIMER,
    VB_CM_DISCONNECT_TIMER,
    VB_CM_TIMEWAIT_TIMER,
};

/* What a state asks of the I/O. Whatever a state hears, and its timer, always yields an event: that
 * is why a channel is readable only when an event waits. */
struct vb_cm_needs {
    enum vb_cm_hearing hears;
    enum vb_cm_timer timer;
    bool hung_up;
};

struct vb_cm_needs vb_cm_needs(enum vb_cm_state state);
