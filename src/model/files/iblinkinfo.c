/* The output of iblinkinfo, in blocks or with --line. It has no device ids, so a model follows from
 * the rates. A node is known by a GUID: a switch by its own, and an adapter by its port's. */
#include "model/files/readers.h"
#include "model/files/survey.h"
#include "model/words.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    ID_BYTES = 24
};

/* One end of a cable, as a line shows it. */
struct end {
    uint64_t guid; /* 0 where the line has none. */
    const char *description;
    uint16_t lid;
    uint8_t number;
};

struct line {
    struct end near;
    struct end far; /* Its number is 0 when the port is down. */
    uint32_t node;
    uint32_t number;
    struct vb_link_rate rate;
    struct vb_link_rate could_be;
    bool in_switch_block;
};

struct reader {
    struct vb_source *source;
    struct vb_error *error;
    struct line *lines;
    uint32_t count;
    struct end heading;
    bool in_switch_block;
    struct vb_survey survey;
    char (*ids)[ID_BYTES]; /* By node. */
    struct vb_name_index by_id;
    uint32_t *by_lid; /* A node plus one. */
};

static const char *after_heading(const char *line, bool *is_switch)
{
    static const char *const words[] = {"Switch:", "Switch 0x", "CA:", "Router:"};
    for (size_t i = 0; i < VB_COUNT(words); i++) {
        if (strncasecmp(line, words[i], strlen(words[i])) == 0) {
            *is_switch = i < 2;
            return vb_skip_blanks(line + strcspn(line, ": ") + 1);
        }
    }
    return NULL;
}

static bool is_warning(const char *line)
{
    return strncasecmp(line, "ibwarn", strlen("ibwarn")) == 0;
}

bool vb_is_iblinkinfo(const char *line)
{
    bool is_switch = false;
    while (is_warning(line)) {
        line = strchrnul(line, '\n');
        line += strspn(line, " \t\n");
    }
    const size_t length = strcspn(line, "\n");
    return memmem(line, length, ")==>", 4) != NULL ||
           (after_heading(line, &is_switch) != NULL && strstr(line, ")==>") != NULL);
}

static uint64_t take_guid(char **at)
{
    const uint64_t guid = strncasecmp(*at, "0x", 2) == 0 ? strtoull(*at, at, 16) : 0;
    *at = vb_skip_blanks(*at);
    return guid;
}

/* A description may itself hold '"', and --line pads it. */
static const char *take_description(char **at)
{
    char *close = strrchr(*at, '"');
    if (**at != '"' || close == *at) {
        return NULL;
    }
    *close = '\0';
    const char *description = vb_trim(*at + 1);
    *at = vb_skip_blanks(close + 1);
    return description;
}

/* `12 3[  ]`: a LID, a port, and a chassis's own number for it. */
static bool take_port(const struct reader *reader, char **at, struct end *end)
{
    char *rest = NULL;
    const unsigned long lid = strtoul(*at, &rest, 10);
    const unsigned long number = strtoul(rest, &rest, 10);
    if (*rest != '[' || strchr(rest, ']') == NULL || number == 0 || number > VB_NODE_PORTS_MAX) {
        return vb_fail_usage(reader->error, "expected a LID and a port from 1 to %d, at '%.40s'",
                             VB_NODE_PORTS_MAX, *at);
    }
    end->lid = lid <= VB_GRAPH_LID_MAX ? (uint16_t)lid : 0;
    end->number = (uint8_t)number;
    *at = vb_skip_blanks(strchr(rest, ']') + 1);
    return true;
}

