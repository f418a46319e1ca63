/* Paths to other hosts, by the switches' tables and the ports' P_Keys as they stand. */
#pragma once

#include "compat/rdmacm/address.h"

/* Whether packets pass both ways, and the partition lets the two hosts talk. */
bool vb_cm_can_reach(uint32_t host);
/* Whether a handshake with the host must travel as management datagrams, as its data would. */
bool vb_cm_needs_packets(uint32_t host);

struct ibv_sa_path_rec vb_cm_path_to(uint32_t host, enum vb_cm_family family, uint8_t tos);
/* The path back to the host that sent a request along `path`. */
struct ibv_sa_path_rec vb_cm_path_back(const struct ibv_sa_path_rec *path);
struct ibv_ah_attr vb_cm_path_vector(const struct ibv_sa_path_rec *path);

/* The flags of the one path that a connection uses. */
#define VB_CM_PRIMARY_PATH (IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL)
struct ibv_path_data vb_cm_path_pack(const struct ibv_sa_path_rec *path);
