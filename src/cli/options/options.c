#include "cli/options/options.h"

#include "base/text.h"
#include "cli/options/words.h"

#include <string.h>

static const struct {
    const char *name;
    const char *argument; /* NULL for a switch. */
    const char *help;
} table[VB_OPTION_COUNT] = {
    [VB_OPTION_FABRIC] = {"--fabric", "FABRIC",
                          "a file, or pair (default), star:N, fat-tree:K, dgx-h100:N ..."},
    [VB_OPTION_NAME] = {"--name", "NAME", "the name of a fabric that outlives commands"},
    [VB_OPTION_HOST] = {"--host", "HOST", "the host to run on (default: the first)"},
    [VB_OPTION_HOSTS] = {"--hosts", "LIST",
                         "as in node[1-4]: hosts to run on, or to bring up on this machine"},
    [VB_OPTION_KEY] = {"--key", "FILE",
                       "encrypt the traffic between machines with this shared key"},
    [VB_OPTION_VXLAN] = {"--vxlan", "VNI", "frame the traffic between machines as VXLAN"},
    [VB_OPTION_UDP_PORT] = {"--udp-port", "N", "between machines (default: 4791; 4789 for VXLAN)"},
    [VB_OPTION_ADAPTER] = {"--adapter", "MODEL",
                           "connectx-5, -6, -6-dx, -7 (default), -8, -9 or bluefield-3"},
    [VB_OPTION_LINK_LAYER] = {"--link-layer", "LAYER", "infiniband or ethernet"},
    [VB_OPTION_MEMORY] = {"--memory", "MODE", "auto (default), or copy for system calls only"},
    [VB_OPTION_PATH] = {"--path", "PATH", "direct (default), or packet for real packets"},
    [VB_OPTION_CC] = {"--cc", "NAME",
                      "congestion control: none, dcqcn, swift, nscc, ib or ./plugin.so"},
    [VB_OPTION_SM] = {"--sm", "MANAGER", "builtin (default), or none to run your own"},
    [VB_OPTION_PACED] = {"--paced", NULL, "keep to the links' rates and the cables' delay"},
    [VB_OPTION_TIME_SCALE] = {"--time-scale", "N", "pace links N times slower than real ones"},
    [VB_OPTION_ROUTING] = {"--routing", "ENGINE", "fat-tree (default), up-down or min-hop"},
    [VB_OPTION_LMC] = {"--lmc", "N", "give each adapter 2^N LIDs; N is from 0 to 7"},
    [VB_OPTION_SL2VL] = {"--sl2vl", "LIST", "the lanes of service levels 0 to 15; lane 15 drops"},
    [VB_OPTION_SWEEP_DELAY] = {"--sweep-delay", "TIME",
                               "from a fault to the new routes (default: 10ms)"},
    [VB_OPTION_SYSTEM] = {"--system", "SYSTEM", "dgx-h100, hgx-b200, dgx-b300, gb200-nvl72 ..."},
    [VB_OPTION_NODES] = {"--nodes", "N", "how many nodes"},
    [VB_OPTION_GPUS] = {"--gpus", "N", "how many GPUs, in place of --nodes"},
    [VB_OPTION_SWITCH] = {"--switch", "MODEL", "quantum, quantum-2, quantum-x800 or spectrum-4"},
    [VB_OPTION_OVERSUBSCRIPTION] = {"--oversubscription", "R",
                                    "a leaf's ports down for each one up, as 2 or 3:1"},
    [VB_OPTION_MANAGEMENT] = {"--management", "N", "cables for management servers, two to each"},
    [VB_OPTION_PRICES] = {"--prices", "FILE", "your price list, for cost and power"},
    [VB_OPTION_CABLES] = {"--cables", "FILE", "write the cabling list, as CSV"},
    [VB_OPTION_DIAGRAM] = {"--diagram", "FILE", "write a diagram, as SVG"},
    [VB_OPTION_AGAINST] = {"--against", "PLAN", "also find what differs from this fabric"},
    [VB_OPTION_WORKLOAD] = {"--workload", "LIST",
                            "collectives, permutation or incast, with commas"},
    [VB_OPTION_SIZE] = {"--size", "SIZE", "of each collective or transfer (default: 1GiB)"},
    [VB_OPTION_LEVEL] = {"--level", "LEVEL", "flow (default) or packet"},
    [VB_OPTION_FORMAT] = {"--format", "FORMAT",
                          "yaml (default), ibnetdiscover, ibsim, slurm or graphviz"},
    [VB_OPTION_OUTPUT] = {"--output", "FILE", "write to this file; also -o"},
    [VB_OPTION_PARTITIONS] = {"--partitions", "FILE", "partitions, in the form of OpenSM's file"},
    [VB_OPTION_SCENARIO] = {"--scenario", "FILE", "faults at set times after the fabric is up"},
    [VB_OPTION_DIRECT_VERBS] = {"--direct-verbs", NULL, "offer libmlx5's direct verbs and rings"},
    [VB_OPTION_LIMIT] = {"--limit", "LIST", "lower the adapters' limits: max_qp=16,max_cqe=255"},
    [VB_OPTION_MEMLOCK] = {"--memlock", "SIZE",
                           "what a process may register; `ulimit` for its own limit"},
    [VB_OPTION_FAST_TIMERS] = {"--fast-timers", "N", "make the retry timers N times shorter"},
    [VB_OPTION_EXPLAIN] = {"--explain", NULL, "say why each call or completion failed"},
    [VB_OPTION_SHARP] = {"--sharp", NULL, "reduce MPI's and NCCL's all-reduces in the switches"},
    [VB_OPTION_SANITIZE] = {"--sanitize", NULL,
                            "be as awkward as an adapter may, and report misuse of verbs"},
    [VB_OPTION_SANITIZE_SEED] = {"--seed", "N", "of the sanitizer's choices (default: 1)"},
    [VB_OPTION_STRICT] = {"--strict", NULL, "take the sanitizer's notes for errors"},
    [VB_OPTION_INJECT] = {"--inject", "LIST",
                          "faults, as in ibv_reg_mr=ENOMEM@3, send=RETRY_EXC_ERR@9, fatal@1s"},
    [VB_OPTION_TRACE_VERBS] = {"--trace-verbs", NULL, "write each verbs call to stderr"},
    [VB_OPTION_RATE] = {"--rate", "RATE", "to degrade to: Gb/s, or as in 1x, EDR or 2xHDR"},
    [VB_OPTION_TIMES] = {"--count", "N", "how often to flap (default: until interrupted)"},
    [VB_OPTION_DOWN_TIME] = {"--down", "TIME", "how long a flap stays down (default: 500ms)"},
    [VB_OPTION_UP_TIME] = {"--up", "TIME", "how long it stays up in between (default: 500ms)"},
    [VB_OPTION_LOSS] = {"--loss", "P", "the share of packets to lose, as in 0.01 or 1%"},
    [VB_OPTION_CORRUPT] = {"--corrupt", "P", "the share to damage"},
    [VB_OPTION_DUPLICATE] = {"--duplicate", "P", "the share to deliver twice"},
    [VB_OPTION_REORDER] = {"--reorder", "P", "the share to let others pass"},
    [VB_OPTION_SEED] = {"--seed", "N", "the seed of the random choices"},
    [VB_OPTION_NO_WAIT] = {"--no-wait", NULL, "return before the built-in manager has swept"},
    [VB_OPTION_RECORD] = {"--record", "FILE", "store what it sends and waits for, for sim --trace"},
    [VB_OPTION_WRITE] = {"-w", "FILE", "the pcap file to write, or - for stdout"},
    [VB_OPTION_PORT] = {"--port", "PORT", "only what crosses a port, such as leaf1/7"},
    [VB_OPTION_QP] = {"--qp", "NUMBER", "only what a queue pair sends or is sent"},
    [VB_OPTION_PACKETS] = {"--packets", "N", "stop after this many"},
    [VB_OPTION_LISTEN] = {"--listen", "ADDRESS:PORT", "on loopback (default: 127.0.0.1:7700)"},
    [VB_OPTION_INTERVAL] = {"--interval", "TIME", "between two tables (default: 1s)"},
    [VB_OPTION_FRAMES] = {"--count", "N", "stop after this many tables"},
    [VB_OPTION_HTML] = {"--html", "FILE", "also write the result as a page, in one file"},
    [VB_OPTION_JSON] = {"--json", NULL, "print JSON"},
    [VB_OPTION_HELP] = {"--help", NULL, "print this text"},
};

