/* A card's firmware, as mlxconfig and mlxfwreset show and change it. */
#include "cli/commands/commands.h"
#include "cli/fabric/faults.h"
#include "cli/results/device_query.h"
#include "live/fabric/control.h"
#include "model/words.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

enum action {
    QUERY,
    SET,
    RESET,
};

static const char *const action_names[] = {"query", "set", "reset", NULL};

enum {
    FIRST_SETTING = 2, /* Among the operands. */
};

static bool read_action(const struct vb_options *options, size_t *action, struct vb_error *error)
{
    const char *const *words = options->operands;
    if (words[0] == NULL) {
        return vb_fail_usage(error, "device needs an action, as in: verbena device query");
    }
    if (!vb_pick("action", words[0], vb_listed_name, action_names, action, error)) {
        return false;
    }
    if (*action == SET) {
        return words[FIRST_SETTING] != NULL ||
               vb_fail_usage(error, "set needs a device and a setting, as in: verbena device set "
                                    "node1/mlx5_0 LINK_TYPE_P1=ETH");
    }
    if (*action == RESET && words[1] == NULL) {
        return vb_fail_usage(error, "reset needs a device, as in: verbena device reset "
                                    "node1/mlx5_0");
    }
    return words[FIRST_SETTING] == NULL ||
           vb_fail_usage(error, "unexpected argument '%.100s'", words[FIRST_SETTING]);
}

struct host_devices {
    const struct vb_fabric *fabric;
    const struct vb_host *host;
};

static const char *device_name(const void *choices, size_t index)
{
    const struct host_devices *of = choices;
    return index < of->host->adapter_count
               ? vb_fabric_adapter(of->fabric, of->host->first_adapter + (uint32_t)index)->name
               : NULL;
}

/* The node of the card that has the device HOST/NAME. */
static bool find_card(const struct vb_fabric *fabric, const char *name, uint32_t *node,
                      struct vb_error *error)
{
    const char *slash = strchr(name, '/');
    if (slash == NULL) {
        return vb_fail_usage(error, "bad device '%.100s': name it as in node1/mlx5_0", name);
    }
    char host_name[2 * VB_HOST_NAME_MAX];
    snprintf(host_name, sizeof host_name, "%.*s", (int)(slash - name), name);
    uint32_t host = 0;
    size_t index = 0;
    if (!vb_fabric_find_host(fabric, host_name, &host, error)) {
        return false;
    }
    const struct host_devices devices = {fabric, vb_fabric_host(fabric, host)};
    if (!vb_pick("device", slash + 1, device_name, &devices, &index, error)) {
        return false;
    }
    const struct vb_adapter *adapter =
        vb_fabric_adapter(fabric, devices.host->first_adapter + (uint32_t)index);
    *node = vb_fabric_port(fabric, adapter->cable_port)->node;
    return !vb_adapter_is_function(adapter) ||
           vb_fail_usage(error, "%s is a virtual function; the firmware is that of %s/%s", name,
                         devices.host->name, vb_fabric_node(fabric, *node)->name);
}

static bool read_link_type(const char *text, uint32_t *link_layer, struct vb_error *error)
{
    static const char *const spellings[] = {"IB", "ETH", "1", "2", "infiniband", "ethernet", NULL};
    size_t index = 0;
    const bool known = vb_choose("link type", text, vb_listed_name, spellings, &index, error);
    *link_layer = index % 2 == 0 ? VB_INFINIBAND : VB_ETHERNET;
    return known;
}

static bool read_setting(const struct vb_node *card, const char *text, struct vb_request *request,
                         struct vb_error *error)
{
    static const char link_type[] = "LINK_TYPE_P";
    const int length = (int)strcspn(text, "=");
    char name[104];
    snprintf(name, sizeof name, "%.*s", length, text);
    uint32_t number = 0;
    if (strcasecmp(name, "SRIOV_EN") == 0 || strcasecmp(name, "NUM_OF_VFS") == 0) {
        return vb_fail(error, "%s is read-only; the fabric's file gives the virtual functions",
                       name);
    }
    if (strncasecmp(name, link_type, strlen(link_type)) != 0 ||
        !vb_parse_count(name + strlen(link_type), card->port_count, &number) || number == 0) {
        return vb_fail_usage(
            error, "the card has no setting '%s'; `verbena device query` lists them", name);
    }
    if (text[length] != '=') {
        return vb_fail_usage(error, "%s needs a value, as in %s=ETH", name, name);
    }
    *request =
        (struct vb_request){.kind = VB_REQUEST_CONFIGURE, .subject = card->first_port + number};
    return read_link_type(text + length + 1, &request->value, error);
}

