#include "model/files/document.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

enum {
    ANCHOR_NAME_MAX = 64,
    BYTES_PER_VALUE = 64,
};

struct anchor {
    char name[ANCHOR_NAME_MAX];
    const struct vb_value *value;
    uint32_t weight;
};

struct parser {
    yaml_parser_t yaml;
    struct vb_document *document;
    struct vb_source *source;
    struct anchor anchors[VB_YAML_ANCHORS_MAX];
    uint32_t anchor_count;
    uint32_t alias_count;
    uint32_t weight; /* The values so far, as the limit counts them. */
};

static bool fail_syntax(const struct parser *parser)
{
    const yaml_parser_t *yaml = &parser->yaml;
    struct vb_source *source = parser->source;
    source->line = (uint32_t)yaml->problem_mark.line + 1;
    if (yaml->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < yaml->problem_offset && source->text[i] != '\0'; i++) {
            source->line += source->text[i] == '\n';
        }
        return vb_fail_usage(source->error, "%s; save the file as UTF-8 text", yaml->problem);
    }
    if (yaml->context == NULL) {
        return vb_fail_usage(source->error, "bad YAML: %s",
                             yaml->problem != NULL ? yaml->problem : "out of memory");
    }
    const char *at = source->text + strnlen(source->text, yaml->problem_mark.index);
    const char *hint = *at == '['    ? "; inside {...} or [...], put a name with a range in quotes"
                       : *at == '\t' ? "; indent with spaces, not tabs"
                                     : "";
    return vb_fail_usage(source->error, "bad YAML: %s, %s from line %zu%s", yaml->problem,
                         yaml->context, yaml->context_mark.line + 1, hint);
}

static bool next_event(struct parser *parser, yaml_event_t *event)
{
    if (!yaml_parser_parse(&parser->yaml, event)) {
        return fail_syntax(parser);
    }
    parser->source->line = (uint32_t)event->start_mark.line + 1;
    return true;
}

static bool fail_limit(const struct parser *parser, unsigned most, const char *things)
{
    return vb_fail_usage(parser->source->error, "more than %u %s", most, things);
}

static bool weigh(struct parser *parser, size_t weight)
{
    parser->weight += (uint32_t)weight;
    return parser->weight <= VB_YAML_VALUES_MAX ||
           fail_limit(parser, VB_YAML_VALUES_MAX, "values, with aliases expanded");
}

static bool add_value(struct parser *parser, enum vb_value_kind kind, const char *text,
                      struct vb_value **slot)
{
    const size_t size = strlen(text) + 1;
    struct vb_value *value = malloc(sizeof *value + size);
    if (value == NULL) {
        vb_fail_errno(parser->source->error, "cannot hold it");
        return false;
    }
    *value = (struct vb_value){.kind = kind,
                               .line = parser->source->line,
                               .text = memcpy(value + 1, text, size),
                               .source = parser->source,
                               .older = parser->document->newest};
    *slot = parser->document->newest = value;
    return weigh(parser, 1 + size / BYTES_PER_VALUE);
}

/* An anchor counts only once its value is complete, so no value can contain itself. */
static bool add_anchor(struct parser *parser, const char *name, const struct vb_value *value,
                       uint32_t weight)
{
    if (parser->anchor_count == VB_YAML_ANCHORS_MAX) {
        return fail_limit(parser, VB_YAML_ANCHORS_MAX, "anchors");
    }
    if (strlen(name) >= ANCHOR_NAME_MAX) {
        return fail_limit(parser, ANCHOR_NAME_MAX - 1, "characters in an anchor's name");
    }
    struct anchor *anchor = &parser->anchors[parser->anchor_count++];
    *anchor = (struct anchor){.value = value, .weight = weight};
    memcpy(anchor->name, name, strlen(name) + 1);
    return true;
}

