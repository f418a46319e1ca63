/* The figures that the simulator adds to the catalog. hardware.c gives the source of each, and
 * marks those that are calibrated. Rates are bytes a second, one way. */
#pragma once

#include "model/catalog.h"

#define VB_PS_PER_NS UINT64_C(1000)
#define VB_PS_PER_US UINT64_C(1000000)
#define VB_PS_PER_S 1e12

#define VB_INFINIBAND_LANES 4 /* A port's buffer is divided among this many. */
#define VB_ADAPTER_BUFFER_BYTES (512 << 10)
/* A receiver hands credits back once it owes this share of its buffer. */
#define VB_CREDIT_BATCHES 16

/* What NCCL's kernels can move on one channel, with two NVLink domains and with more. */
struct vb_channel_limit {
    double two_Bps;
    double more_Bps;
};

struct vb_gpu_generation {
    uint16_t nvlink_GBps; /* As in the catalog, which tells the generations apart. */
    double nvlink_Bps;    /* What is left for data. */
    double nvls_Bps;      /* An all-reduce in the NVLink switches; 0 if they cannot. */
    double gpudirect_share;
    double flops;  /* Sustained in training. */
    double ll_Bps; /* All channels together, within one domain. */
    struct vb_channel_limit ll, ring_ll128, tree_ll128, tree, nvls_tree;
};

/* Hosts that are no system count as the middle generation, without NVLink. */
const struct vb_gpu_generation *vb_gpu_generation(size_t system);

extern const double vb_host_memory_share;
extern const double vb_send_receive_share;
extern const uint64_t vb_slice_bytes;
extern const uint64_t vb_adapter_ps;
extern const uint64_t vb_adapter_port_ps;
extern const uint64_t vb_post_ps;
extern const uint64_t vb_staging_ps;
extern const uint64_t vb_nvlink_ps;
