/* The command line. Every option is in one table, with its help text. */
#pragma once

#include "daemon/daemon.h"

#include <stdio.h>

enum vb_option {
    VB_OPTION_FABRIC,
    VB_OPTION_NAME,
    VB_OPTION_HOST,
    VB_OPTION_HOSTS,
    VB_OPTION_ADAPTER,
    VB_OPTION_LINK_LAYER,
    VB_OPTION_MEMORY,
    VB_OPTION_PATH,
    VB_OPTION_SM,
    VB_OPTION_JSON,
    VB_OPTION_HELP,
    VB_OPTION_COUNT,
};

#define VB_TAKES(option) (1U << (option))
/* The options that shape a new fabric. */
#define VB_TAKES_SHAPE                                                                           \
    (VB_TAKES(VB_OPTION_FABRIC) | VB_TAKES(VB_OPTION_ADAPTER) | VB_TAKES(VB_OPTION_LINK_LAYER) | \
     VB_TAKES(VB_OPTION_MEMORY) | VB_TAKES(VB_OPTION_PATH) | VB_TAKES(VB_OPTION_SM))

enum vb_operands {
    VB_OPERANDS_NONE,
    VB_OPERANDS_FABRIC,  /* At most one, which stands for --fabric. */
    VB_OPERANDS_COMMAND, /* The first ends the options. */
    VB_OPERANDS_FOREIGN, /* The same, and so does another program's option, with one dash. */
};

struct vb_options {
    const char *value[VB_OPTION_COUNT]; /* NULL when not given; "" for a switch that was. */
    char **command;                     /* Ends with NULL, and may be empty. */
};

/* `words` ends with NULL. `taken` is a set of VB_TAKES(). */
bool vb_options_parse(struct vb_options *options, char **words, unsigned taken,
                      enum vb_operands operands, struct vb_error *error);
void vb_options_describe(FILE *stream, unsigned taken);

/* Fills in all of the plan but its name and privacy. */
bool vb_options_plan(const struct vb_options *options, struct vb_fabric_plan *plan,
                     struct vb_error *error);
