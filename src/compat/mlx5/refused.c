/* What libmlx5 exports and Verbena does not implement. CMakeLists.txt makes the list. */
#include "live/rings/provider.h"

#include <errno.h>

/* One definition serves for any result that comes back in a register. */
#define REFUSE(name, failure)                                                      \
    VB_EXPORT intptr_t refuse_##name(void) __asm__(#name);                         \
    intptr_t refuse_##name(void)                                                   \
    {                                                                              \
        verbena_provider.fail(#name, EOPNOTSUPP, "Verbena does not implement it"); \
        return (failure);                                                          \
    }
#include "refused_names.h"
