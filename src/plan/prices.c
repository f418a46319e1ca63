#include "plan/prices.h"

#include "model/design/builder.h"
#include "model/files/fields.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    CURRENCY_BYTES_MAX = 16
};

static bool read_amount(const struct vb_value *map, const char *key, json_t *entry)
{
    const double most = 1e15;
    const char *text = NULL;
    if (!vb_field_text(map, key, &text) || text == NULL) {
        return text == NULL;
    }
    char *end = NULL;
    const double amount = strtod(text, &end);
    if (end == text || *end != '\0' || text[strspn(text, "0123456789.")] != '\0' || amount > most) {
        return vb_fail_usage(map->source->error,
                             "'%s' is a plain number, such as 1250.50, not '%.40s'", key, text);
    }
    json_object_set_new(entry, key, json_real(amount));
    return true;
}

static bool read_part(void *parts, const struct vb_value *map)
{
    static const char *const keys[] = {"part", "price", "watts", NULL};
    const char *text = "";
    if (!vb_check_keys(map, "a part", keys) || !vb_require(map, "part") ||
        !vb_field_text(map, "part", &text) || !vb_check_name(text, map->source->error)) {
        return false;
    }
    char name[VB_NODE_NAME_MAX] = "";
    for (size_t i = 0; text[i] != '\0'; i++) {
        name[i] = (char)tolower((uint8_t)text[i]);
    }
    if (json_object_get(parts, name) != NULL) {
        return vb_fail_usage(map->source->error, "the part '%s' is listed twice", name);
    }
    json_t *entry = json_object();
    json_object_set_new(parts, name, entry);
    return read_amount(map, "price", entry) && read_amount(map, "watts", entry);
}

static bool read_list(json_t *prices, const struct vb_value *root)
{
    static const char *const keys[] = {"version", "currency", "parts", NULL};
    const char *currency = "";
    if (!vb_check_root(root, "a price list", keys) || !vb_field_text(root, "currency", &currency)) {
        return false;
    }
    bool is_plain = strlen(currency) <= CURRENCY_BYTES_MAX;
    for (const char *at = currency; *at != '\0'; at++) {
        is_plain &= !iscntrl((uint8_t)*at);
    }
    if (!is_plain) {
        return vb_fail_usage(root->source->error, "a currency is a short name, such as EUR");
    }
    json_object_set_new(prices, "currency", json_string(currency));
    return vb_require(root, "parts") &&
           vb_field_each(root, "parts", read_part, json_object_get(prices, "parts"));
}

json_t *vb_prices_load(const char *path, struct vb_error *error)
{
    json_t *prices = json_pack("{s{}}", "parts");
    struct vb_source source;
    bool read = vb_source_open(&source, path, error);
    if (read) {
        struct vb_document document;
        read = vb_document_parse(&document, &source) && read_list(prices, document.root);
        vb_document_free(&document);
    }
    if (!vb_source_close(&source, read)) {
        json_decref(prices);
        return NULL;
    }
    return prices;
}
