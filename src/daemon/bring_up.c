#include "daemon/bring_up.h"

#include "base/clock.h"
#include "live/fabric/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    FIRST_NETWORK = 77,
    LAST_NETWORK = 254,
    SHARED_NETWORK = 76, /* For fabrics that span machines, which must all choose the same. */
    PREFIX_LENGTH = 16,
};

/* An abstract socket's name is unique among all users of the network namespace, and needs no
 * clean-up. Nothing listens on it. */
bool vb_reserve_network(const struct vb_fabric_plan *plan, uint32_t *network,
                        struct vb_error *error)
{
    if (plan->local_hosts != NULL) {
        *network = SHARED_NETWORK;
        return true;
    }
    const int reservation = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (reservation < 0) {
        return vb_fail_errno(error, "cannot make a socket");
    }
    for (*network = FIRST_NETWORK; *network <= LAST_NETWORK; ++*network) {
        struct sockaddr_un name = {.sun_family = AF_UNIX};
        const int length =
            snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "verbena-127.%u", *network);
        if (bind(reservation, (const struct sockaddr *)&name,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) == 0) {
            return true;
        }
    }
    vb_fail_errno(error, "no addresses left: a machine runs at most %d fabrics at once",
                  LAST_NETWORK - FIRST_NETWORK + 1);
    close(reservation);
    return false;
}

/* Each cabled port of a card is a device. A card without cables still shows its first. */
static bool is_device(const struct vb_graph *graph, const struct vb_node *node, uint32_t number)
{
    if (graph->ports[node->first_port + number].peer != VB_NONE) {
        return true;
    }
    bool shown = number == 1;
    for (uint32_t other = 2; shown && other <= node->port_count; other++) {
        shown = graph->ports[node->first_port + other].peer == VB_NONE;
    }
    return shown;
}

static struct vb_fabric header_for(const struct vb_fabric_plan *plan)
{
    const struct vb_graph *graph = &plan->graph;
    struct vb_fabric header = {
        .settings = plan->settings,
        .prefix_length = PREFIX_LENGTH,
        .link_layer = graph->link_layer,
        .host_count = graph->host_count,
        .adapter_count = graph->function_count,
        .node_count = graph->node_count,
        .port_count = graph->port_count,
        .function_count = graph->function_count,
        .subnet_count = graph->subnet_count,
    };
    snprintf(header.name, sizeof header.name, "%s", plan->name);
    if (getrandom(&header.nonce, sizeof header.nonce, GRND_NONBLOCK) < 0) {
        header.nonce = vb_clock_ns(CLOCK_REALTIME);
    }
    for (uint32_t index = 0; index < graph->node_count; index++) {
        const struct vb_node *node = &graph->nodes[index];
        header.switch_count += node->kind == VB_NODE_SWITCH;
        for (uint32_t number = 1; node->host != VB_NONE && number <= node->port_count; number++) {
            header.adapter_count += is_device(graph, node, number);
        }
    }
    return header;
}

static void copy_graph(struct vb_fabric *fabric, const struct vb_graph *graph)
{
    const struct vb_graph own = vb_fabric_graph(fabric);
    memcpy(own.hosts, graph->hosts, graph->host_count * sizeof *graph->hosts);
    memcpy(own.nodes, graph->nodes, graph->node_count * sizeof *graph->nodes);
    memcpy(own.ports, graph->ports, graph->port_count * sizeof *graph->ports);
    for (uint32_t index = 0; index < graph->function_count; index++) {
        own.functions[index] = graph->functions[index];
    }
    uint32_t columns = 0;
    for (uint32_t node = 0; node < graph->node_count; node++) {
        *vb_node_state(fabric, node) = (struct vb_node_state){
            .column = graph->nodes[node].kind == VB_NODE_SWITCH ? columns++ : VB_NONE, .off = true};
    }
}

static uint32_t capabilities_of(const struct vb_fabric *fabric, uint32_t port)
{
    if (!vb_port_is_end(fabric, port)) {
        return 0;
    }
    return vb_fabric_is_ethernet(fabric) ? VB_PORT_CAPABILITIES_ETHERNET
                                         : VB_PORT_CAPABILITIES_INFINIBAND;
}

/* As a port is before any manager has seen it. */
static void reset_port(struct vb_fabric *fabric, uint32_t port, const struct vb_port *hardware)
{
    *vb_port_state(fabric, port) = (struct vb_port_state){
        .subnet_prefix = VB_LINK_LOCAL_PREFIX,
        .capabilities = capabilities_of(fabric, port),
        .adapter = VB_NO_ADAPTER,
        .subnet = hardware->subnet,
        .link_layer = (uint8_t)fabric->link_layer,
        .next_link_layer = (uint8_t)fabric->link_layer,
        .logical = VB_PORT_DOWN,
        .physical = VB_LINK_POLLING,
        .mtu = hardware->mtu,
        .data_lanes = VB_DATA_LANES,
        .rate = hardware->most,
        .enabled = hardware->most,
        .sl_to_vl = VB_DEFAULT_SL_TO_VL,
    };
    if (vb_port_is_end(fabric, port)) {
        vb_port_pkeys(fabric, port)[0] = VB_DEFAULT_PKEY;
    }
}

struct devices {
    struct vb_fabric *fabric;
    const struct vb_graph *graph;
    const bool *local_hosts;
    uint32_t count;
    uint32_t first_address; /* In host byte order. */
    uint32_t spare_address; /* The next one after those of all hosts. */
};