static bool is_taken(const enum vb_option *taken, enum vb_option option)
{
    while (*taken != VB_OPTION_COUNT && *taken != option) {
        taken++;
    }
    return *taken == option || option == VB_OPTION_HELP;
}

static bool find_option(const char *name, const enum vb_option *taken, enum vb_option *option,
                        struct vb_error *error)
{
    const char *names[VB_OPTION_COUNT + 1] = {NULL};
    enum vb_option options[VB_OPTION_COUNT];
    size_t count = 0;
    for (enum vb_option candidate = 0; candidate < VB_OPTION_COUNT; candidate++) {
        if (is_taken(taken, candidate)) {
            options[count] = candidate;
            names[count++] = table[candidate].name;
        }
    }
    size_t index = 0;
    name = strcmp(name, "-o") == 0 ? "--output" : name;
    if (!vb_choose("option", name, vb_listed_name, names, &index, error)) {
        return false;
    }
    *option = options[index];
    return true;
}

/* A list may be given in several parts. */
static bool extend(struct vb_options *options, enum vb_option option,
                   char list[VB_LIST_BYTES_MAX + 1], const char *value, struct vb_error *error)
{
    const size_t used = strlen(list);
    const size_t room = VB_LIST_BYTES_MAX + 1 - used;
    options->value[option] = list;
    return (size_t)snprintf(list + used, room, "%s%s", used > 0 ? "," : "", value) < room ||
           vb_fail_usage(error, "%s takes at most %d bytes", table[option].name, VB_LIST_BYTES_MAX);
}

