#include "sharp/nccl/devices.h"

#include "sharp/group.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MOST_DEVICES 32 /* NCCL's arrays have room for no more. */
#define MOST_CONNECTIONS 65536
#define MOST_BYTES (1 << 30)

nccl_logger *vb_nccl_log;

static struct vb_nccl_device devices[MOST_DEVICES];
static int device_count;
static pthread_mutex_t domains_lock = PTHREAD_MUTEX_INITIALIZER;

/* NCCL_IB_HCA lists prefixes, each with a port or without. `^` inverts it; `=` asks for names. */
static bool is_chosen(const char *name)
{
    const char *at = getenv("NCCL_IB_HCA");
    if (at == NULL || *at == '\0') {
        return true;
    }
    const bool is_inverted = *at == '^';
    at += is_inverted;
    const bool is_exact = *at == '=';
    for (at += is_exact; *at != '\0'; at += strcspn(at, ","), at += *at == ',') {
        const size_t length = strcspn(at, ":,");
        if (length != 0 && strncmp(name, at, length) == 0 && (!is_exact || name[length] == '\0') &&
            (at[length] != ':' || strtol(at + length + 1, NULL, 10) == VB_PORT_NUMBER)) {
            return !is_inverted;
        }
    }
    return is_inverted;
}

static void consider(const struct vb_placement *placement, const struct vb_adapter *adapter)
{
    if (!is_chosen(adapter->name) || !vb_adapter_is_active(adapter) ||
        vb_adapter_node(placement->fabric, adapter)->north_south) {
        return;
    }
    if (vb_find_reducing_adapter(placement, adapter->name, &(uint32_t){0}) != 0) {
        VB_NCCL_SAY(NCCL_LOG_WARN, "%s", vb_sharp_error());
        return;
    }
    struct vb_nccl_device *device = &devices[device_count++];
    memcpy(device->name, adapter->name, sizeof device->name);
    device->guid = adapter->node_guid;
    device->speed_mbps = (int)vb_link_rate_mbps(vb_adapter_port(adapter)->rate);
    VB_NCCL_SAY(NCCL_LOG_INFO, "device %d is %s, with SHARP", device_count - 1, device->name);
}

static void find_devices(void)
{
    struct vb_placement placement;
    struct vb_error error;
    if (!vb_placement_from_environment(&placement, &error)) {
        VB_NCCL_SAY(NCCL_LOG_WARN, "%s", error.message);
        return;
    }
    const struct vb_host *host = vb_fabric_host(placement.fabric, placement.host);
    for (uint32_t index = 0; index < host->adapter_count && device_count < MOST_DEVICES; index++) {
        consider(&placement, vb_fabric_adapter(placement.fabric, host->first_adapter + index));
    }
    vb_fabric_close(placement.fabric);
}

enum nccl_result vb_nccl_init(nccl_logger *log)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    vb_nccl_log = log;
    pthread_once(&once, find_devices);
    return device_count != 0 ? NCCL_SUCCESS : NCCL_SYSTEM_ERROR;
}

/* All that the plugin holds belongs to connections and groups, which NCCL has closed by now. */
enum nccl_result vb_nccl_finalize(VB_UNUSED void *context)
{
    return NCCL_SUCCESS;
}

enum nccl_result vb_nccl_count_devices(int *count)
{
    *count = device_count;
    return NCCL_SUCCESS;
}

struct vb_nccl_device *vb_nccl_device(int index)
{
    if (index < 0 || index >= device_count) {
        VB_NCCL_SAY(NCCL_LOG_WARN, "there is no device %d", index);
        return NULL;
    }
    return &devices[index];
}

/* It has no PCI path, since a virtual adapter is no nearer to one real GPU than to another. */
enum nccl_result vb_nccl_describe(int index, struct nccl_properties *properties)
{
    struct vb_nccl_device *device = vb_nccl_device(index);
    if (device == NULL) {
        return NCCL_INVALID_ARGUMENT;
    }
    *properties = (struct nccl_properties){.name = device->name,
                                           .guid = device->guid,
                                           .memory_kinds = NCCL_HOST_MEMORY,
                                           .speed_mbps = device->speed_mbps,
                                           .port = VB_PORT_NUMBER,
                                           .max_connections = MOST_CONNECTIONS,
                                           .max_grouped_receives = 1,
                                           .merged_count = 1,
                                           .merged_devices = {index},
                                           .max_message_bytes = MOST_BYTES,
                                           .max_collective_bytes = MOST_BYTES,
                                           .max_multi_request = 1};
    return NCCL_SUCCESS;
}

static struct ibv_pd *open_domain(const char *name)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    struct ibv_context *context = NULL;
    if (list == NULL) {
        return NULL;
    }
    errno = ENODEV;
    for (struct ibv_device **device = list; *device != NULL; device++) {
        if (strcmp(ibv_get_device_name(*device), name) == 0) {
            context = ibv_open_device(*device);
        }
    }
    ibv_free_device_list(list);
    struct ibv_pd *domain = context != NULL ? ibv_alloc_pd(context) : NULL;
    if (context != NULL && domain == NULL) {
        ibv_close_device(context);
    }
    return domain;
}

struct ibv_pd *vb_nccl_hold_domain(struct vb_nccl_device *device)
{
    pthread_mutex_lock(&domains_lock);
    if (device->users == 0) {
        device->domain = open_domain(device->name);
    }
    struct ibv_pd *domain = device->domain;
    device->users += domain != NULL;
    pthread_mutex_unlock(&domains_lock);
    return domain;
}

void vb_nccl_release_domain(struct vb_nccl_device *device)
{
    pthread_mutex_lock(&domains_lock);
    if (--device->users == 0) {
        struct ibv_context *context = device->domain->context;
        ibv_dealloc_pd(device->domain);
        ibv_close_device(context);
    }
    pthread_mutex_unlock(&domains_lock);
}
