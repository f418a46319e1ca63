/* A YAML file as a tree, within limits. Whatever looks at a value makes its line the one to blame.
 */
#pragma once

#include "model/files/source.h"

#define VB_YAML_DEPTH_MAX 16
#define VB_YAML_ANCHORS_MAX 256
#define VB_YAML_ALIASES_MAX 65536
/* With aliases expanded. A long text counts once for each 64 bytes. */
#define VB_YAML_VALUES_MAX (1U << 22)

enum vb_value_kind {
    VB_VALUE_TEXT,
    VB_VALUE_LIST,
    VB_VALUE_MAP,
};

struct vb_value {
    enum vb_value_kind kind;
    uint32_t line;
    const char *text;
    struct vb_value *first; /* A list's items, or a map's keys and values in turn. */
    struct vb_value *next;
    struct vb_source *source;
    struct vb_value *older; /* Chains all the values of a document. */
};

struct vb_document {
    struct vb_value *root;
    struct vb_value *newest;
};

/* Free the document even when this fails. */
bool vb_document_parse(struct vb_document *document, struct vb_source *source);
void vb_document_free(struct vb_document *document);

/* Returns where the cause goes. */
static inline struct vb_error *vb_blame(const struct vb_value *value)
{
    value->source->line = value->line;
    return value->source->error;
}
