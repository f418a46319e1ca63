#include "compat/host/net/nldev.h"

#include "live/fabric/address.h"

#include <endian.h>
#include <errno.h>
#include <rdma/rdma_netlink.h>

enum {
    GET_DEVICE = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET),
    GET_PORT = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET),
};

bool vb_nldev_is_ours(const struct vb_netlink_packet *question)
{
    const uint16_t type = vb_netlink_header(question)->nlmsg_type;
    return question->length >= NLMSG_HDRLEN && (type == GET_DEVICE || type == GET_PORT);
}

static void add_byte(struct vb_netlink_writer *writer, uint16_t type, uint8_t value)
{
    vb_netlink_add(writer, type, &value, sizeof value);
}

static void add_wide(struct vb_netlink_writer *writer, uint16_t type, uint64_t value)
{
    vb_netlink_add(writer, type, &value, sizeof value);
}

static void describe_device(struct vb_netlink_writer *writer, const struct vb_fabric *fabric,
                            const struct vb_adapter *adapter)
{
    char firmware[VB_IDENTITY_MAX];
    vb_adapter_firmware(vb_adapter_model(adapter->model), firmware);
    vb_netlink_add_text(writer, RDMA_NLDEV_ATTR_FW_VERSION, firmware);
    add_wide(writer, RDMA_NLDEV_ATTR_NODE_GUID, adapter->node_guid);
    add_wide(writer, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, vb_adapter_node(fabric, adapter)->system_guid);
    add_byte(writer, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, IBV_NODE_CA);
}

static void describe_port(struct vb_netlink_writer *writer, const struct vb_view *view,
                          uint32_t index)
{
    const struct vb_adapter *adapter = vb_fabric_adapter(view->fabric, index);
    const bool ethernet = vb_adapter_is_ethernet(adapter);
    struct ibv_gid_entry entry = {0};
    vb_adapter_gid(view->fabric, index, 0, &entry);
    if (!ethernet) {
        add_wide(writer, RDMA_NLDEV_ATTR_SUBNET_PREFIX, be64toh(entry.gid.global.subnet_prefix));
        vb_netlink_add_number(writer, RDMA_NLDEV_ATTR_LID, vb_adapter_port(adapter)->lid);
        vb_netlink_add_number(writer, RDMA_NLDEV_ATTR_SM_LID, vb_adapter_port(adapter)->sm_lid);
        add_byte(writer, RDMA_NLDEV_ATTR_LMC, vb_adapter_port(adapter)->lmc);
    }
    add_byte(writer, RDMA_NLDEV_ATTR_PORT_STATE, vb_adapter_port(adapter)->logical);
    add_byte(writer, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, vb_adapter_physical(view->fabric, adapter));
    if (entry.ndev_ifindex != 0) {
        vb_netlink_add_number(writer, RDMA_NLDEV_ATTR_NDEV_INDEX, entry.ndev_ifindex);
        vb_netlink_add_text(writer, RDMA_NLDEV_ATTR_NDEV_NAME, VB_NET_DEVICE);
    }
}

static void describe(struct vb_netlink_writer *writer, const struct vb_view *view, uint32_t number)
{
    const uint16_t type = vb_netlink_header(writer->question)->nlmsg_type;
    const uint32_t index = view->host->first_adapter + number;
    const struct vb_adapter *adapter = vb_fabric_adapter(view->fabric, index);
    vb_netlink_begin(writer, type, NULL, 0);
    vb_netlink_add_number(writer, RDMA_NLDEV_ATTR_DEV_INDEX, number);
    vb_netlink_add_text(writer, RDMA_NLDEV_ATTR_DEV_NAME, adapter->name);
    /* For a device, this is the number of its last port. */
    vb_netlink_add_number(writer, RDMA_NLDEV_ATTR_PORT_INDEX, VB_PORT_NUMBER);
    if (type == GET_DEVICE) {
        describe_device(writer, view->fabric, adapter);
    } else {
        describe_port(writer, view, index);
    }
}

void vb_nldev_answer(const struct vb_view *view, struct vb_netlink_writer *writer)
{
    const struct vb_netlink_packet *question = writer->question;
    uint32_t number = UINT32_MAX;
    uint32_t port = VB_PORT_NUMBER;
    vb_netlink_read(question, 0, RDMA_NLDEV_ATTR_DEV_INDEX, &number, sizeof number);
    vb_netlink_read(question, 0, RDMA_NLDEV_ATTR_PORT_INDEX, &port, sizeof port);

    int error = 0;
    if (vb_netlink_header(question)->nlmsg_type == GET_DEVICE && vb_netlink_is_dump(question)) {
        for (number = 0; number < view->host->adapter_count; number++) {
            describe(writer, view, number);
        }
    } else if (number < view->host->adapter_count && port == VB_PORT_NUMBER) {
        describe(writer, view, number);
    } else {
        error = EINVAL;
    }
    vb_netlink_finish(writer, error);
}
