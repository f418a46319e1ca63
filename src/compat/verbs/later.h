/* The parts of libibverbs' interface that the installed headers may be too old to declare, or that
 * rdma-core's own programs use though no public header declares them. */
#pragma once

#include <infiniband/verbs.h>

/* `active_speed_ex` follows `port_cap_flags2`, on the next multiple of four. */
#define VB_ACTIVE_SPEED_EX_AT (offsetof(struct ibv_port_attr, port_cap_flags2) + 4)

int ibv_query_port_speed(struct ibv_context *context, uint32_t port, uint64_t *speed);
int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned index,
                       unsigned *is_roce_v2);
const char *ibv_get_sysfs_path(void);
int ibv_read_sysfs_file(const char *folder, const char *name, char *text, size_t size);
int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);
const char *ibv_wr_opcode_str(enum ibv_wr_opcode opcode);
