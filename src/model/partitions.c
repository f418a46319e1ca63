#include "model/partitions.h"

#include <stdlib.h>
#include <string.h>

void vb_partitions_free(struct vb_partitions *partitions)
{
    free(partitions->list);
    free(partitions->members);
    *partitions = (struct vb_partitions){0};
}

static uint32_t first_member_from(const struct vb_partitions *partitions, uint64_t guid)
{
    uint32_t low = 0;
    for (uint32_t high = partitions->member_count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (partitions->members[middle].guid < guid) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct table {
    uint16_t *pkeys;
    uint32_t room;
    uint32_t count;
};

static void insert(struct table *table, uint16_t pkey, bool first)
{
    if (first && table->room > 0) {
        memmove(table->pkeys + 1, table->pkeys,
                vb_min(table->count, table->room - 1) * sizeof pkey);
        table->pkeys[0] = pkey;
    } else if (table->count < table->room) {
        table->pkeys[table->count] = pkey;
    }
    table->count++;
}

uint32_t vb_partitions_table(const struct vb_partitions *partitions, uint64_t guid,
                             enum vb_member_group kind, bool is_manager, uint16_t *pkeys,
                             uint32_t room)
{
    struct table table = {.pkeys = pkeys, .room = room};
    if (partitions->count == 0) {
        insert(&table, VB_PKEY_FULL | VB_PKEY_DEFAULT, false);
    }
    uint32_t next = first_member_from(partitions, guid);
    for (uint32_t index = 0; index < partitions->count; index++) {
        const struct vb_partition *partition = &partitions->list[index];
        unsigned membership = partition->groups[kind];
        if (is_manager && partition->groups[VB_GROUP_MANAGER] != VB_MEMBER_NONE) {
            membership = partition->groups[VB_GROUP_MANAGER];
        }
        if (next < partitions->member_count && partitions->members[next].guid == guid &&
            partitions->members[next].partition == index) {
            membership = partitions->members[next++].membership;
        }
        if ((membership & VB_MEMBER_FULL) != 0) {
            insert(&table, partition->pkey | VB_PKEY_FULL, partition->index0);
        }
        if ((membership & VB_MEMBER_LIMITED) != 0) {
            insert(&table, partition->pkey, partition->index0 && membership == VB_MEMBER_LIMITED);
        }
    }
    return table.count;
}
