/* The output of ibnetdiscover, also with -g and --full, and ibsim's net files. */
#include "model/files/readers.h"
#include "model/files/survey.h"
#include "model/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct reader {
    struct vb_survey survey;
    struct vb_source *source;
    struct vb_error *error;
    struct vb_seen_node next; /* What the lines before a node's own have said. */
    struct vb_link_rate most;
};

static const struct {
    const char *word;
    enum vb_node_kind kind;
} kinds[] = {{"Switch", VB_NODE_SWITCH},
             {"Ca", VB_NODE_ADAPTER},
             {"Hca", VB_NODE_ADAPTER},
             {"Rt", VB_NODE_ROUTER}};

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((uint8_t)text[length])) {
        length++;
    }
    return length;
}

/* Returns what follows the word, or NULL if the line does not start with it. */
static char *after_word(const char *line, const char *word)
{
    const size_t length = word_length(line);
    return length == strlen(word) && strncasecmp(line, word, length) == 0
               ? vb_skip_blanks(line + length)
               : NULL;
}

static bool is_heading(const char *line)
{
    return after_word(line, "Chassis") != NULL || after_word(line, "Hostname") != NULL ||
           strncasecmp(line, "Non-Chassis", strlen("Non-Chassis")) == 0;
}

bool vb_is_ibnetdiscover(const char *line)
{
    const char *rest = vb_skip_blanks(line + word_length(line));
    bool starts_node = false;
    for (size_t i = 0; i < VB_COUNT(kinds); i++) {
        starts_node |= after_word(line, kinds[i].word) != NULL && isdigit((uint8_t)*rest);
    }
    return starts_node || *rest == '=' || (is_heading(line) && *rest != ':') ||
           after_word(line, "ibwarn") != NULL ||
           (after_word(line, "include") != NULL && *rest == '"');
}

/* Reads the number at `*at`, and the blanks after it. */
static bool take_number(const struct reader *reader, char **at, const char *what, uint64_t least,
                        uint64_t most, uint64_t *number)
{
    char *end = *at + word_length(*at);
    const char following = *end;
    *end = '\0';
    const bool read = vb_parse_number(what, *at, least, most, number, reader->error);
    *end = following;
    *at = vb_skip_blanks(end);
    return read;
}

static bool take(const struct reader *reader, char **at, char letter)
{
    if (**at != letter) {
        return **at == '\0' ? vb_fail_usage(reader->error, "the line ends before its '%c'", letter)
                            : vb_fail_usage(reader->error, "expected '%c' at '%.40s'", letter, *at);
    }
    *at = vb_skip_blanks(*at + 1);
    return true;
}

static bool take_id(const struct reader *reader, char **at, const char **id)
{
    char *start = *at;
    if (!take(reader, at, '"')) {
        return false;
    }
    char *end = *at = strchrnul(start + 1, '"');
    const bool closed = take(reader, at, '"');
    *end = '\0';
    *id = start + 1;
    return closed;
}

/* `[3]`, then a chassis's own number as in `[ext 7]`, then a GUID in brackets. */
static bool take_port(const struct reader *reader, char **at, uint8_t *port, uint64_t *guid)
{
    uint64_t number = 0;
    if (!take(reader, at, '[') ||
        !take_number(reader, at, "a port", 1, VB_NODE_PORTS_MAX, &number) ||
        !take(reader, at, ']')) {
        return false;
    }
    *port = (uint8_t)number;
    if (**at == '[') {
        *at = strchrnul(*at, ']');
        if (!take(reader, at, ']')) {
            return false;
        }
    }
    if (**at != '(') {
        return true;
    }
    *guid = strtoull(*at + 1, at, 16);
    return take(reader, at, ')');
}

