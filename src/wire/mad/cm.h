/* The connection manager's datagrams. InfiniBand vol. 1, chapter 12; annex A11 puts IP addresses in
 * front of a request's private data. */
#pragma once

#include "wire/mad/mad.h"

#include <infiniband/ib.h>
#include <infiniband/sa.h>
#include <infiniband/umad_cm.h>
#include <netinet/in.h>

enum {
    VB_CM_QPN = 1,
    VB_CM_PRIVATE_MAX = 216, /* In a datagram service's request. */
};

/* 12.6.7.2 and 12.11.2. */
enum vb_cm_reason {
    VB_CM_LOOKUP_UNSUPPORTED = 1,
    VB_CM_LOOKUP_REJECTED = 2,
    VB_CM_REJECT_TIMEOUT = 4,
    VB_CM_REJECT_INVALID_ID = 6,
    VB_CM_REJECT_NO_SERVICE = 8,
    VB_CM_REJECT_INVALID_GID = 12,
    VB_CM_REJECT_INVALID_MTU = 26,
    VB_CM_REJECT_CONSUMER = 28,
    VB_CM_REJECT_VENDOR_OPTION = 35,
};

/* What a rejection, or a request for patience (MRA), is about. */
enum vb_cm_subject {
    VB_CM_ABOUT_REQUEST,
    VB_CM_ABOUT_REPLY,
    VB_CM_ABOUT_OTHER,
};

union vb_cm_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    struct sockaddr_ib ib;
};

/* What one end tells the other about its queue pair. */
struct vb_cm_terms {
    uint32_t qp_num;
    uint32_t first_psn; /* Of the packets that this end expects. */
    uint32_t qkey;
    struct ibv_ece ece;
    uint8_t responder_resources;
    uint8_t initiator_depth;
    uint8_t flow_control;
    uint8_t retry_count;
    uint8_t rnr_retry_count; /* Governs the other end's sends. */
    uint8_t srq;
};

/* As much of a datagram as programs have a say in. */
struct vb_cm_message {
    uint16_t kind;   /* UMAD_CM_ATTR_REQ and so on. */
    uint16_t reason; /* Of a rejection, or a lookup's status. */
    struct vb_cm_terms terms;
    /* In a request, as its sender sees them. AF_IB addresses do not travel, but for their family.
     */
    enum ibv_qp_type served_type; /* Of the listener's queue pairs. */
    uint64_t service_id;          /* The port space, above the port. */
    union vb_cm_address source;
    union vb_cm_address destination;
    struct ibv_sa_path_rec path;
    uint8_t private_data[VB_CM_PRIVATE_MAX];
};

struct vb_cm_mad {
    uint64_t transaction;
    uint32_t local_id;  /* The sender's. */
    uint32_t remote_id; /* Also the request that a lookup's reply answers. */
    uint64_t guid;      /* Of the sender's card. */
    enum vb_cm_subject subject;
    struct vb_cm_message message; /* A DREQ has its receiver's queue pair in the terms. */
};

/* How much is left for a program in a datagram of this kind, on addresses of this family. */
uint8_t vb_cm_private_bytes(uint16_t kind, int family);

void vb_cm_mad_encode(const struct vb_cm_mad *mad, uint8_t bytes[VB_MAD_BYTES]);
/* Takes any bytes at all. False for what is not one of the kinds from REQ to SIDR_REP. */
bool vb_cm_mad_decode(const uint8_t *bytes, size_t length, struct vb_cm_mad *mad);
