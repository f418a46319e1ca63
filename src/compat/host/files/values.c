#include "compat/host/files/values.h"

#include "base/random.h"
#include "compat/host/net/devices.h"
#include "live/fabric/address.h"
#include "live/fabric/control.h"

#include <endian.h>
#include <errno.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    FIRST_ISSM_MINOR = 64,
    FIRST_VERBS_MINOR = 192,
    PCI_CLASS_ETHERNET = 0x020000,
    PCI_CLASS_INFINIBAND = 0x020700,
    /* The data counters count words of this many bytes, on a link of any width. */
    COUNTER_WORD = 4,
};

/* A subject, looked up. */
struct facts {
    const struct vb_view *view;
    uint32_t number;
    uint32_t entry;
    uint32_t index; /* Of the adapter, within the fabric. */
    const struct vb_adapter *adapter;
    const struct vb_adapter_model *model;
    bool ethernet;
};

struct number {
    const char *name;
    uint64_t value;
};

VB_PRINTF(2, 3) static bool put(struct vb_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t room = sizeof text->bytes - text->length;
    const int length = vsnprintf(text->bytes + text->length, room, format, arguments);
    va_end(arguments);
    text->length += vb_min((size_t)length, room - 1);
    return true;
}

/* In hexadecimal, with a colon after each `group` bytes. */
static bool put_bytes(struct vb_text *text, const void *bytes, size_t count, size_t group)
{
    for (size_t i = 0; i < count; i++) {
        put(text, "%s%02x", i > 0 && i % group == 0 ? ":" : "", ((const uint8_t *)bytes)[i]);
    }
    return true;
}

static bool no_value(void)
{
    errno = EINVAL;
    return false;
}

static uint32_t pci_class(const struct facts *facts)
{
    return facts->ethernet ? PCI_CLASS_ETHERNET : PCI_CLASS_INFINIBAND;
}

static uint32_t cpu_count(void)
{
    return (uint32_t)vb_max(1, (uint64_t)sysconf(_SC_NPROCESSORS_CONF));
}

static bool show_pci(struct vb_text *text, const struct facts *facts)
{
    return put(text, VB_PCI_DOMAIN ":%02x:00.0", facts->number + 1);
}

/* The standard header, which is all that the kernel shows to ordinary users. */
static bool show_pci_config(struct vb_text *text, const struct facts *facts)
{
    const uint32_t header[16] = {
        [0] = htole32(VB_PCI_VENDOR | (uint32_t)facts->model->pci_device << 16),
        [1] = htole32(0x0006), /* Memory space and bus mastering are on. */
        [2] = htole32(pci_class(facts) << 8),
        [11] = htole32(VB_PCI_VENDOR),
    };
    for (size_t i = 0; i < sizeof header; i++) {
        put(text, "%c", ((const char *)header)[i]);
    }
    return true;
}

static bool show_pcie_speed(struct vb_text *text, const struct facts *facts)
{
    /* From the third generation on, each doubles the rate. */
    return put(text, "%u.0 GT/s PCIe", 1U << facts->model->pcie_generation);
}

static bool show_last_cpu(struct vb_text *text, VB_UNUSED const struct facts *facts)
{
    return put(text, "%u", cpu_count() - 1);
}

static bool show_cpu_mask(struct vb_text *text, VB_UNUSED const struct facts *facts)
{
    const uint32_t last = cpu_count() - 1;
    put(text, "%x", UINT32_MAX >> (31 - last % 32));
    for (uint32_t word = 0; word < last / 32; word++) {
        put(text, ",%x", UINT32_MAX);
    }
    return true;
}

static bool show_board_id(struct vb_text *text, const struct facts *facts)
{
    char identity[VB_IDENTITY_MAX];
    vb_adapter_board_id(facts->model, identity);
    return put(text, "%s", identity);
}

static bool show_firmware(struct vb_text *text, const struct facts *facts)
{
    char identity[VB_IDENTITY_MAX];
    vb_adapter_firmware(facts->model, identity);
    return put(text, "%s", identity);
}

static bool put_guid(struct vb_text *text, uint64_t guid)
{
    const uint64_t bytes = htobe64(guid);
    return put_bytes(text, &bytes, sizeof bytes, 2);
}

static bool show_node_guid(struct vb_text *text, const struct facts *facts)
{
    return put_guid(text, facts->adapter->node_guid);
}

static bool show_system_guid(struct vb_text *text, const struct facts *facts)
{
    return put_guid(text, vb_adapter_node(facts->view->fabric, facts->adapter)->system_guid);
}

static bool show_description(struct vb_text *text, const struct facts *facts)
{
    return vb_adapter_is_function(facts->adapter)
               ? put(text, "%s %s", facts->view->host->name, facts->adapter->name)
               : put(text, "%s", vb_adapter_node(facts->view->fabric, facts->adapter)->description);
}

static bool show_rate(struct vb_text *text, const struct facts *facts)
{
    const struct vb_link_rate rate = vb_adapter_port(facts->adapter)->rate;
    const uint32_t mbps = vb_link_rate_mbps(rate);
    return put(text, "%u%s Gb/sec (%uX %s)", mbps / 1000, mbps % 1000 != 0 ? ".5" : "", rate.lanes,
               vb_speed_info(rate.speed)->name);
}

