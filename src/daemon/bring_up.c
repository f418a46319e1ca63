#include "daemon/bring_up.h"

#include "base/clock.h"
#include "live/fabric/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    /* Each fabric has one network 127.N.0.0/16. */
    FIRST_NETWORK = 77,
    LAST_NETWORK = 254,
    /* The subnet manager runs on the switch. */
    SWITCH_LID = 1,
};

/* Under NVIDIA's OUI 00:02:c9, with the 03:00 that ConnectX puts in the middle. */
static const uint64_t first_guid = UINT64_C(0x0002c90300000001);

/* An abstract socket's name is unique among all users of the network namespace, and needs no
 * clean-up. Nothing listens on it. */
static int reserve_network(uint32_t *network, struct vb_error *error)
{
    const int reservation = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (reservation < 0) {
        vb_fail_errno(error, "cannot make a socket");
        return -1;
    }
    for (*network = FIRST_NETWORK; *network <= LAST_NETWORK; ++*network) {
        struct sockaddr_un name = {.sun_family = AF_UNIX};
        const int length =
            snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "verbena-127.%u", *network);
        if (bind(reservation, (const struct sockaddr *)&name,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) == 0) {
            return reservation;
        }
    }
    vb_fail_errno(error, "no addresses left: a machine runs at most %d fabrics at once",
                  LAST_NETWORK - FIRST_NETWORK + 1);
    close(reservation);
    return -1;
}

static void add_host(struct vb_fabric *fabric, uint32_t index, uint32_t network)
{
    const struct vb_topology *topology = &fabric->topology;

    struct vb_host *host = vb_fabric_host(fabric, index);
    snprintf(host->name, sizeof host->name, "node%u", index + 1);
    host->ipv4 = htonl(127U << 24 | network << 16 | (index + 1));
    host->first_adapter = index;
    host->adapter_count = 1;

    struct vb_adapter *adapter = vb_fabric_adapter(fabric, index);
    snprintf(adapter->name, sizeof adapter->name, "mlx5_0");
    adapter->guid = first_guid + index;
    adapter->host = index;
    adapter->model = topology->adapter_model;
    adapter->rate = vb_adapter_model(adapter->model)->rate[topology->link_layer];
    adapter->pkeys[0] = VB_DEFAULT_PKEY;
    if (!vb_fabric_is_ethernet(fabric)) {
        adapter->lid = (uint16_t)(SWITCH_LID + 1 + index);
        adapter->sm_lid = SWITCH_LID;
    }
    adapter->active = true;
}

struct vb_fabric *vb_bring_up(const char *folder, const struct vb_fabric_plan *plan,
                              int *reservation, struct vb_error *error)
{
    uint32_t network = 0;
    *reservation = reserve_network(&network, error);
    if (*reservation < 0) {
        return NULL;
    }
    const uint32_t hosts = plan->topology.host_count;
    struct vb_fabric *fabric = vb_fabric_create(folder, hosts, hosts, error);
    if (fabric == NULL) {
        return NULL;
    }

    snprintf(fabric->name, sizeof fabric->name, "%s", plan->name);
    fabric->topology = plan->topology;
    fabric->memory = plan->memory;
    if (getrandom(&fabric->nonce, sizeof fabric->nonce, GRND_NONBLOCK) < 0) {
        fabric->nonce = vb_clock_ns(CLOCK_REALTIME);
    }
    for (uint32_t index = 0; index < hosts; index++) {
        add_host(fabric, index, network);
    }
    return fabric;
}