static struct vb_adapter *add_device(struct devices *devices, uint32_t port, uint32_t cable_port)
{
    const struct vb_graph *graph = devices->graph;
    const struct vb_node *node = &graph->nodes[graph->ports[cable_port].node];
    struct vb_host *host = vb_fabric_host(devices->fabric, node->host);
    struct vb_port_state *state = vb_port_state(devices->fabric, port);
    struct vb_adapter *adapter = vb_fabric_adapter(devices->fabric, devices->count);
    *adapter = (struct vb_adapter){
        .guid = graph->ports[cable_port].guid,
        .node_guid = node->guid,
        .host = node->host,
        .model = node->model,
        .ipv4 = host->adapter_count == 0 ? host->ipv4 : htonl(devices->spare_address++),
        .port = port,
        .cable_port = cable_port,
        .state_offset = (int32_t)((char *)state - (char *)adapter),
    };
    state->adapter = devices->count++;
    host->adapter_count++;
    return adapter;
}

/* The first of a card's devices has the card's name; the others get theirs later. */
static void add_card(struct devices *devices, const struct vb_node *node)
{
    const char *name = node->name;
    for (uint32_t number = 1; number <= node->port_count; number++) {
        if (is_device(devices->graph, node, number)) {
            const uint32_t port = node->first_port + number;
            struct vb_adapter *adapter = add_device(devices, port, port);
            snprintf(adapter->name, sizeof adapter->name, "%s", name);
            name = "";
        }
    }
}

static void add_functions(struct devices *devices, struct vb_adapter *card)
{
    const struct vb_graph *graph = devices->graph;
    const struct vb_port *hardware = &graph->ports[card->port];
    const struct vb_node *node = &graph->nodes[hardware->node];
    card->first_function = devices->count;
    card->function_count = card->name[0] != '\0' ? node->virtual_functions : 0;
    for (uint32_t i = 0; i < card->function_count; i++) {
        const struct vb_function *function = &graph->functions[node->first_function + i];
        const uint32_t port = graph->port_count + node->first_function + i;
        reset_port(devices->fabric, port, hardware);
        struct vb_adapter *adapter = add_device(devices, port, card->port);
        snprintf(adapter->name, sizeof adapter->name, "%s", function->name);
        adapter->guid = function->guid;
        adapter->node_guid = function->guid;
        if (function->pkey != 0) {
            vb_port_pkeys(devices->fabric, port)[0] = function->pkey;
        }
    }
}

static bool has_device_named(const struct vb_fabric *fabric, const struct vb_host *host,
                             const char *name)
{
    bool found = false;
    for (uint32_t i = 0; !found && i < host->adapter_count; i++) {
        found = strcmp(vb_fabric_adapter(fabric, host->first_adapter + i)->name, name) == 0;
    }
    return found;
}

static void name_further_ports(struct vb_fabric *fabric, const struct vb_host *host)
{
    uint32_t number = 0;
    for (uint32_t i = 0; i < host->adapter_count; i++) {
        struct vb_adapter *adapter = vb_fabric_adapter(fabric, host->first_adapter + i);
        while (adapter->name[0] == '\0') {
            char name[sizeof adapter->name] = "";
            snprintf(name, sizeof name, "mlx5_%u", number++);
            if (!has_device_named(fabric, host, name)) {
                memcpy(adapter->name, name, sizeof name);
            }
        }
    }
}

/* A file's addresses are used only when the user has asked for several machines. */
static void place_host(struct devices *devices, uint32_t index)
{
    struct vb_fabric *fabric = devices->fabric;
    struct vb_host *host = vb_fabric_host(fabric, index);
    const bool spans_machines = devices->local_hosts != NULL;
    const uint32_t given = spans_machines ? devices->graph->hosts[index].address : 0;
    host->ipv4 = htonl(given != 0 ? given : devices->first_address + index);
    host->is_remote = spans_machines && !devices->local_hosts[index];
    while (((host->ipv4 ^ vb_fabric_host(fabric, 0)->ipv4) & vb_fabric_netmask(fabric)) != 0) {
        fabric->prefix_length--;
    }
}

static void add_host(struct devices *devices, uint32_t index)
{
    const struct vb_graph_host *described = &devices->graph->hosts[index];
    struct vb_host *host = vb_fabric_host(devices->fabric, index);
    memcpy(host->name, described->name, sizeof host->name);
    place_host(devices, index);
    host->first_adapter = devices->count;
    for (uint32_t i = 0; i < described->node_count; i++) {
        add_card(devices, &devices->graph->nodes[described->first_node + i]);
    }
    for (uint32_t card = host->first_adapter, end = devices->count; card < end; card++) {
        add_functions(devices, vb_fabric_adapter(devices->fabric, card));
    }
    name_further_ports(devices->fabric, host);
}

struct vb_fabric *vb_bring_up(const struct vb_fabric_plan *plan, uint32_t network, int *file,
                              struct vb_error *error)
{
    const struct vb_graph *graph = &plan->graph;
    const struct vb_fabric header = header_for(plan);
    if (header.adapter_count > VB_ADDRESSES_MAX) {
        vb_fail_usage(error, "%s has %u devices, and a running fabric has at most %d",
                      plan->settings.source, header.adapter_count, VB_ADDRESSES_MAX);
        return NULL;
    }
    struct vb_fabric *fabric = vb_fabric_create(&header, file, error);
    if (fabric == NULL) {
        return NULL;
    }
    copy_graph(fabric, graph);
    for (uint32_t port = 0; port < graph->port_count; port++) {
        reset_port(fabric, port, &graph->ports[port]);
    }
    const uint32_t first_address = 127U << 24 | network << 16 | 1;
    struct devices devices = {fabric, graph,         plan->local_hosts,
                              0,      first_address, first_address + graph->host_count};
    for (uint32_t host = 0; host < graph->host_count; host++) {
        add_host(&devices, host);
    }
    vb_index_build(fabric);
    return fabric;
}