/* Takes each `4X` and `53.125 Gbps` that the text has. */
static void read_rate(const char *text, struct vb_link_rate *rate)
{
    static const double lane_gbps[] = {
        [VB_SDR] = 2.5,      [VB_DDR] = 5,      [VB_QDR] = 10,     [VB_FDR] = 14.0625,
        [VB_EDR] = 25.78125, [VB_HDR] = 53.125, [VB_NDR] = 106.25, [VB_XDR] = 212.5};
    for (const char *at = text; *(at += strcspn(at, "0123456789")) != '\0';) {
        const double value = strtod(at, NULL);
        at += strspn(at, "0123456789.");
        if (toupper((uint8_t)*at) == 'X' &&
            (value == 1 || value == 2 || value == 4 || value == 8 || value == 12)) {
            rate->lanes = (uint8_t)value;
        }
        for (size_t i = 0; strncasecmp(at, " Gbps", 5) == 0 && i < VB_COUNT(lane_gbps); i++) {
            rate->speed = lane_gbps[i] == value ? (uint8_t)i : rate->speed;
        }
    }
    if (strcasestr(text, "FDR10") != NULL) {
        rate->speed = VB_FDR10;
    }
}

static bool read_far_end(const struct reader *reader, char *state, char *at, struct line *line)
{
    /* The second is a port whose neighbour did not answer. */
    if (*at == '[' || *at == '"') {
        return true;
    }
    line->far.guid = take_guid(&at);
    if (!take_port(reader, &at, &line->far)) {
        return false;
    }
    line->far.description = take_description(&at);
    line->rate.speed = UINT8_MAX;
    read_rate(state, &line->rate);
    line->could_be = line->rate;
    read_rate(at, &line->could_be);
    return (line->rate.lanes != 0 && line->rate.speed != UINT8_MAX) ||
           vb_fail_usage(reader->error, "no known width and speed in '%.60s'", state);
}

static bool read_link(struct reader *reader, char *text)
{
    struct line line = {.near = reader->heading,
                        .number = reader->source->line,
                        .in_switch_block = reader->in_switch_block};
    char *state = strstr(text, "==(");
    char *arrow = state != NULL ? strstr(state, ")==>") : NULL;
    if (arrow == NULL) {
        return vb_fail_usage(reader->error, "expected a node's heading or a link, not '%.60s'",
                             text);
    }
    *state = *arrow = '\0';
    const uint64_t guid = take_guid(&text);
    const char *description = take_description(&text);
    line.near.guid = guid != 0 ? guid : line.near.guid;
    line.near.description = description != NULL ? description : line.near.description;
    if (line.near.guid == 0 || line.near.description == NULL) {
        return vb_fail_usage(reader->error, "a link comes before any node");
    }
    if (reader->count == VB_GRAPH_PORTS_MAX) {
        return vb_fail_usage(reader->error, "more than %u ports", VB_GRAPH_PORTS_MAX);
    }
    if (!take_port(reader, &text, &line.near) ||
        !read_far_end(reader, state + 3, vb_skip_blanks(arrow + 4), &line) ||
        !vb_grow(&reader->lines, reader->count, sizeof line, reader->error)) {
        return false;
    }
    reader->lines[reader->count++] = line;
    return true;
}

static bool read_line(struct reader *reader, char *line)
{
    char *rest = (char *)after_heading(line, &reader->in_switch_block);
    if (rest == NULL) {
        return *line == '\0' || *line == '#' || is_warning(line) || read_link(reader, line);
    }
    reader->heading.guid = reader->in_switch_block ? take_guid(&rest) : 0;
    reader->heading.description = rest;
    if (*rest != '\0' && rest[strlen(rest) - 1] == ':') {
        rest[strlen(rest) - 1] = '\0';
    }
    return true;
}

static const char *id_of(const void *ids, size_t index)
{
    return ((const char(*)[ID_BYTES])ids)[index];
}

