/* What this machine allows, which ways to another process's memory that leaves, and what to change.
 */
#include "cli/commands/commands.h"
#include "cli/results/probes.h"
#include "ui/page.h"

enum {
    FORMAT_VERSION = 1
};

static const char *const verdict_names[] = {"ok", "limited", "failed"};

enum {
    COPY,
    HELPED,
    MAPPED,
    WAYS,
};

struct way {
    const char *name;
    enum vb_verdict verdict;
    const char *how;
};

static bool passed(const struct vb_diagnosis *diagnoses, enum vb_probe probe)
{
    return diagnoses[probe].verdict == VB_VERDICT_OK;
}

static struct way copy_way(const struct vb_diagnosis *diagnoses)
{
    const bool by_file = passed(diagnoses, VB_PROBE_PROC_MEM);
    if (diagnoses[VB_PROBE_PROCESS_VM].verdict == VB_VERDICT_FAILED) {
        return (struct way){"copy", VB_VERDICT_FAILED, "process_vm_* is tried first, and is fatal"};
    }
    if (passed(diagnoses, VB_PROBE_PROCESS_VM)) {
        return by_file ? (struct way){"copy", VB_VERDICT_OK, "by process_vm_*"}
                       : (struct way){"copy", VB_VERDICT_LIMITED,
                                      "by process_vm_*, within one process namespace"};
    }
    return by_file ? (struct way){"copy", VB_VERDICT_LIMITED, "by /proc/self/mem, which is slower"}
                   : (struct way){"copy", VB_VERDICT_FAILED,
                                  "neither process_vm_* nor "
                                  "/proc/self/mem; fabrics need one"};
}

static void find_ways(const struct vb_diagnosis *diagnoses, struct way ways[WAYS])
{
    ways[COPY] = copy_way(diagnoses);
    if (diagnoses[VB_PROBE_ADDRESS_SPACE].verdict == VB_VERDICT_FAILED ||
        !passed(diagnoses, VB_PROBE_PROC)) {
        ways[HELPED] = (struct way){"helped", VB_VERDICT_FAILED, "needs shared memory and /proc"};
        ways[MAPPED] = (struct way){"mapped", VB_VERDICT_FAILED, ways[HELPED].how};
        return;
    }
    ways[HELPED] = passed(diagnoses, VB_PROBE_RSEQ)
                       ? (struct way){"helped", VB_VERDICT_OK, "small moves, sends and large moves"}
                       : (struct way){"helped", VB_VERDICT_LIMITED, "sends and large moves"};
    ways[MAPPED] = (struct way){"mapped", VB_VERDICT_OK, "for what a lone thread registers"};
}

static void print_text(const struct vb_diagnosis *diagnoses, const struct way ways[WAYS],
                       bool usable)
{
    for (enum vb_probe probe = 0; probe < VB_PROBE_COUNT; probe++) {
        const struct vb_diagnosis *diagnosis = &diagnoses[probe];
        printf("%-8s %-15s %s\n", verdict_names[diagnosis->verdict], vb_probe_name(probe),
               diagnosis->found);
        if (diagnosis->advice != NULL) {
            printf("%-24s -> %s\n", "", diagnosis->advice);
        }
    }
    printf("\nWays to another process's memory:\n");
    for (size_t i = 0; i < WAYS; i++) {
        printf("%-8s %-15s %s\n", verdict_names[ways[i].verdict], ways[i].name, ways[i].how);
    }
    printf("\nFabrics %s here.\n", usable ? "can run" : "cannot run");
}

static void print_json(const struct vb_diagnosis *diagnoses, const struct way ways[WAYS],
                       bool usable)
{
    json_t *checks = json_object();
    for (enum vb_probe probe = 0; probe < VB_PROBE_COUNT; probe++) {
        const struct vb_diagnosis *diagnosis = &diagnoses[probe];
        json_object_set_new(checks, vb_probe_name(probe),
                            json_pack("{ss so ss?}", "verdict", verdict_names[diagnosis->verdict],
                                      "found", vb_text_json(diagnosis->found), "advice",
                                      diagnosis->advice));
    }
    json_t *memory = json_object();
    for (size_t i = 0; i < WAYS; i++) {
        json_object_set_new(
            memory, ways[i].name,
            json_pack("{ss ss}", "verdict", verdict_names[ways[i].verdict], "how", ways[i].how));
    }
    json_t *document = json_pack("{si sb so so}", "version", FORMAT_VERSION, "usable", usable,
                                 "checks", checks, "ways", memory);
    json_dumpf(document, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(document);
}

int vb_command_doctor(const struct vb_options *options)
{
    struct vb_diagnosis diagnoses[VB_PROBE_COUNT];
    struct way ways[WAYS];
    bool usable = true;
    for (enum vb_probe probe = 0; probe < VB_PROBE_COUNT; probe++) {
        diagnoses[probe] = vb_probe_run(probe);
        usable &= diagnoses[probe].verdict != VB_VERDICT_FAILED;
    }
    find_ways(diagnoses, ways);
    usable &= ways[COPY].verdict != VB_VERDICT_FAILED;
    if (options->value[VB_OPTION_JSON] != NULL) {
        print_json(diagnoses, ways, usable);
    } else {
        print_text(diagnoses, ways, usable);
    }
    return usable ? VB_EXIT_OK : VB_EXIT_FAILED;
}
