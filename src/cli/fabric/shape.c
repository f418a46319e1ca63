#include "cli/fabric/shape.h"

#include "base/clock.h"
#include "cli/fabric/machines.h"
#include "cli/options/inherited.h"
#include "cli/options/limits.h"
#include "congestion/algorithms.h"
#include "daemon/credit_loop.h"
#include "model/load.h"
#include "model/words.h"
#include "routing/routing.h"
#include "wire/crc.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    TIME_SCALE_MAX = 1000000,
    MANAGEMENT_LANE = 15,
};

/* Leaves `*index` as it is when the option is absent. */
static bool choose(const char *what, const char *word, const char *const *names, size_t *index,
                   struct vb_error *error)
{
    return word == NULL || vb_pick(what, word, vb_listed_name, names, index, error);
}

static bool read_modes(const struct vb_options *options, struct vb_fabric_settings *settings,
                       struct vb_error *error)
{
    const char *const *value = options->value;
    size_t memory = settings->memory;
    size_t manager = settings->manager;
    size_t routing = settings->routing;
    size_t path = settings->path;
    const bool known =
        choose("memory mode", value[VB_OPTION_MEMORY], vb_memory_mode_names, &memory, error) &&
        choose("value for --sm", value[VB_OPTION_SM], vb_manager_mode_names, &manager, error) &&
        choose("value for --path", value[VB_OPTION_PATH], vb_path_mode_names, &path, error) &&
        choose("routing engine", value[VB_OPTION_ROUTING], vb_routing_engine_names, &routing,
               error);
    settings->memory = (enum vb_memory_mode)memory;
    settings->path = (enum vb_path_mode)path;
    settings->manager = (enum vb_manager_mode)manager;
    settings->routing = (uint8_t)routing;
    return known;
}

static bool read_time_scale(const char *text, double *scale, struct vb_error *error)
{
    char *end = NULL;
    *scale = strtod(text, &end);
    return (*end == '\0' && *scale >= 1 && *scale <= TIME_SCALE_MAX) ||
           vb_fail_usage(error, "--time-scale is a number from 1 to %d, not '%.100s'",
                         TIME_SCALE_MAX, text);
}

/* The form of OpenSM's qos_sl2vl. */
static bool read_sl_to_vl(const char *text, uint64_t *map, struct vb_error *error)
{
    const char *at = text;
    *map = 0;
    for (unsigned level = 0; level < VB_SERVICE_LEVELS; level++) {
        char *end = NULL;
        const uint64_t lane = strtoul(at, &end, 10);
        if (end == at || *end != (level + 1 < VB_SERVICE_LEVELS ? ',' : '\0') ||
            (lane >= VB_DATA_LANES && lane != MANAGEMENT_LANE)) {
            return vb_fail_usage(error,
                                 "--sl2vl takes %d lanes with commas between, each from 0 to %d or "
                                 "%d; '%.100s' goes wrong at service level %u",
                                 VB_SERVICE_LEVELS, VB_DATA_LANES - 1, MANAGEMENT_LANE, text,
                                 level);
        }
        *map |= lane << 4 * level;
        at = end + 1;
    }
    return true;
}

/* Changes only the settings whose options are given. */
static bool read_settings(const struct vb_options *options, struct vb_fabric_settings *settings,
                          struct vb_error *error)
{
    const char *scale = options->value[VB_OPTION_TIME_SCALE];
    const char *lanes = options->value[VB_OPTION_SL2VL];
    const char *delay = options->value[VB_OPTION_SWEEP_DELAY];
    const char *bits = options->value[VB_OPTION_LMC];
    uint64_t lmc = settings->lmc;
    const bool read =
        read_modes(options, settings, error) && vb_limits_read(options, settings, error) &&
        (scale == NULL || read_time_scale(scale, &settings->time_scale, error)) &&
        (lanes == NULL || read_sl_to_vl(lanes, &settings->sl_to_vl, error)) &&
        (bits == NULL || vb_parse_number("--lmc", bits, 0, VB_LMC_MAX, &lmc, error)) &&
        (delay == NULL || vb_parse_duration(delay, &settings->sweep_delay_ns, error) ||
         vb_fail_within(error, "--sweep-delay"));
    settings->lmc = (uint8_t)lmc;
    settings->direct_verbs |= options->value[VB_OPTION_DIRECT_VERBS] != NULL;
    settings->paced |= options->value[VB_OPTION_PACED] != NULL || scale != NULL;
    if (options->value[VB_OPTION_FABRIC] != NULL) {
        snprintf(settings->source, sizeof settings->source, "%s", options->value[VB_OPTION_FABRIC]);
    }
    return read;
}