/* From the likes of `lid 4 lmc 0`. */
static bool read_address(const struct reader *reader, char *text, uint16_t *lid, uint8_t *lmc)
{
    uint64_t numbers[2] = {0};
    static const char *const names[] = {"lid", "lmc"};
    const uint64_t most[] = {UINT16_MAX, VB_GRAPH_LMC_MAX};
    for (size_t i = 0; i < VB_COUNT(names); i++) {
        char *at = strcasestr(text, names[i]);
        at = at != NULL ? after_word(at, names[i]) : NULL;
        if (at != NULL && !take_number(reader, &at, names[i], 0, most[i], &numbers[i])) {
            return false;
        }
    }
    /* A port that no manager has reached may show 65535. */
    *lid = numbers[0] <= VB_GRAPH_LID_MAX ? (uint16_t)numbers[0] : 0;
    *lmc = (uint8_t)numbers[1];
    return true;
}

static bool read_node(struct reader *reader, char *at, enum vb_node_kind kind)
{
    struct vb_survey *survey = &reader->survey;
    struct vb_seen_node node = reader->next;
    uint64_t ports = 0;
    if (!take_number(reader, &at, "a number of ports", 1, VB_NODE_PORTS_MAX, &ports) ||
        !take_id(reader, &at, &node.id)) {
        return false;
    }
    node.description = node.id;
    node.kind = (uint8_t)kind;
    node.port_count = (uint8_t)ports;
    node.line = reader->source->line;
    /* A description may itself hold '"' and '#'. */
    char *open = strchr(at, '"');
    char *close = strrchr(at, '"');
    if (open != close) {
        *close = '\0';
        node.description = open + 1;
        at = close + 1;
    }
    node.enhanced_port0 = strcasestr(at, "enhanced port") != NULL;
    if (survey->node_count == VB_GRAPH_NODES_MAX) {
        return vb_fail_usage(reader->error, "more than %u nodes", VB_GRAPH_NODES_MAX);
    }
    if (!read_address(reader, at, &node.lid, &node.lmc) ||
        !vb_grow(&survey->nodes, survey->node_count, sizeof node, reader->error)) {
        return false;
    }
    survey->nodes[survey->node_count++] = node;
    reader->next.guid = reader->next.system_guid = 0;
    return true;
}

/* ibsim gives widths and speeds as PortInfo's masks, of which the best bit counts. */
static bool read_mask(const struct reader *reader, char which, char *at, struct vb_link_rate *most)
{
    uint64_t mask = 0;
    if (!take_number(reader, &at, "a mask", which != 'e', which == 's' ? 7 : 31, &mask)) {
        return false;
    }
    if (which == 'w') {
        most->lanes = mask & 8 ? 12 : mask & 4 ? 8 : mask & 2 ? 4 : mask & 16 ? 2 : 1;
    } else if (mask != 0) {
        const unsigned best = vb_log2_up(mask + 1) - 1;
        /* An extended speed overrides a plain one, whichever comes first. */
        if (which == 'e' || most->speed < VB_FDR || most->speed == VB_XDR) {
            most->speed = (uint8_t)((which == 'e' ? VB_FDR : VB_SDR) + best);
        }
    }
    return true;
}

static bool read_rate(const struct reader *reader, char *words, struct vb_seen_port *port)
{
    struct vb_link_rate masked = port->most;
    while (words != NULL) {
        char *word = strsep(&words, " \t");
        const char which = (char)tolower((uint8_t)*word);
        struct vb_link_rate rate;
        if (vb_parse_rate(word, &rate)) {
            port->rate = port->most = rate;
            return true;
        }
        if (which != '\0' && strchr("wse", which) != NULL && word[1] == '=' &&
            !read_mask(reader, which, word + 2, &masked)) {
            return false;
        }
    }
    port->most = masked;
    return true;
}