/* Finds the node of an end, or adds it. Without a GUID, its LID must tell. */
static bool find_node(struct reader *reader, const struct end *end, uint32_t *index)
{
    struct vb_survey *survey = &reader->survey;
    char *id = reader->ids[survey->node_count];
    if (end->guid == 0 && end->lid == 0) {
        return vb_fail_usage(reader->error, "the far end has no LID yet; use `iblinkinfo --line`");
    }
    snprintf(id, ID_BYTES, end->guid != 0 ? "N-%016" PRIx64 : "LID-%" PRIu64,
             end->guid != 0 ? end->guid : end->lid);
    *index = end->guid != 0 ? vb_name_index_find(&reader->by_id, id) : reader->by_lid[end->lid] - 1;
    if (*index == VB_NONE) {
        *index = survey->node_count++;
        survey->nodes[*index] =
            (struct vb_seen_node){.id = id,
                                  .description = end->description != NULL ? end->description : "",
                                  .guid = end->guid,
                                  .vendor_id = VB_VERBS_VENDOR,
                                  .lid = end->lid,
                                  .kind = VB_NODE_ADAPTER,
                                  .line = reader->source->line};
        reader->by_lid[end->lid] = *index + 1;
        if (!vb_name_index_add(&reader->by_id, *index, reader->error)) {
            return false;
        }
    }
    struct vb_seen_node *node = &survey->nodes[*index];
    node->port_count = (uint8_t)vb_max(node->port_count, end->number);
    return true;
}

static bool add_port(struct reader *reader, const struct line *line)
{
    struct vb_survey *survey = &reader->survey;
    uint32_t peer = 0;
    reader->source->line = line->number;
    if (!find_node(reader, &line->far, &peer)) {
        return false;
    }
    survey->ports[survey->port_count++] = (struct vb_seen_port){.node = line->node,
                                                                .peer_id = survey->nodes[peer].id,
                                                                .number = line->near.number,
                                                                .peer_number = line->far.number,
                                                                .rate = line->could_be,
                                                                .most = line->rate,
                                                                .lid = line->near.lid,
                                                                .guid = line->near.guid,
                                                                .line = line->number};
    return true;
}

static bool survey_lines(struct reader *reader)
{
    bool read = true;
    for (uint32_t i = 0; read && i < reader->count; i++) {
        struct line *line = &reader->lines[i];
        const uint32_t known = reader->survey.node_count;
        reader->source->line = line->number;
        read = find_node(reader, &line->near, &line->node);
        /* Only a switch's ports share a GUID. */
        if (read && (line->in_switch_block || line->node < known)) {
            reader->survey.nodes[line->node].kind = VB_NODE_SWITCH;
        }
    }
    for (uint32_t i = 0; read && i < reader->count; i++) {
        read = reader->lines[i].far.number == 0 || add_port(reader, &reader->lines[i]);
    }
    return read;
}

static bool build(struct reader *reader, struct vb_builder *builder)
{
    const size_t ends = 2 * (size_t)reader->count + 1;
    reader->survey.nodes = calloc(ends, sizeof *reader->survey.nodes);
    reader->survey.ports = calloc(reader->count + 1, sizeof *reader->survey.ports);
    reader->by_lid = calloc(VB_GRAPH_LID_MAX + 1, sizeof *reader->by_lid);
    reader->ids = calloc(ends, ID_BYTES);
    reader->by_id = (struct vb_name_index){.name = id_of, .owner = reader->ids};
    if (!reader->survey.nodes || !reader->survey.ports || !reader->by_lid || !reader->ids) {
        return vb_fail_errno(reader->error, "cannot hold the fabric");
    }
    return survey_lines(reader) && vb_build_twin(builder, &reader->survey, reader->source);
}

bool vb_read_iblinkinfo(struct vb_builder *builder, struct vb_source *source)
{
    struct reader reader = {.source = source, .error = source->error};
    bool read = true;
    for (char *line = NULL; read && (line = vb_next_line(source)) != NULL;) {
        read = read_line(&reader, line);
    }
    read = read && build(&reader, builder);
    vb_name_index_free(&reader.by_id);
    free(reader.lines);
    free(reader.survey.nodes);
    free(reader.survey.ports);
    free(reader.by_lid);
    free(reader.ids);
    return read;
}
