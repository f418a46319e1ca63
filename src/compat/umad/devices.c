#include "compat/umad/devices.h"

#include "compat/umad/newer.h"
#include "live/fabric/address.h"
#include "live/fabric/grant.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_once_t placement_once = PTHREAD_ONCE_INIT;
static struct vb_placement placement;

static void find_placement(void)
{
    struct vb_error error;
    if (!vb_placement_from_environment(&placement, &error)) {
        vb_warn("%s", error.message);
    }
}

const struct vb_placement *vb_umad_placement(void)
{
    pthread_once(&placement_once, find_placement);
    return placement.fabric != NULL ? &placement : NULL;
}

/* The host's device `index`, or VB_NO_ADAPTER past the last. */
static uint32_t nth_device(uint32_t index)
{
    if (vb_umad_placement() == NULL) {
        return VB_NO_ADAPTER;
    }
    const struct vb_host host = vb_host_as_granted(placement.fabric, placement.host);
    return index < host.adapter_count ? host.first_adapter + index : VB_NO_ADAPTER;
}

static const struct vb_adapter *device(uint32_t adapter)
{
    return vb_fabric_adapter(placement.fabric, adapter);
}

/* libibumad has room for the start of a long name only. */
static void copy_name(char name[UMAD_CA_NAME_LEN], uint32_t adapter)
{
    snprintf(name, UMAD_CA_NAME_LEN, "%.*s", UMAD_CA_NAME_LEN - 1, device(adapter)->name);
}

static bool has_name(uint32_t adapter, const char *name)
{
    return name == NULL || strncmp(name, device(adapter)->name, UMAD_CA_NAME_LEN - 1) == 0;
}

static bool has_smi(uint32_t adapter)
{
    return !vb_adapter_is_ethernet(device(adapter)) && !vb_adapter_is_function(device(adapter));
}

uint32_t vb_umad_choose(const char *name, int port, bool needs_smi)
{
    uint32_t best = VB_NO_ADAPTER;
    int best_merit = -1;
    uint32_t adapter = 0;
    for (uint32_t index = 0; (adapter = nth_device(index)) != VB_NO_ADAPTER; index++) {
        const struct vb_port_state *state = vb_adapter_port(device(adapter));
        const int merit = (state->logical == VB_PORT_ACTIVE) + (state->physical == VB_LINK_UP);
        if (merit > best_merit && has_name(adapter, name) && (has_smi(adapter) || !needs_smi)) {
            best = adapter;
            best_merit = merit;
        }
    }
    return port == UMAD_ANY_PORT || port == VB_PORT_NUMBER ? best : VB_NO_ADAPTER;
}

VB_EXPORT int umad_init(void)
{
    return 0;
}

VB_EXPORT int umad_done(void)
{
    return 0;
}

VB_EXPORT int umad_get_cas_names(char cas[][UMAD_CA_NAME_LEN], int max)
{
    int count = 0;
    for (; count < max && nth_device(count) != VB_NO_ADAPTER; count++) {
        copy_name(cas[count], nth_device(count));
    }
    return count;
}

static union ibv_gid first_gid(uint32_t adapter)
{
    struct ibv_gid_entry entry = {.gid_index = 0};
    vb_adapter_gid(placement.fabric, adapter, 0, &entry);
    return entry.gid;
}

VB_EXPORT int umad_get_ca_portguids(const char *ca_name, __be64 *portguids, int max)
{
    const uint32_t adapter = vb_umad_choose(ca_name, UMAD_ANY_PORT, false);
    if (adapter == VB_NO_ADAPTER) {
        return -ENODEV;
    }
    if (portguids == NULL) {
        return 0;
    }
    if (max <= VB_PORT_NUMBER) {
        return -ENOMEM;
    }
    portguids[0] = 0;
    portguids[VB_PORT_NUMBER] = first_gid(adapter).global.interface_id;
    return VB_PORT_NUMBER + 1;
}

VB_EXPORT int umad_get_port(const char *ca_name, int portnum, umad_port_t *port)
{
    const uint32_t adapter = vb_umad_choose(ca_name, portnum, false);
    if (adapter == VB_NO_ADAPTER) {
        return -ENODEV;
    }
    const struct vb_fabric *fabric = placement.fabric;
    const struct vb_port_state *state = vb_adapter_port(device(adapter));
    const union ibv_gid gid = first_gid(adapter);
    *port = (umad_port_t){
        .portnum = VB_PORT_NUMBER,
        .base_lid = state->lid,
        .lmc = state->lmc,
        .sm_lid = state->sm_lid,
        .sm_sl = state->sm_sl,
        .state = state->logical,
        .phys_state = state->physical,
        .rate = vb_link_rate_mbps(state->rate) / 1000,
        .capmask = htobe32(state->capabilities),
        .gid_prefix = gid.global.subnet_prefix,
        .port_guid = gid.global.interface_id,
        .pkeys_size = vb_pkey_table_length(fabric),
        .pkeys = calloc(vb_pkey_table_length(fabric), sizeof *port->pkeys),
    };
    if (port->pkeys == NULL) {
        return -ENOMEM;
    }
    memcpy(port->pkeys, vb_port_pkeys(fabric, device(adapter)->port),
           port->pkeys_size * sizeof *port->pkeys);
    copy_name(port->ca_name, adapter);
    snprintf(port->link_layer, sizeof port->link_layer, "%s",
             vb_adapter_is_ethernet(device(adapter)) ? "Ethernet" : "InfiniBand");
    return 0;
}