static bool check_manager(const struct vb_options *options, const struct vb_fabric_plan *plan,
                          struct vb_error *error)
{
    const bool unmanaged = plan->settings.manager == VB_MANAGER_NONE;
    const bool ethernet = plan->graph.link_layer == VB_ETHERNET;
    if (unmanaged && ethernet) {
        return vb_fail_usage(error, "--sm none is for InfiniBand; Ethernet has no subnet manager");
    }
    for (enum vb_option option = VB_OPTION_ROUTING; option <= VB_OPTION_SWEEP_DELAY; option++) {
        if (options->value[option] == NULL) {
            continue;
        }
        if (unmanaged) {
            return vb_fail_usage(error, "%s is for the built-in manager, which --sm none turns off",
                                 vb_option_name(option));
        }
        if (ethernet && option != VB_OPTION_ROUTING && option != VB_OPTION_SWEEP_DELAY) {
            return vb_fail_usage(error, "%s is for InfiniBand, and this fabric is Ethernet",
                                 vb_option_name(option));
        }
    }
    return true;
}

/* Partitions from --partitions replace those of the fabric's file. */
static bool read_files(const struct vb_options *options, struct vb_fabric_plan *plan,
                       struct vb_error *error)
{
    const char *partitions = options->value[VB_OPTION_PARTITIONS];
    const char *scenario = options->value[VB_OPTION_SCENARIO];
    if (partitions != NULL) {
        vb_partitions_free(&plan->graph.partitions);
    }
    return (partitions == NULL || vb_partitions_load(&plan->graph.partitions, partitions, error)) &&
           (scenario == NULL || vb_scenario_load(&plan->scenario, scenario, &plan->graph, error));
}

static void warn_of_credit_loop(const char *folder)
{
    struct vb_error ignored;
    struct vb_credit_loop loop;
    const struct vb_fabric *fabric = vb_fabric_open(folder, &ignored);
    if (fabric == NULL) {
        return;
    }
    if (vb_credit_loop_find(fabric, &loop) && loop.length > 0) {
        fprintf(stderr, "verbena: real switches could deadlock on these routes, which "
                        "--routing up-down avoids; credit loop: ");
        vb_credit_loop_print(fabric, &loop, stderr);
    }
    free(loop.ports);
    vb_fabric_close(fabric);
}

/* RoCE adapters come with DCQCN on, and InfiniBand ones with no congestion control. */
static bool read_congestion(const struct vb_options *options, struct vb_fabric_plan *plan,
                            struct vb_error *error)
{
    const char *name = options->value[VB_OPTION_CC];
    if (name == NULL) {
        name = plan->graph.link_layer == VB_ETHERNET ? vb_cc_dcqcn.name : vb_cc_none.name;
    }
    const struct vb_cc_algorithm *algorithm = vb_cc_find(name, error);
    if (algorithm == NULL) {
        return false;
    }
    if ((algorithm->needs & VB_CC_NEEDS_TELEMETRY) != 0) {
        return vb_fail_usage(
            error, "--cc %.100s needs telemetry, which only simulated switches stamp", name);
    }
    /* Members load a plugin for themselves, wherever they run. */
    char path[PATH_MAX];
    const char *stored = strchr(name, '/') != NULL ? realpath(name, path) : algorithm->name;
    char *setting = plan->settings.congestion;
    const size_t room = sizeof plan->settings.congestion;
    return (stored != NULL && (size_t)snprintf(setting, room, "%s", stored) < room) ||
           vb_fail_usage(error, "the full path of a plugin may have at most %zu bytes", room - 1);
}

