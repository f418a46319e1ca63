/* Sources: Linux's Documentation/ABI (sysfs-class-infiniband, sysfs-class-net, sysfs-bus-pci) and
 * admin-guide/devices.txt. */
#include "compat/host/files/layout.h"

#define PCI "/sys/devices/pci" VB_PCI_DOMAIN ":{bus:02x}/{pci}"
#define DRIVER "/sys/bus/pci/drivers/mlx5_core"
#define ADAPTER PCI "/infiniband/{name}"
#define PORT ADAPTER "/ports/1"
#define VERBS PCI "/infiniband_verbs/uverbs{number}"
#define MAD PCI "/infiniband_mad"
#define NET PCI "/net/" VB_NET_DEVICE
/* Clients take either for a sign that GPU memory can be registered. */
#define PEER_MEMORY "/sys/module/nvidia_peermem"
#define PEER_MEMORY_CLIENTS "/sys/kernel/mm/memory_peers"

/* clang-format off */
const struct vb_graft vb_grafts[] = {
    {"/dev/infiniband",                      .is_new = true},
    {"/sys/bus/pci/devices/" VB_PCI_DOMAIN,  .is_new = true, .is_prefix = true},
    {DRIVER,                                 .is_new = true},
    {"/sys/class/infiniband",                .is_new = true, .is_prefix = true},
    {"/sys/devices/pci" VB_PCI_DOMAIN,       .is_new = true, .is_prefix = true},
    {PEER_MEMORY,                            .is_new = true},
    {PEER_MEMORY_CLIENTS,                    .is_new = true},
    {"/sys/class/net",                       .is_new = false},
    {"/etc/hostname",                        .is_new = false},
    {"/proc/net/dev",                        .is_new = false},
    {"/proc/net/if_inet6",                   .is_new = false},
    {"/proc/net/route",                      .is_new = false},
    {"/proc/sys/kernel/hostname",            .is_new = false},
    {"/proc/sys/kernel/random/boot_id",      .is_new = false},
    {0},
};

static const struct vb_tree_node pci[] = {
    {"class",              "0x{pci_class:06x}"},
    {"config",             "{pci_config}", VB_TREE_BINARY},
    {"current_link_speed", "{pcie_speed}"},
    {"current_link_width", "{pcie_lanes}"},
    {"device",             "0x{pci_device:04x}"},
    {"driver",             DRIVER, VB_TREE_LINK},
    {"enable",             "1"},
    {"irq",                "0"},
    {"local_cpulist",      "0-{last_cpu}"},
    {"local_cpus",         "{cpu_mask}"},
    {"max_link_speed",     "{pcie_speed}"},
    {"max_link_width",     "{pcie_lanes}"},
    {"numa_node",          "0"},
    {"resource",           "0x0000000000000000 0x0000000000000000 0x0000000000000000"},
    {"revision",           "0x00"},
    {"subsystem",          "/sys/bus/pci", VB_TREE_LINK},
    {"subsystem_device",   "0x0000"},
    {"subsystem_vendor",   "0x{pci_vendor:04x}"},
    {"uevent",             "DRIVER=mlx5_core\nPCI_CLASS={pci_class:X}\n"
                           "PCI_ID={pci_vendor:04X}:{pci_device:04X}\nPCI_SLOT_NAME={pci}"},
    {"vendor",             "0x{pci_vendor:04x}"},
    {0},
};

static const struct vb_tree_node adapter[] = {
    {"board_id",       "{board_id}"},
    {"device",         PCI, VB_TREE_LINK},
    {"fw_ver",         "{firmware}"},
    {"hca_type",       "MT{pci_device}"},
    {"hw_rev",         "0x0"},
    {"node_desc",      "{description}"},
    {"node_guid",      "{node_guid}"},
    {"node_type",      "1: CA"},
    {"subsystem",      "/sys/class/infiniband", VB_TREE_LINK},
    {"sys_image_guid", "{system_guid}"},
    {"uevent",         "NAME={name}"},
    {0},
};

static const struct vb_tree_node port[] = {
    {"cap_mask",       "0x{capabilities:08x}"},
    {"lid",            "0x{lid:x}"},
    {"lid_mask_count", "{lmc}"},
    {"link_layer",     "{link_layer}"},
    {"phys_state",     "{physical_state}"},
    {"rate",           "{rate}"},
    {"sm_lid",         "0x{sm_lid:x}"},
    {"sm_sl",          "{sm_sl}"},
    {"state",          "{state}"},
    {0},
};

