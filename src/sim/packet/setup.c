/* Dividing a graph into sites and parts, and giving them their state. */
#include "sim/packet/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static uint32_t process_count(const struct vb_cluster *cluster)
{
    return cluster->settings.peers == NULL ? 1 : cluster->settings.peers->count;
}

/* Aligned, and with no memory behind the pages of other processes' ports. */
static void *map_array(size_t count, size_t size)
{
    void *array = mmap(NULL, count * size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (array == MAP_FAILED) {
        vb_out_of_memory();
    }
    return array;
}

/* A site's ports are consecutive, so it takes in any hosts that lie between a domain's. */
static void place_hosts(struct vb_network *network, uint32_t parts, uint32_t *site_counts)
{
    const struct vb_graph *graph = network->cluster->graph;
    uint32_t *last_members = vb_allocate(graph->host_count, sizeof *last_members);
    for (uint32_t host = 0; host < graph->host_count; host++) {
        last_members[vb_min(graph->hosts[host].nvlink_domain, host)] = host;
    }
    struct vb_home home = {0};
    for (uint32_t index = 0, end = 0; index < graph->host_count; index++) {
        const struct vb_graph_host *host = &graph->hosts[index];
        if (index >= end) {
            home.part = (uint32_t)((uint64_t)host->first_node * parts / graph->adapter_count);
            home.site = site_counts[home.part]++;
        }
        end = (uint32_t)vb_max(vb_max(end, index + 1), last_members[index] + 1);
        for (uint32_t node = 0; node < host->node_count; node++) {
            network->homes[host->first_node + node] = home;
        }
    }
    free(last_members);
}

/* Each part has a slice of each tier, which keeps pods together. */
static void place_switches(struct vb_network *network, uint32_t parts, uint32_t *site_counts)
{
    const struct vb_graph *graph = network->cluster->graph;
    uint64_t sizes[UINT8_MAX + 1] = {0};
    uint64_t placed[UINT8_MAX + 1] = {0};
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        sizes[graph->nodes[node].tier]++;
    }
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        const uint8_t tier = graph->nodes[node].tier;
        const uint32_t part = (uint32_t)(placed[tier]++ * parts / vb_max(sizes[tier], 1));
        network->homes[node] = (struct vb_home){part, site_counts[part]++};
    }
}

/* Windows divide a microsecond, so that samples and faults fall between them. */
static uint64_t window_ps(const struct vb_cluster *cluster)
{
    uint64_t window = VB_PS_PER_US;
    for (uint32_t port = 0; port < cluster->graph->port_count; port++) {
        if (cluster->graph->ports[port].peer != VB_NONE) {
            window = vb_min(window, vb_hop_ps(cluster, port));
        }
    }
    while (VB_PS_PER_US % window != 0) {
        window--;
    }
    return window;
}

void vb_network_init(struct vb_network *network, const struct vb_program *program,
                     struct vb_outcome *outcome)
{
    const struct vb_cluster *cluster = program->cluster;
    const struct vb_sim_settings *settings = &cluster->settings;
    const size_t ports = cluster->graph->port_count;
    const bool stamps = (settings->cc->needs & VB_CC_NEEDS_TELEMETRY) != 0;
    *network = (struct vb_network){
        .program = program,
        .cluster = cluster,
        .outcome = outcome,
        .homes = vb_allocate(cluster->graph->node_count, sizeof *network->homes),
        .ports = map_array(ports, sizeof *network->ports),
        .agendas = map_array(ports, sizeof *network->agendas),
        .lanes = map_array(ports * cluster->lanes, sizeof *network->lanes),
        .held_since_ps = vb_allocate(ports * cluster->lanes, sizeof *network->held_since_ps),
        .telemetry = stamps ? vb_allocate(ports, sizeof *network->telemetry) : NULL,
        .sampled = vb_allocate(settings->sample_ps != 0 ? ports : 0, sizeof *network->sampled),
        .buses = vb_allocate(cluster->graph->adapter_count, sizeof *network->buses),
        .server_free_ps = vb_allocate(program->server_count, sizeof *network->server_free_ps),
        .tasks = vb_allocate(program->task_count, sizeof *network->tasks),
        .done = vb_allocate(program->task_count, sizeof *network->done),
        .paths_are_fixed = cluster->forwarding < VB_FORWARD_ADAPTIVE && settings->faults.count == 0,
        .lane_count = cluster->lanes,
        .threads = (uint32_t)settings->threads,
        .first_part = settings->peers == NULL ? 0 : settings->peers->rank * settings->threads,
        .window_ps = window_ps(cluster)};
    vb_choose_policies(network);

