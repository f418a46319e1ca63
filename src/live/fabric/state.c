#include "live/fabric/state.h"

#include "base/text.h"
#include "live/fabric/control.h"
#include "live/fabric/index.h"
#include "live/fabric/tables.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const char *const vb_memory_mode_names[] = {"auto", "copy", NULL};
const char *const vb_path_mode_names[] = {"direct", "packet", NULL};
const char *const vb_manager_mode_names[] = {"builtin", "none", NULL};
const char *const vb_limit_names[VB_LIMIT_COUNT + 1] = {
    [VB_LIMIT_QP] = "max_qp",
    [VB_LIMIT_QP_WR] = "max_qp_wr",
    [VB_LIMIT_SGE] = "max_sge",
    [VB_LIMIT_CQ] = "max_cq",
    [VB_LIMIT_CQE] = "max_cqe",
    [VB_LIMIT_MR] = "max_mr",
    [VB_LIMIT_MR_SIZE] = "max_mr_size",
    [VB_LIMIT_PD] = "max_pd",
    [VB_LIMIT_AH] = "max_ah",
    [VB_LIMIT_SRQ] = "max_srq",
    [VB_LIMIT_SRQ_WR] = "max_srq_wr",
    [VB_LIMIT_RD_ATOM] = "max_qp_rd_atom",
    [VB_LIMIT_INLINE] = "max_inline_data",
};

static const char magic[8] = "verbena";

static void lay_out(struct vb_fabric *fabric)
{
    const size_t states = (size_t)fabric->port_count + fabric->function_count;
    const size_t subnets = fabric->subnet_count;
    const size_t rows = vb_max(VB_MULTICAST_LID_FIRST, vb_ethernet_row(fabric->adapter_count));
    const size_t sizes[VB_SECTION_COUNT] = {
        [VB_SECTION_HOSTS] = fabric->host_count * sizeof(struct vb_host),
        [VB_SECTION_ADAPTERS] = fabric->adapter_count * sizeof(struct vb_adapter),
        [VB_SECTION_PORT_STATES] = states * sizeof(struct vb_port_state),
        [VB_SECTION_NODE_STATES] = fabric->node_count * sizeof(struct vb_node_state),
        [VB_SECTION_GRAPH_HOSTS] = fabric->host_count * sizeof(struct vb_graph_host),
        [VB_SECTION_NODES] = fabric->node_count * sizeof(struct vb_node),
        [VB_SECTION_PORTS] = fabric->port_count * sizeof(struct vb_port),
        [VB_SECTION_FUNCTIONS] = fabric->function_count * sizeof(struct vb_function),
        [VB_SECTION_GATEWAYS] = subnets * subnets * sizeof(struct vb_gateway),
        [VB_SECTION_BY_NAME] = vb_index_slots(fabric->host_count) * sizeof(uint32_t),
        [VB_SECTION_BY_ID] = vb_index_slots(states) * sizeof(uint32_t),
        [VB_SECTION_BY_IPV4] = vb_index_slots(fabric->adapter_count) * sizeof(uint32_t),
        [VB_SECTION_BY_LID] = subnets * VB_MULTICAST_LID_FIRST * sizeof(uint32_t),
        [VB_SECTION_PKEYS] = states * VB_PKEY_TABLE_INFINIBAND * sizeof(uint16_t),
        [VB_SECTION_LINEAR] = rows * fabric->switch_count,
        [VB_SECTION_MULTICAST] = VB_MULTICAST_LID_COUNT * vb_multicast_row_bytes(fabric),
    };
    fabric->sections[0] = vb_round_up(sizeof *fabric, VB_CACHE_LINE);
    for (size_t i = 0; i < VB_SECTION_COUNT; i++) {
        fabric->sections[i + 1] = fabric->sections[i] + vb_round_up(sizes[i], VB_CACHE_LINE);
    }
}

struct vb_graph vb_fabric_graph(const struct vb_fabric *fabric)
{
    struct vb_graph_host *hosts = vb_fabric_section(fabric, VB_SECTION_GRAPH_HOSTS);
    const struct vb_graph_host *last = &hosts[fabric->host_count - 1];
    return (struct vb_graph){
        .hosts = hosts,
        .nodes = vb_fabric_section(fabric, VB_SECTION_NODES),
        .ports = vb_fabric_section(fabric, VB_SECTION_PORTS),
        .functions = vb_fabric_section(fabric, VB_SECTION_FUNCTIONS),
        .host_count = fabric->host_count,
        .adapter_count = last->first_node + last->node_count,
        .node_count = fabric->node_count,
        .port_count = fabric->port_count,
        .function_count = fabric->function_count,
        .subnet_count = fabric->subnet_count,
        .link_layer = fabric->link_layer,
    };
}

