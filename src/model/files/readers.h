/* One reader for each format. docs/fabrics.md describes them. */
#pragma once

#include "model/design/builder.h"
#include "model/files/source.h"

bool vb_read_yaml(struct vb_builder *builder, struct vb_source *source);
