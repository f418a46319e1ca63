/* The arguments and results of verbs, as text for the trace. Long lists are cut short. */
#pragma once

#include "base/compiler.h"

#include <infiniband/verbs.h>

struct vb_line {
    char text[1400];
};

struct vb_line vb_show(const char *format, ...) VB_PRINTF(1, 2);
void vb_line_add(struct vb_line *line, const char *format, ...) VB_PRINTF(2, 3);

/* Results. The last two take the cause of a failure from errno. */
struct vb_line vb_show_code(int error);
struct vb_line vb_show_number(int number);
struct vb_line vb_show_object(const void *object);

struct vb_line vb_show_access(unsigned access);
struct vb_line vb_show_gid(const union ibv_gid *gid);
struct vb_line vb_show_path(const struct ibv_ah_attr *path);
struct vb_line vb_show_capacity(const struct ibv_qp_cap *cap);
struct vb_line vb_show_qp_attributes(const struct ibv_qp_attr *attr, unsigned mask);

struct vb_line vb_show_buffers(const struct ibv_sge *sges, int count);
/* Each shows a chain. */
struct vb_line vb_show_sends(const struct ibv_send_wr *request, enum ibv_qp_type type);
struct vb_line vb_show_receives(const struct ibv_recv_wr *request);
struct vb_line vb_show_completions(const struct ibv_wc *completions, int count);
