#include "model/files/partition_draft.h"

#include "model/design/builder.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *const vb_group_names[VB_GROUP_COUNT] = {"ALL_CAS", "ALL_SWITCHES", "ALL_ROUTERS",
                                                    "SELF"};
const char *const vb_membership_names[] = {"limited", "full", "both", NULL};

struct vb_drafted_key {
    uint32_t partition;    /* Plus one, or 0 while the key is free. */
    uint32_t first_member; /* An ALL has replaced those before it. */
};

struct vb_drafted_member {
    struct vb_member member;
    uint32_t order;
};

static const char *partition_name(const void *partitions, size_t index)
{
    return ((const struct vb_partitions *)partitions)->list[index].name;
}

bool vb_draft_begin(struct vb_partition_draft *draft, struct vb_partitions *partitions,
                    struct vb_error *error)
{
    *partitions = (struct vb_partitions){0};
    *draft = (struct vb_partition_draft){.partitions = partitions,
                                         .error = error,
                                         .names = {.name = partition_name, .owner = partitions},
                                         .keys = calloc(VB_PKEY_FULL, sizeof *draft->keys)};
    if (draft->keys == NULL) {
        return vb_fail_errno(error, "cannot hold the partitions");
    }
    return vb_draft_open(draft, "Default", VB_PKEY_DEFAULT) &&
           vb_draft_add_group(draft, "ALL", VB_MEMBER_LIMITED);
}

static bool add_partition(struct vb_partition_draft *draft, const char *name, uint16_t pkey)
{
    struct vb_partitions *partitions = draft->partitions;
    const uint32_t index = partitions->count;
    if (!vb_grow(&partitions->list, index, sizeof *partitions->list, draft->error)) {
        return false;
    }
    partitions->list[index] = (struct vb_partition){
        .pkey = pkey, .mtu = VB_GROUP_MTU_DEFAULT, .rate = VB_GROUP_RATE_DEFAULT};
    memcpy(partitions->list[index].name, name, strlen(name));
    draft->keys[pkey].partition = ++partitions->count;
    return *name == '\0' || vb_name_index_find(&draft->names, name) != VB_NONE ||
           vb_name_index_add(&draft->names, index, draft->error);
}

bool vb_draft_open(struct vb_partition_draft *draft, const char *name, uint16_t pkey)
{
    size_t length = 0;
    while (vb_is_printable(name[length])) {
        length++;
    }
    if (name[length] != '\0' || length >= VB_PARTITION_NAME_MAX) {
        return vb_fail_usage(draft->error,
                             "a partition's name has at most %d printable ASCII characters",
                             VB_PARTITION_NAME_MAX - 1);
    }
    pkey &= VB_PKEY_DEFAULT;
    const uint32_t namesake = vb_name_index_find(&draft->names, name);
    if (pkey == 0 && namesake != VB_NONE) {
        pkey = draft->partitions->list[namesake].pkey;
    }
    while (pkey == 0) {
        if (++draft->last_made_up == VB_PKEY_DEFAULT) {
            return vb_fail_usage(draft->error, "more than %d partitions", VB_PKEY_DEFAULT);
        }
        pkey = draft->keys[draft->last_made_up].partition == 0 ? draft->last_made_up : 0;
    }
    if (draft->keys[pkey].partition == 0 && !add_partition(draft, name, pkey)) {
        return false;
    }
    draft->present = (uint16_t)(draft->keys[pkey].partition - 1);
    return true;
}

bool vb_draft_add(struct vb_partition_draft *draft, uint64_t guid, enum vb_membership membership)
{
    const uint32_t order = draft->member_count;
    if (order == VB_PARTITION_MEMBERS_MAX) {
        return vb_fail_usage(draft->error, "more than %u members of partitions", order);
    }
    if (!vb_grow(&draft->members, order, sizeof *draft->members, draft->error)) {
        return false;
    }
    draft->members[draft->member_count++] =
        (struct vb_drafted_member){{guid, draft->present, (uint8_t)membership}, order};
    return true;
}

bool vb_draft_add_group(struct vb_partition_draft *draft, const char *word,
                        enum vb_membership membership)
{
    struct vb_partition *partition = vb_draft_present(draft);
    if (strcasecmp(word, "ALL") == 0) {
        memset(partition->groups, (int)membership, sizeof partition->groups);
        partition->groups[VB_GROUP_MANAGER] = VB_MEMBER_NONE;
        draft->keys[partition->pkey].first_member = draft->member_count;
        return true;
    }
    for (size_t group = 0; group < VB_GROUP_COUNT; group++) {
        if (strcasecmp(word, vb_group_names[group]) == 0) {
            partition->groups[group] = (uint8_t)membership;
            return true;
        }
    }
    return false;
}

static int compare_members(const void *one, const void *other)
{
    const struct vb_drafted_member *a = one;
    const struct vb_drafted_member *b = other;
    if (a->member.guid != b->member.guid) {
        return a->member.guid < b->member.guid ? -1 : 1;
    }
    return a->member.partition != b->member.partition ? a->member.partition - b->member.partition
                                                      : (int)a->order - (int)b->order;
}

static bool settle_members(const struct vb_partition_draft *draft)
{
    struct vb_partitions *partitions = draft->partitions;
    partitions->list[0].groups[VB_GROUP_MANAGER] |= VB_MEMBER_FULL;
    if (draft->member_count == 0) {
        return true;
    }
    partitions->members = calloc(draft->member_count, sizeof *partitions->members);
    if (partitions->members == NULL) {
        return vb_fail_errno(draft->error, "cannot hold the partitions");
    }
    qsort(draft->members, draft->member_count, sizeof *draft->members, compare_members);
    for (uint32_t i = 0; i < draft->member_count; i++) {
        const struct vb_drafted_member *entry = &draft->members[i];
        const struct vb_member *member = &entry->member;
        const bool restated = i + 1 < draft->member_count && entry[1].member.guid == member->guid &&
                              entry[1].member.partition == member->partition;
        if (!restated &&
            entry->order >= draft->keys[partitions->list[member->partition].pkey].first_member) {
            partitions->members[partitions->member_count++] = *member;
        }
    }
    return true;
}

bool vb_draft_end(struct vb_partition_draft *draft, bool succeeded)
{
    succeeded = succeeded && settle_members(draft);
    vb_name_index_free(&draft->names);
    free(draft->keys);
    free(draft->members);
    if (!succeeded) {
        vb_partitions_free(draft->partitions);
    }
    return succeeded;
}