bool vb_shape_start(const struct vb_options *options, struct vb_fabric_plan *plan,
                    struct vb_daemon *daemon, struct vb_error *error)
{
    const struct vb_graph_choice choice = vb_options_fabric(options);
    plan->settings = (struct vb_fabric_settings){
        .source = "pair",
        .lmc = VB_LMC_FROM_FILE,
        .time_scale = 1,
        .timer_divisor = 1,
        .sweep_delay_ns = 10 * VB_NS_PER_MS,
        .sl_to_vl = VB_DEFAULT_SL_TO_VL,
    };
    struct vb_key key;
    const bool started =
        read_settings(options, &plan->settings, error) &&
        vb_inherited_store(options, &plan->settings, error) &&
        vb_graph_load(&plan->graph, &choice, error) && check_manager(options, plan, error) &&
        read_files(options, plan, error) && read_congestion(options, plan, error) &&
        (plan->settings.path == VB_PATH_DIRECT || vb_crc32_load(error)) &&
        vb_machines_plan(options, plan, &key, error) && vb_daemon_start(daemon, plan, error) &&
        vb_machines_join(plan, daemon->folder, &key, error);
    free(plan->local_hosts);
    vb_graph_free(&plan->graph);
    vb_scenario_free(&plan->scenario);
    /* The other engines make none. */
    if (started && plan->settings.routing == VB_ROUTING_MIN_HOP) {
        warn_of_credit_loop(daemon->folder);
    }
    return started;
}

/* NULL for an option whose setting is no word. */
static const char *word_in_effect(const struct vb_fabric *fabric, enum vb_option option)
{
    switch (option) {
    case VB_OPTION_FABRIC:
        return fabric->settings.source;
    case VB_OPTION_ADAPTER:
        return vb_adapter_model(vb_fabric_adapter(fabric, 0)->model)->name;
    case VB_OPTION_LINK_LAYER:
        return vb_link_layer_names[fabric->link_layer];
    case VB_OPTION_MEMORY:
        return vb_memory_mode_names[fabric->settings.memory];
    case VB_OPTION_PATH:
        return vb_path_mode_names[fabric->settings.path];
    case VB_OPTION_CC:
        return fabric->settings.congestion;
    case VB_OPTION_SM:
        return vb_manager_mode_names[fabric->settings.manager];
    case VB_OPTION_ROUTING:
        return vb_routing_engine_names[fabric->settings.routing];
    default:
        return NULL;
    }
}

static bool has_same_numbers(const struct vb_fabric_settings *a, const struct vb_fabric_settings *b)
{
    return a->lmc == b->lmc && a->paced == b->paced && a->time_scale == b->time_scale &&
           a->sweep_delay_ns == b->sweep_delay_ns && a->sl_to_vl == b->sl_to_vl &&
           a->direct_verbs == b->direct_verbs && a->timer_divisor == b->timer_divisor &&
           a->memlock_bytes == b->memlock_bytes &&
           memcmp(a->limits, b->limits, sizeof a->limits) == 0;
}

bool vb_shape_matches(const struct vb_options *options, const struct vb_fabric *fabric,
                      struct vb_error *error)
{
    static const enum vb_option shape[] = {VB_OPTIONS_SHAPE};
    for (size_t i = 0; i < VB_COUNT(shape); i++) {
        const enum vb_option option = shape[i];
        const char *asked = options->value[option];
        const char *actual = word_in_effect(fabric, option);
        struct vb_options alone = {0};
        struct vb_fabric_settings settings = fabric->settings;
        alone.value[option] = asked;
        if (!read_settings(&alone, &settings, error)) {
            return false;
        }
        if (asked != NULL && actual != NULL && strcasecmp(asked, actual) != 0) {
            return vb_fail_usage(error, "fabric '%s' is already up with %s, not %s", fabric->name,
                                 actual, asked);
        }
        if (asked != NULL && (option == VB_OPTION_PARTITIONS || option == VB_OPTION_SCENARIO)) {
            return vb_fail_usage(error, "fabric '%s' is already up, and %s is for a new one",
                                 fabric->name, vb_option_name(option));
        }
        if (!has_same_numbers(&settings, &fabric->settings)) {
            return vb_fail_usage(error, "fabric '%s' is already up, without %s%s%s", fabric->name,
                                 vb_option_name(option), asked && *asked ? " " : "", asked);
        }
    }
    return true;
}
