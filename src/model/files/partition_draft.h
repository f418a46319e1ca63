/* Puts partitions together by OpenSM's rules, for both of their formats. */
#pragma once

#include "model/name_index.h"
#include "model/partitions.h"

#define VB_PARTITION_MEMBERS_MAX (1U << 21)
/* The ranges and defaults of a broadcast group's codes. */
#define VB_GROUP_RATE_MAX 63
#define VB_GROUP_RATE_DEFAULT 3
#define VB_GROUP_MTU_DEFAULT 4
#define VB_SERVICE_LEVEL_MAX 15

struct vb_partition_draft {
    struct vb_partitions *partitions;
    struct vb_error *error;
    struct vb_name_index names;
    struct vb_drafted_key *keys; /* By P_Key. */
    struct vb_drafted_member *members;
    uint32_t member_count;
    uint16_t last_made_up;
    uint16_t present; /* The partition that members go to. */
};

/* Starts with the default partition, in which all ports are limited members. */
bool vb_draft_begin(struct vb_partition_draft *draft, struct vb_partitions *partitions,
                    struct vb_error *error);
/* Always follows vb_draft_begin. The partitions are empty unless it returns true. */
bool vb_draft_end(struct vb_partition_draft *draft, bool succeeded);

/* Returns to the partition with this key or, if that is 0, this name; else starts one. */
bool vb_draft_open(struct vb_partition_draft *draft, const char *name, uint16_t pkey);

static inline struct vb_partition *vb_draft_present(const struct vb_partition_draft *draft)
{
    return &draft->partitions->list[draft->present];
}

/* A later word on a member replaces an earlier one. */
bool vb_draft_add(struct vb_partition_draft *draft, uint64_t guid, enum vb_membership membership);
/* Returns false, with no error, unless the word is ALL or one of vb_group_names. */
bool vb_draft_add_group(struct vb_partition_draft *draft, const char *word,
                        enum vb_membership membership);

/* By enum vb_member_group. */
extern const char *const vb_group_names[VB_GROUP_COUNT];
/* By enum vb_membership, less one; ends with NULL. */
extern const char *const vb_membership_names[];
