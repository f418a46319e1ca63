#include "sim/sim.h"

const char *const vb_workload_names[] = {
    "none",       "permutation",    "incast",    "stream",     "random",   "flows",
    "goal",       "storage",        "kv-cache",  "replay",     "training", "all-reduce",
    "all-gather", "reduce-scatter", "broadcast", "all-to-all", NULL};
const char *const vb_algorithm_names[] = {"auto",  "ring",     "tree", "nvls",
                                          "sharp", "pairwise", NULL};
const char *const vb_protocol_names[] = {"auto", "ll", "ll128", "simple", NULL};
const char *const vb_level_names[] = {"packet", "flow", NULL};
const char *const vb_sim_routing_names[] = {"auto", "static", "ecmp", "adaptive", "spray", NULL};
const char *const vb_flow_control_names[] = {"auto", "credits", "pfc", "lossy", "trim", NULL};
const char *const vb_loss_recovery_names[] = {"auto", "go-back-n", "selective", NULL};
const char *const vb_job_placement_names[] = {"packed", "scattered", NULL};
const char *const vb_host_model_names[] = {"gpudirect", "staged", "ideal", NULL};
const char *const vb_sim_count_names[] = {"data_packets",
                                          "bytes_sent",
                                          "bytes_delivered",
                                          "adapter_bytes",
                                          "drops",
                                          "trims",
                                          "resent_packets",
                                          "timeouts",
                                          "acks",
                                          "naks",
                                          "marks",
                                          "cnps",
                                          "pauses",
                                          "paused_ports",
                                          "peak_queue_bytes",
                                          NULL};
