/* Listing and opening this host's adapters. */
#include "compat/verbs/device.h"

#include "live/adapter/context.h"
#include "live/fabric/grant.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct device {
    struct ibv_device verbs;
    /* The real libmlx5 and libefa look here for their own operations, to know their devices. */
    void *provider_fields[16];
    uint32_t adapter;
    int index;
    uint64_t guid;
};

/* Programs keep using a device after they free the list, so these last as long as the process. */
static struct device *devices;
static uint32_t device_count;
static const struct vb_host *devices_host;

static struct device *device_of(struct ibv_device *device)
{
    return VB_CONTAINER(device, struct device, verbs);
}

static void describe(struct device *device, uint32_t adapter, int index)
{
    const struct vb_adapter *card = vb_fabric_adapter(vb_self.fabric, adapter);
    struct ibv_device *verbs = &device->verbs;
    device->adapter = adapter;
    device->index = index;
    device->guid = card->node_guid;
    verbs->node_type = IBV_NODE_CA;
    verbs->transport_type = IBV_TRANSPORT_IB;
    snprintf(verbs->name, sizeof verbs->name, "%s", card->name);
    snprintf(verbs->dev_name, sizeof verbs->dev_name, "uverbs%d", index);
    snprintf(verbs->dev_path, sizeof verbs->dev_path, "/sys/class/infiniband_verbs/uverbs%d",
             index);
    snprintf(verbs->ibdev_path, sizeof verbs->ibdev_path, "/sys/class/infiniband/%s", card->name);
}

static struct ibv_device **list_devices(int *count)
{
    const struct vb_host *host = vb_fabric_host(vb_self.fabric, vb_self.placement.host);
    /* A forked child maps the fabric anew, and may have moved to another host. */
    if (host != devices_host) {
        const struct vb_host granted = vb_host_as_granted(vb_self.fabric, vb_self.placement.host);
        struct device *found = calloc(granted.adapter_count + 1, sizeof *found);
        if (found == NULL) {
            return NULL;
        }
        for (uint32_t i = 0; i < granted.adapter_count; i++) {
            describe(&found[i], granted.first_adapter + i, (int)i);
        }
        devices = found;
        device_count = granted.adapter_count;
        devices_host = host;
    }
    struct ibv_device **list = calloc(device_count + 1, sizeof(struct ibv_device *));
    for (; list != NULL && (uint32_t)*count < device_count; ++*count) {
        list[*count] = &devices[*count].verbs;
    }
    return list;
}

VB_EXPORT struct ibv_device **ibv_get_device_list(int *num_devices)
{
    int count = 0;
    vb_control_lock();
    struct ibv_device **list = vb_self_locate() ? list_devices(&count) : NULL;
    vb_control_unlock();
    if (num_devices != NULL) {
        *num_devices = count;
    }
    return list;
}

VB_EXPORT void ibv_free_device_list(struct ibv_device **list)
{
    free(list);
}

VB_EXPORT const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

VB_EXPORT __be64 ibv_get_device_guid(struct ibv_device *device)
{
    return htobe64(device_of(device)->guid);
}

VB_EXPORT int ibv_get_device_index(struct ibv_device *device)
{
    return device_of(device)->index;
}

VB_EXPORT struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    return vb_context_open(device, device_of(device)->adapter, &vb_operations);
}

VB_EXPORT int ibv_close_device(struct ibv_context *context)
{
    return vb_context_close(context);
}

VB_EXPORT int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    struct vb_context *own = vb_context_of(context);
    if (!vb_object_is_ours(&own->object)) {
        errno = EINVAL;
        return -1;
    }
    return vb_event_fetch(&own->events, event) ? 0 : -1;
}

VB_EXPORT void ibv_ack_async_event(struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_CQ_ERR: {
        struct ibv_cq *cq = event->element.cq;
        vb_events_acknowledge(VB_ACKNOWLEDGEMENTS(cq, async_events_completed), 1);
        break;
    }
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        vb_events_acknowledge(VB_ACKNOWLEDGEMENTS(event->element.srq, events_completed), 1);
        break;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        vb_events_acknowledge(VB_ACKNOWLEDGEMENTS(event->element.qp, events_completed), 1);
        break;
    default:
        break;
    }
}
