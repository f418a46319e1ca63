/* The fields of a YAML map. Each vb_field_* leaves its result alone when the key is absent. */
#pragma once

#include "base/text.h"
#include "model/files/document.h"

/* Checks that `map` is one, with no key twice and none but `keys`, which ends with NULL. Keys take
 * any letter case, and `<<` merges another map in. This comes before any look at its fields. */
bool vb_check_keys(const struct vb_value *map, const char *what, const char *const *keys);
/* The same for a whole file, whose `version` must be 1. */
bool vb_check_root(const struct vb_value *root, const char *what, const char *const *keys);

/* NULL when absent. */
const struct vb_value *vb_field(const struct vb_value *map, const char *key);
bool vb_require(const struct vb_value *map, const char *key);
/* Fails if the key is there; `reason` follows its name in the message. */
bool vb_forbid(const struct vb_value *map, const char *key, const char *reason);

bool vb_expect_text(const struct vb_value *value, const char *what);
bool vb_field_text(const struct vb_value *map, const char *key, const char **text);
bool vb_field_flag(const struct vb_value *map, const char *key, bool *flag);
bool vb_field_choice(const struct vb_value *map, const char *key, const char *const *choices,
                     size_t *index);
bool vb_field_u8(const struct vb_value *map, const char *key, uint8_t least, uint8_t most,
                 uint8_t *number);
bool vb_field_u16(const struct vb_value *map, const char *key, uint16_t least, uint16_t most,
                  uint16_t *number);
bool vb_field_u32(const struct vb_value *map, const char *key, uint32_t least, uint32_t most,
                  uint32_t *number);
bool vb_field_guid(const struct vb_value *map, const char *key, uint64_t *guid);
bool vb_field_length(const struct vb_value *map, const char *key, uint32_t *cm);
bool vb_field_duration(const struct vb_value *map, const char *key, uint64_t *ns);
bool vb_field_mtu(const struct vb_value *map, const char *key, uint8_t *code);

typedef bool vb_model_finder(const char *name, size_t *index, struct vb_error *error);
bool vb_field_model(const struct vb_value *map, const char *key, vb_model_finder *find,
                    size_t *model);

/* Visits the items of a list. A single item needs no list around it, and nothing is none. */
typedef bool vb_item_reader(void *context, const struct vb_value *item);
bool vb_field_each(const struct vb_value *map, const char *key, vb_item_reader *read,
                   void *context);