static bool read_port(struct reader *reader, char *at)
{
    struct vb_survey *survey = &reader->survey;
    struct vb_seen_port port = {.node = survey->node_count - 1,
                                .peer_number = 1,
                                .most = reader->most,
                                .line = reader->source->line};
    uint64_t peer_guid = 0;
    if (survey->node_count == 0) {
        return vb_fail_usage(reader->error, "a port comes before any node");
    }
    if (!take_port(reader, &at, &port.number, &port.guid) || !take_id(reader, &at, &port.peer_id) ||
        (*at == '[' && !take_port(reader, &at, &port.peer_number, &peer_guid))) {
        return false;
    }
    /* The port's own address comes before the peer's description, and the rate after it. */
    char *close = strrchr(at, '"');
    *strchrnul(at, '"') = '\0';
    if (!read_address(reader, at, &port.lid, &port.lmc) ||
        !read_rate(reader, close != NULL ? close + 1 : at, &port)) {
        return false;
    }
    if (survey->port_count == VB_GRAPH_PORTS_MAX) {
        return vb_fail_usage(reader->error, "more than %u ports", VB_GRAPH_PORTS_MAX);
    }
    if (!vb_grow(&survey->ports, survey->port_count, sizeof port, reader->error)) {
        return false;
    }
    survey->ports[survey->port_count++] = port;
    return true;
}

static bool read_setting(struct reader *reader, const char *name, char *value)
{
    enum {
        VENDOR,
        DEVICE,
        SYSTEM_GUID,
        WIDTH,
        SPEED,
        EXTENDED_SPEED
    };
    static const char *const names[] = {"vendid",   "devid",    "sysimgguid", "width",
                                        "speed",    "extspeed", "switchguid", "caguid",
                                        "hcaguids", "rtguid",   NULL};
    size_t setting = 0;
    uint64_t number = 0;
    if (!vb_pick("setting", name, vb_listed_name, names, &setting, reader->error)) {
        return false;
    }
    if (setting >= WIDTH && setting <= EXTENDED_SPEED) {
        return read_mask(reader, *names[setting], value, &reader->most);
    }
    const uint64_t most = setting == VENDOR   ? VB_VENDOR_ID_MAX
                          : setting == DEVICE ? UINT16_MAX
                                              : UINT64_MAX;
    const bool read = take_number(reader, &value, name, 0, most, &number);
    if (setting == VENDOR) {
        reader->next.vendor_id = (uint32_t)number;
    } else if (setting == DEVICE) {
        reader->next.device_id = (uint16_t)number;
    } else {
        *(setting == SYSTEM_GUID ? &reader->next.system_guid : &reader->next.guid) = number;
    }
    return read;
}

static bool read_line(struct reader *reader, char *line)
{
    /* People often capture the tool's warnings with its output. */
    if (*line == '\0' || *line == '#' || is_heading(line) || after_word(line, "ibwarn") != NULL) {
        return true;
    }
    if (*line == '[') {
        return read_port(reader, line);
    }
    for (size_t i = 0; i < VB_COUNT(kinds); i++) {
        char *rest = after_word(line, kinds[i].word);
        if (rest != NULL) {
            return read_node(reader, rest, kinds[i].kind);
        }
    }
    char *end = line + word_length(line);
    char *sign = vb_skip_blanks(end);
    if (*sign != '=') {
        return vb_fail_usage(reader->error,
                             "expected a node (Switch, Ca, Hca or Rt), a [port] or a setting, "
                             "not '%.60s'",
                             line);
    }
    *end = '\0';
    return read_setting(reader, line, vb_skip_blanks(sign + 1));
}

bool vb_read_ibnetdiscover(struct vb_builder *builder, struct vb_source *source)
{
    struct reader reader = {.source = source,
                            .error = source->error,
                            .next = {.vendor_id = VB_VERBS_VENDOR},
                            .most = {VB_XDR, UINT8_MAX}};
    bool read = true;
    for (char *line = NULL; read && (line = vb_next_line(source)) != NULL;) {
        read = read_line(&reader, line);
    }
    read = read && vb_build_twin(builder, &reader.survey, source);
    free(reader.survey.nodes);
    free(reader.survey.ports);
    return read;
}
