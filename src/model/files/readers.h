/* One reader for each format. docs/fabrics.md describes them. */
#pragma once

#include "model/design/builder.h"
#include "model/files/source.h"

bool vb_read_yaml(struct vb_builder *builder, struct vb_source *source);

/* Each predicate looks at a file's first line that is neither blank nor a comment. */
bool vb_is_slurm(const char *line);
bool vb_read_slurm(struct vb_builder *builder, struct vb_source *source);

bool vb_is_iblinkinfo(const char *line);
bool vb_read_iblinkinfo(struct vb_builder *builder, struct vb_source *source);

/* ibsim's net files are the same format, with less in them. */
bool vb_is_ibnetdiscover(const char *line);
bool vb_read_ibnetdiscover(struct vb_builder *builder, struct vb_source *source);
