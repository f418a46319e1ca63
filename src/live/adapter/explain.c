#include "live/adapter/explain.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

atomic_bool vb_is_explaining;

static _Thread_local struct {
    int error; /* Of the verb that it is for; 0 for a completion's. */
    char text[320];
} cause;

static void note(int error, const char *format, va_list arguments)
{
    if (vb_is_explaining) {
        cause.error = error;
        vsnprintf(cause.text, sizeof cause.text, format, arguments);
    }
}

int vb_reject(int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note(error, format, arguments);
    va_end(arguments);
    return error;
}

bool vb_blame(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note(0, format, arguments);
    va_end(arguments);
    return false;
}

int vb_check_bits(int error, const char *name, uint64_t value, uint64_t known)
{
    return (value & ~known) == 0 ? 0
                                 : vb_reject(error, "%s has %#" PRIx64 ", which is not supported",
                                             name, value & ~known);
}

int vb_reject_full_slice(void)
{
    return vb_reject(ENOMEM,
                     "this process's queues may take %" PRIu64 " GiB, and this one does not fit",
                     VB_SLICE_BYTES >> 30);
}

void vb_explain(const char *subject, ...)
{
    if (!vb_is_explaining) {
        return;
    }
    struct vb_phrase line;
    va_list arguments;
    va_start(arguments, subject);
    vsnprintf(line.text, sizeof line.text, subject, arguments);
    va_end(arguments);
    vb_warn("%s: %s", line.text, cause.text);
    cause.error = 0;
}

void vb_explain_verb(const char *verb, int error)
{
    /* What the system refused has no note of ours. */
    if (cause.error != error) {
        vb_reject(error, "%s", strerror(error));
    }
    vb_explain("%s", verb);
    errno = error;
}

struct vb_phrase vb_adapter_phrase(uint32_t adapter)
{
    const struct vb_fabric *fabric = vb_self.fabric;
    struct vb_phrase phrase = {"no adapter"};
    if (vb_is_explaining && adapter < fabric->adapter_count) {
        const struct vb_adapter *own = vb_fabric_adapter(fabric, adapter);
        snprintf(phrase.text, sizeof phrase.text, "%s/%s", vb_fabric_host(fabric, own->host)->name,
                 own->name);
    }
    return phrase;
}

struct vb_phrase vb_qp_phrase(uint32_t number, uint32_t adapter)
{
    struct vb_phrase phrase = {""};
    if (vb_is_explaining) {
        snprintf(phrase.text, sizeof phrase.text, "QP %#x on %.160s", number,
                 vb_adapter_phrase(adapter).text);
    }
    return phrase;
}

struct vb_phrase vb_bits_phrase(unsigned bits, const char *(*name)(unsigned bit))
{
    struct vb_phrase phrase = {""};
    while (bits != 0) {
        const size_t used = strlen(phrase.text);
        const unsigned bit = (unsigned)__builtin_ctz(bits);
        bits &= bits - 1;
        const char *joint = bits == 0 ? " and " : ", ";
        snprintf(phrase.text + used, sizeof phrase.text - used, "%s%s", used == 0 ? "" : joint,
                 name(bit));
    }
    return phrase;
}
