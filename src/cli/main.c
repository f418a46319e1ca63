#include "base/text.h"
#include "cli/commands/commands.h"

#include <string.h>

struct command {
    const char *name;
    const char *usage;
    const char *summary;
    const enum vb_option *options;
    enum vb_operands operands;
    int (*run)(const struct vb_options *options);
};

static const struct command commands[] = {
    {"run", "[OPTION...] -- COMMAND...",
     "Run a command on a host, in a private fabric unless it joins one",
     VB_TAKES(VB_OPTIONS_SHAPE, VB_OPTIONS_INHERITED, VB_OPTION_NAME, VB_OPTION_HOST,
              VB_OPTION_HOSTS, VB_OPTION_RECORD, VB_OPTION_OUTPUT, VB_OPTION_JSON),
     VB_OPERANDS_COMMAND, vb_command_run},
    {"ssh", "[OPTION...] [SSH-OPTION...] HOST [COMMAND...]",
     "Stand in for ssh, so that a launcher such as mpirun can reach hosts",
     VB_TAKES(VB_OPTIONS_INHERITED, VB_OPTION_NAME), VB_OPERANDS_FOREIGN, vb_command_ssh},
    {"up", "[FABRIC] [OPTION...]", "Start a fabric that outlives commands",
     VB_TAKES(VB_OPTIONS_SHAPE, VB_OPTIONS_INHERITED, VB_OPTIONS_MACHINES, VB_OPTION_NAME),
     VB_OPERANDS_FABRIC, vb_command_up},
    {"down", "[OPTION...]", "Stop a fabric and remove all that it had", VB_TAKES(VB_OPTION_NAME),
     VB_OPERANDS_NONE, vb_command_down},
    {"status", "[OPTION...]", "Show a fabric's hosts, ports, faults and use",
     VB_TAKES(VB_OPTION_NAME, VB_OPTION_JSON), VB_OPERANDS_NONE, vb_command_status},
    {"sim", "", "Simulate a workload on a fabric", VB_TAKES(VB_OPTION_HELP), VB_OPERANDS_OWN,
     vb_command_sim},
    {"top", "[OPTION...]", "Show a fabric's busiest ports, as they change",
     VB_TAKES(VB_OPTION_NAME, VB_OPTION_INTERVAL, VB_OPTION_FRAMES), VB_OPERANDS_NONE,
     vb_command_top},
    {"ui", "[OPTION...]", "Serve a fabric's dashboard, and its metrics for Prometheus",
     VB_TAKES(VB_OPTION_NAME, VB_OPTION_LISTEN), VB_OPERANDS_NONE, vb_command_ui},
    {"export", "[FABRIC] [OPTION...]", "Write a fabric for another tool, or as a file to edit",
     VB_TAKES(VB_OPTIONS_FABRIC, VB_OPTION_FORMAT, VB_OPTION_OUTPUT), VB_OPERANDS_FABRIC,
     vb_command_export},
    {"plan", "--system SYSTEM --nodes N [OPTION...]",
     "Design a GPU cluster's fabric, with its parts and cabling",
     VB_TAKES(VB_OPTION_SYSTEM, VB_OPTION_NODES, VB_OPTION_GPUS, VB_OPTION_ADAPTER,
              VB_OPTION_LINK_LAYER, VB_OPTION_SWITCH, VB_OPTION_OVERSUBSCRIPTION,
              VB_OPTION_MANAGEMENT, VB_OPTION_PRICES, VB_OPTION_CABLES, VB_OPTION_DIAGRAM,
              VB_OPTION_OUTPUT, VB_OPTION_HTML, VB_OPTION_JSON),
     VB_OPERANDS_NONE, vb_command_plan},
    {"check", "[FABRIC] [OPTION...]",
     "Find faults and their cost in a design, a survey of a real fabric, or a running one",
     VB_TAKES(VB_OPTIONS_FABRIC, VB_OPTION_NAME, VB_OPTION_AGAINST, VB_OPTION_ROUTING,
              VB_OPTION_HTML, VB_OPTION_JSON),
     VB_OPERANDS_FABRIC, vb_command_check},
    {"compare", "A B [OPTION...]", "Put two designs side by side, on the same workloads",
     VB_TAKES(VB_OPTION_WORKLOAD, VB_OPTION_SIZE, VB_OPTION_LEVEL, VB_OPTION_PRICES, VB_OPTION_HTML,
              VB_OPTION_JSON),
     VB_OPERANDS_WORDS, vb_command_compare},
    {"link", "down|up|degrade|drop|flap PORT [OPTION...]",
     "Pull, mend, slow down, impair or flap the cable of a port, such as node1/mlx5_0 or leaf1/7",
     VB_TAKES(VB_OPTIONS_FAULT, VB_OPTION_RATE, VB_OPTION_TIMES, VB_OPTION_DOWN_TIME,
              VB_OPTION_UP_TIME, VB_OPTION_LOSS, VB_OPTION_CORRUPT, VB_OPTION_DUPLICATE,
              VB_OPTION_REORDER, VB_OPTION_SEED),
     VB_OPERANDS_WORDS, vb_command_link},
    {"switch", "down|up NAME [OPTION...]", "Turn a switch or a router off or on",
     VB_TAKES(VB_OPTIONS_FAULT), VB_OPERANDS_WORDS, vb_command_switch},
    {"capture", "-w FILE [OPTION...] [-- COMMAND...]",
     "Write packets as pcap: of a running fabric, or while a command runs as with `run`",
     VB_TAKES(VB_OPTIONS_SHAPE, VB_OPTIONS_INHERITED, VB_OPTION_NAME, VB_OPTION_HOST,
              VB_OPTION_HOSTS, VB_OPTION_WRITE, VB_OPTION_PORT, VB_OPTION_QP, VB_OPTION_PACKETS),
     VB_OPERANDS_COMMAND, vb_command_capture},
    {"scenario", "FILE [OPTION...]", "Play a file of timed faults on a running fabric",
     VB_TAKES(VB_OPTIONS_FAULT), VB_OPERANDS_WORDS, vb_command_scenario},
    {"device", "query|set|reset [HOST/DEVICE] [SETTING=VALUE...] [OPTION...]",
     "Show a card's firmware, link and configuration, change LINK_TYPE_P1, or reset the card",
     VB_TAKES(VB_OPTION_NAME, VB_OPTION_JSON), VB_OPERANDS_PHRASE, vb_command_device},
    {"cdi", "[OPTION...]", "Write a Container Device Interface file for a fabric's adapters",
     VB_TAKES(VB_OPTION_NAME, VB_OPTION_HOST, VB_OPTION_OUTPUT), VB_OPERANDS_NONE, vb_command_cdi},
    {"doctor", "[OPTION...]", "Find what this machine allows, and what to change",
     VB_TAKES(VB_OPTION_JSON), VB_OPERANDS_NONE, vb_command_doctor},
};

