#include "debug/injection.h"

#include "debug/verb_names.h"
#include "model/words.h"
#include "transport/names.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    RULE_BYTES_MAX = 200,
    ERRNO_MAX = EHWPOISON,
};

#define NAME(verb) "ibv_" #verb,
/* The first are in the order of their kinds, from VB_INJECT_SEND_STATUS on. */
static const char *const subjects[] = {"send", "recv", "fatal", "unplug",
                                       VB_EXPORTED_VERBS(NAME) VB_INLINE_VERBS(NAME) NULL};

/* What a ConnectX gives, for each of the two queues. */
static const uint8_t send_statuses[] = {
    IBV_WC_LOC_LEN_ERR,     IBV_WC_LOC_QP_OP_ERR, IBV_WC_LOC_PROT_ERR, IBV_WC_WR_FLUSH_ERR,
    IBV_WC_MW_BIND_ERR,     IBV_WC_BAD_RESP_ERR,  IBV_WC_REM_OP_ERR,   IBV_WC_REM_ACCESS_ERR,
    IBV_WC_REM_INV_REQ_ERR, IBV_WC_RETRY_EXC_ERR, IBV_WC_FATAL_ERR,    IBV_WC_RNR_RETRY_EXC_ERR,
    IBV_WC_REM_ABORT_ERR,   IBV_WC_GENERAL_ERR,   IBV_WC_SUCCESS,
};
static const uint8_t receive_statuses[] = {
    IBV_WC_LOC_LEN_ERR,    IBV_WC_LOC_QP_OP_ERR,   IBV_WC_LOC_PROT_ERR,  IBV_WC_WR_FLUSH_ERR,
    IBV_WC_LOC_ACCESS_ERR, IBV_WC_REM_INV_REQ_ERR, IBV_WC_REM_ABORT_ERR, IBV_WC_FATAL_ERR,
    IBV_WC_GENERAL_ERR,    IBV_WC_SUCCESS,
};

const char *vb_status_symbol(unsigned status)
{
#define STATUS(name) [IBV_WC_##name] = #name
    static const char *const names[] = {
        STATUS(SUCCESS),           STATUS(LOC_LEN_ERR),        STATUS(LOC_QP_OP_ERR),
        STATUS(LOC_PROT_ERR),      STATUS(WR_FLUSH_ERR),       STATUS(MW_BIND_ERR),
        STATUS(BAD_RESP_ERR),      STATUS(LOC_ACCESS_ERR),     STATUS(REM_INV_REQ_ERR),
        STATUS(REM_ACCESS_ERR),    STATUS(REM_OP_ERR),         STATUS(RETRY_EXC_ERR),
        STATUS(RNR_RETRY_EXC_ERR), STATUS(REM_ABORT_ERR),      STATUS(FATAL_ERR),
        STATUS(GENERAL_ERR),       STATUS(TM_RNDV_INCOMPLETE), STATUS(TM_ERR),
    };
    return vb_name_in(names, VB_COUNT(names), status);
}

static const char *listed_status(const void *statuses, size_t index)
{
    const uint8_t status = ((const uint8_t *)statuses)[index];
    return status != IBV_WC_SUCCESS ? vb_status_symbol(status) : NULL;
}

