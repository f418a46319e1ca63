#include "cli/results/html.h"

#include "cli/results/output.h"

#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const char *path, const char *other)
{
    struct stat one;
    struct stat two;
    return other != NULL && stat(path, &one) == 0 && stat(other, &two) == 0 &&
           S_ISREG(one.st_mode) && one.st_dev == two.st_dev && one.st_ino == two.st_ino;
}

bool vb_html_save(const char *path, const struct vb_page *page, const char *const *others,
                  size_t count, struct vb_error *error)
{
    if (path == NULL) {
        return true;
    }
    if (strcmp(path, "-") == 0) {
        return vb_fail_usage(error, "--html needs a file, since the result is also printed");
    }
    for (size_t i = 0; i < count; i++) {
        if (is_same_file(path, others[i])) {
            return vb_fail_usage(
                error, "--html would replace '%.200s', which this command also uses", path);
        }
    }
    struct vb_output output;
    if (!vb_output_open(&output, path, error)) {
        return false;
    }
    const bool printed = vb_page_print(output.stream, page, error);
    return vb_output_close(&output, error) && printed;
}
