/* Partitions, from a fabric file or from OpenSM's partitions.conf. */
#pragma once

#include "base/error.h"

#define VB_PARTITION_NAME_MAX 64
#define VB_PKEY_FULL 0x8000
#define VB_PKEY_DEFAULT 0x7fff

/* A set of bits. */
enum vb_membership {
    VB_MEMBER_NONE = 0,
    VB_MEMBER_LIMITED = 1,
    VB_MEMBER_FULL = 2,
    VB_MEMBER_BOTH = 3,
};

/* The ports that one word stands for. The first three are in the order of enum vb_node_kind. */
enum vb_member_group {
    VB_GROUP_ADAPTERS,
    VB_GROUP_SWITCHES,
    VB_GROUP_ROUTERS,
    VB_GROUP_MANAGER, /* The subnet manager's own port. */
    VB_GROUP_COUNT,
};

struct vb_partition {
    char name[VB_PARTITION_NAME_MAX];
    uint16_t pkey; /* Without the membership bit. */
    bool index0;   /* It goes first in its members' tables. */
    bool ipoib; /* It has a broadcast group, with the next three as the specification codes them. */
    uint8_t mtu;
    uint8_t rate;
    uint8_t service_level;
    uint8_t groups[VB_GROUP_COUNT]; /* enum vb_membership */
};

struct vb_member {
    uint64_t guid; /* Of a port or a virtual function. */
    uint16_t partition;
    uint8_t membership;
};

/* Unless it is empty, the default partition is the first. */
struct vb_partitions {
    struct vb_partition *list;
    struct vb_member *members; /* Sorted by GUID, then by partition, with no pair twice. */
    uint32_t count;
    uint32_t member_count;
};

void vb_partitions_free(struct vb_partitions *partitions);

/* Writes a port's P_Key table, up to `room` entries, and returns how many it needs. With no
 * partitions, that is full membership of the default one. */
uint32_t vb_partitions_table(const struct vb_partitions *partitions, uint64_t guid,
                             enum vb_member_group kind, bool is_manager, uint16_t *pkeys,
                             uint32_t room);
