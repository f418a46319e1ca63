/* The option --html. */
#pragma once

#include "ui/page.h"

/* Does nothing without a path. `others` are the command's other files, which the page may not
 * replace; any of them may be NULL. */
bool vb_html_save(const char *path, const struct vb_page *page, const char *const *others,
                  size_t count, struct vb_error *error);