static bool show_gid(struct vb_text *text, const struct facts *facts)
{
    struct ibv_gid_entry entry = {0};
    vb_adapter_gid(facts->view->fabric, facts->index, facts->entry, &entry);
    return put_bytes(text, &entry.gid, sizeof entry.gid, 2);
}

static bool show_gid_type(struct vb_text *text, const struct facts *facts)
{
    struct ibv_gid_entry entry;
    if (!vb_adapter_gid(facts->view->fabric, facts->index, facts->entry, &entry)) {
        return no_value();
    }
    return put(text, "%s", entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2" : "IB/RoCE v1");
}

static bool show_gid_device(struct vb_text *text, const struct facts *facts)
{
    struct ibv_gid_entry entry;
    const bool has_device =
        vb_adapter_gid(facts->view->fabric, facts->index, facts->entry, &entry) &&
        entry.ndev_ifindex != 0;
    return has_device ? put(text, VB_NET_DEVICE) : no_value();
}

static bool show_net_address(struct vb_text *text, const struct facts *facts)
{
    const struct vb_net_device device = vb_net_device(facts->view, VB_NET_FABRIC);
    return put_bytes(text, device.hardware, device.hardware_length, 1);
}

static bool show_net_broadcast(struct vb_text *text, const struct facts *facts)
{
    const struct vb_net_device device = vb_net_device(facts->view, VB_NET_FABRIC);
    return put_bytes(text, device.hardware_broadcast, device.hardware_length, 1);
}

static bool show_net_ipv6(struct vb_text *text, const struct facts *facts)
{
    const struct in6_addr address = vb_view_link_local(facts->view, facts->view->host);
    return put_bytes(text, &address, sizeof address, sizeof address);
}

/* A version 4 UUID. UCX and NCCL use shared memory between processes that have the same one. */
static bool show_boot_id(struct vb_text *text, const struct facts *facts)
{
    struct vb_random random = {facts->view->fabric->nonce + facts->adapter->host};
    const unsigned long long high = vb_random_next(&random);
    const unsigned long long low = vb_random_next(&random);
    return put(text, "%08llx-%04llx-4%03llx-%04llx-%012llx", high >> 32, high >> 16 & 0xffff,
               high & 0xfff, low >> 50 | 0x8000, low & 0xffffffffffff);
}

static const struct {
    const char *name;
    bool (*show)(struct vb_text *text, const struct facts *facts);
} computed[] = {
    {"board_id", show_board_id},
    {"boot_id", show_boot_id},
    {"cpu_mask", show_cpu_mask},
    {"description", show_description},
    {"firmware", show_firmware},
    {"gid", show_gid},
    {"gid_device", show_gid_device},
    {"gid_type", show_gid_type},
    {"last_cpu", show_last_cpu},
    {"net_address", show_net_address},
    {"net_broadcast", show_net_broadcast},
    {"net_ipv6", show_net_ipv6},
    {"node_guid", show_node_guid},
    {"pci", show_pci},
    {"pci_config", show_pci_config},
    {"pcie_speed", show_pcie_speed},
    {"rate", show_rate},
    {"system_guid", show_system_guid},
};

static const char *find_word(const char *name, const struct facts *facts)
{
    static const char *const logical[] = {[VB_PORT_DOWN] = "1: DOWN",
                                          [VB_PORT_INIT] = "2: INIT",
                                          [VB_PORT_ARMED] = "3: ARMED",
                                          [VB_PORT_ACTIVE] = "4: ACTIVE"};
    static const char *const physical[] = {[VB_LINK_POLLING] = "2: Polling",
                                           [VB_LINK_DISABLED] = "3: Disabled",
                                           [VB_LINK_UP] = "5: LinkUp"};
    const char *const words[][2] = {
        {"host", facts->view->host->name},
        {"link_layer", facts->ethernet ? "Ethernet" : "InfiniBand"},
        {"name", facts->adapter->name},
        {"net_state", vb_adapter_is_active(facts->adapter) ? "up" : "down"},
        {"physical_state", physical[vb_adapter_physical(facts->view->fabric, facts->adapter)]},
        {"state", logical[vb_adapter_port(facts->adapter)->logical]},
    };
    for (size_t i = 0; i < VB_COUNT(words); i++) {
        if (strcmp(words[i][0], name) == 0) {
            return words[i][1];
        }
    }
    return NULL;
}

static bool pick(const char *name, const struct number *numbers, size_t count, uint64_t *value)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(numbers[i].name, name) == 0) {
            *value = numbers[i].value;
            return true;
        }
    }
    return no_value();
}

