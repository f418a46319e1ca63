#include "live/adapter/context.h"

#include "live/adapter/service.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool vb_context_adopt(struct vb_context *context)
{
    if (vb_self.arena != NULL && vb_object_is_ours(&context->object)) {
        return true;
    }
    struct vb_event_queue events;
    if (!vb_service_start() || !vb_event_queue_init(&events)) {
        return false;
    }
    /* The parent keeps its events, and the child keeps the descriptor's number. */
    const int inherited = context->verbs.context.async_fd;
    if (inherited >= 0 && dup3(events.descriptor, inherited, O_CLOEXEC) >= 0) {
        close(events.descriptor);
        events.descriptor = inherited;
    }
    context->events = events;
    context->verbs.context.async_fd = events.descriptor;
    for (int kind = 0; kind < VB_CHANGE_KINDS; kind++) {
        context->port_changes[kind] = vb_adapter_port(vb_context_adapter(context))->changes[kind];
    }
    vb_object_enlist(&context->object, VB_KIND_CONTEXT);
    return true;
}

struct ibv_context *vb_context_open(struct ibv_device *device, uint32_t adapter,
                                    const struct verbs_context *operations)
{
    struct vb_context *context = calloc(1, sizeof *context);
    if (context == NULL) {
        return NULL;
    }
    const char *explain = getenv(VB_ENV_EXPLAIN);
    vb_is_explaining = explain != NULL && strcmp(explain, "1") == 0;
    context->adapter = adapter;
    context->verbs = *operations;
    context->verbs.sz = sizeof context->verbs;
    struct ibv_context *public = &context->verbs.context;
    public->device = device;
    public->async_fd = -1;
    public->num_comp_vectors = VB_COMPLETION_VECTORS;
    public->abi_compat = __VERBS_ABI_IS_EXTENDED;
    pthread_mutex_init(&public->mutex, NULL);
    /* Programs expect a descriptor that they can duplicate and poll. */
    public->cmd_fd = memfd_create("verbena-context", MFD_CLOEXEC);

    vb_control_lock();
    context->fabric = vb_self_locate() ? vb_self.fabric : NULL;
    const bool opened = context->fabric != NULL && public->cmd_fd >= 0 && vb_context_adopt(context);
    vb_control_unlock();
    if (!opened) {
        const int cause = errno;
        close(public->cmd_fd);
        free(context);
        errno = cause;
        return NULL;
    }
    return public;
}

static struct vb_context *find_by_file(const struct stat *wanted)
{
    VB_LIST_EACH (link, vb_objects(VB_KIND_CONTEXT)) {
        struct vb_context *context = VB_CONTAINER(link, struct vb_context, object.link);
        struct stat own;
        if (fstat(context->verbs.context.cmd_fd, &own) == 0 && own.st_dev == wanted->st_dev &&
            own.st_ino == wanted->st_ino) {
            return context;
        }
    }
    errno = EOPNOTSUPP;
    return NULL;
}

struct ibv_context *vb_context_import(int file)
{
    struct stat status;
    if (fstat(file, &status) != 0) {
        return NULL;
    }
    vb_control_lock();
    struct vb_context *context = find_by_file(&status);
    int *files = context != NULL
                     ? reallocarray(context->imported_files, context->object.holders, sizeof *files)
                     : NULL;
    if (files != NULL) {
        context->imported_files = files;
        files[context->object.holders++ - 1] = file;
    }
    vb_control_unlock();
    return files != NULL ? &context->verbs.context : NULL;
}

int vb_context_close(struct ibv_context *context)
{
    struct vb_context *own = vb_context_of(context);
    if (!vb_object_is_ours(&own->object)) {
        return 0;
    }
    vb_control_lock();
    if (--own->object.holders != 0) {
        close(own->imported_files[own->object.holders - 1]);
        vb_control_unlock();
        return 0;
    }
    vb_objects_release(own);
    vb_list_remove(&own->object.link);
    vb_control_unlock();
    vb_event_queue_destroy(&own->events);
    close(context->cmd_fd);
    free(own->imported_files);
    free(own);
    return 0;
}

static void report_port(struct vb_context *context, enum vb_port_change change,
                        enum ibv_event_type type)
{
    const uint16_t count = vb_adapter_port(vb_context_adapter(context))->changes[change];
    if (count != context->port_changes[change]) {
        context->port_changes[change] = count;
        const struct ibv_async_event event = {.element.port_num = VB_PORT_NUMBER,
                                              .event_type = type};
        vb_event_post(&context->events, (struct vb_event){.event = event});
    }
}

void vb_contexts_report_ports(void)
{
    VB_LIST_EACH (link, vb_objects(VB_KIND_CONTEXT)) {
        struct vb_context *context = VB_CONTAINER(link, struct vb_context, object.link);
        /* After a flap, the last event must tell the state that the port is in. */
        if (!vb_adapter_is_active(vb_context_adapter(context))) {
            report_port(context, VB_CHANGE_ACTIVE, IBV_EVENT_PORT_ACTIVE);
        }
        report_port(context, VB_CHANGE_INACTIVE, IBV_EVENT_PORT_ERR);
        report_port(context, VB_CHANGE_LID, IBV_EVENT_LID_CHANGE);
        report_port(context, VB_CHANGE_GID, IBV_EVENT_GID_CHANGE);
        report_port(context, VB_CHANGE_PKEY, IBV_EVENT_PKEY_CHANGE);
        report_port(context, VB_CHANGE_SM, IBV_EVENT_SM_CHANGE);
        report_port(context, VB_CHANGE_REREGISTER, IBV_EVENT_CLIENT_REREGISTER);
        report_port(context, VB_CHANGE_ACTIVE, IBV_EVENT_PORT_ACTIVE);
    }
}