/* The counters of events that are not emulated stay at 0. */
static const struct vb_tree_node counters[] = {
    {"VL15_dropped",                    "0"},
    {"excessive_buffer_overrun_errors", "0"},
    {"link_downed",                     "{counted_link_downs}"},
    {"link_error_recovery",             "0"},
    {"local_link_integrity_errors",     "0"},
    {"multicast_rcv_packets",           "{counted_multicast_received}"},
    {"multicast_xmit_packets",          "{counted_multicast_sent}"},
    {"port_rcv_constraint_errors",      "0"},
    {"port_rcv_data",                   "{counted_words_received}"},
    {"port_rcv_errors",                 "{counted_receive_errors}"},
    {"port_rcv_packets",                "{counted_packets_received}"},
    {"port_rcv_remote_physical_errors", "0"},
    {"port_rcv_switch_relay_errors",    "0"},
    {"port_xmit_constraint_errors",     "0"},
    {"port_xmit_data",                  "{counted_words_sent}"},
    {"port_xmit_discards",              "{counted_discards}"},
    {"port_xmit_packets",               "{counted_packets_sent}"},
    {"port_xmit_wait",                  "0"},
    {"symbol_error",                    "0"},
    {"unicast_rcv_packets",             "{counted_unicast_received}"},
    {"unicast_xmit_packets",            "{counted_unicast_sent}"},
    {0},
};

static const struct vb_tree_node hw_counters[] = {
    {"duplicate_request",           "{counted_duplicate_request}"},
    {"implied_nak_seq_err",         "{counted_implied_nak_seq_err}"},
    {"local_ack_timeout_err",       "{counted_local_ack_timeout_err}"},
    {"malformed_packets",           "{counted_malformed_packets}"},
    {"np_cnp_sent",                 "{counted_np_cnp_sent}"},
    {"np_ecn_marked_roce_packets",  "{counted_np_ecn_marked_roce_packets}"},
    {"out_of_buffer",               "{counted_out_of_buffer}"},
    {"out_of_sequence",             "{counted_out_of_sequence}"},
    {"packet_seq_err",              "{counted_packet_seq_err}"},
    {"packets_resent",              "{counted_packets_resent}"},
    {"qkey_violations",             "{counted_qkey_violations}"},
    {"req_cqe_error",               "{counted_req_cqe_error}"},
    {"req_cqe_flush_error",         "{counted_req_cqe_flush_error}"},
    {"req_remote_access_errors",    "{counted_req_remote_access_errors}"},
    {"req_remote_invalid_request",  "{counted_req_remote_invalid_request}"},
    {"resp_cqe_error",              "{counted_resp_cqe_error}"},
    {"resp_cqe_flush_error",        "{counted_resp_cqe_flush_error}"},
    {"resp_local_length_error",     "{counted_resp_local_length_error}"},
    {"resp_remote_access_errors",   "{counted_resp_remote_access_errors}"},
    {"rnr_nak_retry_err",           "{counted_rnr_nak_retry_err}"},
    {"roce_adp_retrans",            "{counted_roce_adp_retrans}"},
    {"rp_cnp_handled",              "{counted_rp_cnp_handled}"},
    {"rp_cnp_ignored",              "{counted_rp_cnp_ignored}"},
    {"rx_atomic_requests",          "{counted_rx_atomic_requests}"},
    {"rx_icrc_encapsulated",        "{counted_rx_icrc_encapsulated}"},
    {"rx_read_requests",            "{counted_rx_read_requests}"},
    {"rx_write_requests",           "{counted_rx_write_requests}"},
    {"lifespan",                    "0"},
    {0},
};

static const struct vb_tree_node gids[] =      {{"{gid_count}",  "{gid}", VB_TREE_TABLE}, {0}};
static const struct vb_tree_node gid_types[] = {{"{gid_count}",  "{gid_type}", VB_TREE_TABLE}, {0}};
static const struct vb_tree_node gid_ndevs[] = {{"{gid_count}",  "{gid_device}", VB_TREE_TABLE}, {0}};
static const struct vb_tree_node pkeys[] =     {{"{pkey_count}", "0x{pkey:04x}", VB_TREE_TABLE}, {0}};

static const struct vb_tree_node verbs[] = {
    {"abi_version", "1"},
    {"dev",         "231:{verbs_minor}"},
    {"device",      PCI, VB_TREE_LINK},
    {"ibdev",       "{name}"},
    {"subsystem",   "/sys/class/infiniband_verbs", VB_TREE_LINK},
    {"uevent",      "MAJOR=231\nMINOR={verbs_minor}\nDEVNAME=infiniband/uverbs{number}"},
    {0},
};

static const struct vb_tree_node mad[] = {
    {"ibdev",     "{name}"},
    {"port",      "1"},
    {"device",    PCI, VB_TREE_LINK},
    {"subsystem", "/sys/class/infiniband_mad", VB_TREE_LINK},
    {0},
};

static const struct vb_tree_node net[] = {
    {"addr_len",     "{net_address_length}"},
    {"address",      "{net_address}"},
    {"broadcast",    "{net_broadcast}"},
    {"carrier",      "{active}"},
    {"dev_id",       "0x0"},
    {"dev_port",     "0"},
    {"device",       PCI, VB_TREE_LINK},
    {"duplex",       "full"},
    {"flags",        "0x{net_flags:x}"},
    {"ifindex",      "{net_index}"},
    {"iflink",       "{net_index}"},
    {"mtu",          "{net_mtu}"},
    {"operstate",    "{net_state}"},
    {"speed",        "{mbps}"},
    {"subsystem",    "/sys/class/net", VB_TREE_LINK},
    {"tx_queue_len", "{net_queue_length}"},
    {"type",         "{net_type}"},
    {"uevent",       "INTERFACE=" VB_NET_DEVICE "\nIFINDEX={net_index}"},
    {0},
};

