#include "model/catalog.h"

#include "model/words.h"

#include <stdio.h>

const char *const vb_link_layer_names[] = {"infiniband", "ethernet", NULL};

/* Sources: rdma-core (ibv_query_port(3), devinfo.c) and Linux's drivers/infiniband/core/sysfs.c. */
static const struct vb_speed_info speeds[] = {
    /* 8b/10b */
    [VB_SDR] = {"SDR", 2500, 1, 2000000000},
    [VB_DDR] = {"DDR", 5000, 2, 4000000000},
    [VB_QDR] = {"QDR", 10000, 4, 8000000000},
    /* 64b/66b, on lanes of 10.3125, 14.0625 and 25.78125 Gb/s */
    [VB_FDR10] = {"FDR10", 10000, 8, 10000000000},
    [VB_FDR] = {"FDR", 14000, 16, 14062500000 * 64 / 66},
    [VB_EDR] = {"EDR", 25000, 32, 25000000000},
    /* PAM4 with error correction: 16/17 of 53.125, 106.25 and 212.5 Gb/s */
    [VB_HDR] = {"HDR", 50000, 64, 50000000000},
    [VB_NDR] = {"NDR", 100000, 128, 100000000000},
    [VB_XDR] = {"XDR", 200000, 256, 200000000000},
};

/* Sources: PCI ids from pci.ids and rdma-core's providers/mlx5/mlx5.c; ports and PCIe from NVIDIA's
 * ConnectX-5 to -8 and BlueField-3 (B3240) manuals, and the ConnectX-8 firmware notes 40.44.0208;
 * limits, here and in catalog.h, from public `ibv_devinfo -v` dumps of ConnectX-5 and -6.
 * Unconfirmed: the limits from ConnectX-7 on, the inline sizes, the device memory size, the
 * firmware series, and ConnectX-9's port layout, which third parties give as 800 Gb/s in all. */
/* clang-format off */
static const struct vb_adapter_model adapters[] = {
    /* name           title            PCI id  fw  PCIe   default        InfiniBand    Ethernet      max_qp   max_pd   selective */
    {"connectx-5",    "ConnectX-5",    0x1017, 16, 3, 16, VB_INFINIBAND, {{VB_EDR, 4}, {VB_EDR, 4}}, 1 << 18, 1 << 24, false},
    {"connectx-6",    "ConnectX-6",    0x101b, 20, 4, 16, VB_INFINIBAND, {{VB_HDR, 4}, {VB_HDR, 4}}, 1 << 17, 1 << 23, false},
    {"connectx-6-dx", "ConnectX-6 Dx", 0x101d, 22, 4, 16, VB_ETHERNET,   {{VB_SDR, 0}, {VB_HDR, 4}}, 1 << 17, 1 << 23, false},
    {"connectx-7",    "ConnectX-7",    0x1021, 28, 5, 16, VB_INFINIBAND, {{VB_NDR, 4}, {VB_NDR, 4}}, 1 << 17, 1 << 23, false},
    {"connectx-8",    "ConnectX-8",    0x1023, 40, 6, 16, VB_INFINIBAND, {{VB_XDR, 4}, {VB_NDR, 4}}, 1 << 17, 1 << 23, true},
    {"connectx-9",    "ConnectX-9",    0x1025, 82, 6, 16, VB_INFINIBAND, {{VB_XDR, 4}, {VB_XDR, 4}}, 1 << 17, 1 << 23, true},
    {"bluefield-3",   "BlueField-3",   0xa2dc, 32, 5, 16, VB_INFINIBAND, {{VB_NDR, 4}, {VB_NDR, 4}}, 1 << 17, 1 << 23, false},
};
/* clang-format on */

/* Sources: device ids from pci.ids and mstflint; ports from NVIDIA's QM9700 and SN5000 manuals and
 * summaries of the QM8790 brief and the Quantum-X800 data sheet; trees from the SHARP 3.13 release
 * notes. Unconfirmed: every latency but Quantum's, the X800's trees, and the buffers, which are
 * 2048 credits on each of four lanes for InfiniBand and 160 MiB in all for Spectrum-4. */
/* clang-format off */
static const struct vb_switch_model switches[] = {
    /* name          id      ports               speed   lanes SHARP   ns   buffer */
    {"quantum-2",    0xd2f2, 64,  VB_INFINIBAND, VB_NDR, 4,    3, 511, 240, 512 << 10},
    {"quantum-x800", 0xd2f4, 144, VB_INFINIBAND, VB_XDR, 4,    4, 511, 100, 512 << 10},
    {"quantum",      0xd2f0, 40,  VB_INFINIBAND, VB_HDR, 4,    2, 63,  130, 512 << 10},
    {"spectrum-4",   0xcf80, 64,  VB_ETHERNET,   VB_NDR, 8,    0, 0,   600, 2560 << 10},
};

