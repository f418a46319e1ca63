/* What users type: host lists, presets, names and quantities; and the dashboard's headers. */
#include "fuzz.h"

#include "../model/support.h"
#include "debug/injection.h"
#include "model/hostlist.h"
#include "model/words.h"
#include "ui/guard.h"

static void start_hostlist(void)
{
    add_text("gpu[01-04,07],login");
    add_text("rack[1-2]-node[1-18]");
}

static bool take_hostlist(const uint8_t *bytes, size_t length)
{
    char *text = text_of(bytes, length);
    struct vb_hostlist list;
    struct vb_error error;
    const bool is_read = vb_hostlist_parse(&list, text, &error);
    assert_int_equal(list.count > 0, is_read);
    for (uint32_t i = 0; i < list.count; i++) {
        assert_in_range(strnlen(list.names[i], sizeof *list.names), 1, VB_HOSTLIST_NAME_MAX);
    }
    vb_hostlist_free(&list);
    free(text);
    return is_read;
}

static struct vb_graph graph;

static void start_words(void)
{
    static const char *const samples[] = {"0x1f", "100km", "1.5s",    "512KiB",      "1.8T",
                                          "1%",   "3:1",   "4xEDR",   "HDR100",      "100Gb/s",
                                          "4096", "leaf1", "leaf1/2", "node1/mlx5_0"};
    graph = fabric_named("star:4");
    for (size_t i = 0; i < VB_COUNT(samples); i++) {
        add_text(samples[i]);
    }
}

static unsigned read_quantities(const char *text)
{
    struct vb_error error;
    uint64_t number = 5;
    double fraction = 0;
    double ratio = 1;
    uint8_t mtu = 1;
    const unsigned count =
        vb_parse_number("it", text, 5, 99, &number, &error) +
        vb_parse_length(text, &(uint32_t){0}, &error) +
        vb_parse_duration(text, &(uint64_t){0}, &error) +
        vb_parse_bytes(text, &(uint32_t){0}, &error) + vb_parse_size(text, &(uint64_t){0}, &error) +
        vb_parse_amount(text, &(uint64_t){0}, &error) + vb_parse_mtu(text, &mtu, &error);
    const bool is_fraction = vb_parse_fraction(text, &fraction, &error);
    const bool is_ratio = vb_parse_ratio(text, &ratio, &error);
    assert_true(!is_fraction || (fraction >= 0 && fraction <= 1));
    assert_true(!is_ratio || ratio >= 1);
    return count + is_fraction + is_ratio;
}

static bool take_word(const uint8_t *bytes, size_t length)
{
    char *text = text_of(bytes, length);
    struct vb_error error;
    const struct vb_link_rate most = {VB_NDR, 4};
    struct vb_link_rate rate = most;
    uint32_t port = 0;
    uint32_t node = 0;
    const bool is_rate =
        vb_lower_rate(&rate, text, length % 2 ? VB_ETHERNET : VB_INFINIBAND, &error);
    const bool is_port = vb_graph_find_port(&graph, text, &port, &error);
    const bool is_switch = vb_graph_find_switch(&graph, text, &node, &error);
    assert_true(!is_rate || vb_link_data_bps(rate) <= vb_link_data_bps(most));
    assert_true((!is_port || port < graph.port_count) && (!is_switch || node < graph.node_count));
    const unsigned count = read_quantities(text) + vb_parse_rate(text, &rate);
    free(text);
    return count != 0 || is_rate || is_port || is_switch;
}

static void start_injections(void)
{
    add_text("ibv_reg_mr=ENOMEM@3,send=RETRY_EXC_ERR@100:node2");
}

static bool take_injections(const uint8_t *bytes, size_t length)
{
    char *text = text_of(bytes, length);
    struct vb_injections injections;
    struct vb_error error;
    const bool is_read = vb_injections_parse(&injections, text, &error);
    free(text);
    assert_true(is_read ? injections.count <= VB_INJECTIONS_MAX : error.status == VB_EXIT_USAGE);
    for (size_t i = 0; is_read && i < injections.count; i++) {
        const struct vb_injection *one = &injections.all[i];
        assert_true(one->first <= one->last &&
                    strnlen(one->host, VB_NODE_NAME_MAX) < VB_NODE_NAME_MAX);
        assert_int_equal(one->verb != NULL && *one->verb != '\0', one->kind == VB_INJECT_ERRNO);
    }
    return is_read;
}

static const char token[] = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";

static void start_headers(void)
{
    add_text("localhost:8080\nhttp://localhost:8080\nBearer 00112233445566778899aabbccddeeff");
    add_text("[::1]:1\nhttp://[::1]:1");
    add_text("127.0.0.1");
}

/* The lines are Host, Origin and Authorization. */
static bool take_headers(const uint8_t *bytes, size_t length)
{
    char *text = text_of(bytes, length);
    char *rest = text;
    const char *host = strsep(&rest, "\n");
    const char *origin = strsep(&rest, "\n");
    const bool is_let_in = vb_guard_refusal(host, origin) == NULL;
    assert_true(!is_let_in || strncasecmp(host, "localhost", 9) == 0 ||
                strncmp(host, "127.", 4) == 0 || strncmp(host, "[::1]", 5) == 0);
    assert_true(!vb_guard_has_token(rest, token) || memmem(bytes, length, token, VB_TOKEN_LENGTH));
    free(text);
    return is_let_in;
}

const struct target word_targets[] = {
    {"hostlist", start_hostlist, take_hostlist, .is_text = true, .cost = 5},
    {"words", start_words, take_word, .is_text = true},
    {"inject", start_injections, take_injections, .is_text = true},
    {"http-headers", start_headers, take_headers, .is_text = true},
    {0},
};
