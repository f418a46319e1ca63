#include "model/files/fields.h"

#include "model/words.h"

#include <string.h>
#include <strings.h>

static const char merge_key[] = "<<";

bool vb_check_keys(const struct vb_value *map, const char *what, const char *const *keys)
{
    if (map->kind != VB_VALUE_MAP) {
        return vb_fail_usage(vb_blame(map), "expected %s, written as keys and values such as '%s:'",
                             what, keys[0]);
    }
    const unsigned merge_bit = 63;
    uint64_t seen = 0;
    for (const struct vb_value *key = map->first; key != NULL; key = key->next->next) {
        const bool merges = strcmp(key->text, merge_key) == 0;
        size_t index = merge_bit;
        if (!vb_expect_text(key, "a key") ||
            !(merges ? vb_check_keys(key->next, what, keys)
                     : vb_pick("key", key->text, vb_listed_name, keys, &index, vb_blame(key)))) {
            return false;
        }
        if ((seen >> index & 1) != 0) {
            return vb_fail_usage(vb_blame(key), "the key '%s' is given twice", key->text);
        }
        seen |= UINT64_C(1) << index;
    }
    vb_blame(map);
    return true;
}

bool vb_check_root(const struct vb_value *root, const char *what, const char *const *keys)
{
    /* The version comes first, as a later one may have other keys. */
    for (const struct vb_value *key = root->kind == VB_VALUE_MAP ? root->first : NULL; key != NULL;
         key = key->next->next) {
        if (strcasecmp(key->text, "version") == 0 && strcmp(key->next->text, "1") != 0) {
            return vb_fail_usage(vb_blame(key), "unknown version '%.100s'; this release reads 1",
                                 key->next->text);
        }
    }
    return vb_check_keys(root, what, keys) &&
           (vb_field(root, "version") != NULL ||
            vb_fail_usage(vb_blame(root), "the key 'version' is missing; add 'version: 1'"));
}

const struct vb_value *vb_field(const struct vb_value *map, const char *key)
{
    const struct vb_value *merged = NULL;
    for (const struct vb_value *at = map->first; at != NULL; at = at->next->next) {
        if (strcasecmp(at->text, key) == 0) {
            vb_blame(at->next);
            return at->next;
        }
        merged = strcmp(at->text, merge_key) == 0 ? at->next : merged;
    }
    return merged != NULL ? vb_field(merged, key) : NULL;
}

bool vb_require(const struct vb_value *map, const char *key)
{
    return vb_field(map, key) != NULL ||
           vb_fail_usage(vb_blame(map), "the key '%s' is missing", key);
}

bool vb_forbid(const struct vb_value *map, const char *key, const char *reason)
{
    return vb_field(map, key) == NULL || vb_fail_usage(map->source->error, "'%s' %s", key, reason);
}

bool vb_expect_text(const struct vb_value *value, const char *what)
{
    struct vb_error *error = vb_blame(value);
    return value->kind == VB_VALUE_TEXT ||
           vb_fail_usage(error, "%s is a single value, not a %s", what,
                         value->kind == VB_VALUE_LIST ? "list" : "map");
}

bool vb_field_text(const struct vb_value *map, const char *key, const char **text)
{
    const struct vb_value *value = vb_field(map, key);
    if (value != NULL) {
        *text = value->text;
    }
    return value == NULL || vb_expect_text(value, key);
}

bool vb_field_choice(const struct vb_value *map, const char *key, const char *const *choices,
                     size_t *index)
{
    const char *text = NULL;
    return vb_field_text(map, key, &text) &&
           (text == NULL || vb_pick(key, text, vb_listed_name, choices, index, map->source->error));
}

bool vb_field_flag(const struct vb_value *map, const char *key, bool *flag)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", NULL};
    size_t index = *flag;
    const bool read = vb_field_choice(map, key, words, &index);
    *flag = index % 2 == 1;
    return read;
}

static bool field_number(const struct vb_value *map, const char *key, uint64_t least, uint64_t most,
                         uint64_t *number)
{
    const char *text = NULL;
    return vb_field_text(map, key, &text) &&
           (text == NULL || vb_parse_number(key, text, least, most, number, map->source->error));
}

bool vb_field_u8(const struct vb_value *map, const char *key, uint8_t least, uint8_t most,
                 uint8_t *number)
{
    uint64_t wide = *number;
    const bool read = field_number(map, key, least, most, &wide);
    *number = (uint8_t)wide;
    return read;
}

bool vb_field_u16(const struct vb_value *map, const char *key, uint16_t least, uint16_t most,
                  uint16_t *number)
{
    uint64_t wide = *number;
    const bool read = field_number(map, key, least, most, &wide);
    *number = (uint16_t)wide;
    return read;
}

bool vb_field_u32(const struct vb_value *map, const char *key, uint32_t least, uint32_t most,
                  uint32_t *number)
{
    uint64_t wide = *number;
    const bool read = field_number(map, key, least, most, &wide);
    *number = (uint32_t)wide;
    return read;
}

bool vb_field_guid(const struct vb_value *map, const char *key, uint64_t *guid)
{
    return field_number(map, key, 1, UINT64_MAX, guid);
}

bool vb_field_length(const struct vb_value *map, const char *key, uint32_t *cm)
{
    const char *text = NULL;
    return vb_field_text(map, key, &text) &&
           (text == NULL || vb_parse_length(text, cm, map->source->error));
}

bool vb_field_duration(const struct vb_value *map, const char *key, uint64_t *ns)
{
    const char *text = NULL;
    return vb_field_text(map, key, &text) &&
           (text == NULL || vb_parse_duration(text, ns, map->source->error));
}

bool vb_field_mtu(const struct vb_value *map, const char *key, uint8_t *code)
{
    const char *text = NULL;
    return vb_field_text(map, key, &text) &&
           (text == NULL || vb_parse_mtu(text, code, map->source->error));
}

bool vb_field_model(const struct vb_value *map, const char *key, vb_model_finder *find,
                    size_t *model)
{
    const char *text = NULL;
    return vb_field_text(map, key, &text) &&
           (text == NULL || find(text, model, map->source->error));
}

bool vb_field_each(const struct vb_value *map, const char *key, vb_item_reader *read, void *context)
{
    const struct vb_value *list = vb_field(map, key);
    if (list == NULL || (list->kind == VB_VALUE_TEXT && *list->text == '\0')) {
        return true;
    }
    if (list->kind != VB_VALUE_LIST) {
        return read(context, list);
    }
    for (const struct vb_value *item = list->first; item != NULL; item = item->next) {
        vb_blame(item);
        if (!read(context, item)) {
            return false;
        }
    }
    return true;
}