static bool read_status(struct vb_injection *rule, const char *word, struct vb_error *error)
{
    static const char prefix[] = "IBV_WC_";
    const bool sends = rule->kind == VB_INJECT_SEND_STATUS;
    const uint8_t *statuses = sends ? send_statuses : receive_statuses;
    size_t index = 0;
    word += strncasecmp(word, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
    const bool known = vb_pick(sends ? "status for a send" : "status for a receive", word,
                               listed_status, statuses, &index, error);
    rule->value = statuses[known ? index : 0];
    return known;
}

static bool read_errno(struct vb_injection *rule, const char *word, struct vb_error *error)
{
    word = strcasecmp(word, "ENOTSUP") == 0 ? "EOPNOTSUPP" : word;
    for (rule->value = 1; rule->value <= ERRNO_MAX; rule->value++) {
        const char *name = strerrorname_np(rule->value);
        if (name != NULL && strcasecmp(word, name) == 0) {
            return true;
        }
    }
    return vb_fail_usage(error, "'%s' is not the name of an errno value, such as ENOMEM", word);
}

static bool fails_device(const struct vb_injection *rule)
{
    return rule->kind == VB_INJECT_FATAL || rule->kind == VB_INJECT_UNPLUG;
}

static bool read_effect(struct vb_injection *rule, char *text, struct vb_error *error)
{
    const char *subject = strsep(&text, "=");
    size_t index = 0;
    if (!vb_pick("verb or fault", subject, vb_listed_name, subjects, &index, error)) {
        return false;
    }
    if (index >= VB_INJECT_UNPLUG) {
        rule->verb = subjects[index] + strlen("ibv_");
        return text != NULL ? read_errno(rule, text, error)
                            : vb_fail_usage(error, "it needs an errno, as in %s=ENOMEM", subject);
    }
    rule->kind = VB_INJECT_SEND_STATUS + index;
    if (fails_device(rule)) {
        return text == NULL || vb_fail_usage(error, "%s takes no value", subject);
    }
    return text != NULL ? read_status(rule, text, error)
                        : vb_fail_usage(error, "it needs a status, as in %s=LOC_LEN_ERR", subject);
}

static bool read_moment(struct vb_injection *rule, char *text, struct vb_error *error)
{
    const size_t length = strlen(text);
    if (length != 0 && isalpha((unsigned char)text[length - 1])) {
        rule->first = rule->last = 0;
        return fails_device(rule)
                   ? vb_parse_duration(text, &rule->after_ns, error)
                   : vb_fail_usage(error,
                                   "a count follows the @; only fatal and unplug take a time");
    }
    const bool goes_on = length != 0 && text[length - 1] == '+';
    text[length - goes_on] = '\0';
    const bool read = vb_parse_number("the count", text, 1, INT64_MAX, &rule->first, error);
    rule->last = goes_on ? UINT64_MAX : rule->first;
    return read;
}

static bool read_rule(struct vb_injection *rule, char *text, struct vb_error *error)
{
    *rule = (struct vb_injection){.first = 1, .last = 1};
    char *moment = strsep(&text, ":");
    if (text != NULL && (*text == '\0' || strlen(text) >= sizeof rule->host)) {
        return vb_fail_usage(error, "a host's name must follow the colon");
    }
    snprintf(rule->host, sizeof rule->host, "%s", text != NULL ? text : "");
    char *effect = strsep(&moment, "@");
    return read_effect(rule, effect, error) && (moment == NULL || read_moment(rule, moment, error));
}

bool vb_injections_parse(struct vb_injections *injections, const char *text, struct vb_error *error)
{
    injections->count = 0;
    do {
        char rule[RULE_BYTES_MAX + 1];
        text += strspn(text, " ");
        const size_t length = strcspn(text, ",");
        if (length > RULE_BYTES_MAX || injections->count == VB_INJECTIONS_MAX) {
            return vb_fail_usage(error, "--inject takes at most %d faults of %d bytes each",
                                 VB_INJECTIONS_MAX, RULE_BYTES_MAX);
        }
        snprintf(rule, sizeof rule, "%.*s", (int)length, text);
        if (!read_rule(&injections->all[injections->count++], rule, error)) {
            return vb_fail_within(error, "--inject '%.*s'", (int)length, text);
        }
        text += length;
    } while (*text++ == ',');
    return true;
}

bool vb_injection_names(const struct vb_injection *injection, const char *verb)
{
    static const char *const forms[] = {"", "_ex", "_iova", "_iova2"};
    if (injection->verb == NULL || strncmp(verb, injection->verb, strlen(injection->verb)) != 0) {
        return false;
    }
    for (size_t i = 0; i < VB_COUNT(forms); i++) {
        if (strcmp(verb + strlen(injection->verb), forms[i]) == 0) {
            return true;
        }
    }
    return false;
}
