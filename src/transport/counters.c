#include "transport/counters.h"

const char *vb_transport_counter_name(enum vb_transport_counter counter)
{
    static const char *const names[VB_TRANSPORT_COUNTERS] = {
        [VB_COUNT_PACKET_SEQ_ERR] = "packet_seq_err",
        [VB_COUNT_IMPLIED_NAK_SEQ_ERR] = "implied_nak_seq_err",
        [VB_COUNT_RNR_NAK_RETRY_ERR] = "rnr_nak_retry_err",
        [VB_COUNT_LOCAL_ACK_TIMEOUT_ERR] = "local_ack_timeout_err",
        [VB_COUNT_ROCE_ADP_RETRANS] = "roce_adp_retrans",
        [VB_COUNT_RP_CNP_HANDLED] = "rp_cnp_handled",
        [VB_COUNT_RP_CNP_IGNORED] = "rp_cnp_ignored",
        [VB_COUNT_OUT_OF_SEQUENCE] = "out_of_sequence",
        [VB_COUNT_DUPLICATE_REQUEST] = "duplicate_request",
        [VB_COUNT_OUT_OF_BUFFER] = "out_of_buffer",
        [VB_COUNT_RX_WRITE_REQUESTS] = "rx_write_requests",
        [VB_COUNT_RX_READ_REQUESTS] = "rx_read_requests",
        [VB_COUNT_RX_ATOMIC_REQUESTS] = "rx_atomic_requests",
        [VB_COUNT_NP_ECN_MARKED_ROCE_PACKETS] = "np_ecn_marked_roce_packets",
        [VB_COUNT_NP_CNP_SENT] = "np_cnp_sent",
        [VB_COUNT_RX_ICRC_ENCAPSULATED] = "rx_icrc_encapsulated",
        [VB_COUNT_REQ_CQE_ERROR] = "req_cqe_error",
        [VB_COUNT_REQ_CQE_FLUSH_ERROR] = "req_cqe_flush_error",
        [VB_COUNT_REQ_REMOTE_ACCESS_ERRORS] = "req_remote_access_errors",
        [VB_COUNT_REQ_REMOTE_INVALID_REQUEST] = "req_remote_invalid_request",
        [VB_COUNT_RESP_CQE_ERROR] = "resp_cqe_error",
        [VB_COUNT_RESP_CQE_FLUSH_ERROR] = "resp_cqe_flush_error",
        [VB_COUNT_RESP_LOCAL_LENGTH_ERROR] = "resp_local_length_error",
        [VB_COUNT_RESP_REMOTE_ACCESS_ERRORS] = "resp_remote_access_errors",
        [VB_COUNT_PACKETS_RESENT] = "packets_resent",
        [VB_COUNT_QKEY_VIOLATIONS] = "qkey_violations",
        [VB_COUNT_MALFORMED] = "malformed_packets",
    };
    return names[counter];
}