    const uint32_t parts = process_count(cluster) * network->threads;
    uint32_t *site_counts = vb_allocate(parts, sizeof *site_counts);
    place_hosts(network, parts, site_counts);
    place_switches(network, parts, site_counts);
    free(site_counts);
}

void vb_network_free(struct vb_network *network)
{
    const size_t ports = network->cluster->graph->port_count;
    for (size_t task = 0; task < network->program->task_count; task++) {
        if (network->program->tasks[task].kind == VB_TRANSFER) {
            free(network->tasks[task].sender);
            free(network->tasks[task].receiver);
        }
    }
    munmap(network->ports, ports * sizeof *network->ports);
    munmap(network->agendas, ports * sizeof *network->agendas);
    munmap(network->lanes, ports * network->lane_count * sizeof *network->lanes);
    free(network->homes);
    free(network->held_since_ps);
    free(network->telemetry);
    free(network->sampled);
    free(network->buses);
    free(network->server_free_ps);
    free(network->tasks);
    free(network->done);
}

double vb_packet_level_bytes(const struct vb_program *program)
{
    const struct vb_cluster *cluster = program->cluster;
    struct vb_network network = {.program = program, .cluster = cluster};
    vb_choose_policies(&network);
    double at_once = 0;
    for (size_t task = 0; task < program->task_count; task++) {
        at_once += program->tasks[task].kind == VB_TRANSFER;
    }
    /* Connections last only as long as their transfers, and few ports have many. */
    at_once = fmin(at_once, 8.0 * cluster->graph->port_count);
    const double port_bytes = (double)(sizeof(struct vb_sim_port) + sizeof(struct vb_agenda) +
                                       cluster->lanes * sizeof(struct vb_lane));
    const double divided = cluster->graph->port_count * port_bytes +
                           at_once * (double)vb_connection_bytes(&network) +
                           program->packet_bound * (double)sizeof(struct vb_parcel);
    return divided / process_count(cluster);
}

uint32_t vb_box_for(const struct vb_network *network, uint32_t part)
{
    return part - network->first_part < network->threads
               ? part - network->first_part
               : network->threads + part / network->threads;
}

static uint32_t byte_time(double Bps)
{
    return (uint32_t)llround(VB_PS_PER_S * (1 << VB_RATE_SHIFT) / Bps);
}

static void init_port(struct vb_part *part, uint32_t index)
{
    const struct vb_network *network = &part->network;
    const struct vb_cluster *cluster = network->cluster;
    const struct vb_port *end = &cluster->graph->ports[index];
    struct vb_sim_port *port = &network->ports[index];
    *port = (struct vb_sim_port){.peer = end->peer, .node = end->node, .number = end->number};
    network->agendas[index] = (struct vb_agenda){.arrival_ps = VB_NEVER, .wake_ps = VB_NEVER};
    if (end->peer != VB_NONE) {
        const struct vb_home far = network->homes[cluster->graph->ports[end->peer].node];
        port->hop_ps = vb_hop_ps(cluster, index);
        port->peer_site = far.site;
        port->peer_box = far.part == part->index ? VB_OWN_PART : vb_box_for(network, far.part);
    } else if (end->number == 0 && vb_port_bus(cluster, index) != NULL) {
        port->byte_time = byte_time(vb_port_bus(cluster, index)->Bps);
    }
    for (uint32_t lane = 0; lane < network->lane_count; lane++) {
        vb_lane_init(network, index, &vb_lanes_of(part, index)[lane]);
    }
}

