/* The adapters that the plugin offers. Its two halves number them alike, as NCCL requires. */
#pragma once

#include "live/fabric/state.h"
#include "sharp/nccl/interface.h"

#include <infiniband/verbs.h>

struct vb_nccl_device {
    char name[VB_NODE_NAME_MAX];
    uint64_t guid;
    int speed_mbps;
    unsigned users; /* Of the domain, which is there only while it has some. */
    struct ibv_pd *domain;
};

extern nccl_logger *vb_nccl_log;
#define VB_NCCL_SAY(level, ...)                                          \
    vb_nccl_log(level, NCCL_ABOUT_INIT_AND_NET, __FILE_NAME__, __LINE__, \
                "NET/Verbena : " __VA_ARGS__)

/* Fails when no adapter can use SHARP, so that NCCL takes its own InfiniBand transport. */
enum nccl_result vb_nccl_init(nccl_logger *log);
enum nccl_result vb_nccl_finalize(void *context);
enum nccl_result vb_nccl_count_devices(int *count);
enum nccl_result vb_nccl_describe(int index, struct nccl_properties *properties);

/* NULL, and a warning, when there is none of that number. */
struct vb_nccl_device *vb_nccl_device(int index);

/* NULL and errno on failure. */
struct ibv_pd *vb_nccl_hold_domain(struct vb_nccl_device *device);
void vb_nccl_release_domain(struct vb_nccl_device *device);
