/* The devices that verbs lists, and what it says about them. */
#pragma once

#include <infiniband/verbs.h>

/* Has the signatures that struct verbs_context wants. */
int vb_query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
                       struct ibv_device_attr_ex *attr, size_t size);
int vb_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
                  size_t size);
int vb_query_clock(struct ibv_context *context, struct ibv_values_ex *values);

/* The table behind the inline functions of <infiniband/verbs.h>. */
extern const struct verbs_context vb_operations;
