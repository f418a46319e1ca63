/* Subnet administration: its header, its records, and how a query selects among them.
 * InfiniBand vol. 1, 15.2. */
#pragma once

#include "wire/mad/mad.h"

#include <infiniband/umad_sa.h>

enum {
    VB_SA_HEADER_BYTES = 56,
    VB_SA_RECORD_MAX = VB_MAD_BYTES - VB_SA_HEADER_BYTES,
    VB_GID_BYTES = 16,
    VB_MULTICAST_GID_START = 0xff,
    /* Byte offsets in records. */
    VB_PATH_DESTINATION_GID = 8,
    VB_PATH_SOURCE_GID = 24,
    VB_MEMBER_PORT_GID = 16,
    VB_SERVICE_KEY = 32,
    VB_MEMBER_BYTES = 56,
};

enum vb_sa_field {
    VB_SA_KEY = VB_FIELD(288, 64),
    VB_SA_RECORD_WORDS = VB_FIELD(352, 16), /* Of eight bytes. */
    VB_SA_MASK = VB_FIELD(384, 64),
    VB_RECORD_LID = VB_FIELD(0, 16), /* Of all the records that describe a node or a port. */
};

enum vb_path_field {
    VB_PATH_SERVICE = VB_FIELD(0, 64),
    VB_PATH_DESTINATION_LID = VB_FIELD(320, 16),
    VB_PATH_SOURCE_LID = VB_FIELD(336, 16),
    VB_PATH_FLOW_LABEL = VB_FIELD(356, 20),
    VB_PATH_HOP_LIMIT = VB_FIELD(376, 8),
    VB_PATH_TRAFFIC_CLASS = VB_FIELD(384, 8),
    VB_PATH_REVERSIBLE = VB_FIELD(392, 1),
    VB_PATH_COUNT = VB_FIELD(393, 7),
    VB_PATH_PKEY = VB_FIELD(400, 16),
    VB_PATH_SL = VB_FIELD(428, 4),
    /* Each of these three has its selector in its two upper bits. */
    VB_PATH_MTU = VB_FIELD(432, 8),
    VB_PATH_RATE = VB_FIELD(440, 8),
    VB_PATH_LIFETIME = VB_FIELD(448, 8),
};

/* Positions in the component mask. A value's selector comes just before it. */
enum vb_path_component {
    VB_PATH_BY_SERVICE = 0,
    VB_PATH_BY_DESTINATION_GID = 2,
    VB_PATH_BY_SOURCE_GID,
    VB_PATH_BY_DESTINATION_LID,
    VB_PATH_BY_SOURCE_LID,
    VB_PATH_BY_FLOW_LABEL = 8,
    VB_PATH_BY_TRAFFIC_CLASS = 10,
    VB_PATH_BY_COUNT = 12,
    VB_PATH_BY_PKEY,
    VB_PATH_BY_SL = 15,
    VB_PATH_BY_MTU = 17,
    VB_PATH_BY_RATE = 19,
    VB_PATH_BY_LIFETIME = 21,
};

enum vb_member_field {
    VB_MEMBER_QKEY = VB_FIELD(256, 32),
    VB_MEMBER_LID = VB_FIELD(288, 16),
    VB_MEMBER_MTU = VB_FIELD(304, 8),
    VB_MEMBER_TRAFFIC_CLASS = VB_FIELD(312, 8),
    VB_MEMBER_PKEY = VB_FIELD(320, 16),
    VB_MEMBER_RATE = VB_FIELD(336, 8),
    VB_MEMBER_LIFETIME = VB_FIELD(344, 8),
    VB_MEMBER_SL = VB_FIELD(352, 4),
    VB_MEMBER_FLOW_LABEL = VB_FIELD(356, 20),
    VB_MEMBER_HOP_LIMIT = VB_FIELD(376, 8),
    VB_MEMBER_SCOPE = VB_FIELD(384, 4),
    VB_MEMBER_STATE = VB_FIELD(388, 4),
};

enum vb_member_component {
    VB_MEMBER_BY_GROUP_GID,
    VB_MEMBER_BY_PORT_GID,
    VB_MEMBER_BY_QKEY,
    VB_MEMBER_BY_LID,
    VB_MEMBER_BY_MTU = 5,
    VB_MEMBER_BY_TRAFFIC_CLASS,
    VB_MEMBER_BY_PKEY,
    VB_MEMBER_BY_RATE = 9,
    VB_MEMBER_BY_LIFETIME = 11,
    VB_MEMBER_BY_SL,
    VB_MEMBER_BY_FLOW_LABEL,
    VB_MEMBER_BY_HOP_LIMIT,
    VB_MEMBER_BY_SCOPE,
    VB_MEMBER_BY_STATE,
};

/* The components without which a join creates no group. */
#define VB_MEMBER_TO_CREATE                                                   \
    (1 << VB_MEMBER_BY_QKEY | 1 << VB_MEMBER_BY_PKEY | 1 << VB_MEMBER_BY_SL | \
     1 << VB_MEMBER_BY_FLOW_LABEL | 1 << VB_MEMBER_BY_TRAFFIC_CLASS)

enum vb_join_state {
    VB_JOIN_FULL = 1,
    VB_JOIN_NON_MEMBER = 2,
    VB_JOIN_SEND_ONLY = 4,
    VB_JOIN_SEND_ONLY_FULL = 8,
    VB_JOIN_ANY_FULL = VB_JOIN_FULL | VB_JOIN_SEND_ONLY_FULL, /* These keep a group alive. */
};

enum vb_service_field {
    VB_SERVICE_PKEY = VB_FIELD(192, 16),
    VB_SERVICE_LEASE = VB_FIELD(224, 32),
};

enum vb_service_component {
    VB_SERVICE_BY_ID,
    VB_SERVICE_BY_GID,
    VB_SERVICE_BY_PKEY,
    VB_SERVICE_BY_LEASE = 4,
};

static inline uint64_t vb_component(unsigned position)
{
    return UINT64_C(1) << position;
}

struct vb_sa_layout {
    uint16_t attribute;
    uint8_t bytes;          /* A multiple of eight. */
    const uint16_t *widths; /* Of each component in turn, in bits; ends with 0. */
    uint64_t limits;        /* The components that a selector governs. */
    uint64_t rates;         /* Those among them that are rate codes. */
    uint64_t subsets;       /* Capability masks: a record has at least the bits asked for. */
    uint64_t pkeys;         /* Compared without their membership bit. */
};

/* NULL for an attribute that is no record, or an unknown one. */
const struct vb_sa_layout *vb_sa_layout_of(uint16_t attribute);

/* Whether `record` agrees with `wanted` in every component of `mask`. */
bool vb_sa_matches(const struct vb_sa_layout *layout, uint64_t mask, const uint8_t *wanted,
                   const uint8_t *record);

/* The selector "exactly" and a value, as a record states an MTU, a rate or a lifetime. */
static inline uint8_t vb_sa_exactly(uint8_t value)
{
    return UMAD_SA_SELECTOR_EXACTLY << UMAD_SA_SELECTOR_SHIFT | value;
}

/* The largest MTU or rate code, up to `most`, that component `position` of a query allows. `asked`
 * is that component with its selector. 0 when there is none. */
uint8_t vb_sa_choose(uint64_t mask, unsigned position, uint8_t asked, uint8_t most, bool is_rate);

/* The code of the highest rate that is no more than `mbps`. */
uint8_t vb_sa_rate_code(uint32_t mbps);
/* 0 for an unknown code. */
uint32_t vb_sa_rate_mbps(uint8_t code);