static bool find_counter(const char *name, const struct facts *facts, uint64_t *value)
{
    struct vb_reply reply;
    const struct vb_request request = {.kind = VB_REQUEST_COUNTERS, .subject = facts->index};
    if (!vb_control_ask(facts->view->folder, request, &reply, NULL)) {
        errno = EIO;
        return false;
    }
    for (unsigned counter = 0; counter < VB_TRANSPORT_COUNTERS; counter++) {
        if (strcmp(name + strlen("counted_"), vb_transport_counter_name(counter)) == 0) {
            *value = reply.hw_counters[counter];
            return true;
        }
    }
    const struct vb_port_counters *port = &reply.counters;
    const struct number numbers[] = {
        {"counted_discards", port->discarded_packets},
        {"counted_link_downs", vb_adapter_port(facts->adapter)->changes[VB_CHANGE_LINK_DOWN]},
        {"counted_multicast_received", port->multicast_received_packets},
        {"counted_multicast_sent", port->multicast_sent_packets},
        {"counted_packets_received", port->received_packets},
        {"counted_packets_sent", port->sent_packets},
        {"counted_receive_errors", port->receive_errors},
        {"counted_unicast_received", port->received_packets - port->multicast_received_packets},
        {"counted_unicast_sent", port->sent_packets - port->multicast_sent_packets},
        {"counted_words_received", port->received_bytes / COUNTER_WORD},
        {"counted_words_sent", port->sent_bytes / COUNTER_WORD},
    };
    return pick(name, numbers, VB_COUNT(numbers), value);
}

static bool find_number(const char *name, const struct facts *facts, uint64_t *value)
{
    const struct vb_adapter *adapter = facts->adapter;
    const struct vb_net_device net = vb_net_device(facts->view, VB_NET_FABRIC);
    const struct number numbers[] = {
        {"bus", facts->number + 1},
        {"number", facts->number},
        {"active", vb_adapter_is_active(adapter)},
        {"capabilities", vb_adapter_port(adapter)->capabilities},
        {"gid_count", vb_gid_table_length(facts->view->fabric)},
        {"lid", vb_adapter_port(adapter)->lid},
        {"lmc", vb_adapter_port(adapter)->lmc},
        {"mbps", vb_link_rate_mbps(vb_adapter_port(adapter)->rate)},
        {"net_address_length", net.hardware_length},
        {"net_flags", net.flags & (IFF_UP | IFF_BROADCAST | IFF_MULTICAST)},
        {"net_index", net.index},
        {"net_mask", net.ipv4_mask},
        {"net_mtu", net.mtu},
        {"net_network", net.ipv4 & net.ipv4_mask},
        {"net_queue_length", net.queue_length},
        {"net_type", net.type},
        {"pci_class", pci_class(facts)},
        {"pci_device", facts->model->pci_device},
        {"pci_vendor", VB_PCI_VENDOR},
        {"pcie_lanes", facts->model->pcie_lanes},
        {"pkey", facts->entry < VB_PKEY_TABLE_INFINIBAND
                     ? vb_port_pkeys(facts->view->fabric, adapter->port)[facts->entry]
                     : 0},
        {"pkey_count", vb_pkey_table_length(facts->view->fabric)},
        {"sm_lid", vb_adapter_port(adapter)->sm_lid},
        {"issm_minor", FIRST_ISSM_MINOR + facts->number},
        {"sm_sl", vb_adapter_port(adapter)->sm_sl},
        {"verbs_minor", FIRST_VERBS_MINOR + facts->number},
    };
    return strncmp(name, "counted_", strlen("counted_")) == 0
               ? find_counter(name, facts, value)
               : pick(name, numbers, VB_COUNT(numbers), value);
}

/* `conversion` is flags, width and a letter, with no length. */
static bool put_variable(struct vb_text *text, const char *name, const char *conversion,
                         const struct facts *facts)
{
    for (size_t i = 0; i < VB_COUNT(computed); i++) {
        if (strcmp(computed[i].name, name) == 0) {
            return computed[i].show(text, facts);
        }
    }
    const char *word = find_word(name, facts);
    if (word != NULL) {
        return put(text, "%s", word);
    }
    char format[16];
    const int letter = (int)strlen(conversion) - 1;
    snprintf(format, sizeof format, "%%%.*sll%c", letter, conversion, conversion[letter]);
    uint64_t value = 0;
    return find_number(name, facts, &value) && put(text, format, (unsigned long long)value);
}

bool vb_expand(struct vb_text *text, const char *template, const struct vb_subject *subject)
{
    const struct vb_view *view = subject->view;
    const uint32_t index = view->host->first_adapter + subject->number;
    const struct vb_adapter *adapter = vb_fabric_adapter(view->fabric, index);
    const struct facts facts = {
        .view = view,
        .number = subject->number,
        .entry = subject->entry,
        .index = index,
        .adapter = adapter,
        .model = vb_adapter_model(adapter->model),
        .ethernet = vb_adapter_is_ethernet(adapter),
    };
    text->length = 0;
    for (const char *at = template;; at += strcspn(at, "}") + 1) {
        const int plain = (int)strcspn(at, "{");
        put(text, "%.*s", plain, at);
        at += plain;
        if (*at == '\0') {
            return true;
        }
        char name[48] = "";
        char conversion[8] = "u";
        sscanf(at, "{%47[^:}]:%7[^}]", name, conversion);
        if (!put_variable(text, name, conversion, &facts)) {
            return false;
        }
    }
}
