/* NCCL's point-to-point network, as sends and receives. NCCL takes a CollNet only from a library
 * that has this too. */
#include "sharp/nccl/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(struct vb_nccl_handle) <= NCCL_HANDLE_BYTES, "NCCL carries no more");

struct listener {
    struct vb_nccl_link *link; /* NULL once it has been accepted. */
};

static enum nccl_result report(const char *action)
{
    VB_NCCL_SAY(NCCL_LOG_WARN, "cannot %s: %s", action, strerror(errno));
    return NCCL_SYSTEM_ERROR;
}

static enum nccl_result init(void **context, VB_UNUSED uint64_t id, VB_UNUSED void *settings,
                             nccl_logger *log, VB_UNUSED void *profiler)
{
    *context = NULL;
    return vb_nccl_init(log);
}

static enum nccl_result listen_for_sender(VB_UNUSED void *context, int index, void *bytes,
                                          void **listening)
{
    struct vb_nccl_device *device = vb_nccl_device(index);
    if (device == NULL) {
        return NCCL_INVALID_ARGUMENT;
    }
    struct vb_nccl_handle handle;
    struct listener *listener = malloc(sizeof *listener);
    if (listener == NULL || (listener->link = vb_nccl_link_listen(device, &handle)) == NULL) {
        free(listener);
        return report("listen");
    }
    memcpy(bytes, &handle, sizeof handle);
    *listening = listener;
    return NCCL_SUCCESS;
}

static enum nccl_result accept_sender(void *listening, void **receiver, VB_UNUSED void **offload)
{
    struct listener *listener = listening;
    *receiver = NULL;
    errno = EISCONN;
    if (listener->link == NULL || !vb_nccl_link_answer(listener->link)) {
        return report("accept");
    }
    if (vb_nccl_link_is_connected(listener->link)) {
        *receiver = listener->link;
        listener->link = NULL;
    }
    return NCCL_SUCCESS;
}

static enum nccl_result close_listener(void *listening)
{
    if (listening != NULL) {
        vb_nccl_link_close(((struct listener *)listening)->link);
        free(listening);
    }
    return NCCL_SUCCESS;
}

static enum nccl_result connect_to_receiver(VB_UNUSED void *context, int index, void *bytes,
                                            void **sender, VB_UNUSED void **offload)
{
    struct vb_nccl_device *device = vb_nccl_device(index);
    struct vb_nccl_handle handle;
    enum nccl_result result = NCCL_SUCCESS;
    *sender = NULL;
    if (device == NULL) {
        return NCCL_INVALID_ARGUMENT;
    }
    memcpy(&handle, bytes, sizeof handle);
    handle.caller = handle.caller != NULL ? handle.caller : vb_nccl_link_call(device, &handle);
    if (handle.caller == NULL || !vb_nccl_link_knock(handle.caller, &handle)) {
        result = report("connect");
        vb_nccl_link_close(handle.caller);
        handle.caller = NULL;
    } else if (vb_nccl_link_is_connected(handle.caller)) {
        *sender = handle.caller;
        handle.caller = NULL;
    }
    memcpy(bytes, &handle, sizeof handle);
    return result;
}

static enum nccl_result close_link(void *link)
{
    vb_nccl_link_close(link);
    return NCCL_SUCCESS;
}

static enum nccl_result register_memory(void *end, void *data, size_t bytes, int kind,
                                        void **region)
{
    const struct vb_nccl_link *link = end;
    errno = EOPNOTSUPP;
    *region = kind == NCCL_HOST_MEMORY
                  ? ibv_reg_mr(link->domain, data, bytes, IBV_ACCESS_LOCAL_WRITE)
                  : NULL;
    return *region != NULL ? NCCL_SUCCESS : report("register memory");
}

static enum nccl_result deregister_memory(VB_UNUSED void *end, void *region)
{
    return (errno = ibv_dereg_mr(region)) == 0 ? NCCL_SUCCESS : report("deregister memory");
}

static enum nccl_result post(struct vb_nccl_link *link, bool is_send, void *data, size_t bytes,
                             const struct ibv_mr *region, void **posted)
{
    struct vb_nccl_request *request = link->requests;
    *posted = NULL;
    while (request->link != NULL) {
        if (++request == link->requests + NCCL_MAX_REQUESTS) {
            return NCCL_SUCCESS;
        }
    }
    struct ibv_sge buffer = {(uintptr_t)data, (uint32_t)bytes, region != NULL ? region->lkey : 0};
    struct ibv_send_wr send = {(uintptr_t)request, .sg_list = &buffer, .num_sge = bytes != 0,
                               .opcode = IBV_WR_SEND};
    struct ibv_recv_wr receive = {(uintptr_t)request, .sg_list = &buffer, .num_sge = bytes != 0};
    errno = is_send ? ibv_post_send(link->qp, &send, &(struct ibv_send_wr *){NULL})
                    : ibv_post_recv(link->qp, &receive, &(struct ibv_recv_wr *){NULL});
    if (errno != 0) {
        return report(is_send ? "send" : "receive");
    }
    *request = (struct vb_nccl_request){link, false, (int)bytes};
    *posted = request;
    return NCCL_SUCCESS;
}

/* Tags only tell grouped receives apart, and the devices offer none. */
static enum nccl_result send_message(void *sender, void *data, size_t bytes, VB_UNUSED int tag,
                                     void *region, VB_UNUSED void *profile, void **request)
{
    return post(sender, true, data, bytes, region, request);
}

static enum nccl_result receive_message(void *receiver, int count, void **data, size_t *bytes,
                                        VB_UNUSED int *tags, void **regions,
                                        VB_UNUSED void **profiles, void **request)
{
    return count == 1 ? post(receiver, false, data[0], bytes[0], regions[0], request)
                      : NCCL_INVALID_ARGUMENT;
}

static enum nccl_result test(void *posted, int *is_done, int *bytes)
{
    struct vb_nccl_request *request = posted;
    struct vb_nccl_link *link = request->link;
    if (!request->is_done) {
        vb_nccl_link_poll(link);
    }
    *is_done = request->is_done;
    if (request->is_done) {
        if (bytes != NULL) {
            *bytes = request->bytes;
        }
        request->link = NULL;
    } else if (link->failure != IBV_WC_SUCCESS) {
        VB_NCCL_SAY(NCCL_LOG_WARN, "a transfer on %s failed: %s", link->device->name,
                    ibv_wc_status_str(link->failure));
        return NCCL_REMOTE_ERROR;
    }
    return NCCL_SUCCESS;
}

VB_EXPORT const struct nccl_net ncclNetPlugin_v11 = {
    .name = "Verbena",
    .init = init,
    .devices = vb_nccl_count_devices,
    .properties = vb_nccl_describe,
    .listen = listen_for_sender,
    .connect = connect_to_receiver,
    .accept = accept_sender,
    .register_memory = register_memory,
    .deregister_memory = deregister_memory,
    .send = send_message,
    .receive = receive_message,
    .test = test,
    .close_sender = close_link,
    .close_receiver = close_link,
    .close_listener = close_listener,
    .finalize = vb_nccl_finalize,
};
