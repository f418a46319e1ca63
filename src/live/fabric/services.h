/* Where rdma_cm's services are found. Each host's port space is a sparse file in the fabric's
 * folder, with a cell for every port and family. To bind is to lock cells, so a killed process
 * leaves nothing bound. A listener also has a Unix socket beside the file. */
#pragma once

#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>

/* The daemon's socket for handshakes that travel as management datagrams. */
#define VB_CM_AGENT_SOCKET "connections"
#define VB_CM_NAME_SIZE 48

/* A host has one address of each kind. An IPv4-mapped address counts as IPv4. */
enum vb_cm_family {
    VB_CM_IPV4,
    VB_CM_IPV6,
    VB_CM_GID,
    VB_CM_ALL_FAMILIES,
};

static inline enum vb_cm_family vb_cm_family_of(int domain)
{
    return domain == AF_INET ? VB_CM_IPV4 : domain == AF_INET6 ? VB_CM_IPV6 : VB_CM_GID;
}

struct vb_cm_service {
    uint32_t host;
    enum rdma_port_space space;
    uint16_t port;
    enum vb_cm_family family;
};

struct flock vb_cm_service_cells(struct vb_cm_service service);
/* Gives -1 and errno on failure. */
int vb_cm_service_open_table(const char *folder, uint32_t host, enum rdma_port_space space);
/* Servers may announce a port before they listen on it. On hardware a client is too slow to fall
 * into that gap, so here one that has found no listener since `since_ns` may have to try again. */
bool vb_cm_service_may_yet_listen(const char *folder, struct vb_cm_service service,
                                  enum ibv_qp_type type, uint64_t since_ns);

/* Of the socket that serves queue pairs of this type. */
void vb_cm_service_name(char name[VB_CM_NAME_SIZE], struct vb_cm_service service,
                        enum ibv_qp_type type);
/* Gives 0 and a non-blocking socket; or ECONNREFUSED when nobody listens, EAGAIN when the listener
 * is swamped, or another errno value. It never blocks, for the listener may be the caller. */
int vb_cm_service_connect(const char *folder, struct vb_cm_service service, enum ibv_qp_type type,
                          int *connection);