static bool add_alias(struct parser *parser, const char *name, struct vb_value **slot)
{
    if (parser->alias_count++ == VB_YAML_ALIASES_MAX) {
        return fail_limit(parser, VB_YAML_ALIASES_MAX, "aliases");
    }
    for (uint32_t i = parser->anchor_count; i-- > 0;) {
        const struct anchor *anchor = &parser->anchors[i];
        if (strcmp(anchor->name, name) == 0) {
            if (!weigh(parser, anchor->weight) ||
                !add_value(parser, anchor->value->kind, "", slot)) {
                return false;
            }
            (*slot)->text = anchor->value->text;
            (*slot)->first = anchor->value->first;
            return true;
        }
    }
    return vb_fail_usage(parser->source->error, "no anchor '&%.100s' ends before this alias", name);
}

static bool read_values(struct parser *parser, struct vb_value **slot, unsigned depth);

static bool read_value(struct parser *parser, const yaml_event_t *event, struct vb_value **slot,
                       unsigned depth)
{
    const uint32_t before = parser->weight;
    const yaml_char_t *anchor = NULL;
    bool read = false;
    if (event->type == YAML_ALIAS_EVENT) {
        return add_alias(parser, (const char *)event->data.alias.anchor, slot);
    }
    if (event->type == YAML_SCALAR_EVENT) {
        const char *text = (const char *)event->data.scalar.value;
        if (strlen(text) != event->data.scalar.length) {
            return vb_fail_usage(parser->source->error, "a text cannot hold a zero byte");
        }
        anchor = event->data.scalar.anchor;
        read = add_value(parser, VB_VALUE_TEXT, text, slot);
    } else if (depth == VB_YAML_DEPTH_MAX) {
        return fail_limit(parser, VB_YAML_DEPTH_MAX, "levels of nesting");
    } else {
        const bool is_map = event->type == YAML_MAPPING_START_EVENT;
        anchor = is_map ? event->data.mapping_start.anchor : event->data.sequence_start.anchor;
        read = add_value(parser, is_map ? VB_VALUE_MAP : VB_VALUE_LIST, "", slot) &&
               read_values(parser, &(*slot)->first, depth + 1);
    }
    return read && (anchor == NULL ||
                    add_anchor(parser, (const char *)anchor, *slot, parser->weight - before));
}

/* Up to the end of a list, a map or the file. */
static bool read_values(struct parser *parser, struct vb_value **slot, unsigned depth)
{
    bool read = true;
    bool ended = false;
    for (yaml_event_t event; read && !ended; yaml_event_delete(&event)) {
        if (!next_event(parser, &event)) {
            return false;
        }
        switch (event.type) {
        case YAML_STREAM_START_EVENT:
        case YAML_DOCUMENT_END_EVENT:
            break;
        case YAML_DOCUMENT_START_EVENT:
            read = parser->document->root == NULL ||
                   vb_fail_usage(parser->source->error, "a second YAML document starts here");
            break;
        case YAML_SEQUENCE_END_EVENT:
        case YAML_MAPPING_END_EVENT:
        case YAML_STREAM_END_EVENT:
            ended = true;
            break;
        default:
            read = read_value(parser, &event, slot, depth);
            slot = read ? &(*slot)->next : NULL;
        }
    }
    return read;
}

bool vb_document_parse(struct vb_document *document, struct vb_source *source)
{
    struct parser parser = {.document = document, .source = source};
    *document = (struct vb_document){0};
    if (!yaml_parser_initialize(&parser.yaml)) {
        return vb_fail_errno(source->error, "cannot hold it");
    }
    yaml_parser_set_input_string(&parser.yaml, (const yaml_char_t *)source->text,
                                 strlen(source->text));
    const bool read = read_values(&parser, &document->root, 0);
    yaml_parser_delete(&parser.yaml);
    if (read && document->root == NULL) {
        source->line = 0;
        return vb_fail_usage(source->error, "the file is empty");
    }
    return read;
}

void vb_document_free(struct vb_document *document)
{
    while (document->newest != NULL) {
        struct vb_value *value = document->newest;
        document->newest = value->older;
        free(value);
    }
    document->root = NULL;
}
