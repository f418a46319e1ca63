/* What rdma-core has added to libibumad since the oldest header that we build with. The names are
 * ours, because a newer header declares the real ones with its own type. */
#pragma once

#include <infiniband/umad.h>

struct vb_umad_pair {
    char smi_name[UMAD_CA_NAME_LEN];
    uint32_t smi_port;
    char gsi_name[UMAD_CA_NAME_LEN];
    uint32_t gsi_port;
};

int vb_umad_open_smi_port(const char *name, int port) __asm__("umad_open_smi_port");
int vb_umad_get_pairs(struct vb_umad_pair pairs[], size_t most) __asm__("umad_get_smi_gsi_pairs");
int vb_umad_get_pair(const char *name, uint8_t port, struct vb_umad_pair *pair,
                     unsigned needs_smi) __asm__("umad_get_smi_gsi_pair_by_ca_name");
