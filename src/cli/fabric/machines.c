#include "cli/fabric/machines.h"

#include "daemon/background.h"
#include "model/hostlist.h"
#include "model/words.h"
#include "wire/encapsulation.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* The most that a payload's datagram has beside it. */
    OVERHEAD_BYTES = VB_IPV4_BYTES + VB_UDP_BYTES + VB_SEAL_BYTES + VB_WRAPPER_BYTES +
                     VB_MAX_HEADER_BYTES + VB_ICRC_BYTES,
};

static const char *host_name(const void *choices, size_t index)
{
    const struct vb_graph *graph = choices;
    return index < graph->host_count ? graph->hosts[index].name : NULL;
}

static bool read_hosts(const char *text, struct vb_fabric_plan *plan, struct vb_error *error)
{
    struct vb_hostlist list;
    if ((plan->local_hosts = calloc(plan->graph.host_count, sizeof(bool))) == NULL) {
        return vb_fail_errno(error, "cannot read --hosts");
    }
    bool read = vb_hostlist_parse(&list, text, error);
    for (uint32_t i = 0; read && i < list.count; i++) {
        size_t host = 0;
        read = vb_pick("host", list.names[i], host_name, &plan->graph, &host, error);
        plan->local_hosts[read ? host : 0] = true;
    }
    vb_hostlist_free(&list);
    return read;
}

static bool read_tunnel(const struct vb_options *options, struct vb_tunnel_settings *tunnel,
                        struct vb_key *key, struct vb_error *error)
{
    const char *vni_text = options->value[VB_OPTION_VXLAN];
    const char *port_text = options->value[VB_OPTION_UDP_PORT];
    const char *key_path = options->value[VB_OPTION_KEY];
    uint64_t vni = 0;
    uint64_t port = vni_text != NULL ? VB_VXLAN_UDP_PORT : VB_ROCE_UDP_PORT;
    const bool read =
        (vni_text == NULL || vb_parse_number("--vxlan", vni_text, 0, VB_VNI_MAX, &vni, error)) &&
        (port_text == NULL ||
         vb_parse_number("--udp-port", port_text, 1, UINT16_MAX, &port, error)) &&
        (key_path == NULL || (vb_cipher_load(error) && vb_key_load(key, key_path, error)));
    *tunnel = (struct vb_tunnel_settings){.udp_port = (uint16_t)port,
                                          .is_vxlan = vni_text != NULL,
                                          .is_sealed = key_path != NULL,
                                          .vni = (uint32_t)vni};
    return read;
}

/* Connecting a UDP socket looks up the route, and sends nothing. */
static bool find_mtu(const struct vb_graph_host *host, int *mtu, struct vb_error *error)
{
    const struct sockaddr_in peer = {.sin_family = AF_INET,
                                     .sin_port = htons(VB_ROCE_UDP_PORT),
                                     .sin_addr = {htonl(host->address)}};
    const int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    socklen_t size = sizeof *mtu;
    const bool found =
        (probe >= 0 && connect(probe, (const struct sockaddr *)&peer, sizeof peer) == 0 &&
         getsockopt(probe, IPPROTO_IP, IP_MTU, mtu, &size) == 0) ||
        vb_fail_errno(error, "this machine has no route to %s at %s", host->name,
                      inet_ntoa(peer.sin_addr));
    if (probe >= 0) {
        close(probe);
    }
    return found;
}

/* As on hardware, a RoCE port has the largest MTU whose packets fit into the network's. */
static bool fit_mtu(struct vb_fabric_plan *plan, struct vb_error *error)
{
    struct vb_graph *graph = &plan->graph;
    uint8_t code = IBV_MTU_4096;
    for (uint32_t host = 0; host < graph->host_count; host++) {
        int mtu = UINT16_MAX;
        if (!plan->local_hosts[host] && graph->hosts[host].address != 0 &&
            !find_mtu(&graph->hosts[host], &mtu, error)) {
            return false;
        }
        while (code > IBV_MTU_256 && vb_mtu_bytes(code) + OVERHEAD_BYTES > (uint32_t)mtu) {
            code--;
        }
    }
    for (uint32_t port = 0; port < graph->port_count; port++) {
        graph->ports[port].mtu = (uint8_t)vb_min(graph->ports[port].mtu, code);
    }
    return true;
}

bool vb_machines_plan(const struct vb_options *options, struct vb_fabric_plan *plan,
                      struct vb_key *key, struct vb_error *error)
{
    /* To `verbena run`, --hosts means where to run. */
    const char *hosts = plan->private ? NULL : options->value[VB_OPTION_HOSTS];
    for (enum vb_option option = VB_OPTION_KEY; option <= VB_OPTION_UDP_PORT; option++) {
        if (hosts == NULL && options->value[option] != NULL) {
            return vb_fail_usage(error,
                                 "%s is for a fabric that spans machines; name this machine's "
                                 "hosts with --hosts",
                                 vb_option_name(option));
        }
    }
    if (hosts != NULL && plan->graph.link_layer != VB_ETHERNET) {
        return vb_fail_usage(error, "what runs between machines is RoCE v2, so --hosts needs "
                                    "`link_layer: ethernet` or --link-layer ethernet");
    }
    return hosts == NULL ||
           (read_hosts(hosts, plan, error) &&
            read_tunnel(options, &plan->settings.tunnel, key, error) && fit_mtu(plan, error));
}

struct relay_job {
    struct vb_background job;
    const char *folder;
    const struct vb_key *key;
};

static bool start_relay(const struct vb_background *job, struct vb_error *error)
{
    const struct relay_job *own = VB_CONTAINER(job, const struct relay_job, job);
    return vb_relay_start(own->folder, own->key, error);
}

bool vb_machines_join(const struct vb_fabric_plan *plan, const char *folder,
                      const struct vb_key *key, struct vb_error *error)
{
    const struct relay_job relay = {
        {.name = "verbena-relay", .start = start_relay, .run = vb_relay_run, .kept = {-1, -1}},
        folder,
        plan->settings.tunnel.is_sealed ? key : NULL};
    pid_t pid = -1;
    struct vb_error ignored;
    if (plan->settings.tunnel.udp_port == 0 || vb_background_start(&relay.job, &pid, error)) {
        return true;
    }
    vb_daemon_stop(folder, &ignored);
    return false;
}
