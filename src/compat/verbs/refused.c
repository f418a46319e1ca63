/* What libibverbs exports and Verbena does not implement. The names are in refused.cmake. */
#include "live/adapter/explain.h"

#include <errno.h>
#include <stdbool.h>

static intptr_t refuse_with_code(const char *name)
{
    return vb_verb_end(name, vb_reject(EOPNOTSUPP, "Verbena does not implement it"));
}

static intptr_t refuse_with_null(const char *name)
{
    refuse_with_code(name);
    return 0;
}

static intptr_t refuse_with_minus_one(const char *name)
{
    refuse_with_code(name);
    return -1;
}

static intptr_t refuse_silently(VB_UNUSED const char *name)
{
    return 0;
}

/* The one variable that providers import. */
VB_EXPORT bool verbs_allow_disassociate_destroy;

/* An int and a pointer come back in the same register. The labels avoid verbs.h's prototypes. */
#define REFUSE(name, how)                                   \
    VB_EXPORT intptr_t refused_##name(void) __asm__(#name); \
    intptr_t refused_##name(void)                           \
    {                                                       \
        return how(#name);                                  \
    }
#include "refused_names.h"