static bool is_possible(const struct vb_fabric *fabric, const struct vb_node *card,
                        enum vb_link_layer link_layer, struct vb_error *error)
{
    const struct vb_adapter_model *model = vb_adapter_model(card->model);
    if (vb_fabric_spans_machines(fabric)) {
        return vb_fail(error, "a fabric that spans machines keeps its link layer");
    }
    return model->rate[link_layer].lanes != 0 ||
           vb_fail(error, "a %s does not support the link type %s", model->title,
                   vb_link_type_names[link_layer]);
}

/* Nothing is stored unless all the settings are good. */
static bool set(const struct vb_options *options, const struct vb_fault_target *target,
                uint32_t node, struct vb_error *error)
{
    const struct vb_node *card = &target->graph.nodes[node];
    struct vb_request requests[VB_OPERANDS_MAX] = {{0}};
    size_t end = FIRST_SETTING;
    for (; end < VB_OPERANDS_MAX && options->operands[end] != NULL; end++) {
        if (!read_setting(card, options->operands[end], &requests[end], error) ||
            !is_possible(target->fabric, card, requests[end].value, error)) {
            return false;
        }
    }
    bool pending = false;
    for (size_t i = FIRST_SETTING; i < end; i++) {
        struct vb_reply reply;
        if (!vb_control_ask(target->folder, requests[i], &reply, NULL)) {
            return vb_fail_errno(error, "cannot store %s", options->operands[i]);
        }
        pending |=
            vb_port_state(target->fabric, requests[i].subject)->link_layer != requests[i].value;
    }
    if (pending) {
        vb_warn("stored; it takes effect at `verbena device reset %s`", options->operands[1]);
    }
    return true;
}

static bool reset(const struct vb_fault_target *target, uint32_t node, struct vb_error *error)
{
    const struct vb_node *card = &target->graph.nodes[node];
    const struct vb_host *host = vb_fabric_host(target->fabric, card->host);
    struct vb_reply reply;
    if (host->is_remote) {
        return vb_fail_usage(error, "%s is on another machine; reset its cards there", host->name);
    }
    if (!vb_control_ask(target->folder,
                        (struct vb_request){.kind = VB_REQUEST_RESET, .subject = node}, &reply,
                        NULL)) {
        return errno == EBUSY ? vb_fail(error,
                                        "cannot reset the card while a program on %s uses the "
                                        "fabric, or a capture runs",
                                        host->name)
                              : vb_fail_errno(error, "cannot reset the card");
    }
    for (uint32_t port = card->first_port + 1; port <= card->first_port + card->port_count;
         port++) {
        char name[VB_PORT_NAME_MAX];
        const char *obstacle = vb_layer_obstacle(target->fabric, port);
        if (obstacle != NULL) {
            vb_warn("%s has no link: %s", vb_graph_port_name(&target->graph, port, name), obstacle);
        }
    }
    return true;
}

static bool act(const struct vb_options *options, const struct vb_fault_target *target,
                struct vb_error *error)
{
    const char *device = options->operands[1];
    size_t action = QUERY;
    uint32_t node = 0;
    if (!read_action(options, &action, error) ||
        (device != NULL && !find_card(target->fabric, device, &node, error))) {
        return false;
    }
    if (action != QUERY) {
        return action == SET ? set(options, target, node, error) : reset(target, node, error);
    }
    vb_cards_print(options, target->fabric, node,
                   device != NULL ? node + 1 : target->graph.adapter_count);
    return true;
}

int vb_command_device(const struct vb_options *options)
{
    struct vb_error error;
    size_t action = QUERY;
    return read_action(options, &action, &error) ? vb_faults_command(options, act)
                                                 : vb_error_report(&error);
}
