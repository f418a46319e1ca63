/* A thread that runs peers' errands, and lets go of their buffers once they are deregistered. */
#pragma once

#include <stdbool.h>

/* Does nothing when called again. */
bool vb_porter_start(void);
