/* What the two formats of a file of flows share. */
#pragma once

#include "model/files/source.h"
#include "sim/workloads/workloads.h"

/* From a place in the job to the cluster's rank. */
bool vb_read_rank(const struct vb_job *job, const char *text, uint32_t *rank);
bool vb_read_htsim_matrix(struct vb_job *job, struct vb_source *source);