struct vb_fabric *vb_fabric_create(const struct vb_fabric *header, int *file,
                                   struct vb_error *error)
{
    struct vb_fabric laid = *header;
    lay_out(&laid);
    const size_t size = laid.sections[VB_SECTION_COUNT];
    struct vb_fabric *fabric = MAP_FAILED;
    *file = memfd_create("verbena-state", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*file >= 0 && ftruncate(*file, (off_t)size) == 0) {
        fabric = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *file, 0);
    }
    if (fabric == MAP_FAILED) {
        vb_fail_errno(error, "cannot make %zu MiB of shared memory for the fabric's state",
                      size >> 20);
        return NULL;
    }
    /* Kernels before 5.1 refuse this, and the state is then only mapped read-only. */
    fcntl(*file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE);
    memcpy(fabric, &laid, sizeof laid);
    memcpy(fabric->magic, magic, sizeof magic);
    fabric->version = VB_LIVE_VERSION;
    fabric->epoch = 1;
    return fabric;
}

static void refuse_release(const char *folder, struct vb_error *error)
{
    vb_fail(error, "the fabric in %s was started by another release of Verbena; restart it",
            folder);
}

static const struct vb_fabric *map_state(int file, const char *folder, struct vb_error *error)
{
    struct vb_fabric header;
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.magic, magic, sizeof magic) != 0 || header.version != VB_LIVE_VERSION) {
        refuse_release(folder, error);
        return NULL;
    }
    const struct vb_fabric *fabric =
        mmap(NULL, header.sections[VB_SECTION_COUNT], PROT_READ, MAP_SHARED, file, 0);
    if (fabric == MAP_FAILED) {
        vb_fail_errno(error, "cannot map the fabric's state in %s", folder);
        return NULL;
    }
    return fabric;
}

const struct vb_fabric *vb_fabric_open(const char *folder, struct vb_error *error)
{
    struct vb_reply reply;
    int file = -1;
    if (!vb_control_ask(folder, (struct vb_request){.kind = VB_REQUEST_STATE}, &reply, &file)) {
        if (errno == EPROTO) {
            refuse_release(folder, error);
        } else {
            vb_fail_errno(error, "cannot open the fabric in %s", folder);
        }
        return NULL;
    }
    const struct vb_fabric *fabric = map_state(file, folder, error);
    close(file);
    return fabric;
}

void vb_fabric_close(const struct vb_fabric *fabric)
{
    munmap((void *)fabric, fabric->sections[VB_SECTION_COUNT]);
}

static const char *host_name(const void *choices, size_t index)
{
    const struct vb_fabric *fabric = choices;
    return index < fabric->host_count ? vb_fabric_host(fabric, (uint32_t)index)->name : NULL;
}

bool vb_fabric_find_host(const struct vb_fabric *fabric, const char *name, uint32_t *index,
                         struct vb_error *error)
{
    size_t found = vb_host_named(fabric, name);
    if (found == VB_NONE && !vb_choose("host", name, host_name, fabric, &found, error)) {
        return false;
    }
    *index = (uint32_t)found;
    return true;
}

bool vb_placement_from_environment(struct vb_placement *placement, struct vb_error *error)
{
    const char *folder = getenv(VB_ENV_FABRIC);
    const char *host = getenv(VB_ENV_HOST);
    if (folder == NULL || host == NULL) {
        errno = ENODEV;
        return vb_fail(error, "%s or %s is not set; start this program with `verbena run`",
                       VB_ENV_FABRIC, VB_ENV_HOST);
    }
    snprintf(placement->folder, sizeof placement->folder, "%s", folder);
    const struct vb_fabric *fabric = vb_fabric_open(folder, error);
    if (fabric == NULL) {
        return false;
    }
    if (!vb_fabric_find_host(fabric, host, &placement->host, error)) {
        vb_fabric_close(fabric);
        errno = ENODEV;
        return false;
    }
    placement->fabric = fabric;
    return true;
}
