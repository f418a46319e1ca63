#include "cli/results/device_query.h"

#include "cli/results/results.h"
#include "live/fabric/health.h"
#include "ui/page.h"

#include <inttypes.h>

enum {
    FORMAT_VERSION = 1
};

const char *const vb_link_type_names[] = {"IB", "ETH", NULL};

const char *vb_layer_obstacle(const struct vb_fabric *fabric, uint32_t port)
{
    const uint32_t peer = vb_fabric_port(fabric, port)->peer;
    const uint8_t own = vb_port_state(fabric, port)->link_layer;
    if (peer == VB_NONE) {
        return NULL;
    }
    if (vb_port_state(fabric, peer)->link_layer != own) {
        return own == VB_ETHERNET ? "the far end speaks InfiniBand" : "the far end speaks Ethernet";
    }
    return own != fabric->link_layer
               ? "the fabric speaks one link layer at a time, and others still use the other"
               : NULL;
}

static json_t *port_json(const struct vb_fabric *fabric, uint32_t port)
{
    const struct vb_graph graph = vb_fabric_graph(fabric);
    const struct vb_port_state *state = vb_port_state(fabric, port);
    const bool up = state->physical == VB_LINK_UP;
    const uint32_t peer = graph.ports[port].peer;
    return json_pack(
        "{si ss? ss ss sb so so so ss?}", "number", graph.ports[port].number, "device",
        state->adapter != VB_NO_ADAPTER ? vb_fabric_adapter(fabric, state->adapter)->name : NULL,
        "link_layer", vb_link_layer_names[state->link_layer], "state", vb_port_state_name(state),
        "link_up", up, "rate_gbps",
        up ? json_real(vb_link_rate_mbps(state->rate) / 1000.0) : json_null(), "lanes",
        up ? json_integer(state->rate.lanes) : json_null(), "peer",
        peer != VB_NONE ? vb_port_name_json(&graph, peer) : json_null(), "obstacle",
        vb_layer_obstacle(fabric, port));
}

static json_t *link_type_json(uint8_t link_layer)
{
    return json_sprintf("%s(%d)", vb_link_type_names[link_layer], link_layer + 1);
}

static json_t *fixed_setting(json_t *value)
{
    return json_pack("{sO so sb}", "current", value, "next", value, "writable", false);
}

static json_t *configuration_json(const struct vb_fabric *fabric, const struct vb_node *card)
{
    const struct vb_adapter_model *model = vb_adapter_model(card->model);
    const bool has_both = model->rate[VB_INFINIBAND].lanes * model->rate[VB_ETHERNET].lanes != 0;
    json_t *settings = json_object();
    for (uint32_t number = 1; number <= card->port_count; number++) {
        const struct vb_port_state *state = vb_port_state(fabric, card->first_port + number);
        char name[sizeof "LINK_TYPE_P4294967295"];
        snprintf(name, sizeof name, "LINK_TYPE_P%u", number);
        json_object_set_new(settings, name,
                            json_pack("{so so sb}", "current", link_type_json(state->link_layer),
                                      "next", link_type_json(state->next_link_layer), "writable",
                                      has_both && !vb_fabric_spans_machines(fabric)));
    }
    json_object_set_new(
        settings, "SRIOV_EN",
        fixed_setting(json_string(card->virtual_functions != 0 ? "True(1)" : "False(0)")));
    json_object_set_new(settings, "NUM_OF_VFS",
                        fixed_setting(json_sprintf("%u", card->virtual_functions)));
    return settings;
}

static json_t *card_json(const struct vb_fabric *fabric, uint32_t node)
{
    const struct vb_graph graph = vb_fabric_graph(fabric);
    const struct vb_node *card = &graph.nodes[node];
    const struct vb_adapter_model *model = vb_adapter_model(card->model);
    char name[VB_PORT_NAME_MAX];
    char firmware[VB_IDENTITY_MAX];
    char board[VB_IDENTITY_MAX];
    vb_adapter_firmware(model, firmware);
    vb_adapter_board_id(model, board);
    json_t *ports = json_array();
    for (uint32_t number = 1; number <= card->port_count; number++) {
        json_array_append_new(ports, port_json(fabric, card->first_port + number));
    }
    return json_pack("{so ss ss ss so so so}", "name",
                     vb_text_json(vb_graph_node_name(&graph, node, name)), "model", model->title,
                     "firmware", firmware, "board_id", board, "guid",
                     json_sprintf("0x%016" PRIx64, card->guid), "ports", ports, "configuration",
                     configuration_json(fabric, card));
}

static void print_port(const json_t *port)
{
    printf("  Port %g:    %s, %s", vb_number_at(port, "number"), vb_text_at(port, "link_layer"),
           vb_text_at(port, "state"));
    if (json_is_true(json_object_get(port, "link_up"))) {
        printf(", %g Gb/s on %g lanes", vb_number_at(port, "rate_gbps"),
               vb_number_at(port, "lanes"));
    }
    const char *peer = vb_text_at(port, "peer");
    const char *obstacle = vb_text_at(port, "obstacle");
    printf(", %s%s%s%s\n", peer != NULL ? "cabled to " : "no cable", peer != NULL ? peer : "",
           obstacle != NULL ? "; " : "", obstacle != NULL ? obstacle : "");
}

static void print_card(const json_t *card)
{
    printf("%s\n  Model:     %s\n  Firmware:  %s\n  PSID:      %s\n  GUID:      %s\n",
           vb_text_at(card, "name"), vb_text_at(card, "model"), vb_text_at(card, "firmware"),
           vb_text_at(card, "board_id"), vb_text_at(card, "guid"));
    const json_t *ports = json_object_get(card, "ports");
    for (size_t i = 0; i < json_array_size(ports); i++) {
        print_port(json_array_get(ports, i));
    }
    printf("  %-16s %-9s %s\n", "Configuration", "Current", "Next boot");
    json_t *settings = json_object_get(card, "configuration");
    for (void *at = json_object_iter(settings); at != NULL;
         at = json_object_iter_next(settings, at)) {
        const json_t *setting = json_object_iter_value(at);
        const bool pending =
            !json_equal(json_object_get(setting, "current"), json_object_get(setting, "next"));
        const char *mark = json_is_true(json_object_get(setting, "writable")) ? "" : "RO";
        printf("  %-2s %-13s %-9s %s\n", pending ? "*" : mark, json_object_iter_key(at),
               vb_text_at(setting, "current"), vb_text_at(setting, "next"));
    }
}

static void print_cards(const json_t *document)
{
    const json_t *cards = json_object_get(document, "devices");
    for (size_t i = 0; i < json_array_size(cards); i++) {
        fputs(i > 0 ? "\n" : "", stdout);
        print_card(json_array_get(cards, i));
    }
}

void vb_cards_print(const struct vb_options *options, const struct vb_fabric *fabric,
                    uint32_t first, uint32_t end)
{
    json_t *cards = json_array();
    for (uint32_t node = first; node < end; node++) {
        json_array_append_new(cards, card_json(fabric, node));
    }
    json_t *document = json_pack("{si so}", "version", FORMAT_VERSION, "devices", cards);
    vb_result_show(options, document, print_cards);
    json_decref(document);
}
