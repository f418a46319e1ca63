#pragma once

#include "base/error.h"

/* Calls `visit` for each name that `gpu[1-4]/mlx5_[0-1]` makes. The last range counts fastest. */
typedef bool vb_path_visitor(void *context, const char *path);
bool vb_expand_path(const char *pattern, vb_path_visitor *visit, void *context,
                    struct vb_error *error);