VB_EXPORT int umad_release_port(umad_port_t *port)
{
    if (port == NULL) {
        return -ENODEV;
    }
    free(port->pkeys);
    port->pkeys = NULL;
    port->pkeys_size = 0;
    return 0;
}

VB_EXPORT int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
    const uint32_t adapter = vb_umad_choose(ca_name, UMAD_ANY_PORT, false);
    if (adapter == VB_NO_ADAPTER) {
        return -ENODEV;
    }
    umad_port_t *port = malloc(sizeof *port);
    if (port == NULL || umad_get_port(device(adapter)->name, VB_PORT_NUMBER, port) != 0) {
        free(port);
        return -ENOMEM;
    }
    const struct vb_adapter_model *model = vb_adapter_model(device(adapter)->model);
    char firmware[VB_IDENTITY_MAX];
    vb_adapter_firmware(model, firmware);
    *ca = (umad_ca_t){
        .node_type = IBV_NODE_CA,
        .numports = VB_PORT_NUMBER,
        .hw_ver = "0x0",
        .node_guid = htobe64(device(adapter)->node_guid),
        .system_guid = htobe64(device(adapter)->node_guid),
        .ports[VB_PORT_NUMBER] = port,
    };
    memcpy(ca->ca_name, port->ca_name, sizeof ca->ca_name);
    snprintf(ca->fw_ver, sizeof ca->fw_ver, "%.*s", (int)sizeof ca->fw_ver - 1, firmware);
    snprintf(ca->ca_type, sizeof ca->ca_type, "MT%u", model->pci_device);
    return 0;
}

VB_EXPORT int umad_release_ca(umad_ca_t *ca)
{
    if (ca == NULL) {
        return -ENODEV;
    }
    umad_release_port(ca->ports[VB_PORT_NUMBER]);
    free(ca->ports[VB_PORT_NUMBER]);
    ca->ports[VB_PORT_NUMBER] = NULL;
    return 0;
}

VB_EXPORT int umad_get_issm_path(const char *ca_name, int portnum, char path[], int max)
{
    const uint32_t adapter = vb_umad_choose(ca_name, portnum, false);
    if (adapter == VB_NO_ADAPTER) {
        return -ENODEV;
    }
    snprintf(path, max, "/dev/infiniband/issm%u", adapter - nth_device(0));
    return 0;
}

VB_EXPORT void umad_free_ca_device_list(struct umad_device_node *head)
{
    while (head != NULL) {
        struct umad_device_node *next = head->next;
        free(head);
        head = next;
    }
}

VB_EXPORT struct umad_device_node *umad_get_ca_device_list(void)
{
    struct umad_device_node *head = NULL;
    struct umad_device_node **end = &head;
    for (uint32_t index = 0; nth_device(index) != VB_NO_ADAPTER; index++) {
        *end = calloc(1, sizeof **end);
        if (*end == NULL) {
            umad_free_ca_device_list(head);
            return NULL;
        }
        (*end)->ca_name = device(nth_device(index))->name;
        end = &(*end)->next;
    }
    errno = 0;
    return head;
}

VB_EXPORT int umad_sort_ca_device_list(struct umad_device_node **head, size_t size)
{
    size_t count = 0;
    for (const struct umad_device_node *node = *head; node != NULL; node = node->next) {
        count++;
    }
    if (size > 1 && size != count) {
        return EINVAL;
    }
    struct umad_device_node *unsorted = *head;
    *head = NULL;
    while (unsorted != NULL) {
        struct umad_device_node *node = unsorted;
        struct umad_device_node **place = head;
        unsorted = node->next;
        while (*place != NULL && strcmp((*place)->ca_name, node->ca_name) <= 0) {
            place = &(*place)->next;
        }
        node->next = *place;
        *place = node;
    }
    return 0;
}

/* One device has both interfaces, or only the general one. */
static struct vb_umad_pair pair_of(uint32_t adapter, uint32_t port)
{
    struct vb_umad_pair pair = {.smi_port = port, .gsi_port = port};
    copy_name(pair.gsi_name, adapter);
    if (has_smi(adapter)) {
        memcpy(pair.smi_name, pair.gsi_name, sizeof pair.smi_name);
    }
    return pair;
}

VB_EXPORT int vb_umad_get_pairs(struct vb_umad_pair pairs[], size_t most)
{
    size_t count = 0;
    memset(pairs, 0, most * sizeof *pairs);
    for (; count < most && nth_device(count) != VB_NO_ADAPTER; count++) {
        pairs[count] = pair_of(nth_device(count), UMAD_ANY_PORT);
    }
    return (int)count;
}

VB_EXPORT int vb_umad_get_pair(const char *name, uint8_t port, struct vb_umad_pair *pair,
                               unsigned needs_smi)
{
    const uint32_t adapter = vb_umad_choose(name, port, needs_smi);
    if (pair == NULL || adapter == VB_NO_ADAPTER) {
        errno = pair == NULL ? EINVAL : ENODEV;
        return -errno;
    }
    *pair = pair_of(adapter, VB_PORT_NUMBER);
    return 0;
}
