/* Trials of what a machine, or a container, lets Verbena do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum vb_verdict {
    VB_VERDICT_OK,
    VB_VERDICT_LIMITED, /* Fabrics run, but something is slower or absent. */
    VB_VERDICT_FAILED,
};

struct vb_diagnosis {
    enum vb_verdict verdict;
    char found[800];
    const char *advice; /* What to change, or NULL. */
};

enum vb_probe {
    VB_PROBE_LIBRARIES,
    VB_PROBE_PROC,
    VB_PROBE_RUNTIME_FOLDER,
    VB_PROBE_MEMFD,
    VB_PROBE_ADDRESS_SPACE,
    VB_PROBE_ROBUST_FUTEX,
    VB_PROBE_SECCOMP,
    VB_PROBE_YAMA,
    VB_PROBE_PROCESS_VM,
    VB_PROBE_PROC_MEM,
    VB_PROBE_RSEQ,
    VB_PROBE_LOOPBACK,
    VB_PROBE_OPEN_FILES,
    VB_PROBE_LOCKED_MEMORY,
    VB_PROBE_CRC,
    VB_PROBE_DASHBOARD,
    VB_PROBE_CAPTURE,
    VB_PROBE_ENCRYPTION,
    VB_PROBE_CUDA,
    VB_PROBE_COUNT,
};

const char *vb_probe_name(enum vb_probe probe);
/* Runs in a process of its own, so a filter that kills on a system call is a finding too. */
struct vb_diagnosis vb_probe_run(enum vb_probe probe);
