/* [N] is NCCL's own figure, from src/graph/topo.h and tuning.cc at commit 5067397c. [C] is
 * calibrated, on the rows of bench/validation/measured.csv that it names; docs/validation.md lists
 * them. */
#include "sim/core/hardware.h"

#define G 1e9

/* nvlink_Bps [N]: 12 links of 20 GB/s, 18 of 20.6, and 18 of 40.1.
 * nvls_Bps: Hopper's is 85% [N] of eight channels of 40 GB/s, the fastest of NCCL's speeds that
 * fit in its NVLink. Blackwell's is [C], on NVL72.
 * gpudirect_share [C]: of the PCIe link, for data in a GPU's memory; on the largest all-reduces.
 * flops: 40% of the dense 16-bit peak, which is a choice; --tflops replaces it.
 * The limits of the protocols and channels are [N]. */
/* clang-format off */
static const struct vb_gpu_generation generations[] = {
    /*    NVLink   NVLS     GPUDirect flops   LL        LL, across        ring LL128            tree LL128             tree                  NVLS tree */
    {300, 240 * G, 0,       0.75,     125e12, 87.7 * G, {39 * G, 20 * G}, {20 * G, 20 * G},     {20 * G, 20 * G},      {23.6 * G, 17.8 * G}, {0, 0}},
    {450, 371 * G, 272 * G, 0.775,    396e12, 141 * G,  {39 * G, 20 * G}, {36.7 * G, 36.7 * G}, {36.7 * G, 29 * G},    {41.4 * G, 36 * G},   {57.7 * G, 45.5 * G}},
    {900, 722 * G, 478 * G, 0.775,    900e12, 282 * G,  {39 * G, 20 * G}, {40 * G, 40 * G},     {31.67 * G, 20 * G},   {42.8 * G, 24 * G},   {96 * G, 80 * G}},
};
/* clang-format on */

/* A PCIe packet of 256 bytes has about 32 of header, framing and acknowledgement. */
const double vb_host_memory_share = 256.0 / 288;
/* [C] What NCCL's sends and receives reach, of what its rings do; on the all-to-alls. */
const double vb_send_receive_share = 0.93;
/* [C] What a GPU passes from one stage of a tree to the next at a time; on the two-node and NVL72
 * all-reduces. It is also the size of NCCL's buffer. */
const uint64_t vb_slice_bytes = 4 << 20;
/* [C] From a doorbell to the wire, plus from the wire to memory; on the back-to-back latencies. */
const uint64_t vb_adapter_ps = 830 * VB_PS_PER_NS;
/* Chosen: the part of an adapter's latency that lies before its flow control. */
const uint64_t vb_adapter_port_ps = 100 * VB_PS_PER_NS;
/* [C] One thread posts a message this often; on perftest's smallest messages. */
const uint64_t vb_post_ps = 335 * VB_PS_PER_NS;
/* [N] The quickest step over NVLink. */
const uint64_t vb_nvlink_ps = 600 * VB_PS_PER_NS;
/* [N] A step over PCIe. */
const uint64_t vb_staging_ps = 5700 * VB_PS_PER_NS;

const struct vb_gpu_generation *vb_gpu_generation(size_t system)
{
    const struct vb_system_model *model = vb_system_model(system);
    size_t index = model == NULL ? 1 : 0;
    while (model != NULL && index + 1 < VB_COUNT(generations) &&
           generations[index].nvlink_GBps < model->nvlink_GBps) {
        index++;
    }
    return &generations[index];
}
