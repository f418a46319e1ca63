/* What libibverbs exports and Verbena does not implement. The names are in refused.cmake. */
#include "base/compiler.h"

#include <errno.h>
#include <stdbool.h>

static void *refuse_with_null(void)
{
    errno = EOPNOTSUPP;
    return NULL;
}

static int refuse_with_code(void)
{
    errno = EOPNOTSUPP;
    return EOPNOTSUPP;
}

static int refuse_with_minus_one(void)
{
    errno = EOPNOTSUPP;
    return -1;
}

static void refuse_silently(void)
{
}

/* The one variable that providers import. */
VB_EXPORT bool verbs_allow_disassociate_destroy;

#define REFUSE(name, how) VB_EXPORT __typeof__(how)(name) __attribute__((alias(#how)));
#include "refused_names.h"
