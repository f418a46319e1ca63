#include "ui/page.h"

#include <limits.h>
#include <string.h>

/* Made by embed.cmake. */
extern const unsigned char vb_page_template[];
static const char data_mark[] = "{{data}}";

json_t *vb_text_json(const char *text)
{
    json_t *whole = json_string(text);
    if (whole != NULL) {
        return whole;
    }
    char plain[PATH_MAX];
    size_t length = 0;
    for (; text[length] != '\0' && length < sizeof plain; length++) {
        plain[length] = (uint8_t)text[length] < 0x80 ? text[length] : '?';
    }
    return json_stringn(plain, length);
}

/* JSON has a '<' only in strings. Escaped there, it cannot end the element that holds the data. */
static int print_escaped(const char *text, size_t length, void *stream)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '<') {
            fputs("\\u003c", stream);
        } else {
            putc_unlocked(text[i], stream);
        }
    }
    return 0;
}

bool vb_page_print(FILE *stream, const struct vb_page *page, struct vb_error *error)
{
    json_t *topologies = json_array();
    for (size_t i = 0; i < VB_COUNT(page->graphs) && page->graphs[i] != NULL; i++) {
        json_t *topology = vb_topology_json(page->graphs[i], error);
        if (topology == NULL) {
            json_decref(topologies);
            return false;
        }
        json_array_append_new(topologies, topology);
    }
    json_t *data =
        json_pack("{si ss sO sO? so}", "version", VB_PAGE_VERSION, "kind", page->kind, "result",
                  page->result, "traffic", page->traffic, "topologies", topologies);
    if (data == NULL) {
        return vb_fail(error, "cannot hold the page");
    }
    const char *text = (const char *)vb_page_template;
    const char *mark = strstr(text, data_mark);
    fwrite(text, 1, (size_t)(mark - text), stream);
    json_dump_callback(data, print_escaped, stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputs(mark + strlen(data_mark), stream);
    json_decref(data);
    return true;
}
