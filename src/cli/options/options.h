/* The command line. Every option is in one table, with its help text. */
#pragma once

#include "daemon/daemon.h"
#include "model/load.h"

#include <stdio.h>

enum vb_option {
    /* These shape a new fabric. */
    VB_OPTION_FABRIC,
    VB_OPTION_ADAPTER,
    VB_OPTION_LINK_LAYER,
    VB_OPTION_MEMORY,
    VB_OPTION_PATH,
    VB_OPTION_CC,
    VB_OPTION_PACED,
    VB_OPTION_TIME_SCALE,
    VB_OPTION_SM,
    VB_OPTION_ROUTING,
    VB_OPTION_LMC,
    VB_OPTION_PARTITIONS,
    VB_OPTION_SL2VL,
    VB_OPTION_SWEEP_DELAY,
    VB_OPTION_SCENARIO,
    VB_OPTION_DIRECT_VERBS,
    VB_OPTION_LIMIT,
    VB_OPTION_MEMLOCK,
    VB_OPTION_FAST_TIMERS,
    /* These hold for a command and all that it starts, or for every command on a new fabric. */
    VB_OPTION_EXPLAIN,
    VB_OPTION_SHARP,
    VB_OPTION_SANITIZE,
    VB_OPTION_SANITIZE_SEED,
    VB_OPTION_STRICT,
    VB_OPTION_INJECT,
    VB_OPTION_TRACE_VERBS,
    /* These do not. */
    VB_OPTION_NAME,
    VB_OPTION_HOST,
    VB_OPTION_HOSTS,
    VB_OPTION_SYSTEM,
    VB_OPTION_NODES,
    VB_OPTION_GPUS,
    VB_OPTION_SWITCH,
    VB_OPTION_OVERSUBSCRIPTION,
    VB_OPTION_MANAGEMENT,
    VB_OPTION_PRICES,
    VB_OPTION_CABLES,
    VB_OPTION_DIAGRAM,
    VB_OPTION_AGAINST,
    VB_OPTION_WORKLOAD,
    VB_OPTION_SIZE,
    VB_OPTION_LEVEL,
    VB_OPTION_KEY,
    VB_OPTION_VXLAN,
    VB_OPTION_UDP_PORT,
    VB_OPTION_FORMAT,
    VB_OPTION_OUTPUT,
    VB_OPTION_RATE,
    VB_OPTION_TIMES,
    VB_OPTION_DOWN_TIME,
    VB_OPTION_UP_TIME,
    VB_OPTION_LOSS,
    VB_OPTION_CORRUPT,
    VB_OPTION_DUPLICATE,
    VB_OPTION_REORDER,
    VB_OPTION_SEED,
    VB_OPTION_NO_WAIT,
    VB_OPTION_RECORD,
    VB_OPTION_WRITE,
    VB_OPTION_PORT,
    VB_OPTION_QP,
    VB_OPTION_PACKETS,
    VB_OPTION_LISTEN,
    VB_OPTION_INTERVAL,
    VB_OPTION_FRAMES,
    VB_OPTION_HTML,
    VB_OPTION_JSON,
    VB_OPTION_HELP,
    VB_OPTION_COUNT,
};

/* The options that a command takes, as a list with an end. --help is always among them. */
#define VB_TAKES(...) ((const enum vb_option[]){__VA_ARGS__, VB_OPTION_COUNT})

/* Options that go together, for those lists. */
#define VB_OPTIONS_FABRIC VB_OPTION_FABRIC, VB_OPTION_ADAPTER, VB_OPTION_LINK_LAYER
#define VB_OPTIONS_SHAPE                                                                  \
    VB_OPTIONS_FABRIC, VB_OPTION_MEMORY, VB_OPTION_PATH, VB_OPTION_CC, VB_OPTION_PACED,   \
        VB_OPTION_TIME_SCALE, VB_OPTION_SM, VB_OPTION_ROUTING, VB_OPTION_LMC,             \
        VB_OPTION_PARTITIONS, VB_OPTION_SL2VL, VB_OPTION_SWEEP_DELAY, VB_OPTION_SCENARIO, \
        VB_OPTION_DIRECT_VERBS, VB_OPTION_LIMIT, VB_OPTION_MEMLOCK, VB_OPTION_FAST_TIMERS
#define VB_OPTIONS_INHERITED                                                         \
    VB_OPTION_EXPLAIN, VB_OPTION_SHARP, VB_OPTION_SANITIZE, VB_OPTION_SANITIZE_SEED, \
        VB_OPTION_STRICT, VB_OPTION_INJECT, VB_OPTION_TRACE_VERBS
#define VB_OPTIONS_MACHINES VB_OPTION_HOSTS, VB_OPTION_KEY, VB_OPTION_VXLAN, VB_OPTION_UDP_PORT
#define VB_OPTIONS_FAULT VB_OPTION_NAME, VB_OPTION_NO_WAIT

#define VB_OPERANDS_MAX 4
#define VB_LIST_BYTES_MAX 1024

enum vb_operands {
    VB_OPERANDS_NONE,
    VB_OPERANDS_OWN,     /* The command reads all the words itself. */
    VB_OPERANDS_FABRIC,  /* At most one, which stands for --fabric. */
    VB_OPERANDS_WORDS,   /* At most two, anywhere among the options. */
    VB_OPERANDS_PHRASE,  /* The same, but up to VB_OPERANDS_MAX. */
    VB_OPERANDS_COMMAND, /* The first ends the options. */
    VB_OPERANDS_FOREIGN, /* The same, and so does another program's option, with one dash. */
};

struct vb_options {
    const char *value[VB_OPTION_COUNT];    /* NULL when not given; "" for a switch that was. */
    const char *operands[VB_OPERANDS_MAX]; /* NULL when not given. */
    char **command;                        /* Ends with NULL, and may be empty. */
    /* Where the values of a repeated list are joined. */
    char limits[VB_LIST_BYTES_MAX + 1];
    char injections[VB_LIST_BYTES_MAX + 1];
};

/* `words` ends with NULL. `taken` is from VB_TAKES(). */
bool vb_options_parse(struct vb_options *options, char **words, const enum vb_option *taken,
                      enum vb_operands operands, struct vb_error *error);
void vb_options_describe(FILE *stream, const enum vb_option *taken);

struct vb_graph_choice vb_options_fabric(const struct vb_options *options);

/* "--fabric" and so on. */
const char *vb_option_name(enum vb_option option);
bool vb_option_is_switch(enum vb_option option);

/* Writes a space, and `text` quoted so that a shell takes it as one word. */
void vb_print_shell_word(FILE *stream, const char *text);
