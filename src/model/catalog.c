#include "model/catalog.h"

#include "base/text.h"

#include <stdio.h>

const char *const vb_link_layer_names[] = {"infiniband", "ethernet", NULL};

/* Sources: rdma-core (ibv_query_port(3), devinfo.c) and Linux's drivers/infiniband/core/sysfs.c. */
static const struct vb_speed_info speeds[] = {
    [VB_SDR] = {"SDR", 2500, 1},     [VB_DDR] = {"DDR", 5000, 2},
    [VB_QDR] = {"QDR", 10000, 4},    [VB_FDR10] = {"FDR10", 10000, 8},
    [VB_FDR] = {"FDR", 14000, 16},   [VB_EDR] = {"EDR", 25000, 32},
    [VB_HDR] = {"HDR", 50000, 64},   [VB_NDR] = {"NDR", 100000, 128},
    [VB_XDR] = {"XDR", 200000, 256},
};

/* Sources: PCI ids from pci.ids and rdma-core's providers/mlx5/mlx5.c; ports and PCIe from NVIDIA's
 * ConnectX-5 to -8 and BlueField-3 (B3240) manuals, and the ConnectX-8 firmware notes 40.44.0208;
 * limits, here and in catalog.h, from public `ibv_devinfo -v` dumps of ConnectX-5 and -6.
 * Unconfirmed: the limits from ConnectX-7 on, the inline sizes, the device memory size, the
 * firmware series, and ConnectX-9's port layout, which third parties give as 800 Gb/s in all. */
/* clang-format off */
static const struct vb_adapter_model adapters[] = {
    /* name           title            PCI id  fw  PCIe   default        InfiniBand    Ethernet      max_qp   max_pd */
    {"connectx-5",    "ConnectX-5",    0x1017, 16, 3, 16, VB_INFINIBAND, {{VB_EDR, 4}, {VB_EDR, 4}}, 1 << 18, 1 << 24},
    {"connectx-6",    "ConnectX-6",    0x101b, 20, 4, 16, VB_INFINIBAND, {{VB_HDR, 4}, {VB_HDR, 4}}, 1 << 17, 1 << 23},
    {"connectx-6-dx", "ConnectX-6 Dx", 0x101d, 22, 4, 16, VB_ETHERNET,   {{VB_SDR, 0}, {VB_HDR, 4}}, 1 << 17, 1 << 23},
    {"connectx-7",    "ConnectX-7",    0x1021, 28, 5, 16, VB_INFINIBAND, {{VB_NDR, 4}, {VB_NDR, 4}}, 1 << 17, 1 << 23},
    {"connectx-8",    "ConnectX-8",    0x1023, 40, 6, 16, VB_INFINIBAND, {{VB_XDR, 4}, {VB_NDR, 4}}, 1 << 17, 1 << 23},
    {"connectx-9",    "ConnectX-9",    0x1025, 82, 6, 16, VB_INFINIBAND, {{VB_XDR, 4}, {VB_XDR, 4}}, 1 << 17, 1 << 23},
    {"bluefield-3",   "BlueField-3",   0xa2dc, 32, 5, 16, VB_INFINIBAND, {{VB_NDR, 4}, {VB_NDR, 4}}, 1 << 17, 1 << 23},
};
/* clang-format on */

/* Sources: device ids from pci.ids and mstflint; ports from NVIDIA's QM9700 and SN5000 manuals and
 * summaries of the Quantum-X800 data sheet. Spectrum-4's 800 Gb/s port is given as four lanes. */
static const struct vb_switch_model switches[] = {
    {"quantum-2", 0xd2f2, 64, VB_INFINIBAND, VB_NDR},
    {"quantum-x800", 0xd2f4, 144, VB_INFINIBAND, VB_XDR},
    {"spectrum-4", 0xcf80, 64, VB_ETHERNET, VB_XDR},
};

const struct vb_speed_info *vb_speed_info(enum vb_speed speed)
{
    return &speeds[speed];
}

uint32_t vb_link_rate_mbps(struct vb_link_rate rate)
{
    return speeds[rate.speed].nominal_lane_mbps * rate.lanes;
}

const struct vb_adapter_model *vb_adapter_model(size_t index)
{
    return index < VB_COUNT(adapters) ? &adapters[index] : NULL;
}

static const char *adapter_name(VB_UNUSED const void *choices, size_t index)
{
    return index < VB_COUNT(adapters) ? adapters[index].name : NULL;
}

bool vb_adapter_model_find(const char *name, size_t *index, struct vb_error *error)
{
    return vb_choose("adapter", name, adapter_name, NULL, index, error);
}

void vb_adapter_firmware(const struct vb_adapter_model *model, char text[VB_IDENTITY_MAX])
{
    /* Programs parse three numbers from the front. */
    snprintf(text, VB_IDENTITY_MAX, "%u.99.1000-Verbena", model->firmware_major);
}

void vb_adapter_board_id(const struct vb_adapter_model *model, char text[VB_IDENTITY_MAX])
{
    snprintf(text, VB_IDENTITY_MAX, "Verbena_MT%u", model->pci_device);
}

const struct vb_switch_model *vb_switch_model(size_t index)
{
    return index < VB_COUNT(switches) ? &switches[index] : NULL;
}

size_t vb_switch_model_for(enum vb_link_layer link_layer, enum vb_speed speed)
{
    size_t index = 0;
    while (index + 1 < VB_COUNT(switches) &&
           (switches[index].link_layer != link_layer || switches[index].fastest < speed)) {
        index++;
    }
    return index;
}