/* Leaves `*words` at the last word used. */
static bool read_option(struct vb_options *options, char ***words, const enum vb_option *taken,
                        struct vb_error *error)
{
    struct vb_option_word word = vb_option_word_split(**words);
    enum vb_option option = VB_OPTION_HELP;
    if (!find_option(word.name, taken, &option, error)) {
        return false;
    }
    if (table[option].argument == NULL) {
        options->value[option] = "";
        return vb_option_word_is_bare(&word, error);
    }
    if (!vb_option_word_take_value(&word, words, table[option].help, error)) {
        return false;
    }
    if (option == VB_OPTION_LIMIT || option == VB_OPTION_INJECT) {
        return extend(options, option,
                      option == VB_OPTION_LIMIT ? options->limits : options->injections, word.value,
                      error);
    }
    options->value[option] = word.value;
    return true;
}

bool vb_options_parse(struct vb_options *options, char **words, const enum vb_option *taken,
                      enum vb_operands operands, struct vb_error *error)
{
    const size_t most_words = operands == VB_OPERANDS_PHRASE  ? VB_OPERANDS_MAX
                              : operands == VB_OPERANDS_WORDS ? 2
                                                              : 0;
    size_t word_count = 0;
    *options = (struct vb_options){0};
    for (; operands != VB_OPERANDS_OWN && *words != NULL; words++) {
        const bool ends_options = strcmp(*words, "--") == 0;
        const bool is_ours =
            **words == '-' && (operands != VB_OPERANDS_FOREIGN || (*words)[1] == '-');
        if ((operands == VB_OPERANDS_COMMAND || operands == VB_OPERANDS_FOREIGN) &&
            (ends_options || !is_ours)) {
            words += ends_options;
            break;
        }
        if (is_ours) {
            if (!read_option(options, &words, taken, error)) {
                return false;
            }
        } else if (operands == VB_OPERANDS_FABRIC && options->value[VB_OPTION_FABRIC] == NULL) {
            options->value[VB_OPTION_FABRIC] = *words;
        } else if (word_count < most_words) {
            options->operands[word_count++] = *words;
        } else {
            return vb_fail_usage(error,
                                 "unexpected argument '%.100s'; a fabric's name goes after "
                                 "--name",
                                 *words);
        }
    }
    options->command = words;
    return true;
}

void vb_options_describe(FILE *stream, const enum vb_option *taken)
{
    for (enum vb_option option = 0; option < VB_OPTION_COUNT; option++) {
        if (is_taken(taken, option)) {
            char usage[32];
            snprintf(usage, sizeof usage, "%s %s", table[option].name,
                     table[option].argument ? table[option].argument : "");
            fprintf(stream, "  %-21s %s\n", usage, table[option].help);
        }
    }
}

struct vb_graph_choice vb_options_fabric(const struct vb_options *options)
{
    return (struct vb_graph_choice){.fabric = options->value[VB_OPTION_FABRIC],
                                    .adapter = options->value[VB_OPTION_ADAPTER],
                                    .link_layer = options->value[VB_OPTION_LINK_LAYER]};
}

const char *vb_option_name(enum vb_option option)
{
    return table[option].name;
}

bool vb_option_is_switch(enum vb_option option)
{
    return table[option].argument == NULL;
}

void vb_print_shell_word(FILE *stream, const char *text)
{
    fputs(" '", stream);
    for (; *text != '\0'; text++) {
        fputs(*text == '\'' ? "'\\''" : (char[]){*text, '\0'}, stream);
    }
    fputc('\'', stream);
}
