/* What an adapter counts of its transport. */
#pragma once

/* Named as in a ConnectX's hw_counters, but for the last three. */
enum vb_transport_counter {
    VB_COUNT_PACKET_SEQ_ERR,
    VB_COUNT_IMPLIED_NAK_SEQ_ERR,
    VB_COUNT_RNR_NAK_RETRY_ERR,
    VB_COUNT_LOCAL_ACK_TIMEOUT_ERR,
    VB_COUNT_ROCE_ADP_RETRANS,
    VB_COUNT_RP_CNP_HANDLED,
    VB_COUNT_RP_CNP_IGNORED,
    VB_COUNT_OUT_OF_SEQUENCE,
    VB_COUNT_DUPLICATE_REQUEST,
    VB_COUNT_OUT_OF_BUFFER,
    VB_COUNT_RX_WRITE_REQUESTS,
    VB_COUNT_RX_READ_REQUESTS,
    VB_COUNT_RX_ATOMIC_REQUESTS,
    VB_COUNT_NP_ECN_MARKED_ROCE_PACKETS,
    VB_COUNT_NP_CNP_SENT,
    VB_COUNT_RX_ICRC_ENCAPSULATED,
    VB_COUNT_PACKETS_RESENT,
    VB_COUNT_QKEY_VIOLATIONS,
    VB_COUNT_MALFORMED,
    VB_TRANSPORT_COUNTERS,
};

const char *vb_transport_counter_name(enum vb_transport_counter counter);