static const char *command_name(VB_UNUSED const void *choices, size_t index)
{
    return index < VB_COUNT(commands) ? commands[index].name : NULL;
}

static void print_overview(FILE *stream)
{
    fprintf(stream, "Verbena: an InfiniBand and ConnectX fabric in software.\n\n"
                    "usage: verbena COMMAND [OPTION...]\n\n");
    for (size_t i = 0; i < VB_COUNT(commands); i++) {
        fprintf(stream, "  %-8s %s\n", commands[i].name, commands[i].summary);
    }
    fprintf(stream, "\n`verbena COMMAND --help` lists a command's options.\n");
}

static int dispatch(char **words)
{
    if (words[0] == NULL) {
        print_overview(stderr);
        return VB_EXIT_USAGE;
    }
    if (strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0 ||
        strcmp(words[0], "help") == 0) {
        print_overview(stdout);
        return VB_EXIT_OK;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("verbena %s\n", VB_VERSION);
        return VB_EXIT_OK;
    }

    struct vb_error error;
    size_t index = 0;
    if (!vb_choose("command", words[0], command_name, NULL, &index, &error)) {
        return vb_error_report(&error);
    }
    const struct command *command = &commands[index];
    struct vb_options options;
    if (!vb_options_parse(&options, words + 1, command->options, command->operands, &error)) {
        return vb_error_report(&error);
    }
    if (options.value[VB_OPTION_HELP] != NULL) {
        printf("usage: verbena %s %s\n\n%s.\n\n", command->name, command->usage, command->summary);
        vb_options_describe(stdout, command->options);
        return VB_EXIT_OK;
    }
    return command->run(&options);
}

int main(int argc, char **argv)
{
    const int status = dispatch(argv + (argc > 0));
    struct vb_error error;
    if (fflush(stdout) != 0) {
        vb_fail_errno(&error, "cannot write the output");
        return vb_error_report(&error);
    }
    return status;
}
