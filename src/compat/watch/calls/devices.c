/* The verbs of devices and contexts. */
#include "compat/watch/calls/calls.h"
#include "compat/watch/sanitizer/ledger.h"
#include "compat/watch/unplugging.h"

#include <endian.h>
#include <errno.h>

struct verbs_context vb_plain;

static void leave_out_unplugged(struct ibv_device **list, int *count)
{
    int kept = 0;
    for (struct ibv_device **device = list; *device != NULL; device++) {
        list[kept] = *device;
        kept += !verbena_is_unplugged(*device);
    }
    list[kept] = NULL;
    *count = kept;
}

static struct vb_line show_devices(struct ibv_device **list)
{
    struct vb_line line = vb_show_object(list);
    for (; list != NULL && *list != NULL; list++) {
        vb_line_add(&line, " %s", (*list)->name);
    }
    return line;
}

VB_EXPORT struct ibv_device **ibv_get_device_list(int *num_devices)
{
    int count = 0;
    struct ibv_device **list = vb_admit(__func__, NULL) ? NULL : vb_plain_get_device_list(&count);
    if (list != NULL) {
        leave_out_unplugged(list, &count);
    }
    if (num_devices != NULL) {
        *num_devices = count;
    }
    VB_TRACE(show_devices(list), "%s", "");
    return list;
}

VB_EXPORT void ibv_free_device_list(struct ibv_device **list)
{
    VB_TRACE(vb_show("%s", ""), "list=%p", (void *)list);
    vb_plain_free_device_list(list);
}

VB_EXPORT int ibv_fork_init(void)
{
    const int error = vb_admit(__func__, NULL) ?: vb_plain_fork_init();
    VB_TRACE(vb_show_code(error), "%s", "");
    return error;
}

static struct vb_line show_device(int error, const struct ibv_device_attr *attr)
{
    return error != 0 ? vb_show_code(error)
                      : vb_show("0 {vendor_part_id=%u, max_qp=%d, max_qp_wr=%d, max_sge=%d, "
                                "max_cqe=%d, ...}",
                                attr->vendor_part_id, attr->max_qp, attr->max_qp_wr, attr->max_sge,
                                attr->max_cqe);
}

VB_EXPORT int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    const int error = vb_admit(__func__, context) ?: vb_plain_query_device(context, device_attr);
    VB_TRACE(show_device(error, device_attr), "context=%p", (void *)context);
    return error;
}

static int query_device_ex(struct ibv_context *context,
                           const struct ibv_query_device_ex_input *input,
                           struct ibv_device_attr_ex *attr, size_t size)
{
    const int error =
        vb_admit(__func__, context) ?: vb_plain.query_device_ex(context, input, attr, size);
    VB_TRACE(show_device(error, &attr->orig_attr), "context=%p", (void *)context);
    return error;
}

static struct vb_line show_port(int error, const struct ibv_port_attr *attr)
{
    return error != 0
               ? vb_show_code(error)
               : vb_show("0 {state=%s, lid=%u, active_mtu=%u, ...}",
                         ibv_port_state_str(attr->state), attr->lid, 128U << attr->active_mtu);
}

VB_EXPORT int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                             struct _compat_ibv_port_attr *port_attr)
{
    const int error =
        vb_admit(__func__, context) ?: vb_plain_query_port(context, port_num, port_attr);
    VB_TRACE(show_port(error, (struct ibv_port_attr *)port_attr), "context=%p, port_num=%u",
             (void *)context, port_num);
    return error;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
                      size_t size)
{
    const int error = vb_admit(__func__, context) ?: vb_plain.query_port(context, port, attr, size);
    VB_TRACE(show_port(error, attr), "context=%p, port_num=%u", (void *)context, port);
    return error;
}

static int query_rt_values_ex(struct ibv_context *context, struct ibv_values_ex *values)
{
    const int error = vb_admit(__func__, context) ?: vb_plain.query_rt_values(context, values);
    VB_TRACE(vb_show_code(error), "context=%p", (void *)context);
    return error;
}

VB_EXPORT int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index,
                            union ibv_gid *gid)
{
    const int result =
        vb_admit(__func__, context) ? -1 : vb_plain_query_gid(context, port_num, index, gid);
    VB_TRACE(result != 0 ? vb_show_number(result) : vb_show("0 {%s}", vb_show_gid(gid).text),
             "context=%p, port_num=%u, index=%d", (void *)context, port_num, index);
    return result;
}

VB_EXPORT int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    const int result =
        vb_admit(__func__, context) ? -1 : vb_plain_query_pkey(context, port_num, index, pkey);
    VB_TRACE(result != 0 ? vb_show_number(result) : vb_show("0 {%#x}", be16toh(*pkey)),
             "context=%p, port_num=%u, index=%d", (void *)context, port_num, index);
    return result;
}

VB_EXPORT int ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
    const int index =
        vb_admit(__func__, context) ? -1 : vb_plain_get_pkey_index(context, port_num, pkey);
    VB_TRACE(vb_show_number(index), "context=%p, port_num=%u, pkey=%#x", (void *)context, port_num,
             be16toh(pkey));
    return index;
}

VB_EXPORT int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    const int result = vb_admit(__func__, NULL) ? -1 : vb_plain_get_async_event(context, event);
    VB_TRACE(result != 0 ? vb_show_number(result)
                         : vb_show("0 {%s}", ibv_event_type_str(event->event_type)),
             "context=%p", (void *)context);
    return result;
}

VB_EXPORT void ibv_ack_async_event(struct ibv_async_event *event)
{
    VB_TRACE(vb_show("%s", ""), "{%s}", ibv_event_type_str(event->event_type));
    vb_plain_ack_async_event(event);
}

static void wrap(struct verbs_context *context)
{
    vb_watch_lock();
    if (vb_plain.sz == 0) {
        vb_plain = *context;
    }
    vb_watch_unlock();
    context->query_device_ex = query_device_ex;
    context->query_port = query_port;
    context->query_rt_values = query_rt_values_ex;
    vb_wrap_memory_operations(context);
    vb_wrap_queue_operations(context);
    vb_wrap_posting(context);
    vb_wrap_polling(context);
}

static struct ibv_context *open_watched(struct ibv_device *device)
{
    if (verbena_is_unplugged(device)) {
        errno = ENODEV;
        return NULL;
    }
    struct ibv_context *context = vb_plain_open_device(device);
    if (context != NULL && vb_watch.sanitizes && !vb_ledger_open()) {
        vb_plain_close_device(context);
        errno = ENOMEM;
        return NULL;
    }
    if (context != NULL) {
        wrap(verbs_get_ctx(context));
        vb_watch_made(VB_KIND_CONTEXT, context, context);
        vb_faults_on_open(context);
    }
    return context;
}

VB_EXPORT struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    if (!vb_watch.is_on) {
        return vb_plain_open_device(device);
    }
    struct ibv_context *context = vb_admit(__func__, NULL) ? NULL : open_watched(device);
    VB_TRACE(vb_show_object(context), "device=%s", device->name);
    return context;
}

VB_EXPORT struct ibv_context *ibv_import_device(int cmd_fd)
{
    struct ibv_context *context = vb_admit(__func__, NULL) ? NULL : vb_plain_import_device(cmd_fd);
    VB_TRACE(vb_show_object(context), "cmd_fd=%d", cmd_fd);
    return context;
}

VB_EXPORT int ibv_close_device(struct ibv_context *context)
{
    return VB_END(VB_KIND_CONTEXT, context, vb_plain_close_device) != 0 ? -1 : 0;
}