void vb_part_relink(struct vb_part *part)
{
    for (const struct vb_site *site = part->sites; site < part->sites + part->site_count; site++) {
        for (uint32_t index = site->first_port; index < site->first_port + site->port_count;
             index++) {
            struct vb_sim_port *port = &part->network.ports[index];
            if (port->peer != VB_NONE) {
                const struct vb_link_condition link = vb_faults_link(&part->faults, index);
                port->byte_time = byte_time((double)link.bps / 8);
                port->loss = (float)link.loss;
            }
        }
    }
}

/* Gives the most ports that a site has. */
static uint32_t find_sites(struct vb_part *part)
{
    const struct vb_cluster *cluster = part->network.cluster;
    size_t room = 0;
    uint32_t most_ports = 0;
    for (uint32_t index = 0; index < cluster->graph->node_count; index++) {
        const struct vb_node *node = &cluster->graph->nodes[index];
        const struct vb_home home = part->network.homes[index];
        if (home.part != part->index) {
            continue;
        }
        if (home.site == part->site_count) {
            struct vb_random mixer = {cluster->settings.seed << 32 ^ index};
            part->sites = vb_enlarge(part->sites, &room, ++part->site_count, sizeof *part->sites);
            part->sites[home.site] = (struct vb_site){.first_port = node->first_port,
                                                      .random = {vb_random_next(&mixer)}};
        }
        part->sites[home.site].port_count += node->port_count + 1;
        most_ports = (uint32_t)vb_max(most_ports, part->sites[home.site].port_count);
        for (uint32_t number = 0; number <= node->port_count; number++) {
            init_port(part, node->first_port + number);
        }
    }
    return most_ports;
}

static uint64_t *never_array(size_t count)
{
    return memset(vb_allocate(count, sizeof(uint64_t)), 0xff, count * sizeof(uint64_t));
}

struct vb_part *vb_part_new(const struct vb_network *network, uint32_t thread)
{
    const size_t boxes = network->threads + process_count(network->cluster);
    struct vb_part *part = vb_allocate(1, sizeof *part);
    part->network = *network;
    part->network.transport.counters = part->transport_counts;
    part->index = network->first_part + thread;
    part->parcel_count = 1;
    vb_parcels_grow(part);
    part->mail[0] = vb_allocate(boxes, sizeof(struct vb_mailbox));
    part->mail[1] = vb_allocate(boxes, sizeof(struct vb_mailbox));
    part->calendar.entries = vb_allocate(2 * (size_t)find_sites(part), sizeof(struct vb_entry));
    part->calendar.shift =
        vb_log2_up((network->window_ps + VB_CALENDAR_BUCKETS - 1) / VB_CALENDAR_BUCKETS);
    part->due_sites = vb_allocate(part->site_count, sizeof *part->due_sites);
    part->site_due_ps = never_array(part->site_count);
    part->group_due_ps = never_array(part->site_count / VB_SITES_PER_GROUP + 1);
    vb_faults_init(&part->faults, network->cluster);
    vb_part_relink(part);
    return part;
}

void vb_part_free(struct vb_part *part)
{
    for (size_t box = 0; box < part->network.threads + process_count(part->network.cluster);
         box++) {
        free(part->mail[0][box].items);
        free(part->mail[1][box].items);
    }
    for (uint32_t site = 0; site < part->site_count; site++) {
        free(part->sites[site].timers.heap);
    }
    vb_faults_free(&part->faults);
    munmap(part->parcels, part->parcel_room * sizeof *part->parcels);
    free(part->mail[0]);
    free(part->mail[1]);
    free(part->calendar.entries);
    free(part->due_sites);
    free(part->site_due_ps);
    free(part->group_due_ps);
    free(part->sites);
    free(part->samples);
    free(part);
}

void vb_parcels_grow(struct vb_part *part)
{
    const size_t size = sizeof *part->parcels;
    const size_t room = vb_max(2 * part->parcel_room, 1024);
    part->parcels = part->parcels == NULL ? map_array(room, size)
                                          : mremap(part->parcels, part->parcel_room * size,
                                                   room * size, MREMAP_MAYMOVE);
    if (part->parcels == MAP_FAILED || room > UINT32_MAX) {
        vb_out_of_memory();
    }
    part->parcel_room = room;
}
