/* OpenSM's partitions.conf, as its doc/partition-config.txt describes it. */
#include "model/files/partition_draft.h"
#include "model/files/source.h"
#include "model/load.h"
#include "model/words.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum flag {
    INDEX0,
    IPOIB,
    DEFAULT_MEMBERSHIP,
    RATE,
    MTU,
    SERVICE_LEVEL,
};

/* The last four only shape multicast groups, which here take them from whoever joins first. */
static const char *const flag_names[] = {"indx0", "ipoib", "defmember", "rate",      "mtu", "sl",
                                         "scope", "Q_Key", "TClass",    "FlowLabel", NULL};

struct reader {
    struct vb_partition_draft draft;
    enum vb_membership usual;
    uint32_t open_line; /* Of the definition whose ';' is still to come, or 0. */
};

/* Cuts `name=value` off a list with commas. The value is "" where there is none. */
static char *next_item(char **list, char **value)
{
    char *item = strsep(list, ",");
    *value = strchrnul(item, '=');
    if (**value == '=') {
        *(*value)++ = '\0';
    }
    *value = vb_trim(*value);
    return vb_trim(item);
}

/* OpenSM takes the start of a word, as in `limi`. */
static bool read_membership(const char *word, enum vb_membership *membership,
                            struct vb_error *error)
{
    size_t index = 0;
    while (vb_membership_names[index] != NULL &&
           (*word == '\0' || strncasecmp(word, vb_membership_names[index], strlen(word)) != 0)) {
        index++;
    }
    const bool known =
        vb_membership_names[index] != NULL ||
        vb_pick("membership", word, vb_listed_name, vb_membership_names, &index, error);
    *membership = (enum vb_membership)(index + 1);
    return known;
}

static bool read_code(const char *name, const char *text, uint8_t least, uint8_t most,
                      uint8_t *code, struct vb_error *error)
{
    uint64_t number = 0;
    const bool read = vb_parse_number(name, text, least, most, &number, error);
    *code = (uint8_t)number;
    return read;
}

static bool read_flag(struct reader *reader, const char *name, const char *value)
{
    struct vb_partition *partition = vb_draft_present(&reader->draft);
    struct vb_error *error = reader->draft.error;
    size_t flag = 0;
    uint64_t unused = 0;
    if (!vb_pick("flag", name, vb_listed_name, flag_names, &flag, error)) {
        return false;
    }
    switch (flag) {
    case INDEX0:
        partition->index0 = true;
        return true;
    case IPOIB:
        partition->ipoib = true;
        return true;
    case DEFAULT_MEMBERSHIP:
        return read_membership(value, &reader->usual, error);
    case RATE:
        return read_code(name, value, 2, VB_GROUP_RATE_MAX, &partition->rate, error);
    case MTU:
        return read_code(name, value, 1, VB_MTU_4096, &partition->mtu, error);
    case SERVICE_LEVEL:
        return read_code(name, value, 0, VB_SERVICE_LEVEL_MAX, &partition->service_level, error);
    default:
        return vb_parse_number(name, value, 0, UINT32_MAX, &unused, error);
    }
}

static bool read_definition(struct reader *reader, char *list)
{
    char *value = NULL;
    const char *name = next_item(&list, &value);
    uint64_t pkey = 0;
    /* A number alone is a key without a name. */
    const bool nameless = *value == '\0' && isdigit((uint8_t)*name);
    const char *key = nameless ? name : value;
    reader->usual = VB_MEMBER_LIMITED;
    bool read = (*key == '\0' ||
                 vb_parse_number("a P_Key", key, 0, UINT16_MAX, &pkey, reader->draft.error)) &&
                vb_draft_open(&reader->draft, nameless ? "" : name, (uint16_t)pkey);
    while (read && list != NULL) {
        name = next_item(&list, &value);
        read = *name == '\0' || read_flag(reader, name, value);
    }
    return read;
}

static bool read_members(struct reader *reader, char *list)
{
    struct vb_error *error = reader->draft.error;
    while (list != NULL) {
        char *value = NULL;
        const char *name = next_item(&list, &value);
        enum vb_membership membership = reader->usual;
        uint64_t guid = 0;
        if (strcasecmp(name, "mgid") == 0) {
            return true; /* The rest of the line is a group, which the first to join creates. */
        }
        if (*value != '\0' && !read_membership(value, &membership, error)) {
            return false;
        }
        if (*name == '\0' || vb_draft_add_group(&reader->draft, name, membership)) {
            continue;
        }
        if (!vb_parse_number("a GUID", name, 1, UINT64_MAX, &guid, error)) {
            return vb_fail_usage(error,
                                 "'%.100s' is not a port's GUID, ALL, ALL_CAS, ALL_SWITCHES, "
                                 "ALL_ROUTERS or SELF; is a ',' or ';' missing?",
                                 name);
        }
        if (!vb_draft_add(&reader->draft, guid, membership)) {
            return false;
        }
    }
    return true;
}

static bool read_line(struct reader *reader, char *line, uint32_t number)
{
    *strchrnul(line, '#') = '\0';
    while (line != NULL && *(line = vb_skip_blanks(line)) != '\0') {
        char *part = strsep(&line, ";");
        if (reader->open_line == 0 && *part != '\0') {
            char *definition = strsep(&part, ":");
            if (part == NULL) {
                return vb_fail_usage(reader->draft.error, "expected ':' after '%.100s'",
                                     definition);
            }
            if (!read_definition(reader, definition)) {
                return false;
            }
            reader->open_line = number;
        }
        if (!read_members(reader, part)) {
            return false;
        }
        reader->open_line = line != NULL ? 0 : reader->open_line;
    }
    return true;
}

static bool read_lines(struct reader *reader, struct vb_source *source)
{
    for (char *line = NULL; (line = vb_next_line(source)) != NULL;) {
        if (!read_line(reader, line, source->line)) {
            return false;
        }
    }
    source->line = reader->open_line;
    return reader->open_line == 0 || vb_fail_usage(source->error, "no ';' ends this partition");
}

bool vb_partitions_load(struct vb_partitions *partitions, const char *path, struct vb_error *error)
{
    struct vb_source source = {.path = path, .error = error};
    struct reader reader = {0};
    const bool read = vb_draft_begin(&reader.draft, partitions, error) &&
                      vb_source_open(&source, path, error) && read_lines(&reader, &source);
    return vb_source_close(&source, vb_draft_end(&reader.draft, read));
}