/* Sources: NVIDIA's DGX H100, B200 and GB200 user guides and its SuperPOD and HGX reference
 * architectures; third parties for DGX B300 and GB200's units. Unconfirmed: the rows for A100, H200
 * and HGX H100, and all device numbers but those of DGX H100. Other makers' servers are taken to
 * follow the HGX reference for their baseboard, which third parties report. */
#define IN_ORDER {0, 1, 2, 3, 4, 5, 6, 7}
#define DGX_ORDER {0, 3, 4, 5, 6, 9, 10, 11}
#define HGX_HOPPER "connectx-7", "quantum-2",    "bluefield-3", 2, 8, 5, 1,  450, 0, 0, IN_ORDER
#define HGX_B200   "connectx-7", "quantum-2",    "bluefield-3", 2, 8, 5, 1,  900, 0, 0, IN_ORDER
#define HGX_B300   "connectx-8", "quantum-x800", "bluefield-3", 2, 8, 6, 1,  900, 0, 0, IN_ORDER
static const struct vb_system_model systems[] = {
    /* name         adapter       switch          storage           GPUs PCIe NVLink pod */
    {"dgx-a100",    "connectx-6", "quantum",      "connectx-6",  2, 8, 4, 1,  300, 0, 0, IN_ORDER},
    {"dgx-h100",    "connectx-7", "quantum-2",    "connectx-7",  2, 8, 5, 1,  450, 0, 0, DGX_ORDER},
    {"dgx-h200",    "connectx-7", "quantum-2",    "connectx-7",  2, 8, 5, 1,  450, 0, 0, DGX_ORDER},
    {"dgx-b200",    "connectx-7", "quantum-2",    "bluefield-3", 2, 8, 5, 1,  900, 0, 0, IN_ORDER},
    {"dgx-b300",    "connectx-8", "quantum-x800", "bluefield-3", 2, 8, 6, 1,  900, 0, 0, IN_ORDER},
    {"hgx-h100",    HGX_HOPPER},
    {"hgx-b200",    HGX_B200},
    {"hgx-b300",    HGX_B300},
    {"gb200-nvl72", "connectx-7", "quantum-2",    "bluefield-3", 2, 4, 5, 18, 900, 8, 6, IN_ORDER},
    {"hgx-h200",                  HGX_HOPPER},
    {"dell-xe9780-b200",          HGX_B200},
    {"dell-xe9780-b300",          HGX_B300},
    {"gigabyte-g894-ad1-aax5",    HGX_B200},
    {"hpe-xd685-h200",            HGX_HOPPER},
    {"hpe-xd685-b300",            HGX_B300},
    {"lenovo-sr680a-v3-h200",     HGX_HOPPER},
    {"lenovo-sr680a-v3-b200",     HGX_B200},
    {"supermicro-sys-a22ga-nbrt", HGX_B200},
};
/* clang-format on */

const struct vb_speed_info *vb_speed_info(enum vb_speed speed)
{
    return &speeds[speed];
}

uint32_t vb_link_rate_mbps(struct vb_link_rate rate)
{
    return speeds[rate.speed].nominal_lane_mbps * rate.lanes;
}

uint64_t vb_link_data_bps(struct vb_link_rate rate)
{
    return speeds[rate.speed].data_lane_bps * rate.lanes;
}

uint64_t vb_pcie_bps(unsigned generation, unsigned lanes)
{
    /* Generation 3 makes 8 GT/s with 128b/130b; 6 has 242 useful bytes in a flit of 256. */
    const uint64_t raw = (UINT64_C(1000000000) << generation) * lanes;
    return generation < 6 ? raw * 128 / 130 : raw * 242 / 256;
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
    return vb_pick("adapter", name, adapter_name, NULL, index, error);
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

static const char *switch_name(VB_UNUSED const void *choices, size_t index)
{
    return index < VB_COUNT(switches) ? switches[index].name : NULL;
}

bool vb_switch_model_find(const char *name, size_t *index, struct vb_error *error)
{
    return vb_pick("switch model", name, switch_name, NULL, index, error);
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

const struct vb_system_model *vb_system_model(size_t index)
{
    return index < VB_COUNT(systems) ? &systems[index] : NULL;
}

static const char *system_name(VB_UNUSED const void *choices, size_t index)
{
    return index < VB_COUNT(systems) ? systems[index].name : NULL;
}

bool vb_system_model_find(const char *name, size_t *index, struct vb_error *error)
{
    return vb_pick("system", name, system_name, NULL, index, error);
}
