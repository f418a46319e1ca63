/* Version 11 of NCCL's interface for network plugins, which came with NCCL 2.28. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NCCL_HANDLE_BYTES 128
#define NCCL_MAX_REQUESTS 32
#define NCCL_HOST_MEMORY 1

enum nccl_result {
    NCCL_SUCCESS = 0,
    NCCL_SYSTEM_ERROR = 2,
    NCCL_INVALID_ARGUMENT = 4,
    NCCL_REMOTE_ERROR = 6,
};

enum nccl_type {
    NCCL_INT8,
    NCCL_UINT8,
    NCCL_INT32,
    NCCL_UINT32,
    NCCL_INT64,
    NCCL_UINT64,
    NCCL_FP16,
    NCCL_FP32,
    NCCL_FP64,
    NCCL_BF16,
};

enum nccl_op {
    NCCL_SUM = 0,
    NCCL_MAX = 2,
    NCCL_MIN = 3,
};

enum nccl_log_level {
    NCCL_LOG_WARN = 2,
    NCCL_LOG_INFO = 3,
};

#define NCCL_ABOUT_INIT_AND_NET 0x11UL

typedef void nccl_logger(enum nccl_log_level level, unsigned long subjects, const char *file,
                         int line, const char *format, ...);

struct nccl_properties {
    char *name;
    char *pci_path;
    uint64_t guid;
    int memory_kinds;
    int registration_is_global;
    int forces_flush;
    int speed_mbps;
    int port;
    float latency_us;
    int max_connections;
    int max_grouped_receives;
    int offload_type;
    int offload_version;
    int merged_count;
    int merged_devices[4];
    size_t max_message_bytes;
    size_t max_collective_bytes;
    int max_multi_request;
};

/* NCCL does without the calls that are declared as `void *`, when they are NULL. */
struct nccl_net {
    const char *name;
    enum nccl_result (*init)(void **context, uint64_t id, void *settings, nccl_logger *log,
                             void *profiler);
    enum nccl_result (*devices)(int *count);
    enum nccl_result (*properties)(int device, struct nccl_properties *properties);
    enum nccl_result (*listen)(void *context, int device, void *handle, void **listener);
    /* These two never block: they give NULL, and are called again. */
    enum nccl_result (*connect)(void *context, int device, void *handle, void **sender,
                                void **offload);
    enum nccl_result (*accept)(void *listener, void **receiver, void **offload);
    enum nccl_result (*register_memory)(void *end, void *data, size_t bytes, int kind,
                                        void **region);
    void *register_dma_buf;
    enum nccl_result (*deregister_memory)(void *end, void *region);
    /* These two give a NULL request when they must be called again. */
    enum nccl_result (*send)(void *sender, void *data, size_t bytes, int tag, void *region,
                             void *profile, void **request);
    enum nccl_result (*receive)(void *receiver, int count, void **data, size_t *bytes, int *tags,
                                void **regions, void **profiles, void **request);
    void *flush; /* Only for GPU memory. */
    enum nccl_result (*test)(void *request, int *is_done, int *bytes);
    enum nccl_result (*close_sender)(void *sender);
    enum nccl_result (*close_receiver)(void *receiver);
    enum nccl_result (*close_listener)(void *listener);
    void *device_region;
    void *receive_consumed;
    void *merge_devices;
    enum nccl_result (*finalize)(void *context);
    void *set_attributes;
};

struct nccl_collnet {
    const char *name;
    enum nccl_result (*init)(void **context, uint64_t id, nccl_logger *log);
    enum nccl_result (*devices)(int *count);
    enum nccl_result (*properties)(int device, struct nccl_properties *properties);
    enum nccl_result (*listen)(void *context, int device, void *handle, void **listener);
    enum nccl_result (*connect)(void *handles[], int size, int rank, void *listener, void **group);
    enum nccl_result (*supports)(enum nccl_type type, enum nccl_op op, int *is_supported);
    enum nccl_result (*register_memory)(void *group, void *data, size_t bytes, int kind,
                                        void **region);
    void *register_dma_buf;
    enum nccl_result (*deregister_memory)(void *group, void *region);
    enum nccl_result (*all_reduce)(void *group, void *input, void *output, size_t count,
                                   enum nccl_type type, enum nccl_op op, void *input_region,
                                   void *output_region, void **request);
    void *all_gather;
    void *reduce_scatter;
    void *flush; /* Only for GPU memory. */
    enum nccl_result (*test)(void *request, int *is_done, int *bytes);
    enum nccl_result (*close_group)(void *group);
    enum nccl_result (*close_listener)(void *listener);
    void *merge_devices;
    enum nccl_result (*finalize)(void *context);
};
