/* An open adapter. */
#pragma once

#include "live/adapter/events.h"
#include "live/adapter/object.h"

struct vb_context {
    struct vb_object object;
    const struct vb_fabric *fabric;
    uint32_t adapter;
    uint16_t port_changes[VB_CHANGE_KINDS]; /* How many of each have been reported. */
    size_t device_memory_used;
    int *imported_files; /* One for each holder after the first. */
    struct vb_event_queue events;
    struct verbs_context verbs;
};

static inline struct vb_context *vb_context_of(struct ibv_context *context)
{
    return VB_CONTAINER(context, struct vb_context, verbs.context);
}

static inline const struct vb_adapter *vb_context_adapter(const struct vb_context *context)
{
    return vb_fabric_adapter(context->fabric, context->adapter);
}

/* NVIDIA does not publish DC's packets, so it exists on the direct path alone. */
static inline bool vb_context_offers_dc(const struct vb_context *context)
{
    return context->fabric->settings.path == VB_PATH_DIRECT &&
           !vb_fabric_spans_machines(context->fabric);
}

static inline bool vb_context_offers_tags(const struct vb_context *context)
{
    return !vb_fabric_is_ethernet(context->fabric);
}

/* It takes an adapter that keeps the packets which follow a gap. */
static inline bool vb_context_offers_out_of_order(const struct vb_context *context)
{
    return vb_adapter_model(vb_context_adapter(context)->model)->selective_repeat;
}

/* `operations` is copied. NULL and errno on failure. */
struct ibv_context *vb_context_open(struct ibv_device *device, uint32_t adapter,
                                    const struct verbs_context *operations);
/* Counts one more holder of the context whose `cmd_fd` is a duplicate of `file`, and takes over
 * `file`. Another process's context gives EOPNOTSUPP. */
struct ibv_context *vb_context_import(int file);
int vb_context_close(struct ibv_context *context);

/* Makes a context that came through fork this process's own. Needs the control lock. */
bool vb_context_adopt(struct vb_context *context);

/* For the service thread. */
void vb_contexts_report_ports(void);