/* IP traffic is not counted by host. */
#define NO_TRAFFIC " 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0"

static const struct vb_tree_node proc_net[] = {
    {"dev",      "Inter-|   Receive                                                |  Transmit\n"
                 " face |bytes    packets errs drop fifo frame compressed multicast"
                 "|bytes    packets errs drop fifo colls carrier compressed\n"
                 "    lo:" NO_TRAFFIC "\n   " VB_NET_DEVICE ":" NO_TRAFFIC},
    {"if_inet6", "00000000000000000000000000000001 01 80 10 80       lo\n"
                 "{net_ipv6} {net_index:02x} 40 20 80      " VB_NET_DEVICE},
    {"route",    "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n"
                 VB_NET_DEVICE "\t{net_network:08X}\t00000000\t0001\t0\t0\t0\t{net_mask:08X}\t0\t0\t0"},
    {0},
};

static const struct vb_tree_node pci_links[] =     {{"{pci}", PCI, VB_TREE_LINK}, {0}};
static const struct vb_tree_node adapter_links[] = {{"{name}", ADAPTER, VB_TREE_LINK}, {0}};
static const struct vb_tree_node verbs_links[] =   {{"uverbs{number}", VERBS, VB_TREE_LINK}, {0}};
static const struct vb_tree_node net_links[] =     {{VB_NET_DEVICE, NET, VB_TREE_LINK},
                                               {"lo", "/sys/devices/virtual/net/lo", VB_TREE_LINK}, {0}};
static const struct vb_tree_node verbs_class[] =   {{"abi_version", "6"}, {0}};
static const struct vb_tree_node verbs_devices[] = {{"uverbs{number}", "231:{verbs_minor}", VB_TREE_DEVICE}, {0}};
static const struct vb_tree_node mad_class[] =     {{"abi_version", "5"}, {0}};
static const struct vb_tree_node mad_links[] =     {{"umad{number}", MAD "/umad{number}", VB_TREE_LINK},
                                                    {"issm{number}", MAD "/issm{number}", VB_TREE_LINK}, {0}};
static const struct vb_tree_node mad_devices[] =   {{"umad{number}", "231:{number}", VB_TREE_DEVICE},
                                                    {"issm{number}", "231:{issm_minor}", VB_TREE_DEVICE}, {0}};
static const struct vb_tree_node cm_device[] =     {{"rdma_cm", "10:121", VB_TREE_DEVICE}, {0}};
static const struct vb_tree_node module[] =        {{"version", VB_VERSION}, {0}};
static const struct vb_tree_node host_name[] =     {{"hostname", "{host}"}, {0}};
static const struct vb_tree_node boot_id[] =       {{"boot_id", "{boot_id}"}, {0}};

const struct vb_folder vb_layout[] = {
    {PCI,                           pci,           .per_adapter = true},
    {ADAPTER,                       adapter,       .per_adapter = true},
    {PORT,                          port,          .per_adapter = true},
    {PORT "/counters",              counters,      .per_adapter = true},
    {PORT "/hw_counters",           hw_counters,   .per_adapter = true},
    {PORT "/gids",                  gids,          .per_adapter = true},
    {PORT "/gid_attrs/ndevs",       gid_ndevs,     .per_adapter = true},
    {PORT "/gid_attrs/types",       gid_types,     .per_adapter = true},
    {PORT "/pkeys",                 pkeys,         .per_adapter = true},
    {VERBS,                         verbs,         .per_adapter = true},
    {DRIVER,                        pci_links,     .per_adapter = true},
    {"/sys/bus/pci/devices",        pci_links,     .per_adapter = true},
    {"/sys/class/infiniband",       adapter_links, .per_adapter = true},
    {"/sys/class/infiniband_verbs", verbs_links,   .per_adapter = true},
    {"/dev/infiniband",             verbs_devices, .per_adapter = true},
    {MAD "/umad{number}",           mad,           .per_adapter = true},
    {MAD "/issm{number}",           mad,           .per_adapter = true},
    {"/sys/class/infiniband_mad",   mad_links,     .per_adapter = true},
    {"/dev/infiniband",             mad_devices,   .per_adapter = true},
    {"/sys/class/infiniband_mad",   mad_class,     .per_adapter = false},
    {NET,                           net,           .per_adapter = false},
    {"/sys/class/net",              net_links,     .per_adapter = false},
    {"/sys/class/infiniband_verbs", verbs_class,   .per_adapter = false},
    {"/dev/infiniband",             cm_device,     .per_adapter = false},
    {PEER_MEMORY,                   module,        .per_adapter = false},
    {PEER_MEMORY_CLIENTS "/nv_mem", module,        .per_adapter = false},
    {"/etc",                        host_name,     .per_adapter = false},
    {"/proc/net",                   proc_net,      .per_adapter = false},
    {"/proc/sys/kernel",            host_name,     .per_adapter = false},
    {"/proc/sys/kernel/random",     boot_id,       .per_adapter = false},
    {0},
};
/* clang-format on */
